"""The last pass: the weighted mean and covariance of all rows, and the standard error."""

import math

import numpy as np

from .._data.algebra import TINY, above_rounding, eigh, symmetric
from .._data.batch import Batch
from .._data.span import scaled_slabs
from .._data.whitening import Covariance, deviations_of
from .._model import settings
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostic, majority_check
from .._model.fit import Fit
from .._model.spectrum import Round, noise_edge
from .._native.arrays import Array
from .._native.matrices import central, square_root
from .._native.sums import project, weighted_sums
from .centre import Knee
from .columns import described
from .groups import Group, Groups
from .leak import find_leak
from .sample import Sample


def answer(sample: Sample, groups: Groups, classifier: Classifier, kept: Array, knee: Knee) -> Fit:
    """``kept`` is what the classifier says of the sample."""
    rules = settings.many_columns
    data = sample.data
    scaling = sample.scaling
    full = data.cov is None and data.rows.n >= rules.rows_for_correlations[1] * data.d
    about = scaling.at(classifier.whitening.center)

    axes = _leaking_axes(sample, groups, classifier) if full or data.cov is not None else None

    def sums(batch: Batch, chances: Array, distances: Array) -> tuple[Array, Array, Array]:
        weights = chances * knee(distances)
        masses = batch.standardised(weights, 2)
        rows = masses[None] if axes is None else np.array([masses, masses * (1 - chances)])
        first, second = weighted_sums(batch.values, about, rows, full)
        softened = masses @ (weights / np.maximum(chances, TINY))
        leaked = (0, 0) if axes is None else (rows[1].sum(), rows[1] @ (1 - chances))
        return np.array([chances.sum(), weights.sum(), masses.sum(), softened, *leaked]), first, second

    if sample.n == data.rows.n:
        distances = groups.scatter.distances
        totals, first, second = sample.fold(lambda _, rows: sums(sample.batch[rows], kept[rows], distances[rows]))
    else:
        totals, first, second = data.sum(lambda batch: sums(batch, *classifier.with_distances(batch)))
    inliers, count, mass, softened, leaked, leaked_squares = totals
    center = first[0] / mass
    cov = None
    widening = 1.0
    scatter = central(second, center, mass, max(count - 1, 1)) if full else second
    if axes is not None:
        spread = symmetric(np.tril(scatter)) @ axes.T if full else sample.given_spread(axes).T
        share = leaked / mass
        leak = find_leak(
            axes, spread, not full, share, leaked_squares / mass - share**2, first[1] / mass - share * center
        )
        center = center - leak.pull
        widening = leak.widening
    mean = about.point(center)
    if full:
        root = square_root(scatter)
        cov = about.covariance(np.eye(len(root)), root)
    elif data.cov is None:
        cov = _regularised(sample, mean, kept * knee(groups.scatter.distances))

    deviations = deviations_of(data.cov) if cov is None else cov.deviations()  # type: ignore[arg-type]
    shifts = np.array([_shift(sample, group) for group in groups.found]).reshape(-1, data.d)
    stderr = deviations * (math.sqrt(softened) / mass * widening)
    for group, shift in zip(groups.found, shifts, strict=True):
        along = group.factor.line
        strength = group.factor.strength
        excess = max(along.stderr**2 - along.scale**2 / mass * data.rows.n / max(along.n, sample.n), 0)
        undecided = strength * (1 - strength) * (along.contamination * group.line.shift) ** 2
        stderr = np.hypot(stderr, shift * math.sqrt(excess + undecided))
    for line in groups.lines:
        if (j := line.proposal.column) is not None:
            own = math.hypot(line.fit.stderr, line.fit.mean - (mean[j] - scaling.center[j]) * scaling.inverse_scale[j])
            stderr[j] = max(stderr[j], own / scaling.inverse_scale[j] * math.sqrt(sample.n / data.rows.n))

    diagnostics = majority_check(inliers / data.rows.n, data.rows.n)
    principal = next(line for line in groups.lines if line.proposal.column is None)
    columns = [line for line in groups.lines if (j := line.proposal.column) is not None and not sample.columns.step[j]]
    if sample.batch.errors is not None:  # which hide a column's levels
        columns = []
    is_split = any(line.fit.saw("no_majority") for line in (principal, *columns))
    lumps = sum(group.lump * group.factor.strength * group.line.fit.contamination for group in groups.found)
    if not diagnostics and (is_split or lumps > rules.lost_lumps):
        diagnostics = (Diagnostic("no_majority", 0.5, 0.5),)
    if groups.left_in > rules.left_in:
        diagnostics += (Diagnostic("group_left_in", groups.left_in, rules.left_in),)
    pull = max(line.fit.tail_pull - rules.chance_pull / line.fit.n for line in groups.lines)
    if pull > rules.long_tail and not data.plain_mean:
        diagnostics += (Diagnostic("lopsided_tails", pull, rules.long_tail),)
    return Fit(
        mean=mean,
        stderr=stderr,
        contamination=1 - inliers / data.rows.n,
        classifier=classifier,
        subspace=shifts[[group.factor.strength > 0 for group in groups.found]],
        rounds=(_spectrum(sample, groups, kept),),
        cov_source="given" if cov is None else "estimated" if full else "regularised",
        cov=cov,
        diagnostics=diagnostics,
        knee=knee.distance,
    )


