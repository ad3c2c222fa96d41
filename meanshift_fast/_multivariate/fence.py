"""The last step: each column's answer stays within a fixed number of median distances from its median."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._data.whitening import deviations_of
from .._model import settings
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._native.arrays import Array, Block
from .._univariate.selection import median_and_distance
from .columns import Columns
from .sample import Data


def fenced(fit: Fit, data: Data, columns: Columns, is_exact: bool, typical_error: float) -> Fit:
    """The columns' bounds are exact, or else come from a sample. An answer that those cannot clear needs all rows."""
    low, high, distance = columns.bounds
    if data.cov is not None and fit.cov is None:
        distance = np.maximum(distance, deviations_of(data.cov) * typical_error)
    mean = _within(fit.mean, low, high, distance)
    outside = np.flatnonzero(mean != fit.mean)
    for j in () if is_exact else outside.tolist():
        rows = data.rows.present_in(j)
        mean[j] = fit.mean[j]
        if rows.n:
            median, own = median_and_distance(rows, partial(_column, j))
            mean[j] = _within(fit.mean[j], median, median, max(own or columns.step[j], distance[j]))
    if np.array_equal(mean, fit.mean):
        return fit
    fit = replace(fit, mean=mean)
    if data.rows.n < settings.one_feature.doubts_from:
        return fit
    return fit.noting((Diagnostic("fenced", settings.many_columns.fence),))


def _within(mean: Array, low: Array | float, high: Array | float, distance: Array | float) -> Array:
    """Where the fence leaves no room, this is NaN."""
    with np.errstate(over="ignore"):
        reach = settings.many_columns.fence * distance
        return np.where(high - reach <= low + reach, np.clip(mean, high - reach, low + reach), np.nan)


def _column(j: int, block: Block) -> Array:
    return np.asarray(block[:, j], float)
