"""The direction in which the longer rows lean."""

import math
from dataclasses import replace

import numpy as np
import scipy

from .._data.rows import Rows
from .._kernels.arrays import Array
from .._model.mixture import Points, Problem
from .._model.projection import Drift, Projection, Reduced
from .points import Pile, Summary

# The chance of adding a drift direction to data that have none. It costs only time.
DRIFT_FALSE_ALARM = 1e-3


def with_drift(rows: Rows, projection: Projection) -> Projection:
    """The projection, plus the direction in which the longer rows lean, if they do.

    Many small groups, each too weak for the spectrum, still lengthen their rows, and only their common
    direction can bias the mean. For inliers, (residual - p - 2) u has mean zero even if the centre is slightly off.
    """
    (total, noise), matrix = projection.fold(rows, lambda block, _: block.kernel.points(True)[1:])
    return _leaning(projection, total if matrix is None else matrix @ total, noise)


def summarised_with_drift(rows: Rows, projection: Projection, summary: Summary) -> tuple[Projection, Problem]:
    """The same, and the problem for it. Most rows have no drift, and then one pass gives both."""
    n = rows.n

    def sums(block: Reduced, start: int) -> tuple[Array, float, Pile]:
        points, total, noise = block.kernel.points(True)
        return total, noise, summary.pile(Points(*points, block.p), start, n)

    (total, noise, pile), matrix = projection.fold(rows, sums)
    leaning = _leaning(projection, total if matrix is None else matrix @ total, noise)
    return leaning, summary.problem(rows, projection, pile) if leaning is projection else summary.of(rows, leaning)


def _leaning(projection: Projection, total: Array, noise: float) -> Projection:
    if projection.k == projection.whitening.rank:
        return projection
    drift = projection.across(total)
    length = math.sqrt(drift @ drift)
    # A weighted centre leans away from the longer rows, which amplifies noise and drift alike.
    amplification = 1.0 if projection.leave_out is None else 1 + 2 * projection.leave_out.rate
    if not (length / amplification) ** 2 > noise / projection.p * scipy.special.chdtri(projection.p, DRIFT_FALSE_ALARM):
        return projection
    dependence = Drift(projection.p + 2, amplification / length, projection.basis @ total / length)
    leave_out = projection.leave_out and replace(projection.leave_out, drift=dependence)
    return replace(projection, basis=np.vstack([projection.basis, drift / length]), leave_out=leave_out)
