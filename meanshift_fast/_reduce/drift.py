"""The direction in which the longer rows lean."""

from dataclasses import replace

import numpy as np
import scipy

from .._data.rows import Rows
from .._kernels.arrays import Array, Block
from .._kernels.sums import split
from .._model.projection import Drift, Projection

# The chance of adding a drift direction to data that have none. It costs only time.
DRIFT_FALSE_ALARM = 1e-3


def with_drift(rows: Rows, projection: Projection) -> Projection:
    """The projection, plus the direction in which the longer rows lean, if they do.

    Many small groups, each too weak for the spectrum, still lengthen their rows, and only their common
    direction can bias the mean. For inliers, (residual - p - 2) u has mean zero even if the centre is slightly off.
    """
    if projection.k == projection.whitening.rank:
        return projection
    center = projection.p + 2

    def sums(block: Block) -> tuple[Array, float]:
        _, residual, inside = split(
            block, *projection.whitening.cheapest(projection.basis), projection.low, projection.high
        )
        excess = (residual - center) * inside
        return projection.whitening.sums(block, excess[None])[0], float(excess**2 @ residual)

    total, noise = rows.sum(sums)
    drift = projection.across(total)
    length = float(np.linalg.norm(drift))
    # A weighted centre leans away from the longer rows, which amplifies noise and drift alike.
    amplification = 1.0 if projection.leave_out is None else 1 + 2 * projection.leave_out.rate
    if not (length / amplification) ** 2 > noise / projection.p * scipy.special.chdtri(projection.p, DRIFT_FALSE_ALARM):
        return projection
    dependence = Drift(center, amplification / length, projection.basis @ total / length)
    leave_out = projection.leave_out and replace(projection.leave_out, drift=dependence)
    return replace(projection, basis=np.vstack([projection.basis, drift / length]), leave_out=leave_out)
