"""Whether a fitted mixture can be believed."""

import math
from dataclasses import replace

import numpy as np
import scipy

from .._errors import CovarianceContradictedError
from .._spectral.reduce import VARIANCE_TOLERANCE, noise_edge
from .model import CLOSE, Budget, Mixture, Problem
from .search import rivals, simplified
from .summary import LEAST_VARIANCE

# Checks run on at most this many points, which already show any failure large enough to matter.
MOST_POINTS = 2**15
# Twice the log-likelihood ratio by which the majority must beat an overlapping rival: about two standard errors.
RIVAL_EVIDENCE = 4.0
# Groups this many standard deviations apart exchange under 1% of their rows.
COUNTABLE = 5.0
# A rival nearer than this, in standard deviations, is the same answer.
SAME_ANSWER = 0.2
# The same ratio at which a fit without a majority is believed: about three standard errors.
MINORITY_EVIDENCE = 9.0
# However weak the evidence, the majority must hold this share of the rows that its weight claims.
LEAST_HELD = 0.9
# The chance of calling a right ``cov`` wrong, if the parts are right.
FALSE_CONTRADICTION = 1e-4
# A majority within this of its least weight may be a piece of a wider group.
SLIM_MAJORITY = 0.15
# So may a lone other part within this many standard deviations.
BARELY_SPLIT = 1.5
# A free variance also moves to make up for imperfect parts, by up to this factor: upwards for near shifts beside a
# solid majority, and downwards for a Gaussian cloud that stands for many groups.
MISFIT_TOLERANCE = 1.25
# With fewer rows a column than this, a cov fitted to the same rows makes them look that much too close, too.
FEW_ROWS = 5
# The majority's characteristic function is compared with the Gaussian's here. Rounding shows only higher up.
FREQUENCIES = np.array([1.0, 2.0, 3.0])
# The two may differ by this many standard errors, plus a margin for departures too small to bias the mean.
SHAPE_EVIDENCE = 3.5
SHAPE_TOLERANCE = 0.04
# A Gaussian cloud that stands for many groups takes rows from the majority unevenly, by this times its weight.
CLOUD_TOLERANCE = 0.25
# The shape is judged on this many points.
SHAPE_POINTS = 2**13
# A counted majority must pass one half by this share, or by three standard errors if that is less.
MAJORITY_MARGIN = 0.005


def no_majority(share: float, n: int) -> str | None:
    if share > 0.5 + min(MAJORITY_MARGIN, 1.5 / math.sqrt(n)):
        return None
    return f"no group holds a clear majority of the rows (the largest found holds {share:.1%})"


def doubt(problem: Problem, mixture: Mixture, n: int, rng: np.random.Generator) -> str | None:
    """What speaks against the mixture, if anything. Raises if a given covariance is at fault."""
    problem = replace(problem, budget=Budget(problem.budget.allowed / 2))
    if problem.points.k > 1 and len(problem.points) > MOST_POINTS:
        problem = problem.on(problem.points.thinned(MOST_POINTS, rng))
        mixture = problem.fit(mixture, CLOSE)
    if problem.least_cov is None and (found := _judge_given_covariance(problem, mixture, n)):
        return found

    if mixture.share < LEAST_HELD * problem.least_weight:
        return no_majority(mixture.share / 2 / problem.least_weight, n)
    if len(mixture) > 1 and mixture.share <= problem.least_weight:
        unbound = replace(problem, least_weight=0.0).fit(mixture, CLOSE)
        if 2 * (unbound.log_likelihood - mixture.log_likelihood) > MINORITY_EVIDENCE:
            return no_majority(min(unbound.weights.max() / 2 / problem.least_weight, 0.5), n)
    # Where the groups that matter are apart, their rows can simply be counted.
    apart = mixture.distances > COUNTABLE
    held = mixture.share / 2 / problem.least_weight
    if (apart[1:].all() or apart[rivals(mixture)].any()) and (found := no_majority(held, n)):
        return found
    for j in rivals(mixture):
        if not apart[j] and (gap := _rival_gap(problem, mixture, j)) > SAME_ANSWER:
            return f"two overlapping groups, {gap:.1f} standard deviations apart, could each be the majority"
    if _misshapen(problem, mixture, n, rng):
        return "the central group of rows is not Gaussian"
    return None


