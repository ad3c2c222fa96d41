"""The explanation for noise of any shape in many columns: a majority, less the groups that are shifted copies of it.

A group goes if it looks like the rest, and the fit of its line prefers a shift to a shape. The search then starts again
without it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._kernels.arrays import Array, Mask
from .._kernels.growth import Noise
from .._model.classifier import ByLine, Classifier
from .._model.diagnostics import Diagnostic, Diagnostics, in_doubt, majority_check
from .._model.line import LineFit
from .._model.tails import far_for_sample
from .._reduce.columns import shape_evidence
from .._reduce.coordinates import Coordinates, Metric
from .divisions import LEAST_ROWS, Division, Known, Proposal, by_column, by_search, measured
from .likeness import allowed_unlikeness, unlikeness
from .line import Question, fit_line, fit_values

# Groups set aside one after another. More than this are a cloud, which the soft mean resists.
MOST_GROUPS = 8
# Lines fitted in each round.
LINES_TRIED = 6
# Divisions that correlate this much are views of one group, and a view this much clearer decides what it is.
SAME_ROWS, CLEARER = 0.5, 1.15
# Groups this many standard deviations apart have a valley between them, and at the second distance a gap.
APART, CLEARLY_APART = 4.0, 6.0
# Even among inliers that come in groups, none of their own is this far away.
PLAINLY_FAR = 30.0
# Beside heavy parts that are not copies of it, and so may be the inliers' own, a majority must hold this share.
CLEAR_MAJORITY = 0.55
# To vouch for Gaussian rows, their columns must be within this many standard errors of that, over at least this many
# rows. With looser bounds, samples of public tables lost groups of their own.
GAUSSIAN_WITHIN, GAUSSIAN_ROWS = 3.0, 100
# A valley counts if the density in it falls below this share of that on both sides.
VALLEY = 0.7
# A group that stands apart, and is up to this many times as unlike the rest as a copy may be, could be either.
DOUBTFUL = 1.6
# What leaves the choice along a line in doubt.
DOUBTS = ("unsettled", "no_majority", "doubtful_group")
# The metric is fitted again if more than this share of the rows proves to be far.
MANY_FAR = 0.005
# A line has found the group if it sets aside as many rows, within this factor; in doubt, within its cube.
SAME_GROUP = 2.0
# Far more than the share by which two computations of one length can differ.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Group:
    factor: ByLine
    question: Question
    shift: Array  # in scaled columns, and of length one along the axis

    @property
    def is_in_doubt(self) -> bool:
        return self.factor.line.saw(*DOUBTS)

    @property
    def is_set_aside(self) -> bool:
        return not self.factor.line.saw("no_majority", "doubtful_group")

    def on_all_rows(self, coordinates: Coordinates) -> "Group":
        axis = self.factor.axis
        return replace(self, factor=ByLine(axis, fit_line(coordinates.rows, axis, self.question)))


@dataclass(frozen=True)
class Groups:
    """What the search found. The masks are over the sample."""

    found: tuple[Group, ...]
    metric: Metric
    far: float
    near: Mask  # not far from the start
    kept: Mask
    diagnostics: Diagnostics

    def classifier(self, coordinates: Coordinates) -> Classifier:
        factors = tuple(group.factor for group in self.found if group.is_set_aside)
        whitening, nearest = (
            coordinates.whitening(self.metric),
            np.where(self.kept, self.metric.squared_lengths, np.inf).argmin(),
        )
        # If most rows kept are identical, nothing but the rounding of the centre lies between them and what is far.
        least = float(whitening.squared_norms(coordinates.sample[[nearest]])[0]) * (1 + ROUNDING)
        return Classifier(whitening, max(self.far, least), factors)


def find_groups(coordinates: Coordinates, hints: Sequence[Proposal], known: Known, rng: np.random.Generator) -> Groups:
    found: list[Group] = []
    notes: Diagnostics = ()
    chances = np.ones(len(coordinates.z))
    first = state = _without_far_rows(coordinates, chances > 0, None)
    while len(found) < MOST_GROUPS and state.kept.sum() >= LEAST_ROWS:
        others = [*by_column(coordinates.sample, state.kept, coordinates.columns, known).values()]
        others += by_search(coordinates, state.metric, state.kept, known, rng)
        group, notes = _next_group(coordinates, state, measured(hints, others, state.kept))
        if group is None:
            break
        if group.is_set_aside and not found and len(chances) < coordinates.rows.n:
            group = group.on_all_rows(coordinates)  # the main group is worth a pass
        if group.is_set_aside:
            chances = chances * group.factor(coordinates.sample)
            if found and (lost := majority_check(float(chances @ first.kept) / len(chances), len(chances))):
                notes += lost
                break
            state = _without_far_rows(coordinates, thinned(chances), state.metric)
        found.append(group)
        if group.is_in_doubt:
            break
    # A group's line has vouched for the majority, but the rows that then prove far may still cost it that.
    if not found or (state.kept.mean() <= 0.5 and not in_doubt(notes) and not found[-1].is_in_doubt):
        notes += majority_check(float(state.kept.mean()), len(chances))
    return replace(state, found=tuple(found), near=first.kept, diagnostics=notes)


def thinned(chances: Array) -> Mask:
    """Rows kept in proportion to their chances, evenly and not at random, so that they are a sample of the inliers."""
    order, counts, kept = chances.argsort(), np.zeros(len(chances) + 1), np.empty(len(chances), bool)
    np.rint(chances[order].cumsum(), out=counts[1:])
    kept[order] = counts[1:] > counts[:-1]
    return kept


def _without_far_rows(coordinates: Coordinates, members: Mask, start: Metric | None) -> Groups:
    kept = members
    for _ in range(2):
        start = metric = coordinates.metric(kept, start)
        far = far_for_sample(metric.squared_lengths[members], coordinates.dof, coordinates.rows.n)
        kept, before = members & (metric.squared_lengths <= far), kept
        if np.mean(kept != before) < MANY_FAR:
            break
    return Groups((), metric, far, kept, kept, ())


def _next_group(coordinates: Coordinates, state: Groups, divisions: list[Division]) -> tuple[Group | None, Diagnostics]:
    """The first group that is surely shifted, or else one that may be; and any that are the inliers' own."""
    apart = [division for division in divisions if division.distance > APART]
    ratios = {id(division): _strangeness(state, division, apart) for division in apart}
    clearest = max(apart, key=lambda division: division.distance, default=None)
    if clearest and ratios[id(clearest)] > 1 and _rest_is_gaussian(coordinates, state, clearest):
        ratios[id(clearest)] = 1
    own = [division for division in apart if ratios[id(division)] > 1]
    candidates = [division for division in divisions if ratios.get(id(division), 0) < DOUBTFUL]
    # The most faithful copy that stands apart goes first, since each group set aside leaves less room for another.
    candidates.sort(key=lambda division: ratios[id(division)] if division.distance > CLEARLY_APART else math.inf)
    candidates = [each for i, each in enumerate(candidates) if i < LINES_TRIED or each.proposal.is_principal]

    doubtful, is_lumpy = None, bool(own)
    for division in candidates:
        if any(
            other.distance > CLEARER * division.distance and division.correlation(other) > SAME_ROWS for other in own
        ):
            continue
        question, is_vetted = division.proposal.question, division.proposal.is_vetted
        if question.noise == Noise.UNKNOWN and not is_vetted:
            question = replace(question, noise=Noise.NOT_EXACTLY_GAUSSIAN)
        line = fit_values(division.values, question)
        if not _found_shifts(line, division):
            continue
        ratio = ratios[id(division)] if id(division) in ratios else _strangeness(state, division, apart)
        if ratio > 1 and division.distance <= APART:
            continue
        # Without a valley, only a noise shape tells the group from a lump in the rest, so it must be beyond reproach.
        overlaps = not is_vetted and line.valley(*division.centres) >= VALLEY
        is_simple = line.one_copy and not line.saw("misfit") and not is_lumpy
        if overlaps and (not is_simple or _rest_is_lumpy(coordinates, state, line, division)):
            own.append(division)
            continue
        line = _undecided(line, division, ratio) if ratio > 1 else line
        group = Group(ByLine(division.proposal.axis(), line), question, _shift(coordinates, state, division))
        if not group.is_in_doubt:
            return group, ()
        doubtful = doubtful or group
    return doubtful, (Diagnostic("own_groups", max(division.share for division in own)),) if own else ()


