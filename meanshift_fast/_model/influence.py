"""Standard errors under weights and clusters, from each row's influence on the answer.

A fit is made on a resample that follows the weights. One step on all rows then takes out the resampling's noise. The
variance is the sum of squares of the independent units' influences: those of clusters, or else of rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from .._data.resample import Design, Surveyed
from .._native.arrays import Array, Block, Indices
from . import settings

# Beside a unit with all but this share, the others are lost in rounding.
SINGLE_UNIT = 1e-6
# Reweighted least squares gains about a digit with each step, and starts a few standard errors away.
STEPS = 3

# Dense or sparse: rows or clusters, by parameters.
Matrix = Any
# Each row's influences and leverages.
Influences = Callable[[Block, Design], tuple[Array, Array]]


def as_fitted(chances: Array, draws: Array | Indices, contamination: Any) -> Array:
    """One for the rows of a resample from which nothing was set aside. A fit's edges only approach that."""
    return np.where((draws > 0) & (contamination == 0), 1.0, chances)


def huber_terms(offsets: Array, chances: Array, errors: Array | float, knee: Array | float) -> tuple[Array, ...]:
    """For offsets over their errors: each row's pull on a location, the slope of that, and its weight in reweighted
    least squares. A slope has a least share of the weight, or a few rows beyond the knee would leave none."""
    offsets = np.where(chances > 0, offsets, 0)
    is_clipped = np.abs(offsets) > knee
    weights = chances / errors / errors * np.divide(knee, np.abs(offsets), out=np.ones(offsets.shape), where=is_clipped)
    pulls = chances / errors * np.clip(offsets, -knee, knee)
    return pulls, np.where(is_clipped, settings.regressions.least_slope * weights, weights), weights


@dataclass(frozen=True)
class Spread:
    """Sums over independent units, for each parameter. A unit's leverage is its share in that one's precision."""

    products: Array  # of the influences: their squares, or the whole matrix
    powers: Array  # of the leverages, from the first to the third

    @classmethod
    def of(cls, influences: Matrix, leverages: Matrix, is_full: bool = False) -> "Spread":
        """For the whole matrices, both are units by responses by parameters."""
        if is_full:
            products = influences.transpose(1, 2, 0) @ influences.transpose(1, 0, 2)
        else:
            products = (influences * influences).sum(axis=0)
        squares = leverages * leverages
        return cls(products, np.array([each.sum(axis=0) for each in (leverages, squares, squares * leverages)]))

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.products + other.products, self.powers + other.powers)

    @property
    def dof(self) -> Array:
        """One less than Kish's effective number of units, and at least one. NaN for a single unit."""
        squares = self._shares()[0]
        return np.where(squares < 1 - SINGLE_UNIT, np.maximum(1 / squares - 1, 1), np.nan)

    def widening(self, contamination: Any) -> Array:
        """Of a standard error, since the units were centred on their own fit, and kept for being close to it.

        A unit of share l has a residual of 1 - 2 l + sum(l²) times its variance. For equal units that gives Stata's
        G / (G - 1). The second factor is that of the fit to one feature, with units for values.
        """
        squares, cubes = self._shares()
        centring = squares / np.maximum(squares - 2 * cubes + squares**2, SINGLE_UNIT**2)
        few, selection = settings.one_feature.student_widening
        odds = contamination / np.maximum(1 - contamination, 0.5)
        return np.asarray(np.sqrt(centring) * (1 + few * selection * odds / (self.dof + few)))

    def _shares(self) -> tuple[Array, Array]:
        """The sums of their squares and of their cubes."""
        total = np.where(self.powers[1] > 0, self.powers[0], np.nan)
        return self.powers[1] / total / total, self.powers[2] / total / total / total


def spread_of(rows: Surveyed, influences: Influences, is_full: bool = False) -> Spread:
    """In one pass over a table."""
    if not rows.cluster_count:
        return rows.sum(lambda block, design: Spread.of(*influences(block, design), is_full))
    return Spread.of(*rows.sum(partial(_by_cluster, influences, rows.cluster_count)), is_full)


def _by_cluster(influences: Influences, count: int, block: Block, design: Design) -> tuple[Array, Array]:
    n = len(block)
    members = scipy.sparse.csr_array((np.ones(n), (design.clusters, np.arange(n))), (count, n))
    own, leverages = influences(block, design)

    def summed(values: Array) -> Array:
        return np.asarray((members @ values.reshape(n, math.prod(values.shape[1:]))).reshape(count, *values.shape[1:]))

    return summed(own), summed(leverages)


def for_few_values(kept: Any) -> Array:
    """The factor in a fit's own standard error that stands for Student's t, unless it had a scale."""
    return np.asarray(1 + settings.one_feature.student_widening[0] / np.maximum(kept - 1, 1))
