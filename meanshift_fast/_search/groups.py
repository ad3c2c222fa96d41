"""The explanation for noise of any shape in many columns: a majority, less the groups that are shifted copies of it.

Directions come from the columns, from splits of the rows, and from the Gaussian explanation. A group along one goes
if it looks like the rest and the fit of that line prefers a shift to a shape. The search then starts again without it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._kernels.arrays import Array, Block, Mask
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
# Fewer rows than this cannot show a group.
LEAST_ROWS = 8
# Groups nearer than this many half-steps of a lattice are neighbouring levels of a rounded or coded column.
LEAST_HALF_STEPS = 2.5
# Groups this many standard deviations apart have a valley between them.
APART = 4.0
# The metric is fitted again if more than this share of the rows proves to be far.
MANY_FAR = 0.005
# A line has found a group if it sets aside this many rows.
LEAST_FOUND = 0.5


@dataclass(frozen=True)
class Split:
    """An axis, and the place on it that divides a group from the rest."""

    axis: Axis
    boundary: float
    charge: float  # for having been chosen among many


@dataclass(frozen=True)
class Group:
    factor: ByLine
    question: Question
    shift: Array  # in scaled columns, and of length one along the axis

    @property
    def is_in_doubt(self) -> bool:
        return self.factor.line.saw("unsettled", "no_majority")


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
        factors = tuple(group.factor for group in self.found if not group.factor.line.saw("no_majority"))
        return Classifier(coordinates.whitening(self.metric), self.far, factors)


def find_groups(
    coordinates: Coordinates, hints: Sequence[Split], ask: Callable[[Axis], Question], rng: np.random.Generator
) -> Groups:
    found: list[Group] = []
    chances = np.ones(len(coordinates.z))
    notes: Diagnostics = ()
    first = state = _without_far_rows(coordinates, chances > 0, None)
    while len(found) < MOST_GROUPS and state.kept.sum() >= LEAST_ROWS:
        group, notes = _next_group(coordinates, state, hints, ask, rng)
        if group is None:
            break
        if not found and len(chances) < coordinates.rows.n:  # the main group is worth a pass over all rows
            axis = group.factor.axis
            group = replace(group, factor=ByLine(axis, fit_line(coordinates.rows, axis, group.question)))
        if not group.factor.line.saw("no_majority"):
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
    distance: float  # between the sides, in the larger one's standard deviations


def _next_group(
    coordinates: Coordinates, state: Groups, hints: Sequence[Split], ask: Callable[[Axis], Question],
    rng: np.random.Generator,
) -> tuple[Group | None, Diagnostics]:  # fmt: skip
    trials = list(_trials(coordinates, state, hints, rng))
    u, own, lines, doubtful = state.metric.u[state.kept], 0, 0, None
    for trial in trials:
        if not _is_copy(u, trial, trials):
            own += trial.distance > APART
            continue
        split = trial.split
        question = replace(ask(split.axis), boundary=split.boundary, direction_charge=split.charge)
        line = fit_values(trial.values, question)
        if _found_shifts(line, trial):
            z = coordinates.z[state.kept]
            gap = z[trial.outside].mean(axis=0) - z[~trial.outside].mean(axis=0)
            along = trial.values[trial.outside].mean() - trial.values[~trial.outside].mean()
            group = Group(ByLine(split.axis, line), question, coordinates.lift(gap[None] / along)[0])
            if not group.is_in_doubt:
                return group, ()
            doubtful = doubtful or group
        if (lines := lines + 1) == LINES_TRIED:
            break
    return doubtful, (Diagnostic("own_groups", own),) if own else ()


def _found_shifts(line: LineFit, trial: _Trial) -> bool:
    """Stray values in a tail are the far cut's business, so the line must set aside a fair part of the group."""
    return line.saw("unsettled", "no_majority") or line.contamination * line.n > LEAST_FOUND * trial.outside.sum() / 2


def _is_copy(u: Array, trial: _Trial, trials: list[_Trial]) -> bool:
    """Of the rest or, if a majority remains without the other groups that stand apart, of that majority."""
    group, rests = trial.outside, [~trial.outside]
    others = [other.outside for other in trials if other.distance > APART and np.mean(group[other.outside]) < 0.5]
    if others and np.mean(core := ~np.any([group, *others], axis=0)) > 0.5:
        rests.append(core)
    return any(
        unlikeness(u[group], u[rest], trial.values[group], trial.values[rest])
        < allowed_unlikeness(trial.distance, int(group.sum()), int(rest.sum()))
        for rest in rests
    )


def _trials(
    coordinates: Coordinates, state: Groups, hints: Sequence[Split], rng: np.random.Generator
) -> Iterator[_Trial]:
    """The splits that beat a Gaussian's by enough to pay for their direction, best first."""
    kept, columns = state.kept, coordinates.columns
    proposed = [*hints, *column_splits(coordinates.sample, kept, columns), *_searched_splits(coordinates, state, rng)]
    values = np.array([split.axis(coordinates.sample)[kept] for split in proposed]).reshape(-1, kept.sum())
    gains = cuts(values, np.zeros(len(values)))[0] * kept.sum() - [split.charge / 2 for split in proposed]
    seen: list[Mask] = []
    for i in np.argsort(-gains):
        split, outside = proposed[i], values[i] > proposed[i].boundary
        outside ^= outside.mean() > 0.5
        if not outside.any() or (gains[i] <= 0 and i >= len(hints)):
            continue
        coefficients = split.axis.coefficients() * split.axis.whitening.inverse_scale * columns.varies
        rounding = float(np.linalg.norm(coefficients * columns.step / 2))
        gap = abs(np.median(values[i, outside]) - np.median(values[i, ~outside]))
        if gap > LEAST_HALF_STEPS * rounding and not any(np.array_equal(outside, other) for other in seen):
            seen.append(outside)
            least = max(rounding, math.sqrt(RIDGE) * float(np.linalg.norm(coefficients * columns.scale)))
            yield _Trial(split, values[i], outside, gap / max(spread(values[i, ~outside]), least))


def column_splits(sample: Block, kept: Mask, columns: Columns) -> list[Split]:
    if kept.sum() < LEAST_ROWS:
        return []
    ranked = np.flatnonzero(kept)[:: math.ceil(kept.sum() / RANKING_ROWS)]
    gains, places = column_cuts(sample, ranked, columns)
    d = len(gains)
    return [
        Split(Axis(columns.scaling(), np.eye(1, d, j)[0]), places[j], 2 * math.log(d))
        for j in np.argsort(-gains)[:COLUMNS_TRIED]
        if gains[j] > 0
    ]


def _searched_splits(coordinates: Coordinates, state: Groups, rng: np.random.Generator) -> list[Split]:
    u, matrix, starts = coordinates.search_space(state.metric, state.kept)
    n, k = u.shape
    if k == 0:
        return []
    directions, boundaries = splits(u, state.metric.weights[state.kept], starts, rng)
    # A group far enough to weigh little in the metric still pulls the plain mean.
    lean = u.mean(axis=0)
    lean /= np.linalg.norm(lean) or 1
    boundaries = np.append(boundaries, cuts((u @ lean)[None], np.zeros(1))[1])
    directions = np.vstack([directions, lean]) @ matrix
    offsets, charge = directions @ state.metric.center, DIRECTION_PENALTY * (k - 1) * n / max(n - k, 1)
    return [
        Split(Axis(coordinates.scaling, direction), boundary, charge)
        for direction, boundary in zip(coordinates.lift(directions), boundaries + offsets, strict=True)
    ]
