"""What each column says by itself: its place, scale and rounding, its shape, and where it falls into two groups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy

from .._data.batch import Batch
from .._data.span import column_slabs, scaled_slabs
from .._data.whitening import Whitening, inverse_of
from .._model import settings
from .._model.feature import Stated
from .._native.arrays import Array, Block, Indices, Mask
from .._native.columns import best_cuts, departures
from .._native.matrices import NO_SPREAD
from .._univariate.feature import fitter
from .._univariate.sources import InMemory
from .sorted_columns import describe_sorted

# The median absolute deviation of a standard normal.
NORMAL_MAD = 0.6744897501960817
# Keeps a sum of squares finite.
MOST_END = 1e20
MOST_LENGTH = 1e308


def described(n: int) -> slice:
    """The rows, of n, that are enough to describe a column."""
    return slice(None, None, math.ceil(n / settings.many_columns.described_rows) or 1)


@dataclass(frozen=True)
class Columns:
    median: Array
    scale: Array
    step: Array  # of the lattice, if most values are tied, and otherwise zero
    resolution: Array  # the least spread that such rounding lets a fit claim
    distinct: Mask  # whether it is known that there are several values, and no two are equal
    sparse: Mask  # whether most values are equal, and the others are no levels of theirs
    # Of all rows, the median lies between the first two, and the fence's unit is at least the third.
    bounds: Array

    @classmethod
    def of(
        cls, values: Block, rows: Indices | slice | None = None, margin: float = 0.0, keeps_piles: bool = False
    ) -> "Columns":
        """From these rows. If they are a sample, the bounds allow for so many standard errors."""
        some = described(len(values)) if rows is None else rows
        slabs = [cls._of_slab(slab, len(values), margin, keeps_piles) for _, slab in column_slabs(values, some)]
        if len(slabs) == 1:
            return slabs[0]
        return cls(*(np.concatenate([getattr(slab, field.name) for slab in slabs], axis=-1) for field in fields(cls)))

    @classmethod
    def _of_slab(cls, values: Block, n: int, margin: float, keeps_piles: bool) -> "Columns":
        ordered = np.array(values.T, dtype=float, order="C")
        ordered[ordered == -np.inf] = np.inf  # so that all missing cells come last
        ordered.sort()
        found = describe_sorted(ordered, fitter(), margin, keeps_piles)
        median, distance, step, off_median, ties, counts, sparse = found[:7]
        step = np.minimum(step, NO_SPREAD)
        # A Gaussian half a step wide hides the grid. A nearly constant column has less spread than that.
        resolution = step * np.minimum(0.5, np.sqrt(off_median))
        scale = np.maximum(np.minimum(distance, MOST_LENGTH) / NORMAL_MAD, resolution)
        distinct = (ties == 0) & (counts == n) & (n > 1)
        return cls(median.copy(), scale, step, resolution, distinct, sparse > 0, found[7:].copy())

    @cached_property
    def scaling(self) -> Whitening:
        return Whitening.scaling(self.median, inverse_of(self.scale))

    @cached_property
    def varies(self) -> Array:
        return (self.scale > 1 / NO_SPREAD).astype(float)

    def by_root_mean_square(self, values: Block) -> Whitening:
        rules = settings.many_columns
        first, slab = next(scaled_slabs(values, self.scaling))
        end = min(tail_end(slab[:, self.step[first] == 0], values.size), MOST_END)
        most = max(rules.wide_clip, end**rules.tail_margin)
        sizes = (np.abs(slab, out=slab) for _, slab in scaled_slabs(values, self.scaling))
        slabs = (np.minimum(slab, most**2 / np.maximum(slab, most), out=slab) for slab in sizes)
        squares = np.concatenate([np.einsum("ij,ij->j", slab, slab) for slab in slabs]) / len(values)
        return Whitening.scaling(self.median, inverse_of(self.scale * np.sqrt(squares)))

    def scaled(self, lengths: Array) -> Array:
        return lengths * self.scaling.inverse_scale * self.varies


def upper_median(values: Array) -> float:
    """Always one of the values, so a majority of them is at most this."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def tail_end(cells: Array, count: int) -> float:
    """The largest size among so many cells, if the tail of those in a typical one of these rows goes on as a power."""
    shares = settings.many_columns.tail_shares
    sizes = np.sort(np.abs(cells[:, described(cells.shape[1])]))
    if not sizes.size:
        return 0.0
    high, low = (upper_median(sizes[:, -math.ceil(share * sizes.shape[1])]) for share in shares)
    exponent = math.log(high / low) / math.log(shares[1] / shares[0]) if low else 0
    return high * max(count * shares[0], 1) ** min(exponent, 1)


def cuts(ordered: Array, floors: Array) -> tuple[Array, Array]:
    """For each row of sorted values, how much better than Gaussian or flat noise they fall in two, and where."""
    return best_cuts(ordered, floors, _unimodal_within(ordered.shape[1]))


@lru_cache(maxsize=4)
def _unimodal_within(n: int) -> Array:
    """The share of the variance that a cut at each rank leaves within its sides, for the noise that leaves less."""
    below = np.maximum(np.arange(n), 0.5) / n
    between = np.exp(-(scipy.special.ndtri(below) ** 2)) / (2 * math.pi * below * (1 - below))
    return 1 - np.maximum(between, 3 * below * (1 - below))


def column_cuts(values: Block, which: Indices, columns: Columns) -> tuple[Array, Array]:
    """The same for each column of the chosen rows, with the places in its scaled units."""
    floors = columns.scaled(columns.step / 2) ** 2
    slabs = scaled_slabs(values, columns.scaling, which)
    gains, places = zip(*(cuts(np.sort(slab.T), floors[j]) for j, slab in slabs), strict=True)
    return np.concatenate(gains), np.concatenate(places)


def column_fits(batch: Batch, stated: Stated) -> Iterator[tuple[Array, Array | None, Any]]:
    """For each slab: its cells, a column to a row; their errors; and the one-feature answers."""
    for _, slab in column_slabs(batch.values):
        cells = np.where(np.isfinite(slab), slab.astype(float), np.nan).T
        errors = None if batch.errors is None else np.broadcast_to(batch.errors, cells.shape)
        yield cells, errors, InMemory(cells, errors).fit(np.zeros(len(cells)), stated)


def gaussian_departures(batch: Batch, scaling: Whitening) -> Array:
    """For each column, its squared skewness and kurtosis in a Gaussian's standard errors."""
    slabs = (slab.T for _, slab in scaled_slabs(batch.values, scaling))
    if batch.errors is not None:
        masses = batch.standardised(np.ones(len(batch)), 2)
        slabs = (batch.standardised(slab - (slab @ masses / masses.sum())[:, None]) for slab in slabs)
    return np.concatenate([departures(slab) for slab in slabs])
