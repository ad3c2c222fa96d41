"""Starting points for a mixture with one part more. The optimiser and the penalty decide among them."""

import math
from functools import partial, reduce

import numpy as np

from .._kernels.arrays import Array, Indices
from .._kernels.mixture import Kind
from .._model.mixture import Mixture, Points, Problem, part

# Points tried as the centre of a new copy: some at random, and some of those that fit worst.
RANDOM_SEEDS = 32
WORST_SEEDS = 12
# Seeds are ranked on at most this many points, as if the copy had this weight or, if outlying, this many rows.
RANKING_POINTS = 2**14
TRIAL_WEIGHT = 0.02
RARE_ROWS = 8
# The seeds left after each round of ranking.
SEED_SURVIVORS = (16, 12, 12)
# Seeds nearer than this, in standard deviations, mark one group. It is beyond doubt at this many standard errors.
SAME_SEED = 2.0
CLEAR_SCORE = 5.0
# The share of rows, worst fitted first, that a new cloud starts from.
WORST_SHARE = 0.05
# A copy is tried as a cloud when its rows are this many standard errors too wide.
WIDENING_SCORE = 2.0
# Ways to divide a Gaussian into copies along one axis: (weights, offsets in its standard deviations).
# The offsets have mean zero and take over about 60% and 70% of the variance.
ONE_SIDED = (np.array([0.7, 0.3]), np.array([-0.5, 7 / 6]))
TWO_SIDED = (np.array([0.68, 0.19, 0.13]), np.array([-0.1, 1.33, -1.42]))


def proposals(problem: Problem, mixture: Mixture, rng: np.random.Generator, room: int) -> tuple[list[Mixture], float]:
    """The starting points, with at most ``room`` new copies, and the clearest sign of misfit, in standard errors."""
    points, scale, cov = problem.points, mixture.scales[0], mixture.covs[0]
    masses, log_density = mixture.posteriors(points)
    order = np.argsort(log_density)
    worst = order[: np.searchsorted(np.cumsum(points.count[order]), WORST_SHARE * points.total) + 1]
    worst_scale, worst_mean, worst_cov = points.take(worst).moments(points.count[worst])
    found = [mixture.plus(part(WORST_SHARE, worst_scale, worst_mean, worst_cov + cov), kind=Kind.CLOUD)]
    if points.k == 0:
        return found, math.inf

    seeds = _seeds(points, mixture, log_density, worst, rng)
    seed, weight, misfit = seeds[0]
    found += [
        mixture.plus(part(weight, scale, seed, width * cov), kind) for width, kind in ((1, Kind.COPY), (2, Kind.CLOUD))
    ]
    clear = [part(weight, scale, seed, cov) for seed, weight, score in seeds[:room] if score > CLEAR_SCORE]
    if len(clear) > 2:  # many groups are found in one round, not in a round each
        found.append(reduce(partial(Mixture.plus, kind=Kind.COPY), clear, mixture))
    widths = _width_scores(points, mixture, masses)
    if widths.max() > WIDENING_SCORE:
        found.append(mixture.with_kind(int(widths.argmax()), kind=Kind.CLOUD))
    if mixture.kinds.any():
        heaviest = int(np.argmax(mixture.weights * (mixture.kinds > 0)))
        halves = _halved(mixture, heaviest)
        found += [halves, halves.with_kind(heaviest, kind=Kind.COPY).with_kind(len(mixture), kind=Kind.COPY)]
    if problem.free_cov:
        splits, shape = _majority_splits(points, mixture, masses[0])
        found, misfit = found + splits, max(misfit, shape)
    return found, max(misfit, widths.max())


