"""The choice of parts: add the best proposal while a penalised likelihood improves, and simplify after each."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from .._kernels.mixture import Kind
from .._model.mixture import CLOSE, EXACT, Effort, Mixture, Problem
from .proposals import proposals
from .score import score

# Enough for a dozen separate groups; clouds absorb any more.
MOST_PARTS = 14
# With several coordinates, the search runs on a sample, and goes on in larger ones while they show misfit.
FIRST_POINTS = 2**12
LATER_POINTS = (2**15, 2**18)
# In standard errors; the best of a few dozen seeds seldom reaches it by chance.
MISFIT_SCORE = 3.5
# A proposal gets about this many point-steps, within the bounds below, to show its worth.
TRIAL_WORK = 50_000
TRIAL_STEPS = (13, 200)
TRIAL_TOLERANCE = 0.03
# Where steps are dear, all proposals run one short heat and only the best go on.
HEAT = Effort(TRIAL_TOLERANCE, 4)
FINALISTS = 2
# A challenger that recovers this share of its penalty may still win once it is simplified.
PROMISING_SHARE = 1 / 3
# Simplifying may overrun the budget by this factor, so that the last part added can still be taken back.
OVERRUN = 2
# A cloud is tried as a copy unless that would lose this many times the penalty saved.
NARROWING_SLACK = 3.0
# So many parts are tried for dropping, and only if they are sure of less than this share of their rows.
DROPPED_PARTS = 2
SURE_SHARE = 0.6
# A fit with more parts than this, whose largest holds less than this share of a majority, has failed.
HOPELESS_PARTS = 2
HOPELESS_SHARE = 0.85
# A part this heavy might be the true majority.
RIVAL_WEIGHT = 0.2
# A change must gain this much in the score, so that the optimiser's last digits cannot keep the search going.
LEAST_GAIN = 0.1


def search(problem: Problem, rng: np.random.Generator, start: Mixture | None = None) -> Mixture:
    """The best mixture found, converged on all the points."""
    if problem.points.k <= 1:  # cells are few already, and a sample of them would not be a sample of the rows
        first = problem.single() if start is None else simplified(problem, problem.fit(start, CLOSE))
        mixture = _grown(problem, first, rng)
        return problem.fit(mixture, CLOSE if _futile(problem, mixture) else EXACT)

    if start is None:
        stage = problem.on(problem.points.thinned(FIRST_POINTS, rng))
        start = _grown(stage, stage.single(), rng)
    mixture = start
    for size in LATER_POINTS:
        if _futile(problem, mixture):
            break
        stage = problem.on(problem.points.thinned(size, rng))
        before = stage.fit(mixture, _trial(stage))
        mixture = _grown(stage, before, rng, only_on_misfit=True)
        if len(stage.points) == len(problem.points) or mixture is before:
            break
    return problem.fit(mixture, EXACT if len(problem.points) <= FIRST_POINTS else CLOSE)


def _futile(problem: Problem, mixture: Mixture) -> bool:
    """Whether to stop refining: the budget is spent, or several parts have left no majority to find."""
    return problem.budget.used_up or (
        len(mixture) > HOPELESS_PARTS and mixture.share < HOPELESS_SHARE * problem.least_weight
    )


def _trial(problem: Problem) -> Effort:
    return Effort(TRIAL_TOLERANCE, int(np.clip(TRIAL_WORK // len(problem.points), *TRIAL_STEPS)))


def _grown(problem: Problem, best: Mixture, rng: np.random.Generator, only_on_misfit: bool = False) -> Mixture:
    effort, by_score = _trial(problem), partial(score, problem)
    while len(best) < MOST_PARTS and (len(best) == 1 or not _futile(problem, best)):
        starts, misfit = proposals(problem, best, rng, MOST_PARTS - len(best))
        if only_on_misfit and misfit < MISFIT_SCORE:
            break
        if effort.steps == TRIAL_STEPS[0]:
            starts = sorted((problem.fit(start, HEAT) for start in starts), key=by_score)[:FINALISTS]
        challenger = min((problem.fit(start, effort) for start in starts), key=by_score)
        gain = 2 * (challenger.log_likelihood - best.log_likelihood)
        if not gain > PROMISING_SHARE * (by_score(challenger) - by_score(best) + gain):
            break
        challenger = simplified(problem, _settled(problem, challenger))
        if not by_score(challenger) < by_score(best) - LEAST_GAIN:
            break
        best = challenger
    return best


def _settled(problem: Problem, mixture: Mixture) -> Mixture:
    effort = Effort(TRIAL_TOLERANCE, 2 * _trial(problem).steps)
    return min(problem.fit(mixture, effort), mixture, key=partial(score, problem))


def simplified(problem: Problem, mixture: Mixture) -> Mixture:
    """Drop parts, narrow clouds to copies and change the majority, for as long as the score improves."""
    effort = _trial(problem)
    while True:
        for neighbour in _simpler(problem, mixture):
            trial = problem.fit(neighbour, effort)
            if score(problem, trial) < score(problem, mixture) - LEAST_GAIN:
                mixture = _settled(problem, trial)
                break
            if problem.budget.spent > OVERRUN * problem.budget.allowed:
                return mixture
        else:
            return mixture


def _simpler(problem: Problem, mixture: Mixture) -> Iterator[Mixture]:
    """The changes that have a chance, by cheap estimates of what each would lose."""
    if len(mixture) == 1:
        return
    points = problem.points
    masses = mixture.posteriors(points)[0]
    sizes = np.maximum(masses.sum(axis=1), 1)
    # The rows that a part is sure of; losing it costs at least about one in log-likelihood for each.
    own = masses**2 @ (1 / points.count)
    affordable = (points.k + 1) * (points.k + 2) * math.log(max(points.total, 2))
    if points.k:
        if mixture.weights[0] < problem.least_weight + RIVAL_WEIGHT:
            yield from (mixture.led_by(j) for j in rivals(mixture))
        for j in mixture.clouds:
            if own[j] * mixture.misshape(mixture.scales[j], mixture.covs[j], points.p) < NARROWING_SLACK * affordable:
                yield mixture.with_kind(j, Kind.COPY)
    for j in np.argsort(own[1:] / sizes[1:])[:DROPPED_PARTS] + 1:
        if own[j] < max(SURE_SHARE * sizes[j], affordable):
            yield mixture.without(j)


def rivals(mixture: Mixture) -> list[int]:
    return [j for j in range(1, len(mixture)) if mixture.weights[j] > RIVAL_WEIGHT]
