"""Gaussian noise and shifts of any law, in many columns.

The reweighted spectrum of all rows spans the shifts. A mixture is fitted to the rows' coordinates in that subspace, and
one more pass finds where its atoms lie in the other dimensions. If that tilts the subspace, the last two are repeated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from .._data.algebra import TINY, orthonormalised
from .._data.batch import Batch
from .._data.rows import Rows
from .._data.whitening import Covariance, Whitening
from .._model import settings
from .._model.classifier import Factor
from .._model.spectrum import Round
from .._native.arrays import Array, Block
from . import spectrum
from .across import Sums, in_all_dimensions, sums_across
from .growth import Limits, grown
from .mixture import Mixture
from .points import Points, Subspace, stride_for
from .tails import taper

T = TypeVar("T")


@dataclass(frozen=True)
class Problem:
    rows: Rows
    has_errors: bool
    whitening: Whitening  # by the given covariance or a rough one, about a rough mean
    cov_is_given: bool
    prior: Factor | None  # each row's chance of being in no group that has gone already

    def sum(self, task: Callable[[Batch], T]) -> T:
        has_errors = self.has_errors  # so that the task does not carry the rows to a cluster
        return self.rows.sum(lambda block: task(Batch.of(block, has_errors)))


@dataclass(frozen=True)
class Start:
    """What a search of some rows has found."""

    batch: Batch
    chances: Array  # of each row being an inlier, and then of being in each near group
    hint: Array | None = None  # each row's place along a direction in which the inliers do not look Gaussian


@dataclass(frozen=True)
class ByMixture:
    subspace: Subspace
    mixture: Mixture

    def __call__(self, batch: Batch) -> Array:
        return np.asarray(self.mixture.chances(self.subspace.points(batch))[0])


@dataclass(frozen=True)
class Solution:
    """In the rows' units."""

    mean: Array
    stderr: Array
    cov: Covariance | None  # unless it was given
    inliers: float
    shifts: Array  # that span those of all atoms
    factor: ByMixture


@dataclass(frozen=True)
class Outcome:
    solution: Solution | None  # none if no shifted atom stands
    doubt: Array  # for each column, the bias that the rows do not rule out
    round: Round


