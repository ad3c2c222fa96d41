"""Each row's probability of being an inlier: a product of factors, each of which knows one way to be shifted."""

from dataclasses import dataclass

import numpy as np

from .._data.slices import FAR_AWAY
from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block, Mask
from .line import Axis, LineFit
from .mixture import Mixture
from .projection import Projection

# Odds of being shifted are capped here, so that distance still ranks the rows that certainly are.
MOST_ODDS = 1e6
# Keeps the score of a row at the very centre finite.
LEAST_ODDS = 1e-12


def is_among(block: Block, rows: Array) -> Mask:
    found = np.zeros(len(block), bool)
    for row in rows:
        suspects = np.flatnonzero(block[:, 0] == row[0])
        found[suspects[(block[suspects] == row).all(axis=1)]] = True
    return found


@dataclass(frozen=True)
class ByMixture:
    """The posterior of a Gaussian mixture's majority."""

    projection: Projection
    mixture: Mixture

    def __call__(self, block: Block) -> Array:
        return self.mixture.in_majority(self.projection.points(block))


@dataclass(frozen=True)
class ByLength:
    """Whether the projected row is short enough."""

    projection: Projection
    far: float

    def __call__(self, block: Block) -> Array:
        points = self.projection.points(block)
        return points.count * (np.einsum("ij,ij->j", points.y, points.y) <= self.far)


@dataclass(frozen=True)
class ByLine:
    """The posterior of the inliers along an axis."""

    axis: Axis
    line: LineFit

    def __call__(self, block: Block) -> Array:
        return self.line.chance(self.axis(block))


@dataclass(frozen=True)
class NotRepeated:
    spikes: Array

    def __call__(self, block: Block) -> Array:
        return np.where(is_among(block, self.spikes), 0.0, 1.0)


Factor = ByMixture | ByLength | ByLine | NotRepeated


@dataclass(frozen=True)
class Classifier:
    """Zero for a row whose whitened squared length passes ``far``, and otherwise the product of the factors."""

    whitening: Whitening
    far: float
    factors: tuple[Factor, ...] = ()

    def __call__(self, block: Block) -> Array:
        return self.unshifted(block) * (self.squared_lengths(block) <= self.far)

    def squared_lengths(self, block: Block) -> Array:
        return self.whitening.squared_norms(block)

    def unshifted(self, block: Block) -> Array:
        chance = np.ones(len(block))
        for factor in self.factors:
            chance *= factor(block)
        return np.minimum(chance, 1)

    def score(self, block: Block) -> Array:
        """Negative just where the probability is below one half, and lower the further out a row lies."""
        chance = self.unshifted(block)
        odds = (1 - chance) / np.maximum(chance, 1 / MOST_ODDS)
        reach = self.squared_lengths(block) / (self.far or 1)
        return -np.log(np.where(odds > 1, odds, 1)) - np.log(
            np.where(odds > 1, 1 + reach, np.maximum(np.maximum(odds, reach), LEAST_ODDS))
        )


def standardised(block: Block, center: Array) -> Array:
    """Rows less a centre, over their standard errors, which are the block's last column."""
    with np.errstate(over="ignore"):
        return np.clip((block[:, :-1] - center) / block[:, -1:], -FAR_AWAY, FAR_AWAY)


@dataclass(frozen=True)
class WithErrors(Classifier):
    """For blocks whose last column holds each row's standard error. Its factors are lines fitted with them."""

    @classmethod
    def of(cls, classifier: Classifier, mean: Array) -> "WithErrors":
        return cls(classifier.whitening.at(mean), classifier.far, classifier.factors)

    def squared_lengths(self, block: Block) -> Array:
        with np.errstate(over="ignore"):
            return self.whitening.squared_norms(block[:, :-1]) / block[:, -1] / block[:, -1]

    def unshifted(self, block: Block) -> Array:
        chance = np.ones(len(block))
        for factor in self.factors:
            assert isinstance(factor, ByLine)
            chance *= factor.line.chance(factor.axis(block[:, :-1]), block[:, -1].astype(float))
        return chance
