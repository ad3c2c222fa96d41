"""The regression from top to bottom: whitened predictors, a fit to a sample, steps on all rows, and standard errors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._data.algebra import TINY
from .._data.batch import MOST_ERROR
from .._data.progress import Progress
from .._data.rows import Rows
from .._data.threads import map_in_order
from .._data.whitening import Whitening, inverse_of
from .._model import settings
from .._model.feature import Stated
from .._multivariate.columns import Columns, described, upper_median
from .._native.arrays import Array, Block, Mask
from .._native.sums import project
from .._univariate.feature import fitter, in_passes
from .design import Design
from .settle import ANSWER, Regressor

# Singular values of the scaled predictors are raised to this share of the largest, so that none is dropped.
LEAST_SINGULAR = 1e-7
# A smaller share of the Gram matrix's largest eigenvalue is a direction that the rows do not determine.
NULL_SIZE = 1e-10
# A longer row of whitened predictors weighs as one of this length, or the others' digits would be lost beside it.
LONGEST_ROW = 1e5
# Rows times responses in one compiled call, and rows that are weighed at a time: both fit the L2 cache.
CALL_VALUES = 2**16
WEIGHED_ROWS = 2**11


@dataclass(frozen=True)
class Problem:
    """How to read a block, whose columns are the predictors, the responses, and perhaps the errors."""

    whitening: Whitening | None  # of the predictors, if there are any
    responses: slice
    has_intercept: bool
    has_errors: bool
    origins: Array  # of the responses
    unit: float = 1.0  # of the errors

    def columns(self, block: Block) -> Array:
        """By rows, with the constant first."""
        parts = [np.ones((int(self.has_intercept), len(block)))]
        if self.whitening is not None:
            parts.append(project(block[:, : self.responses.start], self.whitening, None)[0])
        return np.concatenate(parts)

    def errors(self, block: Block) -> Array | None:
        return np.clip(block[:, -1].astype(float), 1 / MOST_ERROR, MOST_ERROR) if self.has_errors else None

    def centred(self, block: Block) -> Array:
        values = block[:, self.responses]
        return np.where(np.isfinite(values), values - self.origins, np.nan)

    def regressor(self, columns: Array, errors: Array | None) -> Regressor:
        precisions = LONGEST_ROW / np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), LONGEST_ROW)
        design = Design(columns, precisions if errors is None else precisions * self.unit / errors)
        return Regressor(design, vars(settings.regressions), self.has_intercept, self.has_errors)

    def in_units(self) -> Array:
        """The matrix that turns coefficients of the columns into (the intercept, those of the predictors)."""
        d, first = self.responses.start, int(self.has_intercept)
        matrix = np.eye(d + 1, d + first) * first
        if self.whitening is not None and self.whitening.matrix is not None:
            matrix[1:, first:] = (self.whitening.matrix * self.whitening.inverse_scale).T
            matrix[0, first:] = -self.whitening.center @ matrix[1:, first:]
        return matrix


@dataclass(frozen=True)
class Lines:
    """For each response: the intercept and the slopes, their standard errors, and the answer for the residuals."""

    coefs: Array
    stderr: Array
    answers: Any
    rounding: Array  # a smaller residual is zero


def regress(
    rows: Rows,
    problem: Problem,
    scales: Array,
    stated: Stated,
    rng: np.random.Generator,
    progress: Progress,
) -> Lines:
    rules, d = settings.regressions, problem.responses.start
    sample = rows.sample(max(rules.sample_rows, rules.sample_rows_per_column * d), rng)

    sample = sample[rng.permutation(len(sample))] if d else sample
    problem, central = _posed(problem, sample)
    columns, errors, responses = problem.columns(sample), problem.errors(sample), problem.centred(sample)
    sizes = np.abs(problem.origins) + _medians(np.abs(responses))
    subsets = rng.integers(2**31, size=(rules.random_starts, len(columns) + 1), dtype=np.intp)

    def fit(some: slice) -> tuple[Array, Any, Array, Array]:
        given = responses[:, some], sizes[some], scales[some] * problem.unit, vars(stated)
        return problem.regressor(columns, errors).fit(*given, subsets, central, fitter())

    step, parts = max(CALL_VALUES // len(sample), 1), []
    progress.start_pass(len(sizes), " responses")
    for part in map_in_order(fit, [slice(k, k + step) for k in range(0, len(sizes), step)], rows.workers):
        parts.append(part)
        progress.advance(step)
    coefs, answers, shapes, sums = map(np.concatenate, zip(*parts, strict=True))
    move, cov, gram = _solved(sums, len(columns))

    if len(sample) < rows.n or not d:
        for _ in range(rules.most_passes * (d > 0)):
            sums = rows.sum(partial(_sums, problem, coefs, answers, shapes, gram))
            move, cov, gram = _solved(sums, len(columns))
            coefs = coefs + move
            if (move**2 <= rules.settled_pass**2 * np.einsum("kii->ki", cov))[:, problem.has_intercept :].all():
                break
        coefs = coefs * (d > 0)
        for k in np.flatnonzero(answers["n"]).tolist():
            *_, level_step, rounding = shapes[k]
            own = replace(stated, scale=float(scales[k] * problem.unit), step=level_step)
            found = in_passes(
                rows.present_in(d + k), own, partial(_residuals, problem, k, coefs[k], rounding * (d > 0))
            )[0]
            answers[k] = tuple(found[name] for name in ANSWER.names)

    if problem.has_intercept:  # it is the residuals' mean, whose standard error allows for the doubt about them
        coefs[:, 0] += answers["mean"] + problem.origins
        middle = gram[:, 0] / np.maximum(gram[:, :1, 0], TINY)
        known = np.einsum("ki,kij,kj->k", middle, cov, middle)
        cov[:, 0, 0] += np.maximum(answers["stderr"] ** 2 - known, 0 if d else -np.inf)
        answers["mean"] = 0
    for name in ("scale", "reach_below", "reach_above"):
        answers[name] /= problem.unit
    for name in ("slope_below", "slope_above"):
        answers[name] *= problem.unit
    matrix = problem.in_units()
    stderr = np.sqrt(np.maximum(np.einsum("kai,ai->ka", matrix @ cov, matrix), 0))
    empty = np.where(answers["n"] >= len(columns), 1, np.nan)[:, None]
    return Lines(coefs @ matrix.T * empty, stderr * empty, answers, shapes[:, -1])


def _medians(values: Array) -> Array:
    """Of each column's present values, or zero."""
    ordered = np.sort(values[described(len(values))].T)
    return np.nan_to_num(ordered[np.arange(len(ordered)), np.isfinite(ordered).sum(axis=1) // 2])


def _posed(problem: Problem, sample: Block) -> tuple[Problem, Array]:
    """With its whitening, origins and unit; and for each row, 1 if its predictors are innermost, -1 if remote, or 0."""
    d, errors = problem.responses.start, problem.errors(sample)
    problem = replace(problem, unit=1.0 if errors is None else upper_median(errors))
    if problem.has_intercept and d:
        problem = replace(problem, origins=_medians(problem.centred(sample)))
    if not d:
        return problem, np.ones(len(sample))
    columns = Columns.of(sample[:, :d])
    center = columns.median * problem.has_intercept
    scale = np.hypot(columns.scale, columns.median - center)
    scaling = Whitening.scaling(center, inverse_of(np.where(scale > 0, scale, np.abs(columns.median) + 1)))
    z, lengths = project(sample[:, :d], scaling, None)
    typical, some = upper_median(lengths), described(len(sample))
    bounded = z[:, some] / np.sqrt(1 + lengths[some] / (d + typical))
    axes, roots, _ = np.linalg.svd(np.transpose(np.linalg.qr(bounded.T, "r")))
    roots = np.maximum(np.pad(roots, (0, d - len(roots))) / np.sqrt(bounded.shape[1]), LEAST_SINGULAR)
    inner = np.quantile(lengths, min(settings.regressions.inner_share + d / len(sample), 1))
    whitening = replace(scaling, matrix=np.ascontiguousarray(axes.T / roots[:, None]))
    # Sentinels share one remote length. A long tail of real rows has many, and must go on holding the line down.
    remote = lengths > settings.regressions.remote**2 * (d + typical)
    remote[remote] = _has_a_twin(lengths[remote])
    return replace(problem, whitening=whitening), (lengths <= inner).astype(float) * ~remote - remote


def _has_a_twin(lengths: Array) -> Mask:
    ordered, margin = np.sort(lengths), settings.regressions.twin_lengths * lengths
    return ordered.searchsorted(lengths + margin, "right") - ordered.searchsorted(lengths - margin) > 1


def _sums(problem: Problem, coefs: Array, answers: Any, shapes: Array, grams: Array, block: Block) -> Array:
    parts = (block[start : start + WEIGHED_ROWS] for start in range(0, len(block), WEIGHED_ROWS))
    fit = coefs, answers, shapes, grams
    sums = (problem.regressor(problem.columns(p), problem.errors(p)).sums(problem.centred(p), *fit) for p in parts)
    return sum(sums, np.zeros(1))


def _residuals(problem: Problem, k: int, coef: Array, rounding: float, block: Block) -> tuple[Array, Array | None]:
    d, errors, own = problem.responses.start, problem.errors(block), problem.in_units() @ coef
    residuals = block[:, d + k] - problem.origins[k] - coef[0] * problem.has_intercept
    if problem.whitening is not None:
        scaling = problem.whitening.without_matrix()
        residuals -= project(block[:, :d], scaling, (own[1:] / scaling.inverse_scale)[None])[0][0]
    return residuals * (np.abs(residuals) > rounding), None if errors is None else errors / problem.unit


def _solved(sums: Array, p: int) -> tuple[Array, Array, Array]:
    """Newton's step, the sandwich covariance, and the weighted Gram matrix."""
    lower = sums[:, p:].reshape(-1, 3, p, p)
    gram, meat, slopes = np.moveaxis(lower + np.triu(lower.swapaxes(-1, -2), 1), 1, 0)
    roots = np.sqrt(np.maximum(np.einsum("kii->ki", gram), 1))[:, :, None]
    sizes, axes = np.linalg.eigh(gram / roots / roots.swapaxes(1, 2))
    whitener = axes / roots / np.sqrt(np.where(sizes > NULL_SIZE * sizes[:, -1:], sizes, np.inf))[:, None]
    # Where the noise is wider, more of the scores have turned back, so each direction has its own slope.
    ratios, turns = np.linalg.eigh(whitener.swapaxes(1, 2) @ slopes @ whitener)
    root = whitener @ turns / np.sqrt(np.maximum(ratios, settings.regressions.least_slope))[:, None]
    bread = root @ root.swapaxes(1, 2)
    return np.einsum("kij,kj->ki", bread, sums[:, :p]), bread @ meat @ bread, np.ascontiguousarray(gram)