def _rival_gap(problem: Problem, mixture: Mixture, j: int) -> float:
    """How far the mean would move if part j were the majority, or zero if the data rule that out."""
    rival = problem.fit(mixture.led_by(j), CLOSE)
    evidence = 2 * (mixture.log_likelihood - rival.log_likelihood)
    # What counts is the majority of these rows, so the binomial part of the doubt about the weights is taken out.
    # Each evidence is a squared gap over a variance, and the variances subtract.
    ours, theirs = mixture.weights[0], rival.weights[j]
    counted = (
        2 * problem.points.total * (scipy.special.rel_entr(ours, theirs) + scipy.special.rel_entr(1 - ours, 1 - theirs))
    )
    if evidence > RIVAL_EVIDENCE * max(1 - evidence / max(counted, RIVAL_EVIDENCE / 8), 0):
        return 0.0
    gap = rival.means[0] - mixture.means[0]
    return math.sqrt(gap @ np.linalg.solve(mixture.covs[0], gap))


def _judge_given_covariance(problem: Problem, mixture: Mixture, n: int) -> str | None:
    """Compare with a fit of free covariance. Raises if that is clearly better; reports a doubt if it is as good."""
    k, p, modelled = problem.points.k, problem.points.p, problem.points.total
    if modelled < 2 * (k + len(mixture)):
        return None
    freed = replace(problem, least_cov=LEAST_VARIANCE * np.eye(k))
    refit = freed.fit(mixture, CLOSE)
    # A covariance that is too small gets the majority cut into pieces, of which the largest is barely one half.
    cut_up = len(mixture) > 1 and mixture.weights[0] < problem.least_weight + SLIM_MAJORITY
    barely_split = len(mixture) == 2 and k > 0 and mixture.distances[1] < BARELY_SPLIT
    refit = simplified(freed, refit) if cut_up or barely_split else refit

    ratios = np.append(np.linalg.eigvalsh(refit.covs[0]), refit.scales[0] * n / (n - 1) if p else 1)
    sharp = np.where(ratios < 1, k <= 1 or not mixture.floors.any(), cut_up or barely_split)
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
    moved = np.linalg.norm(refit.means[0] - mixture.means[0])
    if dropped and loss < RIVAL_EVIDENCE and (moved > SAME_ANSWER or (k and len(refit) == 1)):
        return "the central rows are wider than cov, which near shifts and too small a cov would explain equally well"
    return None


def _misshapen(problem: Problem, mixture: Mixture, n: int, rng: np.random.Generator) -> bool:
    """Whether the majority's rows fail to be Gaussian along an axis, or chi-square in the rest."""
    points = problem.points if problem.points.k <= 1 else problem.points.thinned(SHAPE_POINTS, rng)
    mass = mixture.posteriors(points)[0][0]
    scores = (points.y - mixture.means[0][:, None]) / np.sqrt(mixture.covs[0].diagonal())[:, None]
    if points.p:
        scale = points.moments(mass)[0]
        tail = 0.5 / points.total
        normal = scipy.special.ndtri(np.clip(scipy.special.chdtr(points.p, points.rest / scale), tail, 1 - tail))
        # Whitening by a covariance from the same rows evens out their lengths.
        evened = 1 if problem.least_cov is None else math.sqrt(max(1 - points.p / n, tail))
        scores = np.vstack([scores, normal / evened])
    observed = np.exp(1j * FREQUENCIES[:, None, None] * scores) @ mass / mass.sum()
    misfit = np.abs(observed - np.exp(-(FREQUENCIES[:, None] ** 2) / 2)).max()
    # A pursued direction is the least Gaussian of many.
    evidence = SHAPE_EVIDENCE + (math.sqrt(points.p) / 2 if points.k and problem.least_cov is not None else 0)
    clouds = mixture.weights @ (mixture.floors == 1) if points.k > 1 else 0
    return bool(misfit > evidence / math.sqrt(mass.sum()) + SHAPE_TOLERANCE + CLOUD_TOLERANCE * clouds)
