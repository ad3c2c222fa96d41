"""Standard errors from the mixture's Fisher information, so that they include the doubt about its other parts."""

from functools import cache

import numpy as np

from .._data.algebra import EPSILON, cholesky, inverse_of_lower
from .._kernels.arrays import Array, Indices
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

    mean_scores = posteriors[:, None] * slopes
    relative = posteriors / mixture.weights[:, None]
    scores = [mean_scores.reshape(-1, len(points)), relative[1:] - relative[0]]

    def shape_scores(parts: list[int]) -> Array:
        """For the covariance and the scale that these parts share."""
        (left, right), total, j = _upper(k), posteriors[parts].sum(axis=0), parts[0]
        in_y = sum(mean_scores[j][left] * slopes[j][right] for j in parts)
        in_y = in_y - mixture.precisions[j][left, right][:, None] * total
        return np.concatenate([in_y, [total * (points.residual / mixture.scales[j] - points.p)]])

    scores += map(shape_scores, [[j] for j in mixture.clouds] + [mixture.copies] * free)
    along = _inverse_information(np.concatenate(scores), points.count)[:k, :k]

    # Across the projection, a part's mean is its shift times an unknown tilt of the projection. That makes the
    # majority's mean the intercept in a regression on each row's expected shift, and on y if the covariance is free.
    precision = 1 / mixture.scales @ posteriors
    centred = points.y - mixture.means[0][:, None]
    shift = centred + mixture.covs[0] @ mean_scores.sum(axis=0)
    regressors = np.concatenate([np.ones((1, len(points))), shift] + [centred] * free)
    across = _inverse_information(regressors, points.count * precision)[0, 0]
    # The estimate is a weighted mean of the majority's rows, which cannot beat its own noise.
    weighted = points.count @ (posteriors[0] ** 2 * (points.residual / points.p if points.p else 1))
    return along / n, max(across, weighted / mixture.weights[0] ** 2) / n


def _simulate(mixture: Mixture, p: int, rng: np.random.Generator) -> Points:
    y, residual = np.empty((mixture.k, len(mixture), POINTS_PER_PART)), np.empty((len(mixture), POINTS_PER_PART))
    for j, (mean, cov, scale, shape) in enumerate(
        zip(mixture.means, mixture.covs, mixture.scales, mixture.shapes, strict=True)
    ):
        y[:, j] = mean[:, None] + cholesky(cov).dot(_standard_points(mixture.k))
        residual[j] = rng.standard_gamma(p / 2 * shape, POINTS_PER_PART) * (2 * scale / shape)
    count = (mixture.weights / POINTS_PER_PART).repeat(POINTS_PER_PART)
    return Points(y.reshape(mixture.k, len(count)), residual.ravel(), count, p)


@cache
def _standard_points(k: int) -> Array:
    """With exact first and second moments, which removes most of the simulation's error."""
    half = np.random.default_rng(0).standard_normal((k, POINTS_PER_PART // 2))
    half = inverse_of_lower(cholesky(half @ half.T / half.shape[1])) @ half
    return np.hstack([half, -half])


@cache
def _upper(k: int) -> tuple[Indices, ...]:
    return np.triu_indices(k)


def _inverse_information(scores: Array, mass: Array) -> Array:
    information = scores * mass @ scores.T
    lengths = np.sqrt(np.maximum(information.diagonal(), EPSILON))
    information /= lengths[:, None] * lengths
    information.flat[:: len(lengths) + 1] += RIDGE
    whitener = inverse_of_lower(cholesky(information)) / lengths
    return whitener.T @ whitener
