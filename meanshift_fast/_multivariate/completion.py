"""Missing cells, by EM. Draws complete the rows for the search; after it, only the present cells count."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.algebra import TINY, cholesky, symmetric
from .._data.batch import Batch
from .._data.gaps import RIDGE, Completion
from .._data.whitening import Covariance
from .._model import settings
from .._model.classifier import Axis, ByGroups, Classifier, distances, logistic
from .._model.diagnostics import majority_check
from .._model.feature import Stated
from .._model.fit import Fit
from .._native.arrays import Array, Mask
from .._native.sums import weighted_sums
from .._univariate.feature import fit_values
from .centre import Knee
from .column_edges import ColumnEdges
from .columns import Columns, cuts, upper_median
from .directions import likeliest_split
from .sample import Data, Sample
from .scatter import fit_scatter, reach_of

# Each row's chance of being an inlier, and its weight.
Weigher = Callable[[Batch], tuple[Array, Array]]


@dataclass(frozen=True)
class Step:
    """Where a step of EM leads. The variances of the mean are in the new model's scaling."""

    model: Completion
    inliers: float
    variances: Array
    move: float  # the largest of a mean or a correlation, in its standard errors


def drawn(
    data: Data, batch: Batch, columns: Columns, edges: ColumnEdges, remote: ColumnEdges, rng: np.random.Generator
) -> tuple[Batch, Completion]:
    """The rows, completed by draws from a fit to all that are not far; and a Gaussian fit to those.

    Draws from one Gaussian would fill the valley before a group. So they come from two, split where that is likeliest.
    """
    rules = settings.many_columns
    some = _few(batch)
    cov = data.cov
    model = Completion(columns.scaling, np.eye(data.d) if _has_correlations(data) else None)
    if cov is not None:
        model = Completion.of(columns.median, cov)
    for _ in range(rules.first_completions):
        model = _step(model, _sums(model, partial(_not_far, model, remote), some), cov is None).model
    if len(batch) < rules.sample_rows_per_column * data.d:  # two means would only learn the split by heart
        return batch.completed(model, rng), model
    sample = Sample(data.searched(whole := some.completed(model, rng)), whole, columns)
    scatter = fit_scatter(sample, np.ones(sample.n))
    split = edges.passed(some)
    if split.mean() < rules.column_group:
        ordered = likeliest_split(sample, scatter, rng)
        gains, places = cuts(np.sort(ordered[scatter.near])[None], np.zeros(1))
        split = (ordered > places[0]) & (gains[0] > 0)
    used = scatter.weights > 0
    if not split[used].any() or split[used].all():
        return batch.completed(model, rng), model
    is_free = cov is None and not remote.passed(some).any()  # remote rows would widen the covariance again
    pair = _Pair.fitted(model, some, used, split, is_free)
    values = np.empty(batch.values.shape)
    is_second = rng.random(len(batch)) < pair.chances(batch)
    for rows, part in ((~is_second, pair.first), (is_second, pair.first.at(pair.second))):
        values[rows] = batch[rows.nonzero()[0]].completed(part, rng).values
    return Batch(values, batch.errors), model


@dataclass(frozen=True)
class _Pair:
    """Two Gaussians with one covariance."""

    first: Completion
    second: Array
    share: float  # of the second

    @classmethod
    def fitted(cls, model: Completion, batch: Batch, used: Mask, split: Mask, is_free: bool) -> "_Pair":
        pair = cls(model, model.scaling.center, 0.5)
        chances = split.astype(float)
        for _ in range(settings.many_columns.pair_completions):
            parts = (pair.first, used * (1 - chances)), (pair.first.at(pair.second), used * chances)
            first, second = (_step(own, _weighted(own, batch.completed(own), w, w), is_free).model for own, w in parts)
            share = float(np.clip(chances[used].mean(), 1 / len(batch), 1 - 1 / len(batch)))
            pair = cls(first.blended(second, share), second.scaling.center, share)
            chances = pair.chances(batch)
        return pair

    def chances(self, batch: Batch) -> Array:
        """Of being in the second, from the present cells."""
        slopes = self.first.solved(self.second - self.first.scaling.center)
        batch = batch.completed(self.first)
        axis = Axis(self.first.scaling, slopes)
        assert batch.gaps is not None
        squared = axis(self.second[None])[0] * batch.gaps.share_seen(slopes * self.first.scaling.inverse_scale)
        return logistic(
            batch.standardised(axis(batch.values) - squared / 2, 2) + math.log(self.share / (1 - self.share))
        )


def settled(data: Data, batch: Batch, model: Completion, fit: Fit, knee: Knee) -> Fit:
    """The fit to the drawn rows, made again on the present cells of all rows."""
    rules = settings.many_columns
    some = _few(batch)
    classifier = fit.classifier
    is_free = data.cov is None
    model = model.at(fit.mean) if fit.cov is None else Completion.like(fit.mean, fit.cov)
    for turn in range(rules.most_completions):
        if turn < rules.lines_renewed:
            classifier = _on_present_cells(fit.classifier, some.completed(model), data.plain_mean)
        step = _step(model, _sums(model, partial(_classified, classifier, knee), some), is_free)
        model = step.model
        if turn >= rules.lines_renewed and step.move < rules.settled_move:
            break
    if len(some) < data.rows.n:
        classifier = _on_present_cells(fit.classifier, batch.completed(model), data.plain_mean)
        for _ in range(rules.most_completions):
            step = _step(model, data.sum(partial(_sums, model, partial(_classified, classifier, knee))), is_free)
            model = step.model
            if step.move < rules.settled_move:
                break

    cov = fit.cov
    n = data.rows.n
    if cov is not None and model.correlation is not None:
        cov = Covariance(model.scaling.inverse_scale, 0.0, np.eye(data.d) * np.sign(model.units), model.correlation)
    # The doubt about the groups is in the drawn rows' standard errors, beyond those of their inliers' mean.
    plain = model.units / math.sqrt(batch.standardised(np.full(len(batch), 1 - fit.contamination), 2).sum())
    doubt = np.sqrt(np.maximum(1 - (plain / np.maximum(fit.stderr, plain + TINY)) ** 2, 0)) * fit.stderr
    diagnostics = tuple(seen for seen in fit.diagnostics if seen.code != "no_majority" or seen.statistic == 0.5)
    return replace(
        fit,
        mean=model.scaling.center,
        stderr=np.hypot(np.sqrt(step.variances) * model.units, doubt * math.sqrt(len(batch) / n)),
        contamination=1 - step.inliers / n,
        classifier=classifier,
        cov=cov,
        diagnostics=majority_check(step.inliers / n, n) or diagnostics,
    )


