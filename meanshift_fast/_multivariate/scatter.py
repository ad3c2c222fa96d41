"""Step 1: a scatter that no row can spoil, each row's distance in it, and which rows are far."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.algebra import above_rounding, cholesky, inverse_of_lower, leading_eigenpairs, symmetric
from .._data.whitening import Whitening
from .._model import settings
from .._model.classifier import MOST_DISTANCE, Reach
from .._model.feature import CUTS_ONLY
from .._model.settings import ramp
from .._native.arrays import Array, Indices
from .._univariate.feature import fit_values
from .columns import upper_median
from .sample import Sample, thinned

# Keeps sums of squares finite.
MOST_VALUE = 1e100


@dataclass(frozen=True)
class Scatter:
    """Of the rows that no group has claimed, weighted as under Student's t. All is in the sample's coordinates."""

    members: Array  # each row's chance of being in no group
    rows: Indices  # thinned by that
    near: Indices  # those of them that are not plainly far
    center: Array
    matrix: Array
    weights: Array  # that gave it; they sum to one
    metric: Whitening  # in which distances are taken: that of a given cov, or the scatter's
    distances: Array
    reach: Reach
    kept: Array  # each row's chance of being a member, and not far

    @cached_property
    def leading(self) -> tuple[Array, Array]:
        """The largest eigenvalues and their axes, as many as the rows can support a search in."""
        rules = settings.many_columns
        count = min(max(int(len(self.rows) / rules.rows_per_component), 1), rules.most_components, len(self.matrix))
        values, axes = leading_eigenpairs(self.matrix, count)
        return above_rounding(values), axes

    @property
    def components(self) -> Array:
        """Those axes, as rows that whiten the scatter."""
        return self.leading[1] / np.sqrt(self.leading[0])[:, None]


def fit_scatter(sample: Sample, members: Array, start: Scatter | None = None, inliers: Array | float = 1.0) -> Scatter:
    """``inliers`` lowers the weights of members, without making them any less so."""
    rules = settings.many_columns
    rows = thinned(members)
    distances = start.distances if start else _distances(sample, sample.frame)
    weights, reach, kept = _weights(sample, members, rows, distances, distances)
    for _ in range(rules.scatter_steps):
        weights = weights * inliers / (weights * inliers).sum()
        masses = weights * sample.masses
        center = sample.sums(masses[None])[0] / masses.sum()
        matrix = symmetric(sample.second_sums(masses, center))
        diagonal = matrix.diagonal() * rules.ridge + rules.ridge**2 * (matrix.diagonal().max() or 1)
        if sample.span is None:  # a level of a coded column is no further than its neighbours
            diagonal += np.minimum(sample.in_scaled_columns(sample.columns.resolution), MOST_VALUE) ** 2 * masses.sum()
        matrix.flat[:: len(matrix) + 1] += diagonal
        metric, correlated = _metric(sample, center, matrix, len(rows))
        distances = _distances(sample, metric)
        # As a new row would have it: less its own pull on the centre and the scatter.
        leverage = np.minimum(masses / masses.sum() + correlated * weights * distances**2 / 2, 0.5)
        used = weights
        weights, reach, kept = _weights(sample, members, rows, distances, distances / (1 - leverage))
        if np.abs(weights * inliers / (weights * inliers).sum() - used).sum() < rules.settled_weights:
            break
    # Wide rows outside the scatter would all lie near the middle of any direction that is fitted within it.
    margin = rules.searched_reach if sample.span is None else 1
    radius = min(reach.radius, _tail_radius(distances[rows], rules.tail_variance[sample.data.cov is not None]))
    near = rows[distances[rows] <= margin * max(radius, sample.least_distance)]
    return Scatter(members, rows, near, center, matrix, used, metric, distances, reach, kept)


def _distances(sample: Sample, metric: Whitening) -> Array:
    return np.minimum(sample.batch.standardised(np.sqrt(sample.each(metric.squared_norms))), MOST_DISTANCE)


def _weights(
    sample: Sample, members: Array, rows: Indices, distances: Array, as_new: Array
) -> tuple[Array, Reach, Array]:
    rules = settings.many_columns
    own = as_new[rows]
    is_lattice = not sample.columns.sparse.any()
    reach = reach_of(own, sample.data.plain_mean, sample.step * is_lattice)
    typical = reach.least / (1 + rules.new_row_slack / len(own))
    if sample.least_distance > reach.least:
        reach = replace(reach, least=min(sample.least_distance, MOST_DISTANCE))
    if sample.data.cov is not None:
        reach = replace(reach, most=_tail_radius(own, rules.tail_variance[1], math.sqrt(sample.dof)))
    kept = members * reach(distances)
    weights = kept / (rules.tail_dof / sample.dof + np.minimum(distances / (typical or 1), MOST_DISTANCE) ** 2)
    return weights / weights.sum(), reach, kept


def reach_of(distances: Array, plain_mean: bool = False, step: float = 0.0) -> Reach:
    """Rows on a lattice of this step leave valleys between their distances, which mean nothing."""
    least = upper_median(distances) * (1 + settings.many_columns.new_row_slack / len(distances))
    # Zeros put the distances on levels, which under the plain mean are data. Equal distances are no padding.
    stated = replace(CUTS_ONLY, plain_mean=True, step=least) if plain_mean else replace(CUTS_ONLY, step=step)
    return Reach(least, replace(fit_values(distances, None, stated), padding=math.nan))


def _tail_radius(distances: Array, factor: float, least_typical: float = 0.0) -> float:
    """From which on the rows would bring more than so many times the variance of the bulk."""
    typical = max(upper_median(distances), least_typical) or math.inf
    squares = (np.minimum(distances, MOST_VALUE * typical) / typical) ** 2
    allowed = factor * len(distances)
    if squares.sum() <= allowed:
        return math.inf
    order = distances.argsort()
    return float(distances[order[squares[order].cumsum().searchsorted(allowed) - 1]])


def _metric(sample: Sample, center: Array, matrix: Array, n: int) -> tuple[Whitening, float]:
    """The metric, and how far it follows the rows' own correlations."""
    centred = sample.frame.moved(center)
    cov = sample.data.cov
    if cov is not None and cov.ndim == 2 and sample.span is None:
        return sample.given.at(centred.center), 0.0
    share = 0.0 if cov is not None else ramp(n / sample.dof, settings.many_columns.rows_for_correlations)
    if share == 0:
        return centred, 0.0
    shrunk = share * matrix
    shrunk.flat[:: len(matrix) + 1] += (1 - share) * matrix.trace() / len(matrix)
    upper = np.ascontiguousarray(inverse_of_lower(cholesky(shrunk[::-1, ::-1]))[::-1, ::-1])
    return replace(centred, matrix=upper, is_upper=True), share
