"""The mixture, the points that it is fitted to, and one call of the compiled optimiser."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._kernels.arrays import Array, Indices, Kinds
from .._kernels.mixture import Kind, Likelihood

# A cloud beyond this distance hardly touches the majority, so it may be narrower: a tight group of outliers
# must not drag an estimated covariance down.
REMOTE = 4.0
# The search may cost about as much as two whole easy fits, and small data always get enough for a dozen parts.
WORK_PER_VALUE = 10
LEAST_WORK = 1e8
# No one run of the optimiser takes more of that than this, but each gets a full cycle.
ONE_FIT_SHARE = 0.25
LEAST_STEPS = 4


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

    @cached_property
    def log_residual(self) -> Array:
        return np.log(np.maximum(self.residual, np.finfo(float).eps))

    def take(self, indices: Indices) -> "Points":
        return Points(self.y.take(indices, axis=1), self.residual[indices], self.count[indices], self.p)

    def thinned(self, size: int, rng: np.random.Generator) -> "Points":
        return self if len(self) <= size else self.take(rng.choice(len(self), size, replace=False))

    def moments(self, mass: Array) -> tuple[float, Array, Array]:
        """(scale of the residual, mean, covariance) under these masses."""
        share = mass / mass.sum()
        mean = self.y @ share
        centred = self.y - mean[:, None]
        return (share @ self.residual / self.p if self.p else 1.0), mean, centred * share @ centred.T


def part(weight: float, scale: float, mean: Array, cov: Array) -> Array:
    """One part's parameters, in the kernel's layout."""
    return np.concatenate([(weight, scale, 1.0), mean, cov.ravel()])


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

    def __len__(self) -> int:
        return len(self.kinds)

    @property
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
    def copies(self) -> list[int]:
        return np.flatnonzero(self.kinds == Kind.COPY).tolist()

    @property
    def clouds(self) -> list[int]:
        return np.flatnonzero(self.kinds != Kind.COPY).tolist()

    @cached_property
    def distances(self) -> Array:
        """Of each part from the majority, in the majority's standard deviations."""
        gaps = self.means - self.means[0]
        return np.sqrt(np.einsum("ij,ji->i", gaps, np.linalg.solve(self.covs[0], gaps.T)))

    def shift_lengths(self, p: int) -> Array:
        """The root mean square length of each part's shifts, in the majority's standard deviations."""
        scatter = np.trace(np.linalg.solve(self.covs[0], self.covs), axis1=1, axis2=2) - self.k
        return np.sqrt(self.distances**2 + np.maximum(scatter + p * (self.scales / self.scales[0] - 1), 0))

    def shift_directions(self, n: float) -> Array:
        """As rows, strongest first, the directions in which the other parts add more variance than noise would."""
        gaps, root = self.means - self.means[0], np.linalg.cholesky(self.covs[0])
        added = gaps.T * self.weights @ gaps + np.tensordot(self.weights, self.covs - self.covs[0], 1)
        values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, added).T))
        # The strongest counts anyway, since the search accepted its part.
        least = min(2 * math.sqrt(self.k / n), values.max(initial=0) / 2)
        return (root @ vectors[:, values > least]).T[::-1]

    def misshape(self, scale: float, cov: Array, p: int) -> float:
        """Twice the log-likelihood that a row of this scale and covariance loses by being taken for a copy's."""
        ratios = np.maximum(
            np.append(np.linalg.eigvals(np.linalg.solve(self.covs[0], cov)).real, scale / self.scales[0]), 1e-9
        )
        return float(np.append(np.ones(self.k), p) @ (ratios - 1 - np.log(ratios)))

    def posteriors(self, points: Points) -> tuple[Array, Array]:
        """(count * P(part | point), parts by points; log densities, less the terms that all parts share)."""
        return _likelihood(points, self.kinds).posteriors(self.parameters)

    def slopes(self, y: Array) -> Array:
        """The gradient of each part's log density at each point: parts by k by points."""
        return np.linalg.inv(self.covs) @ (self.means[:, :, None] - y)

    def plus(self, parameters: Array, kind: Kind) -> "Mixture":
        """With one more part; the others make room for its weight."""
        combined = np.vstack([self.parameters, parameters])
        combined[:-1, 0] *= 1 - parameters[0]
        return Mixture(combined, np.append(self.kinds, np.uint8(kind)))

    def without(self, j: int) -> "Mixture":
        return Mixture(np.delete(self.parameters, j, axis=0), np.delete(self.kinds, j))

    def with_kind(self, j: int, kind: Kind) -> "Mixture":
        kinds = self.kinds.copy()
        kinds[j] = kind
        return Mixture(self.parameters, kinds)

    def led_by(self, j: int) -> "Mixture":
        """With the majority in part j's place, and the reverse."""
        swapped = Mixture(self.parameters.copy(), self.kinds)
        swapped.means[[0, j]], swapped.weights[[0, j]] = self.means[[j, 0]], self.weights[[j, 0]]
        return swapped