def _seeds(
    points: Points, mixture: Mixture, log_density: Array, worst: Indices, rng: np.random.Generator
) -> list[tuple[Array, float, float]]:
    """Where a small copy would claim more rows than its weight, best first: (point, weight, standard errors)."""
    chances = np.cumsum(np.sqrt(points.count))
    random = np.searchsorted(chances, rng.random(RANDOM_SEEDS) * chances[-1])
    outlying = worst[np.unique(np.geomspace(1, len(worst), WORST_SEEDS).astype(int)) - 1]
    judges = slice(None, None, math.ceil(len(points) / RANKING_POINTS))
    root, scale = np.linalg.cholesky(mixture.covs[0]), mixture.scales[0]
    whitener = np.linalg.inv(root)
    centres = (whitener @ points.y[:, np.concatenate([random, outlying])]).T
    z, count = whitener @ points.y[:, judges], points.count[judges].astype(np.float32)
    weights = np.repeat([TRIAL_WEIGHT, min(RARE_ROWS / count.sum(), TRIAL_WEIGHT)], [len(random), len(outlying)])

    # The log odds of the copy against the mixture are bilinear in (z, 1, a point's term) and (centre, its term, 1).
    per_point = -(np.einsum("ij,ij->j", z, z) + points.residual[judges] / scale) / 2 - log_density[judges]
    per_point += np.log(whitener.diagonal()).sum() - points.p / 2 * math.log(scale)
    features = np.vstack([z, np.ones(len(count)), per_point]) / 2
    for survivors in SEED_SURVIVORS:
        per_seed = np.log(weights) - np.einsum("ij,ij->i", centres, centres) / 2
        # The copy's posterior is (1 + tanh(log odds / 2)) / 2. Single precision ranks as well, and faster.
        twice = np.tanh(np.column_stack([centres, per_seed, np.ones(len(centres))]) @ features, dtype=np.float32) + 1
        rows, squares = twice @ count / 2, twice**2 @ count / 4
        expected = weights * count.sum()
        scores = (rows - expected) / np.sqrt(np.maximum(squares - weights * (2 * rows - expected), 0) + 1)
        kept = np.argsort(-scores)[:survivors]
        # A row lies about sqrt(k) from its group's centre, so the survivors move to the mean of what they claim.
        claims = twice[kept] * count + np.finfo(np.float32).tiny
        centres, weights = claims @ z.T / claims.sum(axis=1, keepdims=True), weights[kept]
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    distinct = np.flatnonzero(~np.tril(gaps < SAME_SEED, -1).any(axis=1))
    shares = np.clip(rows[kept] / count.sum(), weights, 0.5)
    return [(root @ centres[i], shares[i], float(scores[kept[i]])) for i in distinct]


def _width_scores(points: Points, mixture: Mixture, masses: Array) -> Array:
    """For each shifted copy, by how many standard errors its rows are too wide or too narrow for it."""
    scores, terms = np.zeros(len(mixture)), points.k * (points.k + 1) / 2 + (points.p > 0)
    for j in mixture.copies[1:]:
        if masses[j].sum() > points.k + 1:
            scale, _, cov = points.moments(masses[j])
            scores[j] = (masses[j].sum() * mixture.misshape(scale, cov, points.p) - terms) / math.sqrt(2 * terms)
    return scores


def _halved(mixture: Mixture, j: int) -> Mixture:
    """Cloud j as two clouds, side by side along its longest axis beyond the majority's."""
    values, vectors = np.linalg.eigh(mixture.covs[j] - mixture.covs[0])
    offset = vectors[:, -1] * math.sqrt(abs(values[-1]) / 2)
    return _divided(mixture, j, np.full(2, 0.5), np.outer((-1, 1), offset))


def _majority_splits(points: Points, mixture: Mixture, mass: Array) -> tuple[list[Mixture], float]:
    """A free covariance swallows overlapping groups, and no single new copy then gains; so divide the majority."""
    cov = mixture.covs[0]
    deviations = np.sqrt(cov.diagonal())
    t = (points.y - mixture.means[0][:, None]) / deviations[:, None]
    share, squares = mass / mass.sum(), t * t
    skewness, kurtosis = (squares - 3) * t @ share, (squares - 6) * squares @ share + 3
    departure = skewness**2 / 6 + kurtosis**2 / 24
    axis = departure.argmax()
    unit = math.copysign(1, skewness[axis]) * cov[axis] / deviations[axis]
    splits = [_divided(mixture, 0, weights, np.outer(offsets, unit)) for weights, offsets in (ONE_SIDED, TWO_SIDED)]
    return splits, math.sqrt(mass.sum() * departure[axis])


def _divided(mixture: Mixture, j: int, weights: Array, offsets: Array) -> Mixture:
    """Part j as several of its kind, with the same mean and covariance in all."""
    cov = mixture.covs[j] - offsets.T * weights @ offsets
    pieces = [
        part(mixture.weights[j] * weight, mixture.scales[j], mixture.means[j] + offset, cov)
        for weight, offset in zip(weights, offsets, strict=True)
    ]
    parameters = np.vstack([mixture.parameters, *pieces[1:]])
    parameters[j] = pieces[0]
    return Mixture(parameters, np.append(mixture.kinds, np.repeat(mixture.kinds[j], len(pieces) - 1)))
