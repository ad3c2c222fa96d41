"""The one procedure: reduce the rows, fit the explanations, score them, answer."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data import validate
from .._data.rows import ArrayRows, Rows
from .._data.span import Span
from .._data.whitening import Whitening, deviations_of, inverse_of
from .._kernels.arrays import Array, Block
from .._kernels.growth import Noise
from .._kernels.matrices import NO_SPREAD
from .._model.classifier import NotRepeated
from .._model.diagnostics import Diagnostic, in_doubt
from .._model.fit import Fit
from .._paper.pipeline import spectral_fit
from .._paper.schedule import PaperSchedule, paper_fit, require_rows
from .._reduce.columns import Columns, share_with_wild_cells
from .._reduce.coordinates import ROWS_PER_COLUMN, Coordinates
from .._reduce.repeated import Repeats, WithoutSpikes, banished
from .._reduce.spectrum import has_central_rows, settle
from .._reduce.warm_start import START_ROWS, warm_start
from .._search.divisions import Known
from .._search.gaussian import Gaussian, on_all_rows, with_estimated_cov, with_given_cov
from .._search.groups import find_groups
from .._search.line import Question, fit_line, only_column
from . import answers, given_cov, trial
from .any_shape import from_groups
from .leftover import with_leftover_doubt

# Explanations are searched for on a sample of about this many values, within these bounds on its rows.
SAMPLE_VALUES = 2**20
LEAST_SAMPLE, MOST_SAMPLE = 2**7, 2**16
# To estimate a covariance, the sample has at least this many rows for each column.
SAMPLE_ROWS_PER_COLUMN = 24


@dataclass(frozen=True)
class Assumptions:
    """What the user has told us."""

    cov: Array | None = None  # a matrix, or variances
    noise: Noise = Noise.UNKNOWN
    spectral: bool = False
    schedule: PaperSchedule | None = None

    def known(self, trust_cov: bool) -> Known:
        if self.cov is None or not trust_cov:
            return Known(self.noise)
        return Known(self.noise, deviations_of(self.cov))


@dataclass(frozen=True)
class Data:
    rows: Rows
    sample: Block

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> "Data":
        return cls(rows, rows.glimpse(min(max(SAMPLE_VALUES // rows.d, LEAST_SAMPLE), MOST_SAMPLE), rng))

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.sample)

    @cached_property
    def sampled(self) -> Rows:
        return ArrayRows(self.sample, self.rows.workers)

    def for_a_covariance(self, rng: np.random.Generator) -> "Data":
        size = min(SAMPLE_ROWS_PER_COLUMN * self.rows.d, self.rows.n)
        return self if len(self.sample) >= size else Data(self.rows, self.rows.glimpse(size, rng))


def estimate(rows: Rows, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    validate.matrix_order(min(rows.n, rows.d))
    if assumed.schedule is not None:
        require_rows(assumed.schedule, rows.n, rows.d)
    if rows.d == 1 and not assumed.spectral:
        return one_feature(rows, assumed)

    data = Data.of(rows, rng)
    fit = _explain(data, assumed, rng) if data.columns.distinct.any() else _with_repeats(data, assumed, rng)
    rows.check()
    return fit


def _with_repeats(data: Data, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    rows = data.rows
    repeats = Repeats(data.sample[:: math.ceil(len(data.sample) / START_ROWS)])
    if majority := repeats.majority(rows):
        if assumed.schedule is not None:
            raise ValueError("the schedule cannot run: more than half of the rows are identical")
        return answers.from_identical(*majority, rows.n, assumed.cov)
    if not len(spikes := repeats.spikes()):
        return _explain(data, assumed, rng)
    fit = _explain(Data(WithoutSpikes(rows, spikes), banished(data.sample, spikes)), assumed, rng)
    classifier = replace(fit.classifier, factors=(*fit.classifier.factors, NotRepeated(spikes)))
    return replace(fit, classifier=classifier).noting((Diagnostic("repeated_rows", len(spikes)),))


def one_feature(rows: Rows, assumed: Assumptions, weighted: bool = False) -> Fit:
    scale = 0.0 if assumed.cov is None else math.sqrt(assumed.cov.item())
    line = fit_line(rows, only_column, Question(scale, assumed.noise), weighted)
    return answers.from_line(line, assumed.cov)


def _explain(data: Data, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    """The most specific explanation that stands: Gaussian with the given covariance, Gaussian, or of any shape."""
    given, verdict = None, trial.Verdict()
    if assumed.cov is not None and (start := _whitened(data, assumed.cov)):
        if not assumed.spectral:
            given = _given_gaussian(start, rng)
        elif fit := _spectral(start.rows, start.sample, start.whitening, assumed.schedule, rng):
            return fit.lifted(start.span) if start.span else fit
    known = assumed.known(trust_cov=given is not None)
    if given and not (verdict := trial.judge(given, data.sampled, data.columns, known, rng)).objections:
        return answers.from_mixture(given, rng)

    data, estimated = data.for_a_covariance(rng), None
    if given is None and data.rows.n >= ROWS_PER_COLUMN * data.rows.d:
        estimated, verdict = _estimated_gaussian(data, known, rng)
    fit = answers.from_mixture(estimated, rng) if estimated else _any_shape(data, verdict, known, rng)
    if len(data.sample) == data.rows.n:
        fit = with_leftover_doubt(fit, data.sample, data.columns, known.noise)
    if assumed.spectral:
        fit = _spectral_after(fit, data, assumed, rng)
    if assumed.cov is not None:
        fit = given_cov.reconciled(fit, assumed.cov, data.sample, data.columns)
    # Shifts along many columns give them a shape too. Then only the mixture agrees with the given covariance.
    if given and given.mixture.clouds and verdict.is_about_shape and fit.cov is not None:
        return answers.from_mixture(given, rng)
    return fit


def _estimated_gaussian(data: Data, known: Known, rng: np.random.Generator) -> tuple[Gaussian | None, trial.Verdict]:
    """The mixture if it stands. It is tried on the sample first, and all rows only settle what that leaves open."""
    if (verdict := trial.screen(data.sample, data.columns, known)).objections:
        return None, verdict
    sampled = with_estimated_cov(data.rows, data.sampled, data.columns, rng)
    verdict = trial.judge(sampled, data.sampled, data.columns, known, rng)
    if verdict.says("columns_not_gaussian", "shifted_column", "heavy_tails"):
        return None, verdict
    gaussian = on_all_rows(sampled, rng)
    if gaussian is not sampled and (verdict.objections or len(gaussian.mixture) > len(sampled.mixture)):
        verdict = trial.judge(gaussian, data.sampled, data.columns, known, rng)
    return None if verdict.objections else gaussian, verdict


@dataclass(frozen=True)
class _Whitened:
    """Rows and the whitening by a given covariance. Wide rows are written in their span."""

    rows: Rows
    sample: Block
    whitening: Whitening
    span: Span | None = None


def _whitened(data: Data, cov: Array) -> _Whitened | None:
    """None if the rows cannot have that covariance, because it or their spread is zero."""
    if not cov.any():
        return None
    if data.rows.d <= data.rows.n or cov.ndim == 2:
        validate.matrix_order(data.rows.d)
        return _Whitened(data.rows, data.sample, Whitening.of_covariance(data.sample[0], cov).factorised())
    span = Span(data.rows.whole(), Whitening.scaling(data.columns.median, inverse_of(np.sqrt(cov))))
    z, dof = span.coordinates, int((span.whitening.inverse_scale < NO_SPREAD).sum())
    return _Whitened(ArrayRows(z), z, Whitening.identity(z.shape[1], dof), span) if z.size else None


def _given_gaussian(start: _Whitened, rng: np.random.Generator) -> Gaussian | None:
    """None if the covariance is in question."""
    centred = _centred(start.rows, start.sample, start.whitening, rng)
    gaussian = with_given_cov(start.rows, centred, rng) if centred else None
    return None if gaussian is None or given_cov.prefers_another(gaussian, rng) else replace(gaussian, span=start.span)


def _centred(rows: Rows, sample: Block, whitening: Whitening, rng: np.random.Generator) -> Whitening | None:
    some = sample[:: math.ceil(len(sample) / START_ROWS)]
    whitening = settle(some, warm_start(rows, some, whitening, rng))
    return whitening if has_central_rows(some, whitening) else None


def _any_shape(data: Data, verdict: trial.Verdict, known: Known, rng: np.random.Generator) -> Fit:
    if (share := share_with_wild_cells(data.sample, data.columns)) > 0.5:
        return answers.from_columns(data.columns, share, len(data.sample))
    coordinates = Coordinates.of(data.rows, data.sample, data.columns)
    fit = from_groups(coordinates, find_groups(coordinates, verdict.hints, known, rng))
    broken_promise = (
        (Diagnostic("not_gaussian"),) if known.noise == Noise.VOUCHED_GAUSSIAN and verdict.is_about_shape else ()
    )
    return fit.noting(verdict.objections + broken_promise)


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
    unsuited = () if fit.noise == "gaussian" else (Diagnostic("not_gaussian"),)
    suits = whitening.rank and (not unsuited or assumed.schedule is not None)
    if suits and (spectral := _spectral(data.rows, data.sample, whitening, assumed.schedule, rng)):
        return replace(spectral, cov=fit.cov, cov_source=fit.cov_source).noting(fit.diagnostics + unsuited)
    if assumed.schedule is not None:
        raise ValueError("the schedule cannot run: no one covariance describes a majority of the rows")
    return fit.noting((Diagnostic("not_gaussian"),))
