"""Standard errors from the mixture's Fisher information, so that they include the doubt about its other parts."""

import numpy as np

from .._kernels.arrays import Array
from .._model.mixture import Mixture, Points, Problem

# The information is averaged over this many points simulated from each part: about 2% noise in a standard error.
POINTS_PER_PART = 768
# A ridge, relative to each parameter's own information, for parts that the data cannot tell apart.
RIDGE = 1e-7


def mean_covariance(problem: Problem, mixture: Mixture, n: float, rng: np.random.Generator) -> tuple[Array, float]:
    """For n modelled rows: the covariance of the majority's mean in y, and its variance in any other direction."""
    if len(mixture) == 1:
        return mixture.covs[0] / n, mixture.scales[0] / n
    k, free = mixture.k, problem.free_cov
    points = _simulate(mixture, problem.points.p, rng)
    posteriors = mixture.posteriors(points)[0] / points.count
    slopes = mixture.slopes(points.y)

    upper = np.triu_indices(k)
    precisions = np.linalg.inv(mixture.covs)

    def shape_scores(j: int) -> Array:
        in_y = slopes[j][upper[0]] * slopes[j][upper[1]] - precisions[j][upper][:, None]
        return posteriors[j] * np.vstack([in_y, points.residual / mixture.scales[j] - points.p])

    mean_scores = posteriors[:, None] * slopes
    relative = posteriors / mixture.weights[:, None]
    scores = [*mean_scores, relative[1:] - relative[0], *map(shape_scores, mixture.clouds)]
    if free:
        scores.append(np.sum([shape_scores(j) for j in mixture.copies], axis=0))
    along = _inverse_information(np.vstack(scores), points.count)[:k, :k]

    # Across the projection, a part's mean is its shift times an unknown tilt of the projection. That makes the
    # majority's mean the intercept in a regression on each row's expected shift, and on y if the covariance is free.
    precision = (posteriors / mixture.scales[:, None]).sum(axis=0)
    centred = points.y - mixture.means[0][:, None]
    shift = centred + mixture.covs[0] @ mean_scores.sum(axis=0)
    regressors = np.vstack([np.ones(len(points)), shift, *([centred] if free else [])])
    across = _inverse_information(regressors, points.count * precision)[0, 0]
    # The estimate is a weighted mean of the majority's rows, which cannot beat its own noise.
    weighted = points.count @ (posteriors[0] ** 2 * (points.residual / points.p if points.p else 1))
    return along / n, max(across, weighted / mixture.weights[0] ** 2) / n


def _simulate(mixture: Mixture, p: int, rng: np.random.Generator) -> Points:
    noise = rng.standard_normal((len(mixture), mixture.k, POINTS_PER_PART // 2))
    noise = np.concatenate([noise, -noise], axis=2)
    # Exact first and second moments remove most of the simulation's error.
    noise = np.linalg.solve(np.linalg.cholesky(noise @ noise.transpose(0, 2, 1) / POINTS_PER_PART), noise)
    y = mixture.means[:, :, None] + np.linalg.cholesky(mixture.covs) @ noise
    residual = rng.gamma(p / 2 * mixture.shapes, 2 * mixture.scales / mixture.shapes, (POINTS_PER_PART, len(mixture))).T
    count = np.repeat(mixture.weights / POINTS_PER_PART, POINTS_PER_PART)
    return Points(np.ascontiguousarray(np.hstack(list(y))), residual.ravel(), count, p)


def _inverse_information(scores: Array, mass: Array) -> Array:
    information = scores * mass @ scores.T
    lengths = np.sqrt(np.maximum(information.diagonal(), np.finfo(float).eps))
    outer = np.outer(lengths, lengths)
    return np.linalg.inv(information / outer + RIDGE * np.eye(len(outer))) / outer
