"""The one procedure: a scatter, directions, groups set aside by degrees, a mixture or cells, and the centre."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.batch import Batch
from .._model import settings
from .._model.classifier import ByGroups, Classifier, Factor, NotPicked, by_degrees
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._native.arrays import Array, Indices
from .answer import answer
from .banished import Test, banish
from .cells import shifted_cells
from .centre import Knee, knee_of
from .column_edges import ColumnEdges
from .columns import Columns, described, upper_median
from .completion import drawn, settled
from .fence import fenced
from .gaussian import unmixed
from .given_cov import worst_ratio
from .groups import find_groups
from .likeness import gaussian_share
from .repeated import Repeats, is_spike
from .sample import Data, Sample, thinned
from .special import column_by_column, identical, one_column

Method = Callable[[Data, Batch, Columns, np.random.Generator], Fit]


def estimate(data: Data, rng: np.random.Generator) -> Fit:
    return one_column(data) if data.d == 1 else without_repeats(data, explain, rng)


def without_repeats(data: Data, method: Method, rng: np.random.Generator) -> Fit:
    """Draw the sample, run the method on the rows that are no padding, and fence its answer."""
    batch = data.draw(rng)
    some = _described_rows(len(batch), data.rows.has_gaps, rng)
    is_exact = isinstance(some, slice) and len(batch) == data.rows.n
    margin = 0.0 if is_exact else settings.many_columns.fence_margin
    columns = Columns.of(batch.values, some, margin, data.plain_mean)
    fit = _without_padding(data, batch, columns, method, rng)
    data.rows.check()
    if data.plain_mean or fit.noise == "none":
        return fit
    if columns.sparse.any() and data.rows.n >= settings.one_feature.doubts_from:
        fit = fit.noting((Diagnostic("sparse_columns", columns.sparse.sum()),))
    return fenced(fit, data, columns, is_exact, 1.0 if batch.errors is None else upper_median(batch.errors))


def _described_rows(n: int, has_gaps: bool, rng: np.random.Generator) -> Indices | slice:
    """Those that describe the columns. The fence needs them to be drawn at random."""
    if has_gaps or n <= settings.many_columns.described_rows:
        return slice(None)
    return np.sort(rng.choice(n, settings.many_columns.described_rows, replace=False))


def _without_padding(data: Data, batch: Batch, columns: Columns, method: Method, rng: np.random.Generator) -> Fit:
    if columns.distinct.any() or (repeats := Repeats(batch.values, data.rows.has_gaps)).is_data(data.plain_mean):
        return method(data, batch, columns, rng)
    if majority := repeats.majority(data):
        return identical(*majority, data)
    spikes = repeats.spikes()
    if not len(spikes):
        return method(data, batch, columns, rng)
    return _without(partial(is_spike, spikes), data, batch, method, rng).noting(
        (Diagnostic("repeated_rows", len(spikes)),)
    )


def _without(test: Test, data: Data, batch: Batch, method: Method, rng: np.random.Generator) -> Fit:
    others = batch.values[~test(batch)]
    columns = Columns.of(others, _described_rows(len(others), data.rows.has_gaps, rng), keeps_piles=data.plain_mean)
    fit = method(*banish(data, batch, test), columns, rng)
    return replace(fit, classifier=replace(fit.classifier, factors=(*fit.classifier.factors, NotPicked(test))))


def explain(data: Data, batch: Batch, columns: Columns, rng: np.random.Generator) -> Fit:
    """With the given covariance, unless the inliers then contradict it."""
    fit = None
    ratio = math.inf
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
    edges, remote_edges = ColumnEdges.pair_of(batch[described(len(batch))], data.plain_mean)
    remote = NotPicked(remote_edges.passed)
    clean = remote(batch)
    whole, model = drawn(data, batch, columns, edges, remote_edges, rng)
    if clean.mean() <= 0.5:
        return column_by_column(batch, remote, 1 - clean.mean(), data.plain_mean), lambda: whole[thinned(clean)]
    fit, kept, knee = _fit(Sample(data.searched(whole), whole, columns), batch, rng)
    if knee is not None:
        fit = replace(fit, classifier=replace(fit.classifier, factors=(*fit.classifier.factors, remote)))
        fit = settled(data, batch, model, fit, knee)
    return fit, lambda: whole[thinned(kept * clean)]


def _fit(sample: Sample, present: Batch, rng: np.random.Generator) -> tuple[Fit, Array, Knee | None]:
    """The fit; each sampled row's chance of being an inlier; and the rows' weights, if Huber's mean is the answer."""
    groups = find_groups(sample, rng)
    scatter = groups.scatter
    kept = groups.scatter.kept
    gaussian = gaussian_share(sample, kept, groups.searched)
    mixed = unmixed(sample, groups)
    if mixed and mixed.standing:
        return mixed.doubting(mixed.standing[0]), mixed.standing[1], None
    factors: list[Factor] = [ByGroups(tuple(group.factor for group in groups.found))] if groups.found else []

    # Cells count as far as they leave Gaussian rows. Otherwise they have only patched the inliers' shape.
    cells = shifted_cells(sample, scatter.near)
    clean, worst = cells.chances(sample.batch) if cells else np.ones((2, sample.n))
    share = scatter.members @ (worst < settings.many_columns.surely_shifted) / scatter.members.sum()
    if cells and share > 0.5:
        return column_by_column(present, cells, share, sample.data.plain_mean), clean, None
    if cells and 2 * kept @ clean > sample.n and (strength := gaussian_share(sample, kept * clean, groups.searched)):
        factors.append(replace(cells, strength=strength))
        kept = kept * by_degrees(clean, strength)
        gaussian = strength

    whitening = scatter.metric if sample.span is None else sample.scaling.moved(sample.lift(scatter.center[None])[0])
    classifier = Classifier(whitening, scatter.reach, tuple(factors))
    fit = answer(sample, groups, classifier, kept, knee := knee_of(sample, scatter, kept))
    fit = mixed.doubting(fit) if mixed else fit
    return replace(fit, noise="gaussian" if gaussian else "empirical"), kept, knee
