"""What each column says by itself: its place, scale and rounding, its shape, and where it falls into two groups."""

import math
from dataclasses import dataclass, fields

import numpy as np
import scipy

from .._data.span import column_slabs, scaled_slabs
from .._data.whitening import NO_SPREAD, Whitening, inverse_of
from .._kernels.arrays import Array, Block, Indices
from .._kernels.columns import best_cuts

# The median absolute deviation of a standard normal.
NORMAL_MAD = 0.6744897501960817
# Beyond this many scales from its column's median, a cell is wild. No tail thins out before that and then thickens.
WILD_CELL = 8.0
WILD_EXCESS = 3


@dataclass(frozen=True)
class Columns:
    median: Array
    scale: Array
    step: Array  # of the lattice, if most values are tied, and otherwise zero
    resolution: Array  # the least spread that such rounding lets a fit claim
    finest: Array  # the least gap between two values, which no step can exceed

    @classmethod
    def of(cls, values: Block) -> "Columns":
        slabs = [cls._of_slab(slab) for _, slab in column_slabs(values)]
        return cls(*(np.concatenate([getattr(slab, field.name) for slab in slabs]) for field in fields(cls)))

    @classmethod
    def _of_slab(cls, values: Block) -> "Columns":
        ordered = np.array(values.T, dtype=float, order="C")
        ordered.sort()
        n = len(values)
        # Halves, so that values near the largest float cannot overflow.
        ordered /= 2
        median = ordered[:, (n - 1) // 2] + ordered[:, n // 2]
        gaps = np.diff(ordered)
        tied = gaps == 0
        finest = np.nan_to_num(np.min(gaps, axis=1, where=~tied, initial=np.inf), posinf=0)
        step, resolution = np.zeros((2, len(median)))
        for j in np.flatnonzero((np.count_nonzero(tied, axis=1) >= n // 2) & (finest > 0)):
            half_steps = np.sort(gaps[j, ~tied[j]])
            half_step = min(half_steps[(len(half_steps) - 1) // 2], NO_SPREAD)
            # A Gaussian half a step wide hides the grid. A nearly constant column has less spread than that.
            step[j] = 2 * half_step
            resolution[j] = half_step * min(1, 2 * math.sqrt(np.mean(ordered[j] != median[j] / 2)))
        ordered -= median[:, None] / 2
        np.abs(ordered, out=ordered)
        ordered.partition(n // 2)
        return cls(median, np.maximum(ordered[:, n // 2] / (NORMAL_MAD / 2), resolution), step, resolution, finest)

    def scaling(self) -> Whitening:
        return Whitening.scaling(self.median, inverse_of(self.scale))

    @property
    def varies(self) -> Array:
        return (self.scale > 1 / NO_SPREAD).astype(float)

    def scaled(self, lengths: Array) -> Array:
        return lengths * inverse_of(self.scale) * self.varies


def cuts(values: Array, floors: Array) -> tuple[Array, Array]:
    """For each row of values, how much better than Gaussian or flat noise they fall into two groups, and where."""
    n = values.shape[1]
    below = np.maximum(np.arange(n), 0.5) / n
    between = np.exp(-(scipy.special.ndtri(below) ** 2)) / (2 * math.pi * below * (1 - below))
    return best_cuts(np.sort(np.ascontiguousarray(values)), floors, 1 - np.maximum(between, 3 * below * (1 - below)))


def column_cuts(values: Block, which: Indices, columns: Columns) -> tuple[Array, Array]:
    """The same for each column of the chosen rows, with the places in its scaled units."""
    floors = columns.scaled(columns.step / 2) ** 2
    slabs = scaled_slabs(values, columns.scaling(), which)
    gains, places = zip(*(cuts(slab.T, floors[j]) for j, slab in slabs), strict=True)
    return np.concatenate(gains), np.concatenate(places)


def gaussian_departure(values: Block, which: Indices, columns: Columns) -> tuple[float, int]:
    """The sum over the columns of their squared skewness and kurtosis in standard errors, and the number of terms."""
    n, total, terms = len(which), 0.0, 0
    skewness_variance = 6 * (n - 2) / ((n + 1) * (n + 3))
    kurtosis_variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    for _, slab in scaled_slabs(values, columns.scaling(), which) if n > 3 else ():
        z = np.clip(slab.T, -1e50, 1e50)
        z -= z.mean(axis=1, keepdims=True)
        squares = z * z
        variances = squares.mean(axis=1)
        varies = variances > 1e-50
        third, fourth = (np.einsum("ij,ij->i", squares, other)[varies] / n for other in (z, squares))
        total += np.sum((third / variances[varies] ** 1.5) ** 2) / skewness_variance
        total += np.sum((fourth / variances[varies] ** 2 - 3 + 6 / (n + 1)) ** 2) / kurtosis_variance
        terms += 2 * int(varies.sum())
    return total, terms


def share_with_wild_cells(values: Block, columns: Columns) -> float:
    """The share of rows with a wild cell, if such cells far outnumber those half as far out, as a tail's never do."""
    wild, nearly = np.zeros(len(values)), 0
    for j, slab in scaled_slabs(values, columns.scaling()):
        slab = np.abs(slab) * (columns.scale[j] > columns.resolution[j])  # a mostly constant column has no scale
        wild += np.count_nonzero(slab > WILD_CELL, axis=1)
        nearly += np.count_nonzero(slab > WILD_CELL / 2)
    return float(np.mean(wild > 0)) if wild.sum() > WILD_EXCESS * (nearly - wild.sum()) else 0.0
