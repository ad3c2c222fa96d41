"""The fit to one feature, from Python. The kernels do all of it; this feeds them and reads them."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._model import settings
from .._model.diagnostics import Diagnostic, Diagnostics
from .._model.feature import Edges, Evidence, FeatureFit, Histogram, Stated
from .._native.arrays import Array, Block, Indices
from .fit import Fitter
from .reading import Seen
from .selection import median_and_distance

# What the kernels call an answer: a mapping, or a record of an array.
Answer = Any
# The values in a block of rows, and their standard errors if they have any.
Reader = Callable[[Block], tuple[Array, Array | None]]

NOISES = ("empirical", "gaussian")

_own = threading.local()


def fitter() -> Fitter:
    """This thread's, with the current settings. Its memory is too large to clear for each fit."""
    if not hasattr(_own, "fitter"):
        _own.fitter = Fitter()
        _own.settings = None
    kernel: Fitter = _own.fitter
    if _own.settings != (current := vars(settings.one_feature)):
        kernel.configure(current)
        _own.settings = dict(current)
    return kernel


def first_column(block: Block) -> tuple[Array, Array | None]:
    """A second column holds the standard errors."""
    errors = np.ascontiguousarray(block[:, 1], float) if block.shape[1] > 1 else None
    return np.ascontiguousarray(block[:, 0], float), errors


def fit_values(values: Array, errors: Array | None = None, stated: Stated = Stated()) -> FeatureFit:  # noqa: B008
    return fit_each([(values, stated)], errors)[0]


def fit_each(features: list[tuple[Array, Stated]], errors: Array | None) -> list[FeatureFit]:
    """Several features with the same errors and side, which cost little more than one."""
    own_errors = None if errors is None else np.ascontiguousarray(errors, float)
    found = fitter().fit(
        [(np.ascontiguousarray(values, float), vars(stated)) for values, stated in features], own_errors
    )
    return [described(*each, stated) for each, (_, stated) in zip(found, features, strict=True)]


def fit_rows(rows: Rows, stated: Stated, read: Reader = first_column) -> FeatureFit:
    return described(*in_passes(rows, stated, read), stated)


def in_passes(rows: Rows, stated: Stated, read: Reader = first_column) -> tuple[Answer, Any, dict[str, Any], Any]:
    def take(indices: Indices) -> tuple[Array, Array | None]:
        return read(rows.take(indices))

    def tallied(grid: dict[str, Any]) -> Array:
        return rows.sum(partial(_histogram, grid, read))

    selected = partial(median_and_distance, rows, partial(_values, read))
    return fitter().fit_in_passes(rows.n, take, tallied, selected, vars(stated))


def _values(read: Reader, block: Block) -> Array:
    return read(block)[0]


def _histogram(grid: dict[str, Any], read: Reader, block: Block) -> Array:
    return fitter().histogram_of(grid, *read(block))


def described(answer: Answer, evidence: Any, grid: dict[str, Any], table: Any, stated: Stated) -> FeatureFit:
    histogram = None
    if len(table[0]):
        frame = grid["center"], grid["spacing"], grid["error"], grid["step"] * grid["spacing"]
        histogram = Histogram(*frame, *table)
    return FeatureFit(
        answer["mean"],
        answer["scale"],
        answer["stderr"],
        answer["contamination"],
        answer["n"],
        NOISES[answer["gaussian"]],
        diagnose(answer, stated.scale),
        Edges(answer["reach_below"], answer["reach_above"], answer["slope_below"], answer["slope_above"]),
        histogram,
        answer["padding"],
        answer["tail_pull"],
        answer["knee"],
        Evidence(**evidence),
        answer,
    )


def diagnose(answer: Answer, given_scale: float) -> Diagnostics:
    if not answer["seen"]:
        return ()
    rules = settings.one_feature
    share = 1 - answer["contamination"]
    possible: dict[Seen, tuple[Any, ...]] = {
        Seen.FEW_VALUES: ("few_values", answer["n"], rules.enough_values[1]),
        Seen.PADDING: ("repeated_rows", 1),
        Seen.SCALE_CONTRADICTED: ("cov_contradicted", answer["scale"] / (given_scale or 1)),
        Seen.IDENTICAL: ("one_row",) if answer["n"] == 1 else ("identical_rows", share, 0.5),
        Seen.NOT_GAUSSIAN: ("not_gaussian",),
        Seen.NO_MAJORITY: ("no_majority", min(share, 0.5), 0.5),
        Seen.FENCED: ("fenced", rules.fence),
        Seen.LONG_TAIL: ("lopsided_tails", answer["tail_pull"], rules.long_tail[1]),
        Seen.UNSETTLED: ("unsettled", answer["widening"], rules.unsettled[0]),
    }
    return tuple(Diagnostic(*seen) for bit, seen in possible.items() if answer["seen"] & bit)
