"""Step 6: the answer lies from a soft mean of what is kept to its plain mean. No row's pull is unbounded."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY
from .._model import settings
from .._native.arrays import Array
from .columns import upper_median
from .groups import Groups
from .sample import Sample


@dataclass(frozen=True)
class Softness:
    """Each row's weight by its distance: a mix of Huber's weights for two knees."""

    knees: tuple[float, float]
    way: float  # the share of the second
    pull: float = 0.0  # of the longest tail on the mean, in robust deviations

    def __call__(self, distances: Array) -> Array:
        soft, plain = (knee / np.maximum(distances, knee) for knee in self.knees)
        return plain if self.way == 1 else soft + self.way * (plain - soft)


def softness(sample: Sample, groups: Groups) -> Softness:
    """Huber's knee grows as the root of the count. It stays low as far as a long tail, a shoulder, or a group that
    was left in would pull the plain mean."""
    rules, scatter = settings.many_columns, groups.scatter
    typical = max(upper_median(scatter.distances[scatter.rows]), sample.least_distance, TINY)
    knees = typical * rules.soft_knee, typical * (rules.knee[0] + rules.knee[1] * math.sqrt(sample.data.rows.n))
    pull = max((line.fit.tail_pull - rules.chance_pull / line.fit.n for line in groups.lines), default=0)
    shoulder = max((line.shoulder for line in groups.lines), default=0)
    return Softness(knees, 1 - max(settings.ramp(pull, rules.ordinary_skew), shoulder, groups.left_in), pull)
