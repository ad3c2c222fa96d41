"""What is done on all rows, when the line was found on a sample."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.missing import FAR_AWAY
from .._data.rows import Rows
from .._model import settings
from .._native.arrays import Array, Block, Mask
from .._native.sums import project
from .._univariate.feature import Answer, in_passes
from .._univariate.fit import ANSWER
from .predictors import Predictors
from .problem import Fits, Frame
from .sandwich import Sandwich

# Rows that are weighed at a time, which fit the L2 cache.
WEIGHED_ROWS = 2**11


def rare_length(predictors: Predictors) -> float:
    """The squared length from which the sample holds few rows like a row. It is infinite if the sample shows no sign
    that there are such."""
    rules = settings.regressions
    d = len(predictors.outline.median)
    length = max(len(predictors.lengths) / rules.rare_rows, rules.rare_leverage * d)
    if predictors.basis.rank < d or predictors.lengths.max() > length:
        return length
    return np.inf


def with_rare_rows(sample: Block, rows: Rows, predictors: Predictors, length: float) -> Array:
    """With the longest of all rows in place of its own long ones, so that it holds every row of a rare level."""
    d = len(predictors.outline.median)
    most = int(settings.regressions.rare_share * len(sample))

    def longest(found: Array) -> Array:
        return found[np.argsort(-found[:, -1], kind="stable")[:most]]

    def rare_in(block: Block, _: int) -> Array:
        lengths = project(block[:, :d], predictors.basis.whitening, np.empty((0, d)))[1]
        found = np.column_stack([block[lengths > length], lengths[lengths > length]])
        return longest(found[~predictors.outline.remote(found[:, :d])])

    rare = rows.fold(rare_in, lambda left, right: longest(np.concatenate([left, right])))
    if len(rare) == most > 0:
        length = rare[-1, -1]
    return np.concatenate([sample[~predictors.remote][predictors.lengths <= length], rare[:, :-1]])


def finished(fits: Fits, rows: Rows, frame: Frame, has_rare_rows: bool, has_remote_rows: bool) -> tuple[Fits, Array]:
    """The residuals of all rows are judged, and Newton's steps follow. It also counts each response's remote rows."""
    rules = settings.regressions
    size = frame.basis.size
    sandwich = Sandwich.of(fits.sums, size)
    _judge(fits, rows, frame, has_remote_rows, sandwich)
    remote = np.zeros(len(fits.coefs))
    for _ in range(rules.most_passes):
        grams = sandwich.gram if has_rare_rows else None
        sums, remote = rows.sum(partial(_sums, frame, fits, grams, size / rows.n))
        sandwich = Sandwich.of(sums, size)
        fits = replace(fits, coefs=fits.coefs + sandwich.move, sums=sums)
        fits.rules["median"] *= 1 + sandwich.median_move
        fits.rules["scaled_median"] *= 1 + sandwich.median_move

        if _is_settled(fits, sandwich, has_rare_rows):
            break
    return fits, remote


def _is_settled(fits: Fits, sandwich: Sandwich, has_rare_rows: bool) -> bool:
    """Newton's step leaves an error of the order of its square, in units of the noise, where a standard error is
    1 / sqrt(n). If some of the scores' slopes were modelled it leaves a share of itself, and must be a small one."""
    is_small = (sandwich.move**2 <= np.einsum("kii->ki", sandwich.cov)).all(axis=1)
    is_exact = ~fits.scale_slopes.any(axis=1) & (not has_rare_rows)
    explained = np.einsum("ki,kij,kj->k", sandwich.move, sandwich.gram, sandwich.move)
    allowed = settings.regressions.settled_pass * fits.rules["mean_square"] * np.sqrt(sandwich.kept)
    return bool((is_small | (is_exact & (explained <= allowed)) | (allowed == 0)).all())


