"""Standard errors from the mixture's Fisher information, so that they include the doubt about its other parts."""

from functools import cache

import numpy as np

from .._data.algebra import cholesky, inverse_of_lower
from .._kernels.arrays import Array
from .._kernels.information import Information
from .._model.mixture import Mixture, Problem

# The information is averaged over this many points simulated from each part: about 2% noise in a standard error.
POINTS_PER_PART = 768


def mean_covariance(problem: Problem, mixture: Mixture, n: float, rng: np.random.Generator) -> tuple[Array, float]:
    """For n modelled rows: the covariance of the majority's mean in y, and its variance in any other direction."""
    if len(mixture) == 1:
        return mixture.covs[0] / n, mixture.scales[0] / n
    p = problem.points.p
    information = Information(mixture.packed(), p, problem.free_cov)
    for j, shape in enumerate(mixture.shapes.tolist()):
        information.add(j, _standard_points(mixture.k), rng.standard_gamma(p / 2 * shape, POINTS_PER_PART))
    along, across = information.of_the_mean()
    return along / n, across / n


@cache
def _standard_points(k: int) -> Array:
    """With exact first and second moments, which removes most of the simulation's error."""
    half = np.random.default_rng(0).standard_normal((k, POINTS_PER_PART // 2))
    half = inverse_of_lower(cholesky(half @ half.T / half.shape[1])) @ half
    return np.hstack([half, -half])
