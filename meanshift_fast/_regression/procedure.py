"""The regression from top to bottom: a sample's coordinates, a fit to it, steps on all rows, and the user's units."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.algebra import EPSILON
from .._data.progress import Progress
from .._data.rows import Rows
from .._data.threads import map_in_order
from .._data.whitening import Whitening
from .._model import settings
from .._multivariate.columns import described, upper_median
from .._native.arrays import Array, Block, Indices, Mask
from .._univariate.feature import fitter, in_passes
from .._univariate.fit import ANSWER
from .._univariate.reading import Seen
from . import aside, passes
from .lines import Lines
from .predictors import Predictors
from .problem import Fits, Frame, Problem
from .responses import MOST_REGRESSORS, fit_responses
from .sandwich import Sandwich
from .scales import ScaleModel
from .settle import Regressor

# Rows times responses in one compiled call, which fit the L2 cache. So do the designs of all its regressors.
CALL_VALUES = 2**16
# A coefficient is open if a change that no row notices moves it by more than this share of what it could.
LEAST_OPENING = 1e-6
# A value's own rounding, and that of a few sums of such.
VALUE_ROUNDING = 4 * EPSILON


def regress(rows: Rows, problem: Problem, rng: np.random.Generator, progress: Progress) -> Lines:
    if problem.d == 0:
        return _locations(rows, problem)
    rules = settings.regressions
    sample = rows.sample(max(rules.sample_rows, rules.sample_rows_per_column * problem.d), rng)
    sample = sample.take(rng.permutation(len(sample)), axis=0)
    lines, takes_back, reach = _within(np.zeros(problem.d), None, sample, rows, problem, rng, progress)
    if not takes_back.any():
        return lines
    wider = _within(reach, lines.scaling, sample, rows, problem, rng, progress)[0]
    lines.put(takes_back, wider)
    lines.outline_index[takes_back] = 1
    return replace(lines, outlines=lines.outlines + wider.outlines)


def _within(
    least_reach: Array,
    scaling: Whitening | None,
    sample: Block,
    rows: Rows,
    problem: Problem,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Lines, Mask, Array]:
    """The lines without the remote rows; the responses that vouch for most of those; and a reach that takes them in."""
    rules = settings.regressions
    is_whole = len(sample) == rows.n
    predictors = Predictors.of(sample[:, : problem.d], problem.has_intercept, problem.precision, least_reach)
    far = sample[predictors.remote]

    rare_length = passes.rare_length(predictors)
    has_rare_rows = not is_whole and rare_length < np.inf
    if has_rare_rows:
        sample = rng.permutation(passes.with_rare_rows(sample, rows, predictors, rare_length))
        predictors = Predictors.of(sample[:, : problem.d], problem.has_intercept, problem.precision, least_reach)
        far = np.concatenate([far, sample[predictors.remote]])
        far = far[predictors.outline.remote(far[:, : problem.d])]
    if predictors.basis.size == 0:
        raise ValueError("X is zero in every row and there is no intercept, so nothing is left to fit")

    remote = np.isfinite(far[:, problem.responses]).sum(axis=0)
    if predictors.remote.any():
        sample = sample[~predictors.remote]
    origins = _medians(sample[:, problem.responses]) * problem.has_intercept
    error = upper_median(problem.errors(sample))
    frame = Frame(problem, predictors.outline, predictors.basis, origins, np.ones(len(origins)), error)
    offsets = np.abs(frame.centred(sample))
    distances = _medians(offsets)
    frame = replace(frame, units=_units(distances, offsets))
    responses = frame.centred(sample)
    rounding = VALUE_ROUNDING * np.abs(origins) / frame.units + rules.rounding
    counts = np.isfinite(responses).sum(axis=0) + remote
    subsets = _subsets(frame.basis.size, rng)

    def fit(some: slice) -> tuple[Any, ...]:
        own = responses[:, some]
        model = ScaleModel(predictors.ranks)
        count = min(max(CALL_VALUES // predictors.columns.size, 1), MOST_REGRESSORS, own.shape[1])
        weighers = (frame.weigher(predictors.columns, sample) for _ in range(count))
        regressors = tuple(Regressor(each, model, vars(problem.stated), subsets, predictors.inner) for each in weighers)
        given = frame.given_scales[some]
        centres = origins[some] / frame.units[some]
        *found, chances = fit_responses(regressors, fitter(), own, centres, rounding[some], given, not is_whole)
        present = ~np.isnan(own.T)
        is_aside = present & (chances < 0.5)
        split = aside.split_shares(predictors, is_aside, present)
        end = aside.end_shares(sample[:, : problem.d], is_aside, present, remote[some])
        return *found, split, end

    step = max(CALL_VALUES // len(sample), 1)
    parts = []
    progress.start_pass(len(origins), " responses")
    for part in map_in_order(fit, [slice(k, k + step) for k in range(0, len(origins), step)], rows.workers):
        parts.append(part)
        progress.advance(step)
    fits = Fits(*map(np.concatenate, zip(*parts, strict=True)))
    takes_back, reach = _taken_back(far, frame, fits)

    if not is_whole:
        fits, remote = passes.finished(fits, rows, frame, has_rare_rows, len(far) > 0)
        counts = np.full(len(origins), rows.n)
        if rows.has_gaps:
            counts = rows.present[problem.responses]

    # An exact line is no cause for doubt, unless it is the flat one through tied responses, and others were set aside.
    is_sound = (distances > 0) | (fits.answers["contamination"] == 0)
    fits.answers["seen"][is_sound] &= ~int(Seen.IDENTICAL)
    scaling = scaling or frame.basis.whitening.without_matrix()
    return _in_units(fits, frame, scaling, counts, remote, rounding), takes_back, reach


def _taken_back(far: Block, frame: Frame, fits: Fits) -> tuple[Mask, Array]:
    """The responses that vouch for most of the remote rows, and a reach that lies well beyond those."""
    problem = frame.problem
    if len(far) == 0:
        return np.zeros(len(fits.coefs), bool), frame.outline.reach
    is_vouched = aside.vouched(far, frame, fits)
    takes_back = 2 * is_vouched.sum(axis=0) > np.isfinite(far[:, problem.responses]).sum(axis=0)
    distances = np.abs(far[is_vouched[:, takes_back].any(axis=1), : problem.d] - frame.outline.median)
    farthest = distances.max(axis=0, where=distances > frame.outline.reach, initial=0)
    return takes_back, settings.regressions.remote_code * farthest


def _medians(values: Block) -> Array:
    """Of each column's present values, or zero."""
    ordered = np.array(values[described(len(values))].T, float, order="C")
    ordered[~np.isfinite(ordered)] = np.nan
    ordered.sort()
    return np.nan_to_num(ordered[np.arange(len(ordered)), np.isfinite(ordered).sum(axis=1) // 2])


def _units(distances: Array, offsets: Array) -> Array:
    """The powers of two below the median distances. Where those are zero, the nearest other response stands in."""
    if not distances.all():
        nearest = np.min(offsets, axis=0, where=offsets > 0, initial=np.inf)
        distances = np.where((distances > 0) | np.isinf(nearest), distances, nearest)
    return np.ldexp(0.5, np.frexp(distances)[1])


def _subsets(p: int, rng: np.random.Generator) -> Indices:
    """For each random start, numbers whose remainders pick its rows."""
    rules = settings.regressions
    count = rules.random_starts * (p <= rules.most_random_columns)
    return rng.integers(2**31, size=(count, p + 1), dtype=np.intp)


def _in_units(fits: Fits, frame: Frame, scaling: Whitening, counts: Array, remote: Array, rounding: Array) -> Lines:
    basis = frame.basis
    sandwich = Sandwich.of(fits.sums, basis.size)
    matrix = basis.in_units()[:, : basis.size]
    coefs = fits.coefs @ matrix.T * frame.units[:, None]
    coefs[:, 0] += frame.origins
    coefs[sandwich.kept == 0] = np.nan
    determined = _determined(frame, sandwich) & (sandwich.kept > 0)[:, None]

    dof = sandwich.kept - sandwich.rank
    dof[dof < 0.5] = np.nan
    # From the basis to the constant and the scaled predictors.
    change = matrix / np.append(1, scaling.inverse_scale)[:, None]
    change[0] = (scaling.center - basis.whitening.center) @ matrix[1:]
    change[0, 0] += basis.has_intercept
    doubt = _doubt(fits.answers, sandwich) @ change.T
    cov = change @ sandwich.cov @ change.T + doubt[:, None] * doubt[:, :, None]

    answers = fits.answers
    answers["n"] = counts
    answers["contamination"] = np.maximum(1 - sandwich.kept / np.where(counts > 0, counts, np.nan), 0)
    unit = frame.units / frame.error
    for name in ("mean", "scale", "knee", "reach_below", "reach_above"):
        answers[name] *= unit
    for name in ("slope_below", "slope_above"):
        answers[name] /= unit
    given = frame.problem.scales
    is_given = (given > 0) & (answers["seen"] & Seen.SCALE_CONTRADICTED == 0)
    scale = np.where(is_given, given, np.sqrt(sandwich.squares / dof) * unit)
    rounding = rounding * frame.units + VALUE_ROUNDING * np.abs(coefs[:, 1:]) @ np.abs(basis.whitening.center)
    return Lines(
        coefs=coefs,
        determined=determined,
        cov=cov,
        doubt=doubt,
        unit=frame.units,
        dof=np.repeat(dof[:, None], len(matrix), axis=1),
        answers=answers,
        scale=scale,
        scale_slopes=fits.scale_slopes,
        rounding=rounding,
        remote=remote,
        split_share=fits.split_share,
        end_share=fits.end_share,
        outline_index=np.zeros(len(coefs), np.intp),
        outlines=(frame.outline,),
        scaling=scaling,
    )


def _doubt(answers: Any, sandwich: Sandwich) -> Array:
    """The move of the coefficients that the doubt about what to keep stands for.

    The one-feature fit says by what factor that widens the standard error of the mean. A few huge residuals inflate the
    plain variance of the mean, and a few huge scales the fit's own, so the lesser counts.
    """
    widening = np.maximum(answers["widening"], 1)
    plain_variance = sandwich.squares / np.maximum(sandwich.kept, 1) ** 2
    own_variance = (answers["stderr"] / widening * sandwich.typical_scale) ** 2
    variance = (widening**2 - 1) * np.fmin(plain_variance, own_variance)
    return np.asarray(np.sqrt(variance)[:, None] * sandwich.doubt_move)


def _determined(frame: Frame, sandwich: Sandwich) -> Mask:
    """The coefficients that no change moves without moving the line at some row that is kept. A constant predictor
    leaves the constant to the intercept."""
    basis = frame.basis
    whitening = basis.whitening
    matrix = basis.in_units()
    if basis.rank == frame.problem.d and (sandwich.rank == basis.size).all():
        return np.ones((len(sandwich.rank), len(matrix)), bool)
    count = len(sandwich.rank)
    unseen = np.broadcast_to(matrix[:, basis.size :], (count, len(matrix), matrix.shape[1] - basis.size))
    changes = np.concatenate([matrix[:, : basis.size] @ sandwich.open_axes, unseen], axis=2)
    # In units of each predictor's standard deviation, where rounding is alike for all.
    slopes = np.abs(changes[:, 1:]) / whitening.inverse_scale[:, None]
    moved = slopes > LEAST_OPENING * slopes.max(axis=1, keepdims=True)
    varies = np.ptp(frame.outline.knots, axis=1) > 0
    # The intercept's change, without the predictors that only rounding moves, and without constant ones.
    terms = whitening.center[:, None] * changes[:, 1:]
    counted = moved & varies[:, None]
    intercept = changes[:, 0] + (terms * ~counted).sum(axis=1)
    size = np.abs(terms * counted).sum(axis=1) + slopes.max(axis=1)
    intercept_moved = np.abs(intercept) > LEAST_OPENING * size
    return ~np.column_stack([intercept_moved.any(axis=1) & basis.has_intercept, moved.any(axis=2)])


def _locations(rows: Rows, problem: Problem) -> Lines:
    """With no predictors, each response has the one-feature fit."""
    count = len(problem.scales)
    answers = np.zeros(count, ANSWER)
    for name in ("mean", "scale", "stderr", "contamination"):
        answers[name] = np.nan
    for k in range(count):
        own = rows.present_in(k)
        if own.n:
            stated = replace(problem.stated, scale=float(problem.scales[k]))
            found = in_passes(own, stated, partial(_response, problem, k))[0]
            answers[k] = tuple(found[name] for name in ANSWER.names)
    coefs = answers["mean"][:, None].copy()
    answers["mean"] = 0
    dof = np.maximum(answers["n"] * (1 - answers["contamination"]) - 1, 1)
    zeros = np.zeros(count)
    unit = np.where(answers["stderr"] > 0, answers["stderr"], 1)
    return Lines(
        coefs=coefs,
        determined=np.isfinite(coefs),
        cov=(answers["stderr"] / unit)[:, None, None] ** 2,
        doubt=np.sqrt(1 - np.maximum(answers["widening"], 1) ** -2)[:, None],
        unit=unit,
        dof=dof[:, None],
        answers=answers,
        scale=answers["scale"],
        scale_slopes=np.empty((count, 0)),
        rounding=zeros,
        remote=zeros,
        split_share=np.full(count, np.nan),
        end_share=np.full(count, np.nan),
        outline_index=np.zeros(count, np.intp),
        outlines=(),
        scaling=Whitening.scaling(np.empty(0), np.empty(0)),
    )


def _response(problem: Problem, k: int, block: Block) -> tuple[Array, Array | None]:
    values = np.ascontiguousarray(block[:, k], float)
    if problem.has_errors:
        return values, problem.errors(block)
    return values, None
