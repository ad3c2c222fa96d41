"""Step 5: shifts that no one direction shows. Single cells; and, where what is left is Gaussian, a cloud of groups."""

import math
from dataclasses import replace

import numpy as np

from .._data.algebra import EPSILON, TINY
from .._data.whitening import Whitening, deviations_of, inverse_of
from .._model import settings
from .._model.classifier import MOST_DISTANCE, Axis, ByCells, ByCloud, logistic
from .._model.feature import Stated
from .._model.settings import ramp
from .._native.arrays import Array, Indices
from .._native.matrices import NO_SPREAD
from .._univariate.feature import fit_values
from .columns import Columns, described, tail_end
from .sample import Sample
from .scatter import Scatter, fit_scatter


def shifted_cells(sample: Sample, rows: Indices) -> ByCells | None:
    """The cells of all scaled columns are fitted as one feature. Columns that come in levels have no say."""
    cov, most = sample.data.cov, settings.many_columns.sample_rows[1]
    some = sample.batch[rows[described(len(rows))]]

    def scaling_of(which: slice) -> Whitening:
        columns = Columns.of(some.values[:, which])
        inverse = columns.scaling.inverse_scale if cov is None else inverse_of(deviations_of(cov)[which])
        return Whitening.scaling(columns.median, inverse * (sample.columns.step[which] == 0) * (inverse < NO_SPREAD))

    scaling = scaling_of(first := slice(max(most // len(some), 2)))
    cells = some.standardised(scaling.whiten(some.values[:, first]).T[scaling.inverse_scale > 0]).ravel()
    if len(cells) <= len(some):
        return None
    line = fit_values(cells, None, Stated(float(cov is not None), sample.data.gaussian))
    if line.histogram is None or line.contamination * sample.data.d * len(rows) < math.sqrt(len(rows)):
        return None
    shifted = 1 - line.chance(cells)
    size = float(shifted @ np.minimum(np.abs(cells - line.mean), MOST_DISTANCE))
    shift = size / (float(shifted.sum()) * line.scale + TINY)
    if not (strength := ramp(shift, settings.many_columns.cell_shift)):
        return None
    # So few that the cells' own tail shows without them, they are shifted only if they lie beyond its end.
    if sample.span is not None and line.contamination < settings.many_columns.tail_shares[0] / 2:
        end = tail_end(cells.reshape(-1, len(some)).T, sample.batch.values.size)
        if 2 * shifted @ (np.abs(cells) > end) < shifted.sum():
            return None
    scaling = scaling if first.stop >= sample.data.d else scaling_of(slice(None))
    return ByCells(scaling, replace(line, padding=math.nan), strength)


def settled_cloud(sample: Sample, scatter: Scatter) -> tuple[ByCloud, Scatter] | None:
    """The cloud, and the scatter in which it is measured. An estimated one is refitted without the cloud's rows."""
    cloud = _find_cloud(sample, scatter) if scatter.reach.least > sample.least_distance else None
    for _ in range(settings.many_columns.cloud_rounds if sample.data.cov is None else 0):
        if cloud is None:
            break
        inliers = replace(cloud, strength=1.0)(sample.batch, scatter.distances)
        narrower = fit_scatter(sample, scatter.members, scatter, inliers)
        if better := _find_cloud(sample, narrower, cloud.strength):
            cloud, scatter = better, narrower
    return None if cloud is None else (cloud, scatter)


def _find_cloud(sample: Sample, scatter: Scatter, known: float = 0.0) -> ByCloud | None:
    """Many small groups make their rows longer, and those lean one way. A wider Gaussian stands for them all.

    ``known`` is the evidence for it, if that has been weighed before.
    """
    rules, given, dof = settings.many_columns, sample.data.cov is not None, sample.dof
    kept = scatter.kept * (scatter.distances <= rules.cloud_reach * scatter.reach.least)
    n, squares, matrix = kept.sum(), np.where(kept > 0, scatter.distances, 0) ** 2, scatter.metric.matrix
    typical = kept @ squares / n
    if not typical > 0 or sample.span is not None or sample.batch.errors is not None or (matrix is None and not given):
        return None
    excess = squares / typical - 1
    surplus = (typical / dof - 1) if given else 0.0

    rescaling = scatter.metric.inverse_scale / sample.scaling.inverse_scale

    def whitened(vector: Array) -> Array:
        return vector if matrix is None else matrix @ (vector * rescaling)

    def direction_of(slope: Array) -> Array:
        return slope if matrix is None else slope @ matrix * rescaling

    sums = sample.sums(np.array([kept * excess, kept])) / n
    lean, mean = whitened(sums[0]), whitened(sums[1] - scatter.center)
    lean -= 2 * mean / dof  # what the centre's own offset from the mean gives
    noise = kept @ (excess**2 * squares) / n**2
    strength = ramp((float(lean @ lean) / float(noise + TINY) - 1) * math.sqrt(dof / 2), rules.lean_evidence)
    if given:
        dispersion = (kept @ excess**2 / n * dof / 2 - 1) * math.sqrt(n / (2 + 12 / dof))
        strength = max(strength, ramp(dispersion, rules.excess_evidence))
        strength *= ramp(surplus * math.sqrt(n * dof / 2), rules.excess_evidence)
    else:
        strength *= ramp(dof, rules.cloud_columns) * ramp(n, rules.cloud_rows)
    strength = known or strength
    if strength == 0:
        return None

    share, variances = rules.first_cloud[0], typical / dof * np.array([1, rules.first_cloud[1]])
    variances /= 1 + share * (rules.first_cloud[1] - 1)
    means = np.array([mean, mean])
    for _ in range(rules.cloud_steps):
        slope, widening = means[1] / variances[1] - means[0] / variances[0], (1 / variances[0] - 1 / variances[1]) / 2
        offset = math.log(share / (1 - share)) - dof / 2 * math.log(variances[1] / variances[0])
        offset -= (means**2).sum(axis=1) @ (np.array([-1, 1]) / variances) / 2
        direction = direction_of(slope) * sample.varies
        log_odds = offset + sample.along(direction[None])[0] - direction @ scatter.center + widening * squares
        inliers = kept * logistic(-log_odds)
        weights = np.array([inliers, kept - inliers])
        totals = weights.sum(axis=1)
        if not totals.min() > 1:
            return None
        means = np.array([whitened(each) for each in sample.sums(weights) / totals[:, None] - scatter.center])
        variances = np.maximum(weights @ squares / totals - (means**2).sum(axis=1), EPSILON * typical) / dof
        share, before = totals[1] / n, share
        if abs(share - before) < rules.cloud_settled:
            break
    strength *= widening > 0 and 2 * totals[0] > sample.n
    if given:
        strength *= ramp(abs(math.log(variances[0])), rules.given_variance)
    axis = Axis(sample.scaling.moved(scatter.center), direction)
    return ByCloud(axis, offset, widening, strength) if strength else None