def solve(problem: Problem, start: Start, limits: Limits) -> Outcome:
    rules = settings.mixtures
    subspace, record = _subspace(problem, start, limits)
    if not len(subspace.basis):
        return Outcome(None, np.zeros(len(subspace.whitening.center)), record)
    unexplained = _bias_within(subspace, record) * problem.cov_is_given
    mixture = _first_mixture(problem, subspace, start)
    for turn in range(rules.most_rounds):
        stride = stride_for(problem.rows.n, rules.gathered_values // (mixture.k + 3))
        points = _gathered(problem, subspace, stride)
        found = grown(mixture, points, limits.among(points.weights.mean()), is_settled=turn > 0)
        doubt = np.abs(subspace.whitening.displacements(found.doubt @ subspace.basis))
        if len(found.tally.counts) == 1:
            return Outcome(None, np.maximum(doubt, unexplained), record)
        sums = Sums(*problem.sum(partial(sums_across, subspace, found, problem.prior, not problem.cov_is_given)))
        whole = in_all_dimensions(subspace, found.tally.mixture, sums, points, stride > 1)
        if whole.tilt < rules.settled_tilt or not (following := whole.straightened()):
            break
        subspace, mixture = following
    whitening = whole.subspace.whitening
    solution = Solution(
        mean=whitening.point(whole.means[0]),
        stderr=whole.stderr,
        cov=whole.cov,
        inliers=float(whole.tally.counts[0]),
        shifts=whitening.displacements(whole.axes(whole.means)),
        factor=ByMixture(whole.subspace, whole.tally.mixture),
    )
    return Outcome(solution, doubt, record)


def _spectral_sums(
    whitening: Whitening, prior: Factor | None, b: float, with_plain: bool, batch: Batch
) -> tuple[spectrum.Sums, ...]:
    squares = batch.standardised(whitening.squared_norms(batch.values), 2)
    weights = taper(squares, whitening.dof)
    if prior is not None:
        weights *= prior(batch)
    found = spectrum.sums_of(batch, whitening, weights * spectrum.reweighted(squares, whitening.dof, b))
    return (found, spectrum.sums_of(batch, whitening, weights)) if with_plain else (found,)


def _subspace(problem: Problem, start: Start, limits: Limits) -> tuple[Subspace, Round]:
    """From the spectrum of all rows. A rough covariance gives way to theirs."""
    rough = problem.whitening
    b = spectrum.bandwidth(rough.dof, problem.rows.n)
    sums = problem.sum(partial(_spectral_sums, rough, problem.prior, b, not problem.cov_is_given))
    moments = spectrum.Moments.of(sums[0], rough)
    if problem.cov_is_given:
        found = spectrum.with_given_cov(moments, b)
        whitening = rough.moved(moments.mean)
        axes = found.axes
    else:
        plain = spectrum.Moments.of(sums[1], rough)
        found = spectrum.with_free_cov(moments, plain, b, limits.most_axes or settings.mixtures.most_directions)
        scaled = rough.covariance(plain.cov, np.eye(rough.rank)).scaled()
        whitening = Whitening.of_covariance(rough.point(plain.mean), scaled, rough.inverse_scale).factorised()
        axes = whitening.of_displacements(rough.displacements(found.axes @ plain.cov))
    basis = _with_known_shifts(orthonormalised(axes), whitening, start)
    if len(basis) < whitening.rank <= min(2 * len(basis) - 1, settings.mixtures.most_directions):
        # The few other dimensions cost little, and may hold shifts that are just within the noise.
        basis = np.vstack([basis, np.linalg.svd(basis)[2][len(basis) :]])
    return Subspace(whitening, basis), found.round


def _with_known_shifts(basis: Array, whitening: Whitening, start: Start) -> Array:
    """Those that lie outside it by more than their noise."""
    masses = start.batch.standardised(start.chances, 2)
    means = whitening.sums(start.batch.values, masses) / np.maximum(masses.sum(axis=1, keepdims=True), TINY)
    for shift, count in zip(means[1:] - means[0], start.chances[1:].sum(axis=1), strict=True):
        rest = shift - basis.T @ (basis @ shift)
        least = max(settings.mixtures.new_direction**2 * (shift @ shift), 2 * whitening.dof / max(count, 1))
        if rest @ rest > least * (len(basis) > 0):
            basis = np.vstack([basis, rest / math.sqrt(rest @ rest)])
    if start.hint is None or len(basis):
        return basis
    offsets = start.hint - masses[0] @ start.hint / masses[0].sum()
    return orthonormalised(whitening.sums(start.batch.values, (masses[0] * offsets)[None]))


def _bias_within(subspace: Subspace, record: Round) -> Array:
    """Shifts of a share a that add the variance e along an axis move the mean along it by at most the root of a e."""
    excess = record.eigenvalues[: len(subspace.basis)]
    excess = np.where(excess > record.threshold, excess, 0)
    axes = subspace.whitening.displacements(subspace.basis[: len(excess)])
    return np.hypot.reduce(np.sqrt(settings.mixtures.doubted_excess * excess)[:, None] * axes, initial=0)


def _first_mixture(problem: Problem, subspace: Subspace, start: Start) -> Mixture:
    points = subspace.points(start.batch, problem.prior)
    k = len(subspace.basis)
    squares = start.batch.standardised(problem.whitening.squared_norms(start.batch.values), 2)
    weights = start.chances * points.weights * taper(squares, problem.whitening.dof)
    has_rows = weights.sum(axis=1) > 1
    has_rows[0] = True
    weights = weights[has_rows] + TINY
    masses = start.batch.standardised(weights, 2)
    means = masses @ points.values[:, :k] / masses.sum(axis=1, keepdims=True)
    cov = np.eye(k)
    if not problem.cov_is_given:
        offsets = points.values[:, :k] - means[0]
        cov = offsets.T * masses[0] @ offsets / weights[0].sum() + settings.many_columns.ridge * cov
    shares = weights.sum(axis=1) / weights.sum()
    return Mixture(shares, means, np.ones(len(shares)), cov, subspace.across, 1.0, not problem.cov_is_given)


def _gathered(problem: Problem, subspace: Subspace, stride: int) -> Points:
    parts = problem.rows.fold(partial(_gather, subspace, problem.prior, problem.has_errors, stride))
    return Points.joined(parts, problem.rows.workers)


def _gather(
    subspace: Subspace, prior: Factor | None, has_errors: bool, stride: int, block: Block, first: int
) -> list[Points]:
    return [subspace.points(Batch.of(block[-first % stride :: stride], has_errors), prior)]