def _few(batch: Batch) -> Batch:
    rules = settings.many_columns
    d = batch.values.shape[1]
    return batch[:: math.ceil(len(batch) / max(rules.completed_values // d, rules.sample_rows_per_column * d))]


def _has_correlations(data: Data) -> bool:
    return data.rows.n >= settings.many_columns.rows_for_correlations[1] * data.d


def _not_far(model: Completion, remote: ColumnEdges, batch: Batch) -> tuple[Array, Array]:
    lengths = distances(batch, model.scaling, 1.0)
    chances = reach_of(lengths)(lengths) * ~remote.passed(batch)
    knee = settings.many_columns.completion_knee * upper_median(lengths) + TINY
    return chances, chances * (knee / np.maximum(lengths, knee)) ** 2


def _classified(classifier: Classifier, knee: Knee, batch: Batch) -> tuple[Array, Array]:
    chances, lengths = classifier.with_distances(batch)
    return chances, chances * knee(lengths)


def _on_present_cells(classifier: Classifier, batch: Batch, plain_mean: bool) -> Classifier:
    """Distances in the completion's own metric, in which a filled cell adds nothing; and each group's line again. The
    more a row lacks, the larger its standard error along a line."""
    assert batch.gaps is not None
    model = batch.gaps.model
    if model.correlation is not None:
        upper = np.ascontiguousarray(cholesky(model.precision).T)
        metric = replace(model.scaling, matrix=upper, is_upper=True)
        before, after = (upper_median(distances(batch, own, 0.0)) for own in (classifier.whitening, metric))
        classifier = replace(classifier, whitening=replace(metric, matrix=upper * (before / after if after else 1)))
    reach = reach_of(classifier.with_distances(batch)[1], plain_mean)
    classifier = replace(classifier, reach=replace(reach, least=max(reach.least, classifier.reach.least)))
    if not classifier.factors or not isinstance(groups := classifier.factors[0], ByGroups):
        return classifier
    unclaimed = np.ones(len(batch), bool)
    lines = []
    for group in groups.lines:
        values, errors, seen = group.projected(batch)
        rows = unclaimed & (seen > settings.many_columns.least_seen)
        if rows.any():
            stated = Stated(gaussian=group.line.noise == "gaussian", plain_mean=plain_mean)
            group = replace(group, line=fit_values(values[rows], errors[rows], stated))
        lines.append(group)
        unclaimed &= ~rows | (group.line.chance(values, errors) > 0.5)
    return replace(classifier, factors=(ByGroups(tuple(lines)), *classifier.factors[1:]))


def _sums(model: Completion, weigh: Weigher, batch: Batch) -> tuple[Array, Array, Array, Array]:
    """The E-step: (the sums of chances, weights and masses; of mass z; of mass z z'; of the unseen covariances)."""
    batch = batch.completed(model)
    return _weighted(model, batch, *weigh(batch))


def _weighted(model: Completion, batch: Batch, chances: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    masses = batch.standardised(weights, 2)
    full = model.correlation is not None
    first, second = weighted_sums(batch.values, model.scaling, masses[None], full)
    if not full:
        second = masses @ np.where(masses[:, None] > 0, model.scaling.whiten(batch.values), 0) ** 2
    assert batch.gaps is not None
    unseen = batch.gaps.unseen_sums(np.array([weights] if batch.errors is None else [weights, masses]))
    return np.array([chances.sum(), weights.sum(), masses.sum()]), first[0], second, unseen


def _step(model: Completion, sums: tuple[Array, Array, Array, Array], is_free: bool) -> Step:
    """The M-step for the covariance R. The mean takes a whole step of generalised least squares: its information is
    inv(R) (M R - U) inv(R), for the total mass M and the unseen covariances U."""
    (inliers, count, mass), first, second, unseen = sums
    own = model.correlation
    mass = mass + TINY
    count = max(count - 1, 1)
    if own is None:
        variances = 1 / np.maximum(mass - unseen[-1], RIDGE * mass)
        move = variances * first
        cov = np.maximum(second - first * move + 1, TINY) / np.maximum(count + 1 - unseen[0], 1)
    else:
        gain = np.linalg.solve((1 + RIDGE) * mass * own - unseen[-1], own).T
        move = gain @ first
        variances = np.einsum("ij,ij->i", gain, own)
        cov = (symmetric(second) - np.outer(first, first) / mass + unseen[0] + np.eye(len(own))) / (count + 1)
    center = model.scaling.point(move)
    ratio = float(np.max(np.abs(move) / np.sqrt(variances)))
    if not is_free:
        return Step(model.at(center), inliers, variances, ratio)
    if own is not None:  # the mean lags behind the slopes
        ratio = max(ratio, math.sqrt(count) * float(np.abs(np.tril(cov - own, -1)).max()))
    return Step(Completion.of(center, cov, model.scaling.inverse_scale), inliers, variances, ratio)
