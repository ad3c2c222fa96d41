"""Step 5: as far as the noise is Gaussian, a mixture on all rows takes over from the near groups."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import TINY, symmetric
from .._data.rows import ArrayRows
from .._data.whitening import Whitening
from .._model import settings
from .._model.classifier import ByGroups, Classifier
from .._model.diagnostics import majority_check
from .._model.fit import Fit
from .._native.arrays import Array
from .._paper.engine import Outcome, Problem, Start, solve
from .._paper.growth import Limits
from .columns import described, gaussian_departures, upper_median
from .foreign import Group
from .groups import Groups
from .likeness import gaussian_share
from .sample import Sample, thinned


@dataclass(frozen=True)
class Unmixed:
    outcome: Outcome
    # If the mixture stands: its fit, and each sampled row's chance of being an inlier.
    standing: tuple[Fit, Array] | None = None

    def doubting(self, fit: Fit) -> Fit:
        return replace(fit, stderr=np.hypot(fit.stderr, self.outcome.doubt), rounds=(self.outcome.round,))


def unmixed(sample: Sample, groups: Groups) -> Unmixed | None:
    """None if it has nothing to say."""
    rules = settings.mixtures
    data = sample.data
    if not (sample.gets_a_mixture or (sample.suits_a_mixture and _leans(sample, groups))):
        return None
    whitening = _whitening(sample, groups)
    if not whitening.rank:
        return None
    near = [group for group in groups.found if _is_near_copy(group)]
    gone = tuple(group.factor for group in groups.found if not _is_near_copy(group))
    problem = Problem(data.rows, data.has_errors, whitening, data.cov is not None, ByGroups(gone) if gone else None)
    start = _start(sample, groups, near)
    if sample.gets_a_mixture:
        return _judged(sample, groups, problem, start, Limits(rules.most_atoms))

    # Enough atoms carve a Gaussian majority out of many shapes, so a few must already leave one in the sample.
    limits = Limits(len(start.chances) + rules.tried_atoms, rules.least_copy_shift, most_axes=rules.tried_axes)
    some = ArrayRows(sample.batch[:: max(sample.n // rules.tried_rows, 1)].block())
    found = _judged(sample, groups, replace(problem, rows=some), start, limits)
    if found.standing and some.n < data.rows.n:
        found = _judged(sample, groups, problem, start, limits)
    return found if found.standing else None


def _is_near_copy(group: Group) -> bool:
    """No atom is narrower than the noise, so a group of another shape that stands apart keeps its line."""
    rules = settings.many_columns
    is_other = group.line.distance > rules.apart[1] and (group.line.unlike or 0) > rules.unlike[0]
    return group.line.distance < rules.near_within and not is_other


def _leans(sample: Sample, groups: Groups) -> bool:
    """Many small groups make their rows longer, and those lean one way. So do skewed columns, but far more."""
    rules = settings.mixtures
    scatter = groups.scatter
    dof = sample.dof
    kept = scatter.kept * (scatter.distances <= rules.lean_reach * scatter.reach.least)
    n = kept.sum()
    if dof < rules.least_columns or n < rules.least_rows or scatter.reach.least <= sample.least_distance:
        return False
    squares = np.where(kept > 0, scatter.distances, 0) ** 2
    excess = squares / (kept @ squares / n + TINY) - 1
    lean, mean = scatter.metric.sums(sample.values, sample.batch.standardised(np.array([kept * excess, kept]))) / n
    lean -= 2 * mean / dof  # what the centre's own offset from the mean gives
    noise = kept @ (excess**2 * squares) / n**2
    if (lean @ lean / (noise + TINY) - 1) * math.sqrt(dof / 2) <= rules.lean_evidence:
        return False
    rows = thinned(kept)
    some = sample.batch[rows[described(len(rows))]]
    return upper_median(gaussian_departures(some, sample.columns.scaling)) < rules.own_skew * len(some)


def _whitening(sample: Sample, groups: Groups) -> Whitening:
    scatter = groups.scatter
    center = sample.scaling.point(scatter.center)
    if sample.data.cov is not None:
        return sample.given.at(center)
    cov = symmetric(sample.second_sums(scatter.kept * sample.masses, scatter.center)) / scatter.kept.sum()
    return Whitening.of_covariance(center, cov, sample.scaling.inverse_scale).factorised()


def _start(sample: Sample, groups: Groups, near: list[Group]) -> Start:
    rest = np.ones(sample.n)
    chances = []
    for group in near:
        chances.append(rest * group.line.shifted(group.chances))
        rest = rest * group.chances
    inliers = groups.scatter.kept * rest
    line = max(groups.lines, key=lambda line: line.fit.evidence.departure - line.proposal.chance / 2)
    departs = line.fit.evidence.departure - line.proposal.chance / 2 > settings.one_feature.not_gaussian[1]
    hint = np.where(inliers > 0, line.proposal.values, 0) if departs and sample.data.gaussian else None
    return Start(sample.batch, np.array([inliers, *chances]), hint)


def _judged(sample: Sample, groups: Groups, problem: Problem, start: Start, limits: Limits) -> Unmixed:
    """The mixture stands if its inliers are a majority, and look Gaussian."""
    outcome = solve(problem, start, limits)
    found = outcome.solution
    n = problem.rows.n
    if found is None or not 2 * found.inliers > n:
        return Unmixed(outcome)
    factors = (found.factor,) if problem.prior is None else (problem.prior, found.factor)
    classifier = Classifier(groups.scatter.metric, groups.scatter.reach, factors)
    kept = classifier(sample.batch)
    if not (kept.any() and gaussian_share(sample, kept, groups.searched, sample.gets_a_mixture) > 0.5):
        return Unmixed(outcome)
    fit = Fit(
        mean=found.mean,
        stderr=found.stderr,
        contamination=1 - found.inliers / n,
        classifier=classifier,
        subspace=found.shifts,
        cov_source="given" if found.cov is None else "estimated",
        cov=found.cov,
        diagnostics=majority_check(found.inliers / n, n),
    )
    return Unmixed(outcome, (fit, kept))
