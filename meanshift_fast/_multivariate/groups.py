"""Step 4: the clearest group is peeled off, and the search starts again. Each group then goes by degrees."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from .._data.batch import Batch
from .._model import settings
from .._model.classifier import Axis, ByLine, in_turn
from .._model.feature import FeatureFit
from .._model.settings import ramp
from .._native.arrays import Array, Block
from .._univariate.feature import fit_rows
from .directions import Proposal, discriminant, propose
from .foreign import Group, foreignness, plainness, with_strength
from .likeness import unlikeness
from .lines import MOST_OFFSET, Line, fit_lines
from .sample import Sample, thinned
from .scatter import Scatter, fit_scatter


@dataclass(frozen=True)
class Groups:
    found: tuple[Group, ...]
    scatter: Scatter  # of the rest
    first: Scatter  # of all rows
    lines: tuple[Line, ...]  # of the last round
    left_in: float  # the share of the rows that stand apart and stay, in a table without groups of its own

    @property
    def searched(self) -> list[Proposal]:
        """Those of the last round's lines that are no column."""
        return [line.proposal for line in self.lines if line.proposal.column is None]


@dataclass(frozen=True)
class Peeled:
    """The groups that were taken off one after another, and what is known of the rest."""

    found: list[Group]
    rest: Scatter
    lines: list[Line]  # along which the rest was last searched
    plainness: float = 0.0  # of the rest, from 0 to 1
    own: Line | None = None  # with a group that could not go, since no majority would be left


def find_groups(sample: Sample, rng: np.random.Generator) -> Groups:
    first = fit_scatter(sample, np.ones(sample.n))
    peeled = _peeled(sample, first, rng)
    found = _judged(sample, first, peeled)
    left_in = 0.0
    if peeled.own is None:
        left_in = sum(map(_left_in, found))
    found, rest = _with_those_that_stay(sample, first, peeled.rest, found)
    return Groups(tuple(found), rest, first, tuple(peeled.lines), left_in)


def _peeled(sample: Sample, first: Scatter, rng: np.random.Generator) -> Peeled:
    """Take off the clearest group and search the rest again, for as long as there is one."""
    found: list[Group] = []
    rest = first
    plain = 0.0
    is_backfitted = False
    for turn in range(settings.many_columns.most_groups):
        lines = fit_lines(sample, rest, propose(sample, rest, rng))
        group = _clearest_group(sample, rest, lines, on_all_rows=turn == 0 and not sample.gets_a_mixture)
        if group is None:
            plain = plainness(sample, rest, lines) if found else 0.0
            if is_backfitted or not plain or not any(map(_is_near, found[:-1])):
                break
            found = _backfitted(sample, found, rest)
            rest = fit_scatter(sample, _in_none(found), rest)
            is_backfitted = True
            continue
        members = rest.members * group.chances
        has_lost_rows = turn > 0 or not rest.kept.all()
        if has_lost_rows and 2 * members @ (rest.kept > 0) <= sample.n:
            return Peeled(found, rest, lines, plain, own=group.line)
        found.append(group)
        rest = fit_scatter(sample, members, rest)
    return Peeled(found, rest, lines, plain)


def _is_near(group: Group) -> bool:
    return group.line.distance < settings.many_columns.near_within


def _judged(sample: Sample, first: Scatter, peeled: Peeled) -> list[Group]:
    """Each group with its strength, which says how far it goes."""
    judge = partial(with_strength, sample, peeled.rest, peeled.lines, peeled.plainness, peeled.own)
    found = [judge(group) for group in peeled.found]
    for before, group in pairwise(found):
        if before.factor.strength < min(group.factor.strength, before.line.evidence):
            # The one before stays, and may hold a part of this one. So this one is sought again among all rows.
            whole = discriminant(sample, first, group.line.shifted(group.chances), group.rows)
            again = _clearest_group(sample, first, fit_lines(sample, first, [whole]))
            return found if again is None else [judge(again), *found]
    return found


