"""The choice among the fits: by the covariance, the shape of the data and the method."""

import math
from dataclasses import replace

import numpy as np

from ._data import validate
from ._data.frame import Covariance, Frame
from ._data.rows import Rows
from ._errors import CovarianceContradictedError
from ._fit import Fit
from ._known import fit_known, fit_whitened
from ._repeated import Repeats, WithoutSpikes, banished
from ._spectral.paper import PaperSchedule
from ._spectral.warm_start import SAMPLE_ROWS
from ._types import Array
from ._unknown.full import ROWS_PER_COLUMN, fit_full
from ._unknown.regularised import fit_regularised

# The first sample has at most about this many values, and at least this many rows.
SAMPLE_VALUES = 2**21
LEAST_SAMPLE_ROWS = 128


def estimate(
    rows: Rows,
    cov: Array | None,
    rng: np.random.Generator,
    method: str = "refined",
    schedule: PaperSchedule | None = None,
    refit_cov: bool = True,
) -> Fit:
    validate.matrix_order(min(rows.n, rows.d))
    sample = rows.sample(max(min(SAMPLE_ROWS, SAMPLE_VALUES // rows.d), LEAST_SAMPLE_ROWS), rng)
    repeats = Repeats(sample)
    identical, spikes = repeats.majority_fit(rows), repeats.spikes()
    if identical or not len(spikes):
        return _fit_any(rows, sample, cov, identical, method, schedule, refit_cov, rng)
    fit = _fit_any(WithoutSpikes(rows, spikes), banished(sample, spikes), cov, None, method, schedule, refit_cov, rng)
    return replace(fit, classifier=replace(fit.classifier, spikes=spikes))


def _fit_any(
    rows: Rows,
    sample: Array,
    cov: Array | None,
    identical: Fit | None,
    method: str,
    schedule: PaperSchedule | None,
    refit_cov: bool,
    rng: np.random.Generator,
) -> Fit:
    if cov is None:
        return identical or _fit_unknown(rows, sample, method, schedule, rng)
    deviations = np.sqrt(cov if cov.ndim == 1 else cov.diagonal())
    if identical and (rows.n == 1 or not cov.any()):
        error = Covariance(np.ones(rows.d), deviations**2, identical.subspace, np.empty((0, 0)))
        return replace(identical, error=error, cov=None, doubt=None)

    ratio = 0.0
    if not identical:
        try:
            return fit_known(rows, sample, cov, method, schedule, rng)
        except CovarianceContradictedError as contradiction:
            ratio = math.sqrt(contradiction.variance_ratio)
    seen = f"the data contradict cov: their standard deviation is {ratio:.3g} times its own where they differ most"
    given = f"cov has scale {_typical(deviations):.3g}"
    if not refit_cov:
        raise ValueError(f"{seen} ({given}); correct it, or pass refit_cov=True or cov=None to estimate it")
    fit = identical or _fit_unknown(rows, sample, method, schedule, rng)
    assert fit.cov is not None
    scales = f"{given}, the data {_typical(fit.cov.deviations()):.3g}"
    also = f"; then {fit.doubt}" if fit.doubt else ""
    return replace(fit, doubt=f"{seen} ({scales}); refitted with an estimated covariance{also}")


def _typical(deviations: Array) -> float:
    return float(np.quantile(deviations, 0.5, method="higher"))


def _fit_unknown(
    rows: Rows, sample: Array, method: str, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit:
    if rows.n < ROWS_PER_COLUMN * rows.d:
        return fit_regularised(rows, rng)
    fit = fit_full(rows, rng)
    if method == "refined" or fit.doubt or fit.cov is None:
        return fit
    frame = Frame.whitening(fit.mean, fit.cov.scaled(), fit.cov.gain)
    try:
        return replace(fit_whitened(rows, sample, frame, method, schedule, rng), cov=fit.cov)
    except CovarianceContradictedError:
        return replace(fit, doubt="no one covariance suits the spectral method; returned the refined estimate")
