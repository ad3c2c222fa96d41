"""A given covariance, judged against a fit in which it is free."""

import math
from dataclasses import replace

import numpy as np
import scipy

from .._errors import CovarianceContradictedError
from .._spectral.reduce import VARIANCE_TOLERANCE, noise_edge
from .model import CLOSE, Mixture, Problem
from .search import simplified
from .summary import LEAST_VARIANCE
from .verdict import RIVAL_EVIDENCE, SAME_ANSWER

# The chance of calling a right ``cov`` wrong, if the parts are right.
FALSE_CONTRADICTION = 1e-4
# A majority within this of its least weight may be a piece of a wider group.
SLIM_MAJORITY = 0.15
# So may one whose only other part is within this many standard deviations.
BARELY_SPLIT = 1.5
# A free variance also moves to make up for imperfect parts, by up to this factor: upwards for near shifts beside a
# solid majority, and downwards for a Gaussian cloud that stands for many groups.
MISFIT_TOLERANCE = 1.25
# With fewer rows a column than this, a cov fitted to the same rows makes them look that much too close, too.
FEW_ROWS = 5


def freed(problem: Problem) -> Problem:
    return replace(problem, least_cov=LEAST_VARIANCE * np.eye(problem.points.k))


def wider_alternative(problem: Problem, mixture: Mixture, n: int) -> Mixture | None:
    """A fit with a wider majority and fewer parts that is as good, if there is one. Raises if it is clearly better."""
    k, p, modelled = problem.points.k, problem.points.p, problem.points.total
    if modelled < 2 * (k + len(mixture)):
        return None
    slim = len(mixture) > 1 and mixture.weights[0] < problem.least_weight + SLIM_MAJORITY
    cut_up = slim or (len(mixture) == 2 and k > 0 and mixture.distances[1] < BARELY_SPLIT)
    refit = freed(problem).fit(mixture, CLOSE)
    if cut_up:
        refit = simplified(freed(problem), refit)

    # Variances over the given ones: along the view's principal axes, and last in the rest.
    ratios = np.append(np.linalg.eigvalsh(refit.covs[0]), refit.scales[0] * n / (n - 1) if p else 1)
    sharp = np.where(ratios < 1, k <= 1 or not mixture.clouds, cut_up)
    sharp[-1] &= ratios[-1] > 1 or n > FEW_ROWS * p
    allowed = np.where(sharp, VARIANCE_TOLERANCE, MISFIT_TOLERANCE)
    if p:  # directions chosen for their variance may miss 1 by as much as the noise edge
        allowed[:k] *= noise_edge(k + p, modelled, 0)
    excess = np.abs(np.log(ratios)) - np.log(allowed)

    loss, dropped = 2 * (mixture.log_likelihood - refit.log_likelihood), len(mixture) - len(refit)
    # Near shifts mimic extra variance, so dropping the one part that stood for them proves nothing.
    saved = max(dropped - 1, 0) * (k + 1) * math.log(modelled)
    needed = 0 if saved else scipy.special.chdtri(k * (k + 1) / 2 + (p > 0), FALSE_CONTRADICTION)
    if excess.max() > 0 and saved - loss > needed:
        raise CovarianceContradictedError(float(ratios[excess.argmax()]))

    # An even excess in all the other directions is far more often a slightly wrong cov than a cloud of shifts.
    if dropped and ratios[-1] > VARIANCE_TOLERANCE and loss < needed + RIVAL_EVIDENCE:
        return refit
    matters = np.linalg.norm(refit.means[0] - mixture.means[0]) > SAME_ANSWER or (k > 0 and len(refit) == 1)
    return refit if dropped and matters and loss < RIVAL_EVIDENCE else None
