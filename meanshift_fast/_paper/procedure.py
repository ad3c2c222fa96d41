"""``method="spectral"``: the rows are whitened and centred, and handed to the paper's pipeline."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._data import tables
from .._data.batch import Batch
from .._data.rows import ArrayRows, Rows
from .._data.span import Span
from .._data.whitening import Whitening, inverse_of
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostic, in_doubt
from .._model.fit import Fit
from .._multivariate.columns import Columns
from .._multivariate.procedure import explain, without_repeats
from .._multivariate.sample import Data
from .._native.arrays import Array, Block
from .._native.matrices import NO_SPREAD
from .pipeline import spectral_fit
from .projection import ByLength
from .schedule import PaperSchedule, paper_fit, require_rows
from .spectrum import has_central_rows, settle
from .warm_start import START_ROWS, warm_start


def estimate_spectrally(data: Data, schedule: PaperSchedule | None, rng: np.random.Generator) -> Fit:
    if schedule is not None:
        require_rows(schedule, data.rows.n, data.d)
    fit = without_repeats(data, partial(_explain, schedule), rng)
    if schedule is not None and fit.noise == "none":
        raise ValueError("the schedule cannot run: more than half of the rows are identical")
    return fit


def _explain(
    schedule: PaperSchedule | None, data: Data, batch: Batch, columns: Columns, rng: np.random.Generator
) -> Fit:
    """With the given covariance, or else with the default method's. Without a schedule, a fit in doubt stands."""
    if fit := _with_given_cov(data, batch.values, columns, schedule, rng):
        return fit
    fit = explain(data, batch, columns, rng)
    if fit.cov is not None:
        if schedule is None and (fit.cov_source == "regularised" or in_doubt(fit.diagnostics)):
            return fit
        whitening = Whitening.of_covariance(fit.mean, fit.cov.scaled(), fit.cov.inverse_scale)
        unsuited = () if fit.noise == "gaussian" else (Diagnostic("not_gaussian"),)
        suits = whitening.rank and (not unsuited or schedule is not None)
        if suits and (spectral := _run(data.rows, batch.values, whitening, schedule, rng)):
            return replace(spectral, cov=fit.cov, cov_source=fit.cov_source).noting(fit.diagnostics + unsuited)
    if schedule is not None:
        raise ValueError("the schedule cannot run: no one covariance describes a majority of the rows")
    return fit.noting((Diagnostic("not_gaussian"),))


def _with_given_cov(
    data: Data, sample: Block, columns: Columns, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit | None:
    """Wide rows are written in their span."""
    rows, cov = data.rows, data.cov
    if cov is None or not cov.any():
        return None
    if rows.d <= rows.n or cov.ndim == 2:
        tables.matrix_order(rows.d)
        return _run(rows, sample, Whitening.of_covariance(sample[0], cov).factorised(), schedule, rng)
    span = Span(rows.whole(), Whitening.scaling(columns.median, inverse_of(np.sqrt(cov))))
    z, dof = span.coordinates, int((span.whitening.inverse_scale < NO_SPREAD).sum())
    fit = _run(ArrayRows(z), z, Whitening.identity(z.shape[1], dof), schedule, rng) if z.size else None
    return fit and _lifted(fit, span, dof)


def _run(
    rows: Rows, sample: Block, whitening: Whitening, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit | None:
    """None if the rows do not have the whitening's covariance."""
    some = sample[:: math.ceil(len(sample) / START_ROWS)]
    centred = settle(some, warm_start(rows, some, whitening, rng))
    if not has_central_rows(some, centred):
        return None
    return spectral_fit(rows, centred, rng) if schedule is None else paper_fit(rows, centred, schedule, rng)


def _lifted(fit: Fit, span: Span, dof: int) -> Fit:
    """A fit to the span's coordinates, as a fit to the rows themselves."""
    (factor,), scaling = fit.classifier.factors, span.whitening
    assert isinstance(factor, ByLength)
    pieces: list[Array] = [fit.mean[None], factor.projection.basis, fit.subspace]
    mean, basis, subspace = np.split(span.lift(np.vstack(pieces)), np.cumsum([len(piece) for piece in pieces[:-1]]))
    about = Whitening.scaling(scaling.point(mean[0]), scaling.inverse_scale, dof)
    factor = replace(factor, projection=replace(factor.projection, whitening=about, basis=basis))
    # The span has no preferred axes, so each column gets its coordinates' mean variance.
    stderr = about.covariance(np.empty((0, 0)), basis[:0], float(np.mean(fit.stderr**2))).deviations()
    return replace(
        fit,
        mean=about.center,
        stderr=stderr,
        classifier=Classifier(about, fit.classifier.reach, (factor,)),
        subspace=scaling.displacements(subspace),
    )
