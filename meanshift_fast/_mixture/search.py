"""The choice of parts: add the best proposal while a penalised likelihood improves, and simplify after each."""

import math
from collections.abc import Iterator

import numpy as np

from .model import CLOSE, EXACT, Effort, Mixture, Problem
from .proposals import proposals

# Enough for a dozen separate groups; clouds absorb any more.
MOST_PARTS = 14
# The search runs on these numbers of points in turn, each from the last one's result.
SEARCH_SIZES = (2**12, 2**15, 2**18)
# A proposal gets about this many point-steps, within the bounds below, to show its worth.
TRIAL_WORK = 60_000
TRIAL_STEPS = (13, 200)
TRIAL_TOLERANCE = 0.03
# A free covariance can collapse on a tight minority. The bound on the majority's weight then exceeds its share
# of the rows by more than this factor.
LEAST_SHARE = 0.8
# A part this heavy might be the true majority.
RIVAL_WEIGHT = 0.2
# A change must gain this much in the score, so that the optimiser's last digits cannot keep the search going.
LEAST_GAIN = 0.1


def score(problem: Problem, mixture: Mixture) -> float:
    """BIC, lower is better, with the small-sample factor of corrected AIC."""
    points = problem.points
    shape = points.k * (points.k + 1) // 2 + (points.p > 0)
    free = problem.least_cov is not None
    if free and mixture.share < LEAST_SHARE * problem.least_weight:
        return math.inf
    added = (len(mixture) - 1) * (points.k + 1) + np.count_nonzero(mixture.floors) * shape
    # Estimating a covariance and the parts' means uses up rows.
    spare = points.total - free * (points.k + 2 * len(mixture) + added / max(points.k, 1))
    penalty = added * max(math.log(points.total), 4) * points.total / max(spare, 1)
    return -2 * mixture.log_likelihood + penalty


def search(problem: Problem, rng: np.random.Generator, start: Mixture | None = None) -> Mixture:
    """The best mixture found, converged on all the points."""
    mixture, merged = start, problem.points.k <= 1
    for size in SEARCH_SIZES:
        # Cells are few already, and a sample of them would not be a sample of the rows.
        stage = problem if merged else problem.on(problem.points.thinned(size, rng))
        if start is not None and len(stage.points) < min(len(problem.points), SEARCH_SIZES[1]):
            continue
        before = stage.single() if mixture is None else simplified(stage, stage.fit(mixture, CLOSE))
        mixture = _grown(stage, before, rng)
        if len(stage.points) == len(problem.points) or (mixture is before and size > SEARCH_SIZES[0]):
            break
    assert mixture is not None
    return problem.fit(mixture, EXACT)


def _trial(problem: Problem) -> Effort:
    return Effort(TRIAL_TOLERANCE, int(np.clip(TRIAL_WORK // len(problem.points), *TRIAL_STEPS)))


def _grown(problem: Problem, best: Mixture, rng: np.random.Generator) -> Mixture:
    effort = _trial(problem)
    while len(best) < MOST_PARTS:
        trials = [problem.fit(proposal, effort) for proposal in proposals(problem, best, rng)]
        challenger = min(trials, key=lambda mixture: score(problem, mixture))
        # A challenger that recovers a good part of its penalty may still win once it is converged and simplified.
        gain = 2 * (challenger.log_likelihood - best.log_likelihood)
        if not gain > (score(problem, challenger) - score(problem, best) + gain) / 3:
            break
        challenger = simplified(problem, problem.fit(challenger, CLOSE))
        if not score(problem, challenger) < score(problem, best) - LEAST_GAIN:
            break
        best = challenger
    return best


def simplified(problem: Problem, mixture: Mixture) -> Mixture:
    """Drop parts, narrow clouds to atoms and change the majority, for as long as the score improves."""
    effort = _trial(problem)
    while True:
        for neighbour in _simpler(problem, mixture):
            trial = problem.fit(neighbour, effort)
            if score(problem, trial) < score(problem, mixture) - LEAST_GAIN:
                mixture = problem.fit(trial, CLOSE)
                break
        else:
            return mixture


def _simpler(problem: Problem, mixture: Mixture) -> Iterator[Mixture]:
    if len(mixture) == 1:
        return
    if problem.points.k:
        yield from (mixture.led_by(j) for j in rivals(mixture))
        yield from (mixture.with_kind(j, cloud=False) for j in np.flatnonzero(mixture.floors))
    # Only the two parts that are least sure of their rows are worth a refit without them.
    masses = mixture.posteriors(problem.points)[0][1:]
    certainty = masses**2 @ (1 / problem.points.count) / np.maximum(masses.sum(axis=1), 1)
    yield from (mixture.without(j + 1) for j in np.argsort(certainty)[:2])


def rivals(mixture: Mixture) -> list[int]:
    return [j for j in range(1, len(mixture)) if mixture.weights[j] > RIVAL_WEIGHT]
