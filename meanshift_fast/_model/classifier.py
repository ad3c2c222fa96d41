"""Each row's probability of being an inlier: a product of factors, each of which knows one way to be shifted."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import scipy

from .._data.batch import Batch
from .._data.span import scaled_slabs
from .._data.whitening import Whitening
from .._native.arrays import Array, Block, Mask
from .._native.sums import project
from . import settings
from .feature import FeatureFit

# Keeps the inverse of a chance finite.
LEAST_ODDS = 1e-12
# Keeps a distance and its square finite.
MOST_DISTANCE = 1e150


class Factor(Protocol):
    def __call__(self, batch: Batch) -> Array: ...


def is_among(block: Block, rows: Array) -> Mask:
    found = np.zeros(len(block), bool)
    for row in rows:
        suspects = np.flatnonzero(block[:, 0] == row[0])
        found[suspects[(block[suspects] == row).all(axis=1)]] = True
    return found


def distances(batch: Batch, whitening: Whitening, gap_square: float) -> Array:
    """Each gap adds this much to a row's squared distance."""
    lengths = np.minimum(batch.standardised(np.sqrt(whitening.squared_norms(batch.values))), MOST_DISTANCE)
    return lengths if batch.gaps is None else np.sqrt(lengths**2 + gap_square * batch.gaps.counts())


