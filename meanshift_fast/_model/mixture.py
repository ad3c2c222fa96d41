"""The mixture, the points that it is fitted to, and one call of the compiled optimiser."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array, Indices, Kinds
from .._kernels.mixture import Likelihood
from .._kernels.mixture_parts import Kind, Parts, packed
from .._kernels.mixture_problem import Optimiser
from .._kernels.mixture_score import direction_charge, score

# The search may cost about as much as two whole easy fits, and small data always get enough for a dozen parts.
WORK_PER_VALUE = 10
LEAST_WORK = 1e8
# That is for a search on this many rows. Fewer need less, though a step's matrices cost as much as the second number.
SEARCHED_ROWS, MATRIX_ROWS = 2**12, 700


@dataclass(frozen=True)
class Points:
    """Reduced rows: coordinates y (k by m), the squared length of p others, and how many rows each stands for."""

    y: Array
    residual: Array
    count: Array
    p: int

    def __len__(self) -> int:
        return len(self.count)

    @property
    def k(self) -> int:
        return len(self.y)

    @cached_property
    def total(self) -> float:
        return float(self.count.sum())

    @classmethod
    def joined(cls, pieces: Sequence["Points"]) -> "Points":
        if len(pieces) == 1:
            return pieces[0]
        arrays = zip(*((piece.y, piece.residual, piece.count) for piece in pieces), strict=True)
        y, residual, count = (np.concatenate(each, axis=-1) for each in arrays)
        return cls(y, residual, count, pieces[0].p)

    def take(self, indices: Indices) -> "Points":
        return Points(self.y.take(indices, axis=1), self.residual[indices], self.count[indices], self.p)

    def thinned(self, size: int, rng: np.random.Generator) -> "Points":
        return self if len(self) <= size else self.take(rng.choice(len(self), size, replace=False))

    def likelihood(self) -> Likelihood:
        return Likelihood(self.y, self.residual, self.count, self.p)


@dataclass(frozen=True)
class Mixture:
    """Part j has y ~ N(means[j], covs[j]) and residual ~ scales[j] chi2(shapes[j] p) / shapes[j].

    Part 0 is the majority. A copy differs from it only in place and weight. A cloud is wider, unless remote.
    """

    parameters: Array
    kinds: Kinds
    log_likelihood: float = -math.inf
    # The majority's share of the posterior mass. It is below its weight when the bound on that weight holds it up.
    share: float = 1.0
    converged: bool = True

    @classmethod
    def of(cls, parts: Parts) -> "Mixture":
        return cls(*parts.unpacked())

    def packed(self) -> Parts:
        """As the kernels hold it."""
        return packed(self.parameters, self.kinds, self.log_likelihood, self.share, self.converged)

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def k(self) -> int:
        return math.isqrt(self.parameters.shape[1] - 3)

    @property
    def weights(self) -> Array:
        return self.parameters[:, 0]

    @property
    def scales(self) -> Array:
        return self.parameters[:, 1]

    @property
    def shapes(self) -> Array:
        return self.parameters[:, 2]

    @property
    def means(self) -> Array:
        return self.parameters[:, 3 : 3 + self.k]

    @property
    def covs(self) -> Array:
        return self.parameters[:, 3 + self.k :].reshape(len(self), self.k, self.k)

    @property
    def clouds(self) -> list[int]:
        return [j for j, kind in enumerate(self.kinds.tolist()) if kind != Kind.COPY]

    @cached_property
    def distances(self) -> Array:
        """Of each part from the majority, in the majority's standard deviations."""
        return self.packed().distances()

    def shift_lengths(self, p: int) -> Array:
        """The root mean square length of each part's shifts, in the majority's standard deviations."""
        scatter = np.trace(np.linalg.solve(self.covs[0], self.covs), axis1=1, axis2=2) - self.k
        return np.sqrt(self.distances**2 + np.maximum(scatter + p * (self.scales / self.scales[0] - 1), 0))

    def posteriors(self, points: Points) -> tuple[Array, Array]:
        """(count * P(part | point), parts by points; log densities, less the terms that all parts share)."""
        return points.likelihood().posteriors(self.packed())

    def in_majority(self, points: Points) -> Array:
        """count * P(majority | point)."""
        return points.count if len(self) == 1 else self.posteriors(points)[0][0]


class Effort(NamedTuple):
    """When the optimiser stops: at a gain in log-likelihood below the tolerance, or after so many EM steps."""

    tolerance: float
    steps: int


# A standard error of any parameter is worth 0.5 in log-likelihood.
EXACT = Effort(1e-7, 3000)
CLOSE = Effort(3e-3, 300)


@dataclass
class Budget:
    """Bounds the search, so that hard data cost a small multiple of easy data. Work is counted, not timed, which
    keeps results reproducible; a unit is about half a nanosecond."""

    allowed: float = math.inf
    spent: float = 0.0
    lapack_failures: int = 0

    @classmethod
    def for_shape(cls, n: int, d: int) -> "Budget":
        share = min((n + MATRIX_ROWS) / (SEARCHED_ROWS + MATRIX_ROWS), 1)
        return cls(max(LEAST_WORK * share, WORK_PER_VALUE * n * d))

    @property
    def used_up(self) -> bool:
        return self.spent > self.allowed


@dataclass(frozen=True)
class Problem:
    """Points, and the constraints on a mixture for them."""

    points: Points
    # The majority is half of all rows, which is more than half of those not set aside.
    least_weight: float
    # Whether the majority's covariance is estimated, and the bound below which it then must not collapse.
    free_cov: bool
    least_cov: Array
    budget: Budget = field(default_factory=Budget)

    @cached_property
    def optimiser(self) -> Optimiser:
        points = self.points
        return Optimiser(
            points.likelihood(), points.total, self.least_weight, self.free_cov, self.least_cov, self.budget
        )

    def on(self, points: Points) -> "Problem":
        return replace(self, points=points)

    def single(self) -> Mixture:
        """The majority alone."""
        return Mixture.of(self.optimiser.single(*CLOSE))

    def fit(self, start: Mixture, effort: Effort) -> Mixture:
        return Mixture.of(self.optimiser.fit(start.packed(), *effort))

    def score(self, mixture: Mixture) -> float:
        """Penalised deviance; lower is better."""
        return score(self.optimiser, mixture.packed())

    def direction_charge(self, mixture: Mixture) -> float:
        """The part of the score that pays for having chosen the directions."""
        return direction_charge(self.optimiser, mixture.packed())
