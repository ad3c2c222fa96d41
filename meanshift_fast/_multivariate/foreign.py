"""How far a group that was peeled off goes: as far as it is foreign to the table, and none of its own."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import TINY
from .._model import settings
from .._model.classifier import ByLine
from .._model.settings import ramp, ramps
from .._native.arrays import Array, Indices
from .._native.sums import project
from .columns import described, upper_median
from .likeness import gaussian_share
from .lines import MOST_OFFSET, Line
from .sample import Sample, thinned
from .scatter import Scatter


@dataclass(frozen=True)
class Group:
    factor: ByLine
    line: Line
    chances: Array  # of the sample's rows not being in it, at full strength
    rows: Indices  # that its line was fitted to
    lump: float = 0.0  # how far it looks like one more of several groups that overlap


def with_strength(
    sample: Sample, rest: Scatter, lines: list[Line], plain: float, own: Line | None, group: Group
) -> Group:
    """``lines`` are the rest's. ``own`` is the one of them whose group could not go, for want of a majority."""
    remoteness = max(group.line.remoteness, _remoteness(group.line, rest)) * (
        1 - _is_own_tail(sample, group, own is not None)
    )
    foreign = foreignness(replace(group.line, remoteness=remoteness), plain)
    if own is not None:
        foreign *= 1 - own.evidence * _resemblance(group, own, rest)
    lump = _one_of_the_lumps(sample, group, lines, rest)
    strength = group.line.evidence * foreign * (1 - lump * plain)
    return replace(group, factor=replace(group.factor, strength=strength), lump=lump)


def foreignness(line: Line, plain: float) -> float:
    """It must be plainly far, or a remote smear, or two of these must hold: it is shaped like the rest, it stands apart
    from them, and they are plain."""
    rules = settings.many_columns
    apart = ramp(line.distance, rules.apart)
    alike = ramp(line.unlike or 0.0, rules.unlike)
    smear = ramp(line.remoteness, rules.remote) * (1 - apart)
    return max(sorted([alike, apart, plain])[1], ramp(line.distance, rules.plainly_far), smear)


def plainness(sample: Sample, rest: Scatter, lines: list[Line]) -> float:
    """How far the rest is Gaussian, or one lump of an ordinary shape along each blend of columns that hides levels."""
    blends = [line for line in lines if line.proposal.column is None]
    if sample.columns.step.any():
        blends = [line for line in blends if 2 * np.abs(line.proposal.steps(sample)).max() <= line.fit.scale]
    plain = ramp(max((line.fit.evidence.misfit for line in blends), default=0), settings.many_columns.plain)
    return plain if plain == 1 else max(plain, gaussian_share(sample, rest.kept, []))


def _remoteness(line: Line, rest: Scatter) -> float:
    """From what is left at the end. A smear is peeled off in slices, each of which lay near the next."""
    values = line.proposal.values[rest.near[described(len(rest.near))]]
    center = upper_median(values)
    deviation = float(np.abs(values - center).mean()) * math.sqrt(math.pi / 2)
    return abs(line.fit.mean + line.shift - center) / (deviation + 1 / MOST_OFFSET)


def _is_own_tail(sample: Sample, group: Group, has_own_groups: bool) -> float:
    """How far it is one column's long tail. That spreads over orders of magnitude, as a saturated unit's does; or it
    lies in a table whose columns have odd shapes anyway."""
    rules = settings.many_columns
    line = group.line
    shifted = line.shifted(group.chances)
    offsets = np.abs(line.proposal.values[thinned(shifted)] - line.fit.mean)
    if not len(offsets):
        return 0.0
    contrast = shifted / shifted.sum() - group.chances / group.chances.sum()
    parts = np.abs(sample.lift(sample.sums(contrast[None]))[0] * line.proposal.in_scaled_columns(sample))
    in_one_column = ramp(parts.max() / (parts.sum() + TINY), rules.one_column)
    low, high = np.quantile(offsets, [0.25, 0.75])
    return in_one_column * max(ramp(high / (low + 1 / MOST_OFFSET), rules.tail_quartiles), has_own_groups)


def _resemblance(group: Group, own: Line, rest: Scatter) -> float:
    """How far a group is just one more like the rest's own. It is not if it lies much further out; nor if, like a copy
    of the whole table, it is as wide as the rest along their line."""
    rules = settings.many_columns
    sides = own.proposal.values[thinned(group.line.shifted(group.chances))], own.proposal.values[rest.near]
    inner, outer = (float(np.abs(values - np.median(values)).mean()) if len(values) else 0.0 for values in sides)
    narrower = ramp(inner / (outer + TINY), rules.own_width)
    return narrower * ramp(group.line.distance / (own.distance + TINY), rules.own_distance)


def _one_of_the_lumps(sample: Sample, group: Group, lines: list[Line], rest: Scatter) -> float:
    """Groups that overlap make the rest flat along some line. A copy of the rest is as wide there, and a tight group is
    narrow everywhere. One more such group is narrower there than it is elsewhere."""
    rules = settings.many_columns
    nearness = ramp(group.line.distance, rules.lump_distance)
    departures = np.array([line.fit.evidence.departure / (line.proposal.chance + rules.least_search) for line in lines])
    shows = ramps(departures, rules.evidence)
    if not (nearness and shows.any()):
        return 0.0
    members = thinned(group.line.shifted(group.chances))
    if len(members) < rules.compared_rows[0]:
        return 0.0
    sides = [rows[described(len(rows))] for rows in (members, rest.near)]
    inner, outer = (np.array([line.proposal.values[rows] for line in lines]) for rows in sides)
    components = np.ascontiguousarray(rest.components)
    usual = np.median(_width_ratios(*(project(sample.values[rows], sample.frame, components)[0] for rows in sides)))
    noise = 1 / math.sqrt(len(sides[0]))
    narrower = ramps(_width_ratios(inner, outer) / max(usual, 1 / MOST_OFFSET) + noise, rules.lump_width)
    return nearness * float(np.max(shows * ramps(_flatness(outer), rules.lumpy) * narrower))


def _offsets(values: Array) -> Array:
    return np.clip(values - values.mean(axis=1, keepdims=True), -MOST_OFFSET, MOST_OFFSET)


def _width_ratios(inner: Array, outer: Array) -> Array:
    """Of the mean deviations, for each row of values."""
    return np.abs(_offsets(inner)).mean(axis=1) / (np.abs(_offsets(outer)).mean(axis=1) + 1 / MOST_OFFSET)


def _flatness(values: Array) -> Array:
    """The excess kurtosis less the squared skewness. It is zero for a Gaussian, and least for two groups."""
    z = _offsets(values)
    z /= z.std(axis=1, keepdims=True) + 1 / MOST_OFFSET
    squares = z * z
    return (squares * squares).mean(axis=1) - 3 - (squares * z).mean(axis=1) ** 2