def _strangeness(state: Groups, division: Division, apart: list[Division]) -> float:
    """The group's unlikeness over that allowed in a copy.

    It is compared with the rest and, if a majority remains without the other groups that stand apart, with that
    majority. If none does, the inliers come in groups, and distance is no reason to go.
    """
    group, rests, distance = division.outside, [~division.outside], division.distance
    others = [other.outside for other in apart if division.correlation(other) <= SAME_ROWS]
    if others and 2 * np.count_nonzero(core := ~np.any([group, *others], axis=0)) > len(state.kept):
        rests.append(core)
    elif others and distance < PLAINLY_FAR:
        distance = min(distance, APART)
    rows, u, ratio = np.flatnonzero(state.kept), state.metric.u, math.inf
    for rest in rests:
        allowed = allowed_unlikeness(distance, int(group.sum()), int(rest.sum()), u.shape[1])
        ratio = min(ratio, unlikeness(u, [(rows[side], division.values[side]) for side in (group, rest)]) / allowed)
        if ratio < 1:
            break
    return ratio


def _rest_is_gaussian(coordinates: Coordinates, state: Groups, division: Division) -> bool:
    """Whether the group leaves a clear, Gaussian majority. Such inliers have no groups of their own.

    The Gaussian explanation would say the same, but a group much tighter than the noise often derails its search.
    """
    rest = state.kept.copy()
    rest[state.kept] = ~division.outside
    is_enough = np.count_nonzero(rest) >= max(CLEAR_MAJORITY * len(rest), GAUSSIAN_ROWS)
    return bool(is_enough and shape_evidence(coordinates.sample, rest, coordinates.columns) < GAUSSIAN_WITHIN)


