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

from .._data.algebra import TINY
from .._data.resample import Design, Surveyed
from .._native.arrays import Array, Block

# Dense or sparse: rows or clusters, by parameters.
Matrix = Any
# Each row's influences and leverages.
Influences = Callable[[Block, Design], tuple[Array, Array]]


def huber_terms(offsets: Array, chances: Array, errors: Array | float, knee: Array | float) -> tuple[Array, Array]:
    """Each row's pull on a location, and the slope of that, for offsets over their errors."""
    is_kept = chances > 0
    pulls = np.where(is_kept, np.clip(offsets, -knee, knee), 0) * chances / errors
    return pulls, chances * (np.abs(offsets) <= knee) / errors / errors


@dataclass(frozen=True)
class Spread:
    """Sums over independent units, for each parameter. A unit's leverage is its share in that one's precision."""

    products: Array  # of the influences: their squares, or the whole matrix
    leverage: Array
    squared_leverage: Array

    @classmethod
    def of(cls, influences: Matrix, leverages: Matrix, is_full: bool = False) -> "Spread":
        """For the whole matrices, both are units by responses by parameters."""
        if is_full:
            products = influences.transpose(1, 2, 0) @ influences.transpose(1, 0, 2)
        else:
            products = (influences * influences).sum(axis=0)
        return cls(products, leverages.sum(axis=0), (leverages * leverages).sum(axis=0))

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(*(own + theirs for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def dof(self) -> Array:
        """One less than the effective number of units by Kish's formula. NaN for a single one."""
        units = self.leverage**2 / np.maximum(self.squared_leverage, TINY)
        return np.where(units > 1 + 1e-9, units - 1, np.nan)

    @property
    def widening(self) -> Array:
        """Of a standard error, since the units were centred on their own fit. For G equal ones it is Stata's."""
        return np.sqrt(1 + 1 / self.dof)

    @property
    def variance(self) -> Array:
        """If the products are squares."""
        return self.products * self.widening**2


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


def beyond_influence(variance: Array, resampled: Array) -> Array:
    """The part of a fit's own variance that its rows' influences leave out, which is mostly its doubt."""
    return np.maximum(variance - resampled, 0)