def _sums(frame: Frame, fits: Fits, grams: Array | None, leverage: float, block: Block) -> tuple[Array, Array]:
    """And the count of each response's remote rows."""
    d = frame.problem.d
    sums = np.zeros(fits.sums.shape)
    remote_counts = np.zeros(len(sums))
    for start in range(0, len(block), WEIGHED_ROWS):
        part = block[start : start + WEIGHED_ROWS]
        columns, lengths = frame.basis.columns(part[:, :d])
        responses = frame.centred(part)
        remote = _remote(frame, part, lengths)
        if remote.any():
            remote_counts += np.isfinite(responses[remote]).sum(axis=0)
            responses[remote] = np.nan
            columns[:, remote] = 0
        weigher = frame.weigher(columns, part)
        scales = frame.outline.scales(part, fits.scale_slopes)
        for k in range(len(sums)):
            gram = None if grams is None else grams[k]
            sums[k] += weigher.sums(responses[:, k], scales[k], fits.coefs[k], fits.rules[k : k + 1], gram, leverage)
    return sums, remote_counts


def _remote(frame: Frame, block: Block, lengths: Array) -> Mask:
    """A row's whitened length is at least its distance in any one predictor's standard deviations, and one of those
    is at most half of a range. So only long rows need a look."""
    suspects = lengths > settings.regressions.remote_code**2 * frame.basis.has_intercept - 1
    if suspects.any():
        suspects[suspects] = frame.outline.remote(block[suspects, : frame.problem.d])
    return suspects


def _judge(fits: Fits, rows: Rows, frame: Frame, has_remote_rows: bool, sandwich: Sandwich) -> None:
    """Renew the answers and the rules' tables, in place."""
    problem = frame.problem
    for k in np.flatnonzero(sandwich.kept).tolist():
        own = rows.present_in(problem.d + k)
        if has_remote_rows:
            own = own.where(partial(_is_near, frame))
        rule = fits.rules[k]
        scale = frame.given_scales[k] / sandwich.typical_scale[k]
        stated = replace(problem.stated, scale=float(scale), step=float(rule["step"]), search=float(rule["search"]))
        if rule["median"] == rule["step"] == 0:  # an exact line
            stated = replace(stated, plain_mean=False)
        answer, _, grid, (places, _, _, kept) = in_passes(own, stated, partial(_scaled_residuals, frame, fits, k))
        _set_table(rule, answer, grid, places, kept)
        # The table is right where it is. The line is about to move as the mean has, and would take the table along.
        if len(places):
            rule["center"] -= answer["mean"] - fits.answers["mean"][k]
            answer["mean"] = fits.answers["mean"][k]
        answer["knee"] = fits.answers["knee"][k]  # the line's, which is for residuals that are not scaled
        fits.answers[k] = tuple(answer[name] for name in ANSWER.names)


def _set_table(rule: Any, answer: Answer, grid: dict[str, Any], places: Array, kept: Array) -> None:
    rule["center"] = answer["mean"]
    rule["reach_below"] = answer["reach_below"]
    rule["reach_above"] = answer["reach_above"]
    rule["length"] = len(places)
    if len(places):
        rule["center"] = grid["center"]
        rule["factor"] = 1 / grid["spacing"]
        rule["first"] = places[0]
        rule["kept"][: len(places)] = kept[0]


def _is_near(frame: Frame, block: Block) -> Mask:
    return ~frame.outline.remote(block[:, : frame.problem.d])


def _scaled_residuals(frame: Frame, fits: Fits, k: int, block: Block) -> tuple[Array, None]:
    d = frame.problem.d
    basis = frame.basis
    coef = fits.coefs[k]
    assert basis.whitening.matrix is not None
    slopes = coef[int(basis.has_intercept) :] @ basis.whitening.matrix[: basis.rank]
    with np.errstate(over="ignore"):
        responses = np.clip((block[:, d + k] - frame.origins[k]) / frame.units[k], -FAR_AWAY, FAR_AWAY)
    residuals = responses - project(block[:, :d], basis.whitening.without_matrix(), slopes[None])[0][0]
    residuals -= coef[0] * basis.has_intercept
    residuals *= np.abs(residuals) > fits.rules["rounding"][k] + settings.regressions.rounding * np.abs(responses)
    if frame.problem.has_errors:
        residuals *= frame.precisions(block)
    if fits.scale_slopes[k].any():
        residuals /= frame.outline.scales(block, fits.scale_slopes[k : k + 1])[0]
    return residuals, None
