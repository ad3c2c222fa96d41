"""Step 4: the clearest group is peeled off, and the search starts again. Each group then goes by degrees."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import TINY
from .._data.batch import Batch
from .._model import settings
from .._model.classifier import Axis, ByLine, in_turn
from .._model.feature import FeatureFit, Stated
from .._model.settings import ramp
from .._native.arrays import Array, Block
from .._univariate.feature import fit_rows
from .directions import discriminant, propose
from .likeness import unlikeness
from .lines import Line, fit_line
from .sample import Sample, thinned
from .scatter import Scatter, fit_scatter


@dataclass(frozen=True)
class Group:
    factor: ByLine
    line: Line
    chances: Array  # of the sample's rows not being in it, at full strength


@dataclass(frozen=True)
class Groups:
    found: tuple[Group, ...]
    scatter: Scatter  # of the rest
    first: Scatter  # of all rows
    components: Array  # that whiten the first
    lines: tuple[Line, ...]  # of the last round
    left_in: float  # how far a group that showed was not set aside


def find_groups(sample: Sample, rng: np.random.Generator) -> Groups:
    rules, found, plain, own = settings.many_columns, list[Group](), 0.0, None
    first = scatter = fit_scatter(sample, np.ones(sample.n))
    for turn in range(rules.most_groups):
        proposals, components = propose(sample, scatter, rng)
        if turn == 0:
            first_components = components
        lines = [fit_line(sample, scatter, proposal) for proposal in proposals]
        line = _clearest(sample, scatter, components, lines)
        if line is None:
            plain = _plainness(sample, lines)
            break
        if line.distance < rules.polished_within:
            polished = discriminant(sample, scatter, components, line.shifted(line.chances(sample)))
            line = _clearest(sample, scatter, components, [line, fit_line(sample, scatter, polished)]) or line
        axis = Axis(sample.scaling, line.proposal.in_scaled_columns(sample))
        if turn == 0 and sample.n < sample.data.rows.n:  # the main group is worth a pass
            line = replace(line, fit=_on_all_rows(sample, axis, line.stated))
        chances = line.chances(sample)
        members = scatter.members * chances
        if (turn or len(scatter.near) < sample.n) and 2 * members @ (scatter.kept > 0) <= sample.n:
            own = line  # the rest would be no majority, so the table has groups of its own
            break
        found.append(Group(ByLine(axis, line.fit), line, chances))
        scatter = fit_scatter(sample, members, scatter)

    for k, group in enumerate(found):
        foreign = _foreignness(group.line, plain)
        if own is not None:
            foreign *= 1 - own.evidence * _resemblance(group, own, scatter)
        found[k] = replace(group, factor=replace(group.factor, strength=group.line.evidence * foreign))
    large = (group for group in found if group.line.fit.contamination > rules.negligible_group)
    left_in = max((group.line.evidence - group.factor.strength for group in large), default=0)
    if any(group.factor.strength < 1 for group in found):
        while found and found[-1].factor.strength == 0:
            found.pop()
        members = in_turn((group.chances, group.factor.strength) for group in found)
        scatter = fit_scatter(sample, members, first) if found else first
    return Groups(tuple(found), scatter, first, first_components, tuple(lines), left_in)


def _foreignness(line: Line, plain: float) -> float:
    """How far a group is none of the table's own. It must be plainly far, or two of these must hold: it is shaped like
    the rest, it stands apart from them, and they are plain."""
    rules = settings.many_columns
    alike, apart = ramp(line.unlike or 0.0, rules.unlike), ramp(line.distance, rules.apart)
    return max(sorted([alike, apart, plain])[1], ramp(line.distance, rules.plainly_far))


def _resemblance(group: Group, own: Line, rest: Scatter) -> float:
    """How far a group is just one more like the rest's own. It is not if it lies much further out; nor if, like a copy
    of the whole table, it is as wide as the rest along their line."""
    rules = settings.many_columns
    sides = own.proposal.values[thinned(group.line.shifted(group.chances))], own.proposal.values[rest.near]
    inner, outer = (np.abs(values - np.median(values)).mean() if len(values) else 0.0 for values in sides)
    narrower = ramp(inner / (outer + TINY), rules.own_width)
    return narrower * ramp(group.line.distance / (own.distance + TINY), rules.own_distance)


def _plainness(sample: Sample, lines: list[Line]) -> float:
    """How far the rest is one lump of an ordinary shape along every line, but for those on which its levels show."""
    if sample.columns.step.any():
        lines = [line for line in lines if 2 * np.abs(line.steps(sample)).max() <= line.fit.scale]
    blends = (line.fit.evidence.misfit for line in lines if line.proposal.column is None)
    return ramp(max(blends, default=0), settings.many_columns.plain)


def _clearest(sample: Sample, scatter: Scatter, components: Array, lines: list[Line]) -> Line | None:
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
            line = replace(line, unlike=unlikeness(sample, components, *sides))
        best = line if best is None else max(best, line, key=priority)
    return best


def _on_all_rows(sample: Sample, axis: Axis, stated: Stated) -> FeatureFit:
    has_errors = sample.data.has_errors

    def read(block: Block) -> tuple[Array, Array | None]:
        batch = Batch.of(block, has_errors)
        return axis(batch.values), batch.errors

    return fit_rows(sample.data.rows, stated, read)
