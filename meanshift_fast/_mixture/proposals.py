"""Starting points for a mixture with one part more. The optimiser and the penalty decide among them."""

import math
from collections.abc import Iterator

import numpy as np

from .._types import Array
from .model import Mixture, Points, Problem, part

# Points tried as the centre of a new atom: some at random, and some of those that fit worst.
RANDOM_SEEDS = 40
WORST_SEEDS = 16
# Seeds are ranked on at most this many points, as if the atom had this weight.
RANKING_POINTS = 8192
TRIAL_WEIGHT = 0.02
# The share of rows, worst fitted first, that a new cloud starts from.
WORST_SHARE = 0.05
# An atom is tried as a cloud when its rows are this many standard errors too wide.
WIDENING_SCORE = 2.0
# Ways to divide a Gaussian into atoms along one axis: (weights, offsets in its standard deviations).
# The offsets have mean zero and take over about 60% and 70% of the variance.
ONE_SIDED = (np.array([0.7, 0.3]), np.array([-0.5, 7 / 6]))
TWO_SIDED = (np.array([0.68, 0.19, 0.13]), np.array([-0.1, 1.33, -1.42]))


def proposals(problem: Problem, mixture: Mixture, rng: np.random.Generator) -> Iterator[Mixture]:
    points = problem.points
    masses, log_density = mixture.posteriors(points)
    whitener = np.linalg.inv(np.linalg.cholesky(mixture.covs[0]))
    # Twice the surprise of each point, up to a constant. Its distribution is the same for every atom's rows.
    surprise = -2 * log_density
    order = np.argsort(-surprise)
    worst = order[: np.searchsorted(np.cumsum(points.count[order]), WORST_SHARE * points.total) + 1]
    scale, mean, cov = points.take(worst).moments(points.count[worst])
    yield mixture.plus(part(WORST_SHARE, scale, mean, cov + mixture.covs[0]), cloud=True)
    if points.k == 0:
        return

    seed, weight = _best_seed(points, mixture, whitener, log_density, worst, rng)
    yield mixture.plus(part(weight, mixture.scales[0], seed, mixture.covs[0]), cloud=False)
    yield mixture.plus(part(weight, mixture.scales[0], seed, 2 * mixture.covs[0]), cloud=True)
    yield from _widened(points, mixture, masses, whitener)
    if mixture.floors.any():
        yield _halved(mixture, int(np.argmax(mixture.weights * (mixture.floors > 0))))
    if problem.least_cov is not None:
        yield from _majority_splits(points, mixture, masses[0])


def _best_seed(
    points: Points, mixture: Mixture, whitener: Array, log_density: Array, worst: np.ndarray, rng: np.random.Generator
) -> tuple[Array, float]:
    """The point at which a small atom would claim the most rows beyond its weight, in standard errors."""
    random = np.searchsorted(np.cumsum(np.sqrt(points.count)), rng.random(RANDOM_SEEDS) * np.sqrt(points.count).sum())
    indices = np.concatenate([np.minimum(random, len(points) - 1), worst[:: math.ceil(len(worst) / WORST_SEEDS)]])
    seeds = points.y[:, indices].T
    judges = slice(None, None, math.ceil(len(points) / RANKING_POINTS))
    z, centres, count = whitener @ points.y[:, judges], seeds @ whitener.T, points.count[judges]
    scale = mixture.scales[0]
    constant = np.log(whitener.diagonal()).sum() - points.p / 2 * math.log(scale) + math.log(TRIAL_WEIGHT)
    per_point = constant - (np.einsum("ij,ij->j", z, z) + points.rest[judges] / scale) / 2 - log_density[judges]
    log_odds = centres @ z + per_point - np.einsum("ij,ij->i", centres, centres)[:, None] / 2
    # The atom's posterior is the logistic function of the log odds; single precision ranks as well, and faster.
    excess = np.tanh(log_odds.astype(np.float32) / 2) / 2 + (0.5 - TRIAL_WEIGHT)
    claimed = excess @ count
    best = np.argmax(claimed / np.sqrt(excess**2 @ count + 1))
    return seeds[best], TRIAL_WEIGHT + max(claimed[best] / count.sum(), 0)


def _widened(points: Points, mixture: Mixture, masses: Array, whitener: Array) -> Iterator[Mixture]:
    """The atom whose rows are most clearly too wide or too narrow for it, as a cloud."""
    scores = np.zeros(len(mixture))
    for j in np.flatnonzero((mixture.floors == 0) & masses.any(axis=1))[1:]:
        scale, _, cov = points.moments(masses[j])
        misfit = ((whitener @ cov @ whitener.T - np.eye(points.k)) ** 2).sum()
        misfit += points.p * (scale / mixture.scales[0] - 1) ** 2
        terms = points.k * (points.k + 1) / 2 + (points.p > 0)
        scores[j] = (masses[j].sum() * misfit / 2 - terms) / math.sqrt(2 * terms)
    if scores.max() > WIDENING_SCORE:
        yield mixture.with_kind(int(scores.argmax()), cloud=True)


def _halved(mixture: Mixture, j: int) -> Mixture:
    """Cloud j as two clouds, side by side along its longest axis beyond the majority's."""
    values, vectors = np.linalg.eigh(mixture.covs[j] - mixture.covs[0])
    offset = vectors[:, -1] * math.sqrt(abs(values[-1]) / 2)
    return _divided(mixture, j, np.full(2, 0.5), np.outer((-1, 1), offset))


def _majority_splits(points: Points, mixture: Mixture, mass: Array) -> Iterator[Mixture]:
    """A free covariance swallows overlapping groups, and no single new atom then gains; so divide the majority."""
    cov = mixture.covs[0]
    deviations = np.sqrt(cov.diagonal())
    t = (points.y - mixture.means[0][:, None]) / deviations[:, None]
    share, squares = mass / mass.sum(), t * t
    skewness, kurtosis = (squares - 3) * t @ share, (squares - 6) * squares @ share + 3
    axis = np.argmax(skewness**2 / 6 + kurtosis**2 / 24)
    unit = math.copysign(1, skewness[axis]) * cov[axis] / deviations[axis]
    for weights, offsets in (ONE_SIDED, TWO_SIDED):
        yield _divided(mixture, 0, weights, np.outer(offsets, unit))


def _divided(mixture: Mixture, j: int, weights: Array, offsets: Array) -> Mixture:
    """Part j as several of its kind, with the same mean and covariance in all."""
    cov = mixture.covs[j] - offsets.T * weights @ offsets
    pieces = [
        part(mixture.weights[j] * weight, mixture.scales[j], mixture.means[j] + offset, cov)
        for weight, offset in zip(weights, offsets, strict=True)
    ]
    parameters = np.vstack([mixture.parameters, *pieces[1:]])
    parameters[j] = pieces[0]
    return Mixture(parameters, np.append(mixture.floors, [mixture.floors[j]] * (len(pieces) - 1)))
