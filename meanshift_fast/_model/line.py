"""A line through the rows, and the fit of the values along it."""

from dataclasses import dataclass

import numpy as np
import scipy

from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.columns import look_up
from .._kernels.sums import project
from .diagnostics import Diagnostics

# Keeps a standardised value finite.
MOST_UNITS = 1e100
# Places at which the density between two groups is read.
VALLEY_POINTS = 32


@dataclass(frozen=True)
class Axis:
    """The value direction . u of each whitened row u."""

    whitening: Whitening
    direction: Array

    def __call__(self, block: Block) -> Array:
        return project(block, self.whitening, np.ascontiguousarray(self.direction[None]))[0][0]

    def of_point(self, point: Array) -> float:
        return float(self(point[None])[0])

    def coefficients(self) -> Array:
        """Of the value, as a linear function of the scaled columns."""
        matrix = self.whitening.matrix
        return self.direction if matrix is None else self.direction @ matrix[: len(self.direction)]


@dataclass(frozen=True)
class Cells:
    """The values' counts between the edges, and how many inliers and values in all the fit expects there."""

    edges: Array
    counts: Array
    inliers: Array
    expected: Array

    @property
    def middles(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def moments(self) -> tuple[float, float]:
        mean = float(np.average(self.middles, weights=self.counts))
        return mean, float(np.average((self.middles - mean) ** 2, weights=self.counts))

    def gaussian_deviance(self) -> float:
        """Of the Gaussian with the values' mean and variance."""
        mean, variance = self.moments()
        below = scipy.special.ndtr(-np.abs(self.edges - mean) / np.sqrt(variance or 1))
        shares = np.diff(np.where(self.edges > mean, -below, below)) + np.diff(self.edges > mean)
        return 2 * float(scipy.special.rel_entr(self.counts, self.counts.sum() * np.maximum(shares, 1e-300)).sum())


@dataclass(frozen=True)
class LineFit:
    """The answer for one feature, in its units."""

    mean: float
    scale: float
    stderr: float
    contamination: float
    n: int
    noise: str
    diagnostics: Diagnostics
    returned: str
    score: float  # the best explanation's penalised deviance
    one_copy: bool  # whether it has at most one other part, and that is no cloud
    # The cells, and the table of each value's probability of being an inlier, are in (value - center) / unit.
    center: float
    unit: float
    chances: Array
    spikes: Array
    cells: Cells

    @property
    def evidence(self) -> float:
        """By how much the best explanation's score beats a lone Gaussian's."""
        return self.cells.gaussian_deviance() - self.score

    @property
    def excess_variance(self) -> float:
        """Of all values over the inliers', as a ratio less one."""
        return self.cells.moments()[1] * (self.unit / self.scale) ** 2 - 1 if self.scale else 0.0

    def valley(self, one: float, other: float) -> float:
        """The least fitted density between two values, over the lesser of those at the values."""
        path = (np.linspace(one, other, VALLEY_POINTS) - self.center) / (self.unit or 1)
        densities = np.interp(path, self.cells.middles, self.cells.expected / np.diff(self.cells.edges))
        return float(densities.min() / (min(densities[0], densities[-1]) or 1))

    def saw(self, *codes: str) -> bool:
        return any(diagnostic.code in codes for diagnostic in self.diagnostics)

    def chance(self, values: Array) -> Array:
        if self.unit == 0:
            return (values == self.center).astype(float)
        with np.errstate(over="ignore"):
            z = np.clip((values - self.center) / self.unit, -MOST_UNITS, MOST_UNITS)
        return look_up(z, self.chances) * ~np.isin(values, self.spikes)
