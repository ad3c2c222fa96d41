"""Whether a fitted mixture can be believed."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._types import Mask
from .model import CLOSE, SEPARATION, Budget, Mixture, Problem
from .search import rivals

# Checks run on at most this many points, which already show any failure large enough to matter.
MOST_POINTS = 2**15
# Twice the log-likelihood ratio by which the majority must beat an overlapping rival: about two standard errors.
RIVAL_EVIDENCE = 4.0
# Weights nearer than this much evidence are a tie, however sure their rows are.
LEAST_COUNTED = 0.5
# A rival nearer than this, in standard deviations, is the same answer.
SAME_ANSWER = 0.2
# Twice the log-likelihood ratio at which a fit without a majority is believed: about three standard errors.
MINORITY_EVIDENCE = 9.0
# Parts whose shifts are shorter than this share many rows with the majority.
HEMMED_IN = 3.2
# However weak the evidence, the majority must hold this share of the rows that its weight claims.
LEAST_HELD = 0.9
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


def on_trial(problem: Problem, mixture: Mixture, rng: np.random.Generator) -> tuple[Problem, Mixture]:
    """The problem and its fit at the size, and with the budget, that checks need."""
    problem = replace(problem, budget=Budget(problem.budget.allowed / 2))
    if problem.points.k <= 1 or len(problem.points) <= MOST_POINTS:
        return problem, mixture
    problem = problem.on(problem.points.thinned(MOST_POINTS, rng))
    return problem, problem.fit(mixture, CLOSE)


@dataclass(frozen=True)
class Doubt:
    seen: str
    # If the only doubt is which part is the majority: the parts in question.
    contenders: Mask | None = None


def doubt(problem: Problem, mixture: Mixture, n: int, rng: np.random.Generator) -> Doubt | None:
    """What speaks against the mixture, if anything."""
    if seen := _lacks_majority(problem, mixture, n):
        return Doubt(seen)
    if _misshapen(problem, mixture, n, rng):
        return Doubt("the central group of rows is not Gaussian")
    for j in rivals(mixture):
        if mixture.distances[j] <= SEPARATION and (gap := _rival_gap(problem, mixture, j)) > SAME_ANSWER:
            seen = f"two overlapping groups, {gap:.1f} standard deviations apart, could each be the majority"
            return Doubt(seen, mixture.distances <= mixture.distances[j])
    return None


def _lacks_majority(problem: Problem, mixture: Mixture, n: int) -> str | None:
    modelled = 1 / 2 / problem.least_weight  # the share of all rows that are not set aside
    if len(mixture) > 1 and LEAST_HELD * problem.least_weight <= mixture.share <= problem.least_weight:
        # Held up by its bound and hemmed in by several parts, it is a piece of one group that is not Gaussian.
        if np.count_nonzero(mixture.shift_lengths(problem.points.p)[1:] < HEMMED_IN) > 1:
            return no_majority(mixture.share * modelled, n)
        unbound = replace(problem, least_weight=0.0).fit(mixture, CLOSE)
        if 2 * (unbound.log_likelihood - mixture.log_likelihood) > MINORITY_EVIDENCE:
            return no_majority(min(unbound.weights.max() * modelled, 0.5), n)
    # Where the groups that matter are apart, their rows can simply be counted.
    apart = mixture.distances > SEPARATION
    if apart[1:].all() or apart[rivals(mixture)].any() or mixture.share < LEAST_HELD * problem.least_weight:
        return no_majority(mixture.share * modelled, n)
    return None


def _rival_gap(problem: Problem, mixture: Mixture, j: int) -> float:
    """How far the mean would move if part j were the majority, or zero if the data rule that out."""
    rival = problem.fit(mixture.led_by(j), CLOSE)
    evidence = 2 * (mixture.log_likelihood - rival.log_likelihood)
    # What counts is the majority of these rows, so the binomial part of the doubt about the weights is taken out.
    # Each evidence is a squared gap over a variance, and the variances subtract.
    ours, theirs = mixture.weights[0], rival.weights[j]
    counted = 2 * problem.points.total * scipy.special.rel_entr([ours, 1 - ours], [theirs, 1 - theirs]).sum()
    if evidence > RIVAL_EVIDENCE * max(1 - evidence / max(counted, LEAST_COUNTED), 0):
        return 0.0
    gap = rival.means[0] - mixture.means[0]
    return math.sqrt(gap @ np.linalg.solve(mixture.covs[0], gap))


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
