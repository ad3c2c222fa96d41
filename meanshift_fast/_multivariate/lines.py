"""Step 3: the one-feature fit along a direction, and the evidence that what it sets aside is a group."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import TINY
from .._model import settings
from .._model.feature import FeatureFit, Stated
from .._model.settings import ramp
from .._native.arrays import Array
from .._univariate.feature import fit_each
from .directions import Proposal
from .sample import Sample
from .scatter import Scatter
from .sides import side_sums

# Keeps the sums of squared offsets finite.
MOST_OFFSET = 1e50


@dataclass(frozen=True)
class Line:
    """A proposal, and what the one-feature fit sets aside along it."""

    proposal: Proposal
    stated: Stated
    fit: FeatureFit
    shift: float = 0.0  # from the rest to the group
    distance: float = 0.0  # in the standard deviations of both
    remoteness: float = 0.0  # in the rest's alone
    gain: float = 0.0  # in deviance, over one Gaussian
    evidence: float = 0.0  # that there is a group, from 0 to 1
    unlike: float | None = None  # how much its covariance differs from the rest's, once that has been measured

    def chances(self, sample: Sample) -> Array:
        """Of each row being kept."""
        return self.fit.chance(self.proposal.values, sample.batch.errors)

    def shifted(self, chances: Array) -> Array:
        """Of each row being in the group, which is the heavier side."""
        return (1 - chances) * (self.shift * (self.proposal.values - self.fit.mean) > 0)


def fit_lines(sample: Sample, scatter: Scatter, proposals: list[Proposal]) -> list[Line]:
    rows = scatter.near if len(scatter.near) < sample.n else slice(None)
    errors = None if sample.batch.errors is None else sample.batch.errors[rows]
    features = [(proposal.values[rows], _stated(sample, proposal)) for proposal in proposals]
    lines = []
    for proposal, (values, stated), fit in zip(proposals, features, fit_each(features, errors), strict=True):
        line = Line(proposal, stated, fit)
        lines.append(_weighed(sample, line, values, errors) if fit.contamination and fit.histogram else line)
    return lines


def _stated(sample: Sample, proposal: Proposal) -> Stated:
    rules = settings.many_columns
    data = sample.data
    search = rules.least_search + rules.copy_search_share * proposal.chance
    step = 0.0
    if data.plain_mean and sample.columns.step.any():  # amounts lie a step from their zeros
        step = float(np.linalg.norm(proposal.steps(sample)))
    elif proposal.column is None and sample.columns.step.any():  # a blend only blurs its main column's levels
        step = float(np.abs(proposal.steps(sample)).max())
    gaussian = data.gaussian and not sample.suits_a_mixture  # which knows better what that implies
    return Stated(gaussian=gaussian, search=search, step=step, plain_mean=data.plain_mean, any_shifts=False)


def _weighed(sample: Sample, line: Line, values: Array, errors: Array | None) -> Line:
    """With the group's distance, and the evidence for it beyond what the search would find in noise."""
    rules = settings.many_columns
    fit = line.fit
    n = len(values)
    typical = 1.0 if errors is None else float(np.median(errors))
    kept = fit.chance(values, errors)
    precisions = None if errors is None else typical / errors
    unit = (fit.scale or fit.stderr or 1.0) * typical
    values = np.ascontiguousarray(values)
    sums, squares = side_sums(values, precisions, kept, fit.mean, unit)
    entropy = -sum(shares @ np.log(np.maximum(shares, TINY)) for shares in (kept, 1 - kept))
    counts, masses, means, sizes, pulls = sums  # of the rest, and of each side's group
    shifts = means - means[0]
    side = int(np.abs(counts * shifts).argmax())

    # The likelihood of Gaussians of the rest's variance about these means, against that of one Gaussian.
    within = max(squares / counts[0], 1 / MOST_OFFSET)
    total = within + masses @ (means - masses @ means / masses.sum()) ** 2 / n
    gain = max(n * math.log(total / within) + 2 * (counts @ np.log(counts / n) + entropy), fit.evidence.gain)
    bareness = ramp(fit.contamination, settings.one_feature.bare_majority)
    demand = line.proposal.chance + settings.one_feature.bare_copy * bareness**2
    evidence = ramp(gain / demand, rules.evidence)
    evidence *= ramp(max(abs(pulls[1]), abs(pulls[2])) / math.sqrt(n), rules.least_move)
    evidence *= ramp(abs(shifts[side]), rules.least_shift)
    if evidence and (crowded := ramp(fit.contamination, rules.crowded_levels)):
        offsets = np.clip((values - fit.mean) / unit, -MOST_OFFSET, MOST_OFFSET) * (
            1 if precisions is None else precisions
        )
        evidence *= 1 - crowded * _evenly_spaced(offsets[kept < 0.5])
    spreads = sizes / counts * math.sqrt(math.pi / 2)
    distance = abs(shifts[side]) / max(math.hypot(spreads[0], spreads[side]) / math.sqrt(2), 1 / MOST_OFFSET)
    remoteness = abs(shifts[side]) / max(spreads[0], 1 / MOST_OFFSET)
    line = replace(line, shift=float(shifts[side] * unit), distance=float(distance), remoteness=float(remoteness))
    return replace(line, gain=gain, evidence=evidence)


def _evenly_spaced(offsets: Array) -> float:
    """How far the values set aside lie on two or more levels of a lattice through the rest: counts, in a blend."""
    rules = settings.many_columns
    if not len(offsets):
        return 0.0
    levels = offsets / (offsets[np.abs(offsets).argsort()[len(offsets) // 3]] or math.inf)
    on_levels = np.cos(2 * math.pi * levels)
    beyond_nearest = np.mean(on_levels * (np.abs(levels - 1) > 0.5))
    return ramp(on_levels.mean(), rules.on_levels) * ramp(beyond_nearest, rules.third_level)
