"""Step 7: Huber's mean of what is kept, in which no row counts as further out than a knee; or its plain mean."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY
from .._model import settings
from .._native.arrays import Array
from .columns import upper_median
from .sample import Sample
from .scatter import Scatter


@dataclass(frozen=True)
class Knee:
    """Gives each row's weight by its distance."""

    distance: float  # infinite for the plain mean

    def __call__(self, distances: Array) -> Array:
        if self.distance == math.inf:
            return np.ones(len(distances))
        return self.distance / np.maximum(distances, self.distance)


def knee_of(sample: Sample, scatter: Scatter, kept: Array) -> Knee:
    """In k dimensions a distance varies by 1 / sqrt(k) of itself, and so does the knee's excess over the median's."""
    if sample.data.plain_mean:
        return Knee(math.inf)
    typical = max(upper_median(scatter.distances[2 * kept >= kept.max()]), sample.least_distance, TINY)
    return Knee(typical * (1 + (settings.one_feature.knee - 1) / math.sqrt(_dimension(sample, scatter))))


def _dimension(sample: Sample, scatter: Scatter) -> float:
    """As far as distances ignore the correlations, it is that of the directions which hold the variance."""
    if sample.data.cov is not None:
        return sample.dof
    whitened = settings.ramp(len(scatter.rows) / sample.dof, settings.many_columns.rows_for_correlations)
    shares = scatter.matrix / scatter.matrix.trace()
    return whitened * sample.dof + (1 - whitened) / float(np.vdot(shares, shares))
