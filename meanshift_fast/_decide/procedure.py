"""The one procedure: reduce the rows, fit the explanations, score them, answer."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data import validate
from .._data.rows import ArrayRows, Rows
from .._data.span import Span
from .._data.whitening import NO_SPREAD, Whitening, inverse_of
from .._kernels.arrays import Array, Block
from .._model.classifier import NotRepeated
from .._model.diagnostics import Diagnostic, Diagnostics, in_doubt
from .._model.fit import Fit
from .._model.line import Axis
from .._paper.pipeline import spectral_fit
from .._paper.schedule import PaperSchedule, paper_fit, require_rows
from .._reduce.columns import Columns, share_with_wild_cells
from .._reduce.coordinates import ROWS_PER_COLUMN, Coordinates
from .._reduce.repeated import Repeats, WithoutSpikes, banished
from .._reduce.spectrum import has_central_rows, settle
from .._reduce.warm_start import START_ROWS, warm_start
from .._search.gaussian import Gaussian, with_estimated_cov, with_given_cov
from .._search.groups import Split, find_groups
from .._search.line import Question, fit_line, only_column
from . import answers, given_cov, trial
from .any_shape import from_groups

# Explanations are searched for on a sample of about this many values, within these bounds on its rows.
SAMPLE_VALUES = 2**20
SAMPLE_ROWS = (2**7, 2**16)
# To estimate a covariance, the sample has at least this many rows for each column.
SAMPLE_ROWS_PER_COLUMN = 24


@dataclass(frozen=True)
class Assumptions:
    """What the user has told us."""

    cov: Array | None = None  # a matrix, or variances
    gaussian: bool = False
    spectral: bool = False
    schedule: PaperSchedule | None = None

    def about(self, axis: Axis) -> Question:
        if self.cov is None:
            return Question(gaussian=self.gaussian)
        inverse_scale = axis.whitening.inverse_scale
        slopes = axis.coefficients() * np.where(inverse_scale < NO_SPREAD, inverse_scale, 0)
        with np.errstate(over="ignore"):
            variance = slopes @ (self.cov * slopes if self.cov.ndim == 1 else self.cov @ slopes)
        return Question(math.sqrt(variance) if 0 < variance < math.inf else 0.0, self.gaussian)


@dataclass(frozen=True)
class Data:
    rows: Rows
    sample: Block

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> "Data":
        return cls(rows, rows.sample(int(np.clip(SAMPLE_VALUES // rows.d, *SAMPLE_ROWS)), rng))

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.sample)

    def for_a_covariance(self, rng: np.random.Generator) -> "Data":
        size = min(SAMPLE_ROWS_PER_COLUMN * self.rows.d, self.rows.n)
        return self if len(self.sample) >= size else Data(self.rows, self.rows.sample(size, rng))


def estimate(rows: Rows, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    validate.matrix_order(min(rows.n, rows.d))
    if assumed.schedule is not None:
        require_rows(assumed.schedule, rows.n, rows.d)
    if rows.d == 1 and not assumed.spectral:
        return _one_feature(rows, assumed)

    data = Data.of(rows, rng)
    repeats = Repeats(data.sample[:: math.ceil(len(data.sample) / START_ROWS)])
    if majority := repeats.majority(rows):
        return answers.from_identical(*majority, rows.n, assumed.cov)
    if not len(spikes := repeats.spikes()):
        return _explain(data, assumed, rng)
    fit = _explain(Data(WithoutSpikes(rows, spikes), banished(data.sample, spikes)), assumed, rng)
    classifier = replace(fit.classifier, factors=(*fit.classifier.factors, NotRepeated(spikes)))
    return replace(fit, classifier=classifier).noting((Diagnostic("repeated_rows", len(spikes)),))


def _one_feature(rows: Rows, assumed: Assumptions) -> Fit:
    scale = 0.0 if assumed.cov is None else math.sqrt(assumed.cov.item())
    line = fit_line(rows, only_column, Question(scale, assumed.gaussian))
    return answers.from_line(line, assumed.cov)


def _explain(data: Data, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    """The most specific explanation that stands: Gaussian with the given covariance, Gaussian, or of any shape."""
    verdict = trial.Verdict()
    if assumed.cov is not None:
        fit, verdict = _given_gaussian(data, assumed, assumed.cov, rng)
        if fit is not None:
            return fit

    data, fit = data.for_a_covariance(rng), None
    if not verdict.objections and data.rows.n >= ROWS_PER_COLUMN * data.rows.d:
        fit, verdict = _judged(with_estimated_cov(data.rows, data.sample, data.columns, rng), None, data, assumed, rng)
    fit = fit or _any_shape(data, verdict, assumed, rng)
    if assumed.spectral:
        fit = _spectral_after(fit, data, assumed, rng)
    return fit if assumed.cov is None else given_cov.reconciled(fit, assumed.cov, data.sample, data.columns)


def _given_gaussian(
    data: Data, assumed: Assumptions, cov: Array, rng: np.random.Generator
) -> tuple[Fit | None, trial.Verdict]:
    """No fit and no objection means that the covariance is in question."""
    if not cov.any():
        return None, trial.Verdict()
    rows, sample, span = data.rows, data.sample, None
    if rows.d <= rows.n or cov.ndim == 2:
        validate.matrix_order(rows.d)
        whitening = Whitening.of_covariance(sample[0], cov)
    else:
        span = Span(rows.whole(), Whitening.scaling(data.columns.median, inverse_of(np.sqrt(cov))))
        rows, sample = ArrayRows(span.coordinates), span.coordinates
        if not sample.size:  # the rows differ by nothing, on the scale of cov
            return None, trial.Verdict()
        whitening = Whitening.identity(rows.d, int((span.whitening.inverse_scale < NO_SPREAD).sum()))

    if assumed.spectral:
        fit = _spectral(rows, sample, whitening, assumed.schedule, rng)
        return fit and (fit.lifted(span) if span else fit), trial.Verdict()
    centred = _centred(rows, sample, whitening, rng)
    gaussian = centred and with_given_cov(rows, centred, rng)
    if gaussian is None or given_cov.prefers_another(gaussian, rng):
        return None, trial.Verdict()
    return _judged(gaussian, span, data, assumed, rng)


def _centred(rows: Rows, sample: Block, whitening: Whitening, rng: np.random.Generator) -> Whitening | None:
    some = sample[:: math.ceil(len(sample) / START_ROWS)]
    whitening = settle(some, warm_start(rows, some, whitening, rng))
    return whitening if has_central_rows(some, whitening) else None


def _judged(
    gaussian: Gaussian, span: Span | None, data: Data, assumed: Assumptions, rng: np.random.Generator
) -> tuple[Fit | None, trial.Verdict]:
    verdict = trial.judge(gaussian, span, data.sample, data.columns, assumed.gaussian, assumed.about, rng)
    if verdict.objections:
        return None, verdict
    fit = answers.from_mixture(gaussian, rng)
    return fit.lifted(span) if span else fit, verdict


def _any_shape(data: Data, verdict: trial.Verdict, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    if (share := share_with_wild_cells(data.sample, data.columns)) > 0.5:
        return answers.from_columns(data.columns, share, len(data.sample))
    coordinates = Coordinates.of(data.rows, data.sample, data.columns)
    hints: tuple[Split, ...] = verdict.splits
    fit = from_groups(coordinates, find_groups(coordinates, hints, assumed.about, rng))
    return fit.noting(verdict.objections + _broken_promise(verdict, assumed.gaussian))


def _broken_promise(verdict: trial.Verdict, vouched: bool) -> Diagnostics:
    return (Diagnostic("not_gaussian"),) if vouched and verdict.is_about_shape else ()


def _spectral(
    rows: Rows, sample: Block, whitening: Whitening, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit | None:
    """None if the rows do not have the whitening's covariance."""
    centred = _centred(rows, sample, whitening, rng)
    if centred is None:
        return None
    return spectral_fit(rows, centred, rng) if schedule is None else paper_fit(rows, centred, schedule, rng)


def _spectral_after(fit: Fit, data: Data, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    """The paper's pipeline with the fit's covariance. A schedule always runs; without one, a fit in doubt stands."""
    assert fit.cov is not None
    if assumed.schedule is None and (fit.cov_source == "regularised" or in_doubt(fit.diagnostics)):
        return fit
    whitening = Whitening.of_covariance(fit.mean, fit.cov.scaled(), fit.cov.inverse_scale)
    suits = whitening.rank and (fit.noise == "gaussian" or assumed.schedule is not None)
    if suits and (spectral := _spectral(data.rows, data.sample, whitening, assumed.schedule, rng)):
        return replace(spectral, cov=fit.cov, cov_source=fit.cov_source).noting(fit.diagnostics)
    if assumed.schedule is not None:
        raise ValueError("the schedule cannot run: no one covariance describes a majority of the rows")
    return fit.noting((Diagnostic("not_gaussian"),))