def _with_those_that_stay(
    sample: Sample, first: Scatter, rest: Scatter, found: list[Group]
) -> tuple[list[Group], Scatter]:
    """The groups that matter, and the scatter of the rest once the table's own groups are back in it."""
    if all(group.factor.strength == 1 for group in found):
        return found, rest
    while found and found[-1].factor.strength == 0:
        found = found[:-1]
    if not found:
        return found, first
    return found, fit_scatter(sample, _in_none(found), first)


def _left_in(group: Group) -> float:
    line = group.line
    stays = line.evidence - group.factor.strength
    return stays * (1 - group.lump) * ramp(line.distance, settings.many_columns.apart) * line.fit.contamination


def _in_none(groups: list[Group]) -> Array:
    return in_turn((group.chances, group.factor.strength) for group in groups)


def _clearest_group(sample: Sample, scatter: Scatter, lines: list[Line], on_all_rows: bool = False) -> Group | None:
    line = _clearest(sample, scatter, lines)
    if line is None:
        return None
    if line.distance < settings.many_columns.polished_within:
        polished = discriminant(sample, scatter, line.shifted(line.chances(sample)), scatter.near)
        line = _clearest(sample, scatter, [line, *fit_lines(sample, scatter, [polished])]) or line
    axis = Axis(sample.scaling, line.proposal.in_scaled_columns(sample))
    if on_all_rows and sample.n < sample.data.rows.n and line.distance < settings.many_columns.near_within:
        line = replace(line, fit=_on_all_rows(sample, scatter, axis, line))
    return Group(ByLine(axis, line.fit), line, line.chances(sample), scatter.near)


def _backfitted(sample: Sample, found: list[Group], rest: Scatter) -> list[Group]:
    """Each near group again, without the others. A line that blended several groups has cut into the inliers."""
    settled: list[Group] = []
    for k, group in enumerate(found[:-1]):
        if not _is_near(group):
            settled.append(group)
            continue
        scatter = fit_scatter(sample, _in_none(settled + found[k + 1 :]), rest)
        if again := _clearest_group(sample, scatter, fit_lines(sample, scatter, [group.line.proposal])):
            settled.append(again)
    return [*settled, found[-1]]


def _clearest(sample: Sample, scatter: Scatter, lines: list[Line]) -> Line | None:
    """The one that gains most, with foreign groups first."""
    rules = settings.many_columns
    best = None

    def priority(line: Line) -> float:
        """Until its shape has been compared, this is an upper bound."""
        foreign = foreignness(line, 0) + rules.priority[0] * ramp(line.distance, rules.apart) + rules.priority[1]
        return line.evidence * line.gain * line.fit.contamination**rules.share_power * foreign

    for line in sorted((line for line in lines if line.evidence), key=priority, reverse=True):
        if best is not None and priority(line) <= priority(best):
            break
        if line.unlike is None:
            chances = line.chances(sample)
            sides = (scatter.near[thinned(side[scatter.near])] for side in (line.shifted(chances), chances))
            line = replace(line, unlike=unlikeness(sample, scatter.components, *sides))
        best = line if best is None else max(best, line, key=priority)
    return best


def _on_all_rows(sample: Sample, scatter: Scatter, axis: Axis, line: Line) -> FeatureFit:
    """If far rows were left out of the sample's fit, those beyond its ends have no say here either."""
    has_errors = sample.data.has_errors
    fitted = line.proposal.values[scatter.near]
    low, high = (fitted.min(), fitted.max()) if len(fitted) < sample.n else (-math.inf, math.inf)

    def read(block: Block) -> tuple[Array, Array | None]:
        batch = Batch.of(block, has_errors)
        values = axis(batch.values)
        values[(values < low) | (values > high)] = MOST_OFFSET
        return values, batch.errors

    return fit_rows(sample.data.rows, line.stated, read)