def _found_shifts(line: LineFit, division: Division) -> bool:
    """Whether the line sets aside about the rows of the division's smaller side, or cannot decide to."""
    if line.contamination > SAME_GROUP * division.share:
        return False
    factor = SAME_GROUP**3 if line.saw("unsettled") else SAME_GROUP
    return line.saw("no_majority") or line.contamination * factor > division.share


def _rest_is_lumpy(coordinates: Coordinates, state: Groups, line: LineFit, division: Division) -> bool:
    """Whether no noise shape fits the least Gaussian columns. An overlapping group is then just more of the same."""
    rest = state.kept.copy()
    rest[state.kept] = thinned(line.chance(division.values))
    columns = by_column(coordinates.sample, rest, coordinates.columns, Known()).values()
    lines = (fit_values(column.values[rest], Question()) for column in columns)
    return any(line.saw("misfit", "no_majority", "identical_rows") for line in lines)


def _undecided(line: LineFit, division: Division, ratio: float) -> LineFit:
    """For a group that is neither clearly a copy nor clearly not: the median lies between the two answers."""
    median = float(np.median(division.values))
    stderr = math.hypot(line.stderr, line.mean - median)
    return replace(line, mean=median, stderr=stderr, diagnostics=(Diagnostic("doubtful_group", ratio, 1),))


def _shift(coordinates: Coordinates, state: Groups, division: Division) -> Array:
    contrast = np.zeros(len(state.kept))
    contrast[state.kept] = centred = division.outside - division.share
    return coordinates.lift((contrast @ coordinates.z / (centred @ division.values))[None])[0]
