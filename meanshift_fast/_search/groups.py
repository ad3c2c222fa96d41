"""The explanation for noise of any shape in many columns: a majority, less the groups that are shifted copies of it.

Directions come from the columns, from splits of the rows, and from the Gaussian explanation. A group along one goes
if it looks like the rest and the fit of that line prefers a shift to a shape. The search then starts again without it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._kernels.arrays import Array, Block, Mask
from .._kernels.growth import Noise
from .._model.classifier import ByLine, Classifier
from .._model.diagnostics import Diagnostic, Diagnostics, majority_check
from .._model.line import Axis, LineFit
from .._model.tails import far_for_sample
from .._reduce.columns import Columns, column_cuts, cuts
from .._reduce.coordinates import RIDGE, Coordinates, Metric
from .likeness import allowed_unlikeness, spread, unlikeness
from .line import Question, fit_line, fit_values
from .score import DIRECTION_PENALTY
from .splits import splits

# Groups set aside one after another. More than this are a cloud, which the soft mean resists.
MOST_GROUPS = 8
# Columns tried in each round, and lines fitted.
COLUMNS_TRIED = 3
LINES_TRIED = 6
# Columns are ranked on this many rows.
RANKING_ROWS = 2**12
# Splits that correlate this much are views of one group, and a view this much clearer decides what it is.
SAME_ROWS, CLEARER = 0.5, 1.15
# Fewer rows than this cannot show a group.
LEAST_ROWS = 8
# Groups nearer than this many half-steps of a lattice are neighbouring levels of a rounded or coded column.
LEAST_HALF_STEPS = 2.5
# Groups this many standard deviations apart have a valley between them, and at the second distance a gap.
APART, CLEARLY_APART = 4.0, 6.0
# Even among inliers that come in groups, none of their own is this far away.
PLAINLY_FAR = 30.0
# A valley counts if the density in it falls below this share of that on both sides.
VALLEY = 0.7
# Without one, a group that is this share of the rows makes just a broad top with the rest, and is left in doubt.
MOST_OVERLAPPING = 0.4
# A group that stands apart, and is up to this many times as unlike the rest as a copy may be, could be either.
DOUBTFUL = 1.6
# What leaves the choice along a line in doubt.
DOUBTS = ("unsettled", "no_majority", "doubtful_group")
# A column pays 2 log d for being chosen among d, less what BIC overcharges, plus this over n for what it undercharges.
BIC_EXCESS, FEW_ROWS_CHARGE = 2.0, 150.0
# The metric is fitted again if more than this share of the rows proves to be far.
MANY_FAR = 0.005
# A line has found the group if it sets aside as many rows, within this factor.
SAME_GROUP = 2.0


@dataclass(frozen=True)
class Split:
    """An axis, and the question whose boundary divides a group from the rest along it."""

    axis: Axis
    question: Question
    is_principal: bool = False  # such an axis is always tried, since skewed columns can outrank it
    is_vetted: bool = False  # whether the rows are known to be Gaussian in all other directions


@dataclass(frozen=True)
class Known:
    """What the user has said of the noise."""

    noise: Noise = Noise.UNKNOWN
    deviations: Array | None = None  # of the columns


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
        return Classifier(coordinates.whitening(self.metric), self.far, factors)


def find_groups(
    coordinates: Coordinates, hints: Sequence[Split], known: Known, rng: np.random.Generator
) -> Groups:
    found: list[Group] = []
    chances = np.ones(len(coordinates.z))
    notes: Diagnostics = ()
    first = state = _without_far_rows(coordinates, chances > 0, None)
    while len(found) < MOST_GROUPS and state.kept.sum() >= LEAST_ROWS:
        group, notes = _next_group(coordinates, state, hints, known, rng)
        if group is None:
            break
        if not found and group.is_set_aside and len(chances) < coordinates.rows.n:  # the main group is worth a pass over all rows
            axis = group.factor.axis
            group = replace(group, factor=ByLine(axis, fit_line(coordinates.rows, axis, group.question)))
        if group.is_set_aside:
            chances = chances * group.factor(coordinates.sample)
            if found and (lost := majority_check(float(chances @ first.kept) / len(chances), len(chances))):
                notes += lost
                break
            state = _without_far_rows(coordinates, thinned(chances), state.metric)
        found.append(group)
        if group.is_in_doubt:
            break
    if not found:
        notes += majority_check(float(state.kept.mean()), len(chances))
    return replace(state, found=tuple(found), near=first.kept, diagnostics=notes)


def thinned(chances: Array) -> Mask:
    """Rows kept in proportion to their chances, evenly and not at random, so that they are a sample of the inliers."""
    order = np.argsort(chances)
    kept = np.empty(len(chances), bool)
    kept[order] = np.diff(np.round(np.cumsum(chances[order])), prepend=0) > 0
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


@dataclass(frozen=True)
class _Trial:
    """A split of the kept rows."""

    split: Split
    values: Array
    outside: Mask  # the smaller side
    centres: tuple[float, float]
    distance: float  # between the sides, in their standard deviations


def _next_group(
    coordinates: Coordinates, state: Groups, hints: Sequence[Split], known: Known,
    rng: np.random.Generator,
) -> tuple[Group | None, Diagnostics]:  # fmt: skip
    trials, u = list(_trials(coordinates, state, hints, known, rng)), state.metric.u[state.kept]
    strangeness = [_strangeness(u, trial, trials, len(state.kept)) for trial in trials]
    own = [trial for trial, ratio in zip(trials, strangeness, strict=True) if ratio > 1 and trial.distance > APART]
    candidates = [
        (trial, ratio)
        for trial, ratio in zip(trials, strangeness, strict=True)
        if ratio < (DOUBTFUL if trial.distance > APART else 1)
    ]
    # The most faithful copy that stands apart goes first, since each group set aside leaves less room for another.
    candidates.sort(key=lambda pair: pair[1] if pair[0].distance > CLEARLY_APART else math.inf)
    doubtful, is_lumpy = None, bool(own)
    for trial, ratio in candidates[:LINES_TRIED] + [pair for pair in candidates[LINES_TRIED:] if pair[0].split.is_principal]:
        if any(other.distance > CLEARER * trial.distance and _same_rows(trial, other) for other in own):
            continue
        question = trial.split.question
        if question.noise == Noise.UNKNOWN and not trial.split.is_vetted:
            question = replace(question, noise=Noise.NOT_EXACTLY_GAUSSIAN)
        line = fit_values(trial.values, question)
        if not _found_shifts(line, trial):
            continue
        if not (trial.split.is_vetted or line.valley(*trial.centres) < VALLEY):
            # Only a noise shape tells this group from a lump in the rest, so the shape must be beyond reproach.
            if is_lumpy or not line.one_copy or line.saw("misfit") or not _rest_is_regular(coordinates, state, line, trial):
                own.append(trial)
                continue
            ratio = max(ratio, trial.outside.mean() / MOST_OVERLAPPING)
        z = coordinates.z[state.kept]
        gap = z[trial.outside].mean(axis=0) - z[~trial.outside].mean(axis=0)
        shift = coordinates.lift(gap[None] / (trial.values[trial.outside].mean() - trial.values[~trial.outside].mean()))
        if ratio > 1:
            line = _undecided(line, trial, ratio)
        group = Group(ByLine(trial.split.axis, line), question, shift[0])
        if not group.is_in_doubt:
            return group, ()
        doubtful = doubtful or group
    return doubtful, (Diagnostic("own_groups", max(trial.outside.mean() for trial in own)),) if own else ()


def _same_rows(one: _Trial, other: _Trial) -> bool:
    return bool(abs(np.corrcoef(one.outside, other.outside)[0, 1]) > SAME_ROWS)


def _undecided(line: LineFit, trial: _Trial, ratio: float) -> LineFit:
    """For a group that is neither clearly a copy nor clearly not: the median lies between the two answers."""
    median = float(np.median(trial.values))
    stderr = math.hypot(line.stderr, line.mean - median)
    return replace(line, mean=median, stderr=stderr, diagnostics=(Diagnostic("doubtful_group", ratio, 1),))


def _rest_is_regular(coordinates: Coordinates, state: Groups, line: LineFit, trial: _Trial) -> bool:
    """Whether noise shapes fit the least Gaussian columns. If not, an overlapping group is just more of the same."""
    rest = state.kept.copy()
    rest[state.kept] = thinned(line.chance(trial.values))
    lines = (
        fit_values(split.axis(coordinates.sample)[rest], Question())
        for split in column_splits(coordinates.sample, rest, coordinates.columns, Known())
    )
    return not any(line.saw("misfit", "no_majority", "identical_rows") for line in lines)


def _found_shifts(line: LineFit, trial: _Trial) -> bool:
    """Whether the line sets aside about the rows that were found to be a copy, or cannot decide to."""
    share = trial.outside.mean()
    if line.contamination > SAME_GROUP * share:
        return False
    return line.saw("no_majority") or line.contamination * SAME_GROUP ** (3 if line.saw("unsettled") else 1) > share


def _strangeness(u: Array, trial: _Trial, trials: list[_Trial], n: int) -> float:
    """The group's unlikeness over that allowed in a copy. It is compared with the rest and, if a majority of the
    n rows remains without the other groups that stand apart, with that majority. If none does, the inliers come in
    groups, and distance is no reason to go."""
    group, rests, distance = trial.outside, [~trial.outside], trial.distance
    others = [other.outside for other in trials if other.distance > APART and not _same_rows(trial, other)]
    if others and 2 * np.sum(core := ~np.any([group, *others], axis=0)) > n:
        rests.append(core)
    elif others and distance < PLAINLY_FAR:
        distance = min(distance, APART)
    return min(
        unlikeness(u[group], u[rest], trial.values[group], trial.values[rest])
        / allowed_unlikeness(distance, int(group.sum()), int(rest.sum()), u.shape[1])
        for rest in rests
    )


def _trials(
    coordinates: Coordinates, state: Groups, hints: Sequence[Split], known: Known, rng: np.random.Generator
) -> Iterator[_Trial]:
    """The splits that gain enough to have a chance of paying for their direction, best first."""
    kept, columns = state.kept, coordinates.columns
    proposed = [*hints, *column_splits(coordinates.sample, kept, columns, known)]
    proposed += _searched_splits(coordinates, state, known, rng)
    values = np.array([split.axis(coordinates.sample)[kept] for split in proposed]).reshape(-1, kept.sum())
    gains = cuts(values, np.zeros(len(values)))[0] * kept.sum()
    charges = np.array([split.question.direction_charge for split in proposed])
    seen = set()
    for i in np.argsort(charges - gains):
        split, outside = proposed[i], values[i] > proposed[i].question.boundary
        outside ^= outside.mean() > 0.5
        if not outside.any() or (2 * gains[i] <= charges[i] and i >= len(hints)):
            continue
        coefficients = split.axis.coefficients() * split.axis.whitening.inverse_scale * columns.varies
        rounding = float(np.linalg.norm(coefficients * columns.step / 2))
        centres = float(np.median(values[i, outside])), float(np.median(values[i, ~outside]))
        gap, key = abs(centres[0] - centres[1]), (outside.tobytes(), split.question.direction_charge)
        if gap > LEAST_HALF_STEPS * rounding and key not in seen:
            seen.add(key)
            least = max(rounding, math.sqrt(RIDGE) * float(np.linalg.norm(coefficients * columns.scale)))
            width = math.sqrt((spread(values[i, ~outside]) ** 2 + spread(values[i, outside]) ** 2) / 2)
            yield _Trial(split, values[i], outside, centres, float(gap / max(width, least)))


def column_splits(sample: Block, kept: Mask, columns: Columns, known: Known) -> list[Split]:
    if kept.sum() < LEAST_ROWS:
        return []
    ranked = np.flatnonzero(kept)[:: math.ceil(kept.sum() / RANKING_ROWS)]
    gains, places = column_cuts(sample, ranked, columns)
    d = len(gains)
    charge = 2 * math.log(d) - BIC_EXCESS + FEW_ROWS_CHARGE / kept.sum()
    scales = np.zeros(d) if known.deviations is None else columns.scaled(known.deviations)
    return [
        Split(Axis(columns.scaling(), np.eye(1, d, j)[0]), Question(scales[j], known.noise, places[j], charge))
        for j in np.argsort(-gains)[:COLUMNS_TRIED]
        if gains[j] > 0
    ]


def _searched_splits(coordinates: Coordinates, state: Groups, known: Known, rng: np.random.Generator) -> list[Split]:
    u, matrix, starts, principal = coordinates.search_space(state.metric, state.kept)
    n, k = u.shape
    if k == 0:
        return []
    directions, boundaries = splits(u, state.metric.weights[state.kept], starts, rng)
    # A group far enough to weigh little in the metric still pulls the plain mean.
    lean = u.mean(axis=0)
    lean /= np.linalg.norm(lean) or 1
    # Skewed columns draw EM towards themselves, but leave alone the correlation that a shift causes.
    plain = np.vstack([lean, principal])
    boundaries = np.append(boundaries, cuts(plain @ u.T, np.zeros(2))[1])
    directions = np.vstack([directions, plain]) @ matrix
    offsets, charge = directions @ state.metric.center, (DIRECTION_PENALTY * (k - 1) + FEW_ROWS_CHARGE / n) * n / max(n - k, 1)
    return [
        Split(Axis(coordinates.scaling, direction), Question(0.0, known.noise, boundary, charge), i == len(offsets) - 1)
        for i, (direction, boundary) in enumerate(zip(coordinates.lift(directions), boundaries + offsets, strict=True))
    ]
