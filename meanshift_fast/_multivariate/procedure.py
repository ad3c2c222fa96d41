"""The one procedure: a scatter, directions, groups set aside by degrees, a refinement, and the centre of the rest."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.batch import Batch
from .._model import settings
from .._model.classifier import ByGroups, Classifier, Factor, NotRepeated, by_degrees, is_among
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._native.arrays import Array
from .answer import answer
from .centre import Softness, softness
from .columns import Columns
from .completion import drawn, settled
from .given_cov import worst_ratio
from .groups import find_groups
from .likeness import gaussian_share
from .refinement import settled_cloud, shifted_cells
from .repeated import Repeats, WithoutSpikes, banished
from .sample import Data, Sample, thinned
from .special import column_by_column, identical, one_column

Method = Callable[[Data, Batch, Columns, np.random.Generator], Fit]


def estimate(data: Data, rng: np.random.Generator) -> Fit:
    return one_column(data) if data.d == 1 else without_repeats(data, explain, rng)


def without_repeats(data: Data, method: Method, rng: np.random.Generator) -> Fit:
    """Draw the sample, and run the method on the rows that are no padding."""
    batch = data.draw(rng)
    columns, spikes = Columns.of(batch.values, data.rows.has_gaps), np.empty((0, data.d))
    if not columns.distinct.any() and not (repeats := Repeats(batch.values, data.rows.has_gaps)).is_a_level():
        if majority := repeats.majority(data):
            return identical(*majority, data)
        if len(spikes := repeats.spikes()):
            columns = Columns.of(batch.values[~is_among(batch.values, spikes)], data.rows.has_gaps)
            data = replace(data, rows=WithoutSpikes(data.rows, spikes))
            batch = replace(batch, values=banished(batch.values, spikes))
    fit = method(data, batch, columns, rng)
    data.rows.check()
    if not len(spikes):
        return fit
    classifier = replace(fit.classifier, factors=(*fit.classifier.factors, NotRepeated(spikes)))
    return replace(fit, classifier=classifier).noting((Diagnostic("repeated_rows", len(spikes)),))


def explain(data: Data, batch: Batch, columns: Columns, rng: np.random.Generator) -> Fit:
    """With the given covariance, unless the inliers then contradict it."""
    fit, ratio = None, math.inf
    if data.cov is not None and data.cov.any():
        fit, inliers = _fit_present(data, batch, columns, rng)
        ratio = worst_ratio(inliers(), data.cov, columns)
    if fit is None or ratio != 1:
        fit = _fit_present(replace(data, cov=None), batch, columns, rng)[0]
        fit = fit if data.cov is None else fit.noting((Diagnostic("cov_contradicted", math.sqrt(ratio)),))
    return fit.noting((Diagnostic("not_gaussian"),)) if data.gaussian and fit.noise != "gaussian" else fit


def _fit_present(
    data: Data, batch: Batch, columns: Columns, rng: np.random.Generator
) -> tuple[Fit, Callable[[], Batch]]:
    """The fit, and a way to get a sample of its inliers. Missing cells are drawn for the search, and then let go."""
    if not data.rows.has_gaps:
        fit, kept, _ = _fit(Sample(data, batch, columns), batch, rng)
        return fit, lambda: batch[thinned(kept)]
    whole, model = drawn(data, batch, columns, rng)
    fit, kept, soft = _fit(Sample(data.searched(whole), whole, columns), batch, rng)
    return fit if soft is None else settled(data, batch, model, fit, soft), lambda: whole[thinned(kept)]


def _fit(sample: Sample, present: Batch, rng: np.random.Generator) -> tuple[Fit, Array, Softness | None]:
    """The fit; each sampled row's chance of being an inlier; and the rows' weights, unless cells were weighed."""
    groups = find_groups(sample, rng)
    scatter, cloud = groups.scatter, None
    factors: list[Factor] = [ByGroups(tuple(group.factor for group in groups.found))] if groups.found else []
    searched = [line.proposal.values for line in groups.lines if line.proposal.column is None]
    kept = scatter.kept
    gaussian = gaussian_share(sample, kept, searched)

    # A refinement counts as far as it leaves Gaussian rows. Otherwise it has only patched the inliers' shape.
    cells = shifted_cells(sample, scatter.near)
    clean, worst = cells.chances(sample.batch) if cells else np.ones((2, sample.n))
    share = scatter.members @ (worst < settings.many_columns.surely_shifted) / scatter.members.sum()
    if cells and share > 0.5:
        return column_by_column(present, cells, share), clean, None
    if cells and 2 * kept @ clean > sample.n and (strength := gaussian_share(sample, kept * clean, searched)):
        factors.append(replace(cells, strength=cells.strength * strength))
        kept, gaussian = kept * by_degrees(clean, cells.strength * strength), strength
    elif found := settled_cloud(sample, scatter):
        chances = replace(found[0], strength=1.0)(sample.batch, found[1].distances)
        if strength := gaussian_share(sample, found[1].kept * chances, searched):
            cloud, scatter = replace(found[0], strength=found[0].strength * strength), found[1]
            groups = replace(groups, scatter=scatter)
            kept, gaussian = scatter.kept * by_degrees(chances, cloud.strength), max(gaussian, strength)

    whitening = scatter.metric if sample.span is None else sample.scaling.moved(sample.lift(scatter.center[None])[0])
    classifier = Classifier(whitening, scatter.reach, tuple(factors), cloud)
    fit = answer(sample, groups, classifier, kept, soft := softness(sample, groups))
    return replace(fit, noise="gaussian" if gaussian else "empirical"), kept, soft
