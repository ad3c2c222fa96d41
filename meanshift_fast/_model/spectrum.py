"""The record of a spectrum, and the largest eigenvalue that noise alone gives it."""

import math
from dataclasses import dataclass

from .._native.arrays import Array

# Tracy-Widom units past the Marchenko-Pastur edge: noise crosses it in under 1% of fits.
EDGE_MARGIN = 2.5
# Calling ``cov`` wrong is costlier than keeping a direction, so that takes a wider margin.
CONTRADICTION_MARGIN = 6.0
# A variance wrong by less than this factor does no harm, however significant the error.
VARIANCE_TOLERANCE = 1.05


@dataclass(frozen=True)
class Round:
    """One round of eigen-reduction.

    Attributes
    ----------
    dimension : int
        The dimension of the space searched.
    beta : float
        Rows were weighted by ``exp(-|u|² / (beta * sqrt(dimension)))``; infinity means equally.
    threshold : float
        Directions with a larger eigenvalue were kept.
    eigenvalues : ndarray
        The excess of the second moment over the inliers', largest first.
    """

    dimension: int
    beta: float
    threshold: float
    eigenvalues: Array


def noise_edge(k: int, n: float, margin: float = EDGE_MARGIN) -> float:
    """The largest eigenvalue that noise gives the covariance of n standard rows in k dimensions."""
    r = math.sqrt(k / n)
    return (1 + r) ** 2 + margin * (1 + r) ** (4 / 3) / math.sqrt(n) / k ** (1 / 6)


def lower_edge(k: int, n: float) -> float:
    """An eigenvalue of the same covariance that noise does not go below, with a wide margin."""
    return max(1 - math.sqrt(k / n) - CONTRADICTION_MARGIN / 2 / math.sqrt(n) / k ** (1 / 6), 0) ** 2
