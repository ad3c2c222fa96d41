"""A given covariance, judged against the rows."""

import math
from dataclasses import replace

import numpy as np
import scipy

from .._data.algebra import eigh
from .._data.span import Span
from .._data.whitening import Whitening, deviations_of, inverse_of
from .._kernels.arrays import Array, Block
from .._kernels.matrices import NO_SPREAD
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._model.mixture import CLOSE, Budget
from .._model.spectrum import CONTRADICTION_MARGIN, VARIANCE_TOLERANCE, lower_edge, noise_edge
from .._reduce.columns import Columns
from .._search.gaussian import Gaussian
from .._search.groups import thinned
from .._search.growth import simplified

# The chance of doubting a right ``cov``, if the parts are right.
FALSE_CONTRADICTION = 1e-4
# The comparison runs on at most this many points, which already show any error large enough to matter.
COMPARED_POINTS = 2**15
# A majority within this of its least weight may be a piece of a wider group.
SLIM_MAJORITY = 0.15
# A free variance also moves to make up for imperfect parts, by up to this factor: upwards for near shifts beside a
# solid majority, and downwards for a Gaussian cloud that stands for many groups.
MISFIT_TOLERANCE = 1.25


def prefers_another(gaussian: Gaussian, rng: np.random.Generator) -> bool:
    """Whether the mixture is clearly better with its covariance free. That leads to a refit, not to a verdict."""
    problem = replace(gaussian.problem, budget=Budget(gaussian.problem.budget.allowed / 2))
    mixture, n = gaussian.mixture, gaussian.rows.n
    if problem.points.k > 1 and len(problem.points) > COMPARED_POINTS:
        problem = problem.on(problem.points.thinned(COMPARED_POINTS, rng))
        mixture = problem.fit(mixture, CLOSE)
    k, p, modelled = problem.points.k, problem.points.p, problem.points.total
    if modelled < 2 * (k + len(mixture)):
        return False
    free, slim = replace(problem, free_cov=True), mixture.weights[0] < problem.least_weight + SLIM_MAJORITY
    refit = free.fit(mixture, CLOSE)
    if slim:
        refit = simplified(free, refit)

    # Variances over the given ones: along the projection's principal axes, and last in the residual.
    ratios = np.append(np.linalg.eigvalsh(refit.covs[0]), refit.scales[0] * n / (n - 1) if p else 1)
    allowed = np.where(np.where(ratios < 1, k <= 1 or not mixture.clouds, slim), VARIANCE_TOLERANCE, MISFIT_TOLERANCE)
    if p:  # directions chosen for their variance may miss 1 by as much as the noise edge
        allowed[:k] *= noise_edge(k + p, modelled, 0)
    if (np.abs(np.log(ratios)) <= np.log(allowed)).all():
        return False
    # Near shifts mimic extra variance along their direction, so dropping the one part that stood for them proves
    # nothing. An even excess in all other directions is far more often a slightly wrong cov than a cloud of shifts.
    dropped = len(mixture) - len(refit) - (ratios[-1] < VARIANCE_TOLERANCE)
    gain = 2 * (refit.log_likelihood - mixture.log_likelihood)
    if dropped > 0:
        return bool(gain + dropped * (k + 1) * math.log(modelled) > 0)
    return bool(gain > scipy.special.chdtri(k * (k + 1) / 2 + (p > 0), FALSE_CONTRADICTION))


def reconciled(fit: Fit, cov: Array, sample: Block, columns: Columns) -> Fit:
    """The fit with the given covariance in place of its estimate, unless its inliers contradict that."""
    inliers = sample[thinned(fit.classifier(sample))]
    ratio = _worst_ratio(inliers, cov, columns) if len(inliers) > 1 else 1.0
    if ratio == 1:
        return replace(fit, cov=None, cov_source="given")
    return fit.noting((Diagnostic("cov_contradicted", math.sqrt(ratio)),))


def _worst_ratio(inliers: Block, cov: Array, columns: Columns) -> float:
    """Their variance over the given one, along the axis where it is furthest from one beyond chance; else one."""
    deviations = deviations_of(cov)
    scaling = Whitening.scaling(inliers[0], inverse_of(deviations))
    whitening = scaling if cov.ndim == 1 else Whitening.of_covariance(inliers[0], cov).with_null_directions()
    rank = int((scaling.inverse_scale < NO_SPREAD).sum()) if cov.ndim == 1 else whitening.dof
    u = Span(inliers, scaling).coordinates if cov.ndim == 1 else whitening.whiten(inliers)
    u = np.pad(u, ((0, 0), (0, max(min(inliers.shape) - u.shape[1], 0))))  # the span may be smaller than it should
    u -= u.mean(axis=0)
    size = float(np.abs(u).max()) or 1.0
    u /= size
    n, tall = len(u), len(u) > u.shape[1]
    values, vectors = eigh((u.T @ u if tall else u @ u.T) / (n - 1))
    values, scores = np.maximum(values[::-1], 0) * size**2, (u @ vectors if tall else vectors).T[::-1]
    if rank == 0:
        return math.inf if values[0] else 1.0

    def steady_rows(along: Array) -> float:
        """So many Gaussian rows would give as steady a variance."""
        kurtosis = np.mean(along**4) / (np.mean(along**2) ** 2 or 1)
        return float((n - 1) * 2 / max(kurtosis - 1, 2))

    # The covariance may be that before rounding.
    rounding = np.max((np.minimum(columns.step, 2 * deviations) * scaling.inverse_scale) ** 2) / 12
    if values[0] > (VARIANCE_TOLERANCE + rounding) * noise_edge(rank, steady_rows(scores[0]), CONTRADICTION_MARGIN):
        return float(values[0])
    last, count = min(rank, n - 1) - 1, min(map(steady_rows, scores[[0, min(rank, n - 1) - 1]]))
    # Wide rows have as many eigenvalues as rows, which are those of the transposed problem.
    least = lower_edge(rank, count) if rank < n else lower_edge(n, rank * count / n) * rank / n
    return float(values[last]) if values[last] * VARIANCE_TOLERANCE < least else 1.0