def _leaking_axes(sample: Sample, groups: Groups, classifier: Classifier) -> Array | None:
    """Those of the groups, if only they set rows aside, and if more rows than the sample's can say how they lie."""
    is_plain = len(classifier.factors) == 1 and sample.batch.errors is None
    is_near = any(group.line.distance < settings.many_columns.near_within for group in groups.found)
    if not (is_near and is_plain and sample.n < sample.data.rows.n):
        return None
    return np.array([group.factor.axis.direction for group in groups.found])


def _shift(sample: Sample, group: Group) -> Array:
    """The displacement from the rest towards the group that is one unit along its axis."""
    weights = np.array([1 - group.chances, group.chances]) * sample.masses
    weights[0] *= group.line.shift * (group.line.proposal.values - group.factor.line.mean) > 0
    contrast = np.array([1, -1]) @ (weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY))
    shift = sample.lift(sample.sums(contrast[None]))[0]
    return sample.scaling.displacements(shift / (contrast @ group.line.proposal.values or math.inf))


def _spectrum(sample: Sample, groups: Groups, kept: Array) -> Round:
    """Of all rows, relative to the inliers, in the leading components. A far row counts as one at the edge."""
    components = groups.first.components
    covs = []
    some = described(sample.n)
    u = project(sample.values[some], sample.frame, np.ascontiguousarray(components))[0]
    edge = groups.first.reach.radius or 1
    for weights in (kept[some], (edge / np.maximum(groups.first.distances[some], edge)) ** 2):
        masses = weights * sample.masses[some]
        centred = np.where(weights > 0, u - (u @ masses / (masses.sum() or 1))[:, None], 0)
        covs.append(centred * masses @ centred.T / (weights.sum() or 1) + settings.many_columns.ridge * np.eye(len(u)))
    values, vectors = eigh(covs[0])
    whitener = vectors / np.sqrt(above_rounding(values))
    return Round(len(u), math.inf, noise_edge(*u.shape) - 1, eigh(whitener.T @ covs[1] @ whitener)[0][::-1] - 1)


def _regularised(sample: Sample, mean: Array, weights: Array) -> Covariance:
    """Each column's variance comes from the rows. Components that stand out of the noise supply the correlations."""
    rules = settings.many_columns
    total = weights.sum()
    masses = weights * sample.masses
    center = sample.sums(masses[None])[0] / masses.sum()
    values, vectors = eigh(sample.second_sums(masses, center) / max(total - 1, 1))
    values = values[::-1]
    axes = vectors.T[::-1]
    dof = sample.dof
    # The fewest leading components that leave a spectrum like that of noise.
    counts = np.arange(min(int(rules.factor_share * min(total, dof)), len(values) - 1) + 1)
    levels = np.cumsum(values[::-1])[::-1][counts] / (dof - counts) * total / (total - counts)
    flat = values[counts] <= levels * noise_edge(dof, total)
    count = int(flat.argmax()) if flat.any() else int(counts[-1])
    # Noise inflates a sample eigenvalue by about its level times 1 + dof / n.
    strengths = np.maximum(values[:count] - levels[count] * (1 + dof / total), 0)
    factors = sample.lift(axes[:count])
    slabs = scaled_slabs(sample.batch.values, sample.scaling.at(mean))
    variances = np.concatenate([masses @ slab**2 for _, slab in slabs]) / max(total - 1, 1)
    explained = np.maximum(strengths @ factors**2, TINY)
    share = np.minimum((1 - rules.least_diagonal) * variances, explained) / explained
    diagonal = np.maximum(variances - explained * share, 0)
    return Covariance(sample.scaling.inverse_scale, diagonal, factors * np.sqrt(share), np.diag(strengths))
