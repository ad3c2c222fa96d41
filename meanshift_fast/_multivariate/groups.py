"""Step 4: the clearest group is peeled off, and the search starts again. Each group then goes by degrees."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .._data.algebra import TINY
from .._data.batch import Batch
from .._model import settings
from .._model.classifier import Axis, ByLine, in_turn
from .._model.feature import FeatureFit
from .._model.settings import ramp, ramps
from .._native.sums import project
from .._native.arrays import Array, Block, Indices
from .._univariate.feature import fit_rows
from .columns import described, upper_median
from .directions import discriminant, propose
from .likeness import gaussian_share, unlikeness
from .lines import MOST_OFFSET, Line, fit_lines
from .sample import Sample, thinned
from .scatter import Scatter, fit_scatter


@dataclass(frozen=True)
class Group:
    factor: ByLine
    line: Line
    chances: Array  # of the sample's rows not being in it, at full strength
    rows: Indices  # that its line was fitted to
    lump: float = 0.0  # how far it looks like one more of several groups that overlap


@dataclass(frozen=True)
class Groups:
    found: tuple[Group, ...]
    scatter: Scatter  # of the rest
    first: Scatter  # of all rows
    lines: tuple[Line, ...]  # of the last round


def find_groups(sample: Sample, rng: np.random.Generator) -> Groups:
    rules, found, plain, own, backfitted = settings.many_columns, list[Group](), 0.0, None, False
    first = scatter = fit_scatter(sample, np.ones(sample.n))
    for turn in range(rules.most_groups):
        lines = fit_lines(sample, scatter, propose(sample, scatter, rng))
        group = _clearest_group(sample, scatter, lines, on_all_rows=turn == 0)
        members = scatter.members * (group.chances if group else 1)
        is_crowded = (turn or not scatter.kept.all()) and 2 * members @ (scatter.kept > 0) <= sample.n
        is_weak = found and group and group.line.evidence < rules.weak_group
        overturns_cov = is_crowded and sample.data.cov is not None
        if group is None or (is_weak and (overturns_cov or found[-1].line.evidence < rules.weak_group)):
            plain = _plainness(sample, scatter, lines) if found else 0.0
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

    def judged(group: Group) -> Group:
        foreign = _foreignness(replace(group.line, remoteness=_remoteness(sample, group.line, scatter)), plain)
        if own is not None:
            foreign *= 1 - own.evidence * _resemblance(group, own, scatter)
        lump = _one_of_the_lumps(sample, group, lines, scatter)
        foreign *= 1 - lump * plain
        return replace(group, factor=replace(group.factor, strength=group.line.evidence * foreign), lump=lump)

    found = [judged(group) for group in found]
    for before, group in pairwise(found):
        # If the one before is the table's own, part of this one may lie in it.
        if before.factor.strength < min(group.factor.strength, before.line.evidence):
            whole = discriminant(sample, first, group.line.shifted(group.chances), group.rows)
            if again := _clearest_group(sample, first, fit_lines(sample, first, [whole])):
                found = [judged(again), *found]
            break
    if any(group.factor.strength < 1 for group in found):
        while found and found[-1].factor.strength == 0:
            found.pop()
        scatter = fit_scatter(sample, _in_none(found), first) if found else first
    return Groups(tuple(found), scatter, first, tuple(lines))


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


def _foreignness(line: Line, plain: float) -> float:
    """How far a group is none of the table's own. It must be plainly far, or two of these must hold: it is shaped like
    the rest, it stands apart from them, and they are plain."""
    rules = settings.many_columns
    alike, apart = ramp(line.unlike or 0.0, rules.unlike), ramp(line.distance, rules.apart)
    alike *= max(apart, ramp(line.fit.evidence.misfit, rules.explained))
    return max(sorted([alike, apart, plain])[1], ramp(line.distance, rules.plainly_far), ramp(line.remoteness, rules.remote))


def _remoteness(sample: Sample, line: Line, rest: Scatter) -> float:
    """From what is left at the end. A smear is peeled off in slices, each of which lay near the next."""
    rows = rest.near[described(len(rest.near))]
    values = line.proposal.values[rows]
    center = upper_median(values)
    deviation = np.abs(values - center).mean() * math.sqrt(math.pi / 2)
    return abs(line.fit.mean + line.shift - center) / (deviation + TINY)


def _resemblance(group: Group, own: Line, rest: Scatter) -> float:
    """How far a group is just one more like the rest's own. It is not if it lies much further out; nor if, like a copy
    of the whole table, it is as wide as the rest along their line."""
    rules = settings.many_columns
    sides = own.proposal.values[thinned(group.line.shifted(group.chances))], own.proposal.values[rest.near]
    inner, outer = (np.abs(values - np.median(values)).mean() if len(values) else 0.0 for values in sides)
    narrower = ramp(inner / (outer + TINY), rules.own_width)
    return narrower * ramp(group.line.distance / (own.distance + TINY), rules.own_distance)


def _one_of_the_lumps(sample: Sample, group: Group, lines: list[Line], rest: Scatter) -> float:
    """Groups that overlap make the rest flat along some line. A copy of the rest is as wide there; one more such group
    is narrower there than it is elsewhere."""
    rules = settings.many_columns
    nearness = ramp(group.line.distance, rules.lump_distance)
    members = thinned(group.line.shifted(group.chances))
    if not nearness or len(members) < rules.compared_rows[0]:
        return 0.0
    sides = [rows[described(len(rows))] for rows in (members, rest.near)]
    along = np.array([line.proposal.values[sides[1]] for line in lines])
    flat = ramps(flatness(along), rules.lumpy)
    flat *= [ramp(line.fit.evidence.departure / (line.proposal.chance + rules.least_search), rules.evidence) for line in lines]
    if not flat.any():
        return 0.0
    widths = mean_deviations(np.array([line.proposal.values[sides[0]] for line in lines])) / (mean_deviations(along) + TINY)
    inner, outer = (mean_deviations(project(sample.values[rows], sample.frame, np.ascontiguousarray(rest.components))[0]) for rows in sides)
    usual = np.median(inner / (outer + TINY))
    narrower = ramps(widths / (usual + TINY) + rules.lump_noise / math.sqrt(len(sides[0])), rules.lump_width)
    return nearness * float(np.max(flat * narrower))


def flatness(values: Array) -> Array:
    z = values - values.mean(axis=1, keepdims=True)
    z /= z.std(axis=1, keepdims=True) + TINY
    squares = z * z
    return (squares * squares).mean(axis=1) - 3 - (squares * z).mean(axis=1) ** 2


def mean_deviations(values: Array) -> Array:
    return np.abs(values - values.mean(axis=1, keepdims=True)).mean(axis=1)


def _plainness(sample: Sample, rest: Scatter, lines: list[Line]) -> float:
    """How far the rest is Gaussian, or one lump of an ordinary shape along each blend of columns that hides levels."""
    blends = [line for line in lines if line.proposal.column is None]
    if sample.columns.step.any():
        blends = [line for line in blends if 2 * np.abs(line.steps(sample)).max() <= line.fit.scale]
    plain = ramp(max((line.fit.evidence.misfit for line in blends), default=0), settings.many_columns.plain)
    return plain if plain == 1 else max(plain, gaussian_share(sample, rest.kept, []))


def _clearest(sample: Sample, scatter: Scatter, lines: list[Line]) -> Line | None:
    """The one that gains most, with foreign groups first."""
    rules, best = settings.many_columns, None

    def priority(line: Line) -> float:
        """Until its shape has been compared, this is an upper bound."""
        foreign = _foreignness(line, 0) + rules.priority[0] * ramp(line.distance, rules.apart) + rules.priority[1]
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
