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


def find_groups(sample: Sample, rng: np.random.Generator) -> Groups:
    rules, found, plain, own, backfitted = settings.many_columns, list[Group](), 0.0, None, False
    first = scatter = fit_scatter(sample, np.ones(sample.n))
    for turn in range(rules.most_groups):
        lines = fit_lines(sample, scatter, propose(sample, scatter, rng))
        group = _clearest_group(sample, scatter, lines, on_all_rows=turn == 0 and not sample.gets_a_mixture)
        members = scatter.members * (group.chances if group else 1)
        is_crowded = (turn or not scatter.kept.all()) and 2 * members @ (scatter.kept > 0) <= sample.n
        is_weak = found and group and group.line.evidence < rules.weak_group
        if group is None or (is_weak and found[-1].line.evidence < rules.weak_group):
            plain = plainness(sample, scatter, lines) if found else 0.0
            if backfitted or not plain or all(each.line.distance >= rules.near_within for each in found[:-1]):
                break
            found, backfitted = _backfitted(sample, found, scatter), True
            scatter = fit_scatter(sample, _in_none(found), scatter)
            continue
        if is_crowded:
            own = group.line  # the rest would be no majority, so the table has groups of its own
            break
        found.append(group)
        scatter = fit_scatter(sample, members, scatter)

    judged = partial(with_strength, sample, scatter, lines, plain, own)
    found = [judged(group) for group in found]
    for before, group in pairwise(found):
        # If the one before is the table's own, part of this one may lie in it.
        if before.factor.strength < min(group.factor.strength, before.line.evidence):
            whole = discriminant(sample, first, group.line.shifted(group.chances), group.rows)
            if again := _clearest_group(sample, first, fit_lines(sample, first, [whole])):
                found = [judged(again), *found]
            break
    left_in = sum(map(_left_in, found)) if own is None else 0.0
    if any(group.factor.strength < 1 for group in found):
        while found and found[-1].factor.strength == 0:
            found.pop()
        scatter = fit_scatter(sample, _in_none(found), first) if found else first
    return Groups(tuple(found), scatter, first, tuple(lines), left_in)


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
        if group.line.distance >= settings.many_columns.near_within:
            settled.append(group)
            continue
        scatter = fit_scatter(sample, _in_none(settled + found[k + 1 :]), rest)
        if again := _clearest_group(sample, scatter, fit_lines(sample, scatter, [group.line.proposal])):
            settled.append(again)
    return [*settled, found[-1]]


def _clearest(sample: Sample, scatter: Scatter, lines: list[Line]) -> Line | None:
    """The one that gains most, with foreign groups first."""
    rules, best = settings.many_columns, None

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
    has_errors, fitted = sample.data.has_errors, line.proposal.values[scatter.near]
    low, high = (fitted.min(), fitted.max()) if len(fitted) < sample.n else (-math.inf, math.inf)

    def read(block: Block) -> tuple[Array, Array | None]:
        batch = Batch.of(block, has_errors)
        values = axis(batch.values)
        values[(values < low) | (values > high)] = MOST_OFFSET
        return values, batch.errors

    return fit_rows(sample.data.rows, line.stated, read)