def _likelihood(points: Points, kinds: Kinds) -> Likelihood:
    log_residual = points.log_residual if points.p and kinds.any() else points.residual  # otherwise its factor is zero
    return Likelihood(points.y, points.residual, log_residual, points.count, points.p, kinds)


@dataclass(frozen=True)
class Effort:
    """When the optimiser stops: at a gain in log-likelihood below the tolerance, or after so many EM steps."""

    tolerance: float
    steps: int


# A standard error of any parameter is worth 0.5 in log-likelihood.
EXACT = Effort(1e-7, 3000)
CLOSE = Effort(3e-3, 300)


@dataclass
class Budget:
    """Bounds the search, so that hard data cost a small multiple of easy data. Work is counted, not timed, which
    keeps results reproducible; a unit is about a nanosecond."""

    allowed: float = math.inf
    spent: float = 0.0
    lapack_failures: int = 0

    @classmethod
    def for_values(cls, values: int) -> "Budget":
        return cls(max(LEAST_WORK, WORK_PER_VALUE * values))

    @property
    def used_up(self) -> bool:
        return self.spent > self.allowed


def _step_work(points: Points, kinds: Kinds) -> float:
    """Of one EM step, as measured: a density for each part, and a matrix product for each covariance."""
    k, matrices = points.k, np.count_nonzero(kinds) + 1
    return len(points) * (3 + len(kinds) * (2 + k / 4) + matrices * k**2 / 5) + matrices * 150 * (k + 1) ** 2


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

    def on(self, points: Points) -> "Problem":
        return replace(self, points=points)

    def single(self) -> Mixture:
        """The majority alone."""
        start = part(1.0, 1.0, np.zeros(self.points.k), np.eye(self.points.k))
        return self.fit(Mixture(start[None], np.zeros(1, np.uint8)), CLOSE)

    def fit(self, start: Mixture, effort: Effort) -> Mixture:
        mixture, kinds = start, _kinds_by_distance(start)
        work = _step_work(self.points, kinds)
        most_steps = int(min(effort.steps, max(ONE_FIT_SHARE * self.budget.allowed / work, LEAST_STEPS)))
        while True:
            likelihood = _likelihood(self.points, kinds)
            parameters, log_likelihood, share, steps, converged = likelihood.fit(
                mixture.parameters, self.least_weight, self.free_cov, self.least_cov, effort.tolerance, most_steps
            )
            self.budget.lapack_failures += likelihood.lapack_failures
            self.budget.spent += steps * work
            mixture = Mixture(parameters, kinds, log_likelihood, share, converged)
            # A remote cloud that came near loses its licence to be narrow.
            kinds = np.minimum(kinds, _kinds_by_distance(mixture)) if Kind.REMOTE_CLOUD in kinds else kinds
            if np.array_equal(kinds, mixture.kinds):
                return mixture


def _kinds_by_distance(mixture: Mixture) -> Kinds:
    if not mixture.kinds.any():
        return mixture.kinds
    return (np.where(mixture.distances > REMOTE, Kind.REMOTE_CLOUD, Kind.CLOUD) * (mixture.kinds > 0)).astype(np.uint8)
