"""The penalised likelihood by which mixtures with different parts are compared."""

import math

import numpy as np

from .._kernels.arrays import Array
from .._model.mixture import Mixture, Problem

# The first copy pays BIC's log n for each parameter, which keeps clean data clean. Once there are shifts, too few
# parts bias the mean, so later parameters pay only this. It measured best among 2, 3, 5 and log n.
PENALTY = 5.0
# A pursued direction was chosen to look non-Gaussian. On clean data that is worth about this for each dimension.
DIRECTION_PENALTY = 3.0
# Parts further than this show in many directions, which leaves the search free to flatter nearer ones. So both pay.
OVERLAPPING = 4.0
# With a free covariance, a narrower majority plus shifts near zero can mimic a wider one. As is usual for an
# empirical null, we prefer the larger majority, as if this many more rows near it were known to be inliers.
PRIOR_INLIERS = 20.0
# A free covariance can collapse on repeated rows, whatever that costs elsewhere. Such a fit is barred if those
# rows are less than this share of a majority.
LEAST_SHARE = 0.8
LEAST_SCALE = 1e-3


def score(problem: Problem, mixture: Mixture) -> float:
    """Penalised deviance, lower is better, with the small-sample factor of corrected AIC."""
    points = problem.points
    shape = points.k * (points.k + 1) // 2 + (points.p > 0)
    added = (len(mixture) - 1) * (points.k + 1) + len(mixture.clouds) * shape
    first = min(added, points.k + 1)
    penalty = first * max(math.log(points.total), PENALTY) + (added - first) * PENALTY
    if not problem.free_cov:
        return penalty - 2 * mixture.log_likelihood
    if mixture.share < LEAST_SHARE * problem.least_weight and _collapsed(mixture, problem.least_cov):
        return math.inf
    # Estimating a covariance and the parts' means uses up rows.
    spare = points.total - points.k - len(mixture)
    nearby = mixture.weights @ np.exp(-(mixture.distances**2) / 2)
    log_prior = min(PRIOR_INLIERS, points.total / PRIOR_INLIERS) * math.log(mixture.weights[0] / nearby)
    penalty += direction_charge(problem, mixture)
    return penalty * points.total / max(spare, 1) - 2 * (mixture.log_likelihood + log_prior)


def direction_charge(problem: Problem, mixture: Mixture) -> float:
    if not (problem.free_cov and problem.points.k):
        return 0.0
    return DIRECTION_PENALTY * problem.points.p * len(set(mixture.distances[1:] < OVERLAPPING))


def _collapsed(mixture: Mixture, least_cov: Array) -> bool:
    margins = np.linalg.eigvalsh(mixture.covs[0] - 2 * least_cov)
    return bool(margins.min(initial=1) < 0 or mixture.scales[0] < LEAST_SCALE)
