"""Step 2: directions along which a group may lie: columns, the spectrum, the long rows' lean, and splits by EM."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY, eigh, leading_eigenpairs
from .._data.whitening import Whitening
from .._model import settings
from .._model.spectrum import noise_edge
from .._native.arrays import Array, Indices
from .._native.matrices import NO_SPREAD
from .._native.sheet import Sheet
from .columns import column_cuts, described
from .sample import Sample
from .scatter import Scatter
from .splits import climb


@dataclass(frozen=True)
class Proposal:
    values: Array  # of the sample's rows along it
    chance: float  # the deviance that the search for it would gain on noise
    column: int | None = None
    direction: Array | None = None  # in the sample's coordinates, unless it is a column

    def in_scaled_columns(self, sample: Sample) -> Array:
        if self.direction is None:
            return np.eye(1, sample.data.d, self.column or 0)[0]
        return sample.lift(self.direction[None])[0]

    def steps(self, sample: Sample) -> Array:
        """How far one level of each column moves a row along it."""
        return sample.in_scaled_columns(sample.columns.step) * self.in_scaled_columns(sample)


def propose(sample: Sample, scatter: Scatter, rng: np.random.Generator) -> list[Proposal]:
    rules = settings.many_columns
    n = len(scatter.rows)
    count = len(scatter.leading[0])
    space = scatter.components if sample.data.cov is None else _excess_spectrum(sample, scatter)
    spectrum = space[: rules.components_tried]
    searched = _by_search(sample, scatter, space, rng) @ space if len(space) > 1 else space[:0]
    directions = np.vstack([spectrum, searched]) * (sample.varies if sample.span is None else 1)
    values = sample.along(directions)
    few = rules.few_rows_cost / n
    proposals = [
        Proposal(own, few + chance_gain(count, n) * (k >= len(spectrum)), None, direction)
        for k, (own, direction) in enumerate(zip(values, directions, strict=True))
    ]
    return _columns(sample, scatter, 2 * math.log(sample.dof) + few) + proposals


def chance_gain(dimension: int, n: int) -> float:
    """The deviance that the search for a direction would gain on noise."""
    return settings.many_columns.search_cost * dimension * n / max(n - dimension, 1)


def likeliest_split(sample: Sample, scatter: Scatter, rng: np.random.Generator) -> Array:
    """The rows along it."""
    space = scatter.components
    return sample.along((_by_search(sample, scatter, space, rng) @ space if len(space) > 1 else space)[:1])[0]


def discriminant(sample: Sample, scatter: Scatter, shifted: Array, rows: Indices) -> Proposal:
    """Fisher's direction in the scatter, between those of the rows that are so far shifted and the others."""
    rules = settings.many_columns
    components = scatter.components
    present = np.zeros(sample.n)
    n = len(scatter.rows)
    k = len(components)
    present[rows] = sample.masses[rows]
    weights = np.array([shifted, 1 - shifted]) * present
    shift = np.array([1, -1]) @ sample.sums(weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY))
    direction = _normalised((components @ shift)[None])[0] @ components
    direction *= sample.varies if sample.span is None else 1
    chance = chance_gain(k, n) + rules.few_rows_cost / n
    return Proposal(sample.along(direction[None])[0], chance, None, direction)


def _columns(sample: Sample, scatter: Scatter, chance: float) -> list[Proposal]:
    """Those that fall best into two groups."""
    values = sample.batch.values
    rows = scatter.near[described(len(scatter.near))]
    gains = column_cuts(values, rows, sample.columns)[0] * sample.varies
    order = (-gains).argsort(kind="stable")
    best = order[: settings.many_columns.columns_tried].tolist()
    if sample.span is not None:  # with an exponential tail, the best of d gains twice what the root of d of them do
        chance += 2 * len(rows) * max(gains[order[math.isqrt(len(order))]], 0)
    scaled = (sample.scaling.of_columns(slice(j, j + 1)).whiten(values[:, j : j + 1])[:, 0] for j in best)
    return [Proposal(own, chance, j) for j, own in zip(best, scaled, strict=True) if gains[j] > 0]


def _excess_spectrum(sample: Sample, scatter: Scatter) -> Array:
    """The paper's subspace: where the reweighted scatter exceeds a given covariance by more than noise does."""
    metric = scatter.metric
    variances = scatter.leading[0]
    components = scatter.components
    if metric.matrix is not None:
        rescaling = metric.inverse_scale * (sample.varies & (metric.inverse_scale < NO_SPREAD))
        rescaling /= sample.scaling.inverse_scale
        matrix = metric.matrix[: metric.rank] * rescaling
        variances, axes = leading_eigenpairs(matrix @ scatter.matrix @ matrix.T, min(len(components), len(matrix)))
        components = axes @ matrix / np.sqrt(np.maximum(variances, TINY))[:, None]
    shrinkage = (sample.dof + 2) / (sample.dof + 4)  # of Gaussian noise, by Student's weights
    return components[: np.count_nonzero(variances > noise_edge(sample.dof, len(scatter.rows), 0) * shrinkage) + 1]


def _by_search(sample: Sample, scatter: Scatter, components: Array, rng: np.random.Generator) -> Array:
    """In whitened components, where a shift shows only as a departure from the Gaussian."""
    rules = settings.many_columns
    k = len(components)
    centred = sample.frame.moved(scatter.center)
    whitening = Whitening(centred.center, centred.inverse_scale, k, k, np.ascontiguousarray(components))
    every = Sheet(sample.n, k + 1)
    lengths = np.concatenate(sample.fold(lambda block, rows: [every.fill(block, whitening, rows.start)]))
    if sample.batch.errors is not None:
        every.scale(1 / sample.batch.errors)
    # Student's weights hide the long rows, so the cumulants are taken with the roots of those.
    lengths = np.where(scatter.weights > 0, sample.batch.standardised(lengths, 2), 0)
    excess = np.sqrt(scatter.weights * scatter.kept) * lengths
    lean, fourth = every.moments(excess - scatter.weights * excess.sum(), 0, k)
    extremes = eigh(fourth)[1].T[[0, -1]]

    picked = np.minimum(np.searchsorted(scatter.weights.cumsum(), rng.random(rules.random_starts)), sample.n - 1)
    starts = _normalised(np.vstack([lean, extremes, np.eye(1, k), whitening.whiten(sample.values[picked])]))
    every.weigh(scatter.weights)
    sheet = every
    some = described(sample.n)
    if some.step > 1 and scatter.weights[some].any():
        sheet = Sheet(len(scatter.weights[some]), k + 1)
        sheet.fill(sample.values[some], whitening, 0)
        sheet.scale(sample.batch[some].standardised(np.ones(sheet.n)))
        sheet.weigh(scatter.weights[some] / scatter.weights[some].sum())
    cut, slope = rules.first_cut
    directions = starts
    odds = np.tile([-slope, -slope * cut, slope, -slope * cut], (len(starts), 1))
    for heat, (steps, kept) in enumerate(rules.heats, 1):
        directions, odds, gains = climb(every if heat == len(rules.heats) else sheet, directions, odds, steps)
        order = np.argsort(-gains)
        first_alike = (np.abs(directions[order] @ directions[order].T) > rules.same_direction).argmax(axis=1)
        order = order[first_alike == np.arange(len(order))][:kept] if directions.any(axis=1).all() else order[:kept]
        directions = directions[order]
        odds = odds[order]
    return np.vstack([directions[: rules.splits_tried], starts[0]])


def _normalised(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None], TINY)