def logistic(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def by_degrees(chances: Array, strength: float) -> Array:
    return chances if strength == 1 else 1 - strength * (1 - chances)


def in_turn(groups: Iterable[tuple[Array, float]]) -> Array:
    """The chance of being kept, from that of not being in each group, and how far the group goes. A row belongs to the
    first that claims it, since the later ones were fitted without it."""
    kept: Any = 1.0
    unclaimed: Any = 1.0
    for chances, strength in groups:
        kept = kept - strength * unclaimed * (1 - chances)
        unclaimed = unclaimed * chances
    return np.maximum(kept, 0)


@dataclass(frozen=True)
class Axis:
    """The value direction . z of each row z, in scaled columns."""

    scaling: Whitening
    direction: Array

    def __call__(self, values: Block) -> Array:
        return project(values, self.scaling, self.direction[None])[0][0]


@dataclass(frozen=True)
class ByLine:
    """As the one-feature fit along an axis says."""

    axis: Axis
    line: FeatureFit
    strength: float = 1.0

    def chances(self, batch: Batch) -> Array:
        if batch.gaps is None:
            return self.line.chance(self.axis(batch.values), batch.errors)
        values, errors, seen = self.projected(batch)
        return np.where(seen > settings.many_columns.least_seen, self.line.chance(values, errors), 1)

    def outliers(self, batch: Batch, false_alarm: float) -> Mask:
        """Those of the rows that it sets aside."""
        values = self.axis(batch.values)
        errors = batch.errors
        if batch.gaps is not None:
            values, errors, _ = self.projected(batch)
        offsets = (values - self.line.mean) / (1 if errors is None else errors)
        below, above = self.line.bounds(false_alarm)
        return np.asarray(((offsets < -below) | (offsets > above)) & (self.strength * (1 - self.chances(batch)) > 0.5))

    def projected(self, batch: Batch) -> tuple[Array, Array, Array]:
        """Rows with gaps along the axis, their standard errors, and the share of its variance that each shows.

        Conditional means shrink a shift by that share, and the noise by its root.
        """
        assert batch.gaps is not None
        scaling = self.axis.scaling
        origin = self.axis(batch.gaps.model.scaling.center[None])[0]
        seen = np.maximum(batch.gaps.share_seen(self.axis.direction * scaling.inverse_scale), LEAST_ODDS)
        errors = (1 if batch.errors is None else batch.errors) / np.sqrt(seen)
        return origin + (self.axis(batch.values) - origin) / seen, errors, seen


@dataclass(frozen=True)
class ByGroups:
    """Groups in the order in which they were peeled off."""

    lines: tuple[ByLine, ...]

    def __call__(self, batch: Batch) -> Array:
        return in_turn((line.chances(batch), line.strength) for line in self.lines)


@dataclass(frozen=True)
class ByCells:
    """As the one-feature fit to all the cells of scaled columns says. A row is shifted if one of its cells is."""

    scaling: Whitening
    line: FeatureFit
    strength: float = 1.0

    def __call__(self, batch: Batch) -> Array:
        return by_degrees(self.chances(batch)[0], self.strength)

    def chances(self, batch: Batch) -> tuple[Array, Array]:
        """That no cell of a row is shifted, and that its worst is not."""
        odds = np.zeros(len(batch))
        worst = np.ones(len(batch))
        for _, slab in scaled_slabs(batch.values, self.scaling):
            chances = self.line.chance(batch.standardised(slab.T).ravel()).reshape(-1, len(batch))
            odds += (1 / np.maximum(chances, LEAST_ODDS) - 1).sum(axis=0)
            worst = np.minimum(worst, chances.min(axis=0))
        return 1 / (1 + odds), worst


@dataclass(frozen=True)
class NotPicked:
    """Rows that a test picks are no inliers."""

    test: Callable[[Batch], Mask]

    def __call__(self, batch: Batch) -> Array:
        return np.where(self.test(batch), 0.0, 1.0)


@dataclass(frozen=True)
class Reach:
    """What is far: the cuts of the one-feature fit to the distances. No distance up to ``least`` is."""

    least: float
    line: FeatureFit | None = None  # without one, every longer distance is far
    most: float = math.inf

    def __call__(self, distances: Array) -> Array:
        near = (distances <= self.least).astype(float)
        return near if self.line is None else np.maximum(self.line.chance(distances) * (distances <= self.most), near)

    @property
    def radius(self) -> float:
        """Beyond which a row is more likely far than not."""
        edge = 0.0 if self.line is None else self.line.mean + self.line.edges.reach_above
        return max(min(edge, self.most), self.least)


@dataclass(frozen=True)
class Classifier:
    whitening: Whitening
    reach: Reach
    factors: tuple[Factor, ...] = ()

    def __call__(self, batch: Batch) -> Array:
        return self.with_distances(batch)[0]

    def distances(self, batch: Batch) -> Array:
        """A gap counts as a typical cell."""
        typical = 1.0 if self.reach.line is None else self.reach.least**2 / self.whitening.dof
        return distances(batch, self.whitening, typical)

    def with_distances(self, batch: Batch) -> tuple[Array, Array]:
        lengths = self.distances(batch)
        chances = self.reach(lengths)
        for factor in self.factors:
            chances *= factor(batch)
        return chances, lengths

    def outliers(self, batch: Batch, false_alarm: float) -> Mask:
        is_flagged = self.distances(batch) > self.bound(false_alarm)
        for factor in self.factors:
            if isinstance(factor, ByGroups):
                for line in factor.lines:
                    is_flagged |= line.outliers(batch, false_alarm)
            else:
                is_flagged |= factor(batch) < 0.5
        return is_flagged

    def bound(self, false_alarm: float) -> float:
        """The distance that an inlier passes with this chance. Without a fit to the distances, they are Gaussian."""
        line = self.reach.line
        if line is None:
            return math.sqrt(scipy.special.chdtri(self.whitening.dof, false_alarm))
        return max(line.mean + float(line.bounds(min(2 * false_alarm, 1))[1]), self.reach.least)


@dataclass(frozen=True)
class OneColumn(Classifier):
    """Judges values as `Location` does."""

    line: FeatureFit = field(kw_only=True)

    def with_distances(self, batch: Batch) -> tuple[Array, Array]:
        chances = self.line.edges.chance(self._offsets(batch)) * (batch.values[:, 0] != self.line.padding)
        return chances, self.distances(batch)

    def outliers(self, batch: Batch, false_alarm: float) -> Mask:
        below, above = self.line.bounds(false_alarm)
        offsets = self._offsets(batch)
        return np.asarray((offsets < -below) | (offsets > above) | (batch.values[:, 0] == self.line.padding))

    def bound(self, false_alarm: float) -> float:
        return float(self.line.bounds(false_alarm).max() / self.line.scale)

    def _offsets(self, batch: Batch) -> Array:
        with np.errstate(over="ignore"):
            return batch.standardised(np.asarray(batch.values[:, 0], float) - self.line.mean)
