"""A line through the rows, and the fit of the values along it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.columns import look_up, table_places
from .diagnostics import Diagnostics

# Places in a table of probabilities: a fiftieth of a standard deviation apart at the centre.
TABLE_SIZE = 1024
# Log odds are capped here, where a probability is 0 or 1 to rounding.
MOST_LOG_ODDS = 40.0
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
        return self.whitening.along(block, self.direction[None])[0]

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
    precision: float

    @property
    def middles(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def chances(self) -> Array:
        """The table of each value's probability of being an inlier."""
        with np.errstate(divide="ignore", invalid="ignore"):
            log_odds = np.log(np.maximum(self.expected - self.inliers, 0) / np.maximum(self.inliers, 0))
        log_odds = np.clip(np.nan_to_num(log_odds), -MOST_LOG_ODDS, MOST_LOG_ODDS)
        places = table_places(TABLE_SIZE)
        on_grid = (places >= self.edges[0]) & (places <= self.edges[-1])  # no tail is followed beyond it
        return np.round(on_grid / (1 + np.exp(np.interp(places, self.middles, log_odds))), 15)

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
class Edges:
    """A summary of which values are inliers, small enough to keep for millions of fits: the log odds of being shifted
    pass zero at these distances below and above the mean, with these slopes."""

    reach_below: Any
    reach_above: Any
    slope_below: Any
    slope_above: Any

    def chance(self, offsets: Array) -> Array:
        below = offsets < 0
        beyond = np.abs(offsets) - np.where(below, self.reach_below, self.reach_above)
        with np.errstate(over="ignore", invalid="ignore"):  # an infinite slope is a step, with the edge inside
            log_odds = beyond * np.where(below, self.slope_below, self.slope_above)
            return np.where((offsets == 0) & (beyond == 0), 1.0, 1 / (1 + np.exp(log_odds)))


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
    has_tail: bool  # whether it counts more than one part as inliers
    answer: Any  # as the kernels gave it
    # The cells, and the tables of each value's probability of being an inlier, are in (value - center) / unit, times
    # the value's precision: ``error`` over its standard error. There is one of each for each class of precisions.
    center: float
    unit: float
    error: float
    step: float  # of the lattice that the values lie on, or zero
    own_chances: Array | None  # in place of those that the cells imply
    spikes: Array
    classes: tuple[Cells, ...]

    @cached_property
    def chances(self) -> Array:
        return np.array([cells.chances() for cells in self.classes]) if self.own_chances is None else self.own_chances

    @property
    def cells(self) -> Cells:
        """Those of the commonest precision."""
        return max(self.classes, key=lambda cells: cells.counts.sum())

    @property
    def evidence(self) -> float:
        """By how much the best explanation's score beats a lone Gaussian's."""
        return self.cells.gaussian_deviance() - self.score

    @property
    def excess_variance(self) -> float:
        """Of all values over the inliers', as a ratio less one."""
        return self.cells.moments()[1] * (self.unit / self.scale) ** 2 - 1 if self.scale else 0.0

    def stderr_beyond(self, weight: float) -> float:
        """The part of the standard error that a plain mean of known inliers, of this total weight, would not have."""
        return math.sqrt(max(self.stderr**2 - self.scale**2 / weight, 0))

    def valley(self, one: float, other: float) -> float:
        """The least fitted density between two values, over the lesser of those at the values."""
        path = (np.linspace(one, other, VALLEY_POINTS) - self.center) / (self.unit or 1)
        densities = np.interp(path, self.cells.middles, self.cells.expected / np.diff(self.cells.edges))
        return float(densities.min() / (min(densities[0], densities[-1]) or 1))

    def saw(self, *codes: str) -> bool:
        return any(diagnostic.code in codes for diagnostic in self.diagnostics)

    def chance(self, values: Array, errors: Array | None = None) -> Array:
        if self.unit == 0:
            return (values == self.center).astype(float)
        precisions = 1.0 if errors is None else self.error / errors
        with np.errstate(over="ignore"):
            z = np.clip((values - self.center) / self.unit * precisions, -MOST_UNITS, MOST_UNITS)
        chances = look_up(z, self.chances[0])
        for i in range(1, len(self.classes)):
            nearer = precisions**2 > self.classes[i - 1].precision * self.classes[i].precision
            chances[nearer] = look_up(z, self.chances[i])[nearer]
        return chances * ~np.isin(values, self.spikes) if len(self.spikes) else chances
