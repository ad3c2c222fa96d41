"""A given covariance, judged against the rows."""

import math

import numpy as np

from .._data.algebra import eigh
from .._data.batch import Batch
from .._data.span import Span
from .._data.whitening import Whitening, deviations_of, inverse_of
from .._model import settings
from .._model.spectrum import CONTRADICTION_MARGIN, VARIANCE_TOLERANCE, lower_edge, noise_edge
from .._native.arrays import Array
from .._native.matrices import NO_SPREAD
from .columns import Columns


def worst_ratio(batch: Batch, cov: Array, columns: Columns) -> float:
    """The inliers' variance over the given one, where it is furthest from one beyond chance; or else one."""
    if len(batch) < 2:
        return 1.0
    inliers = batch.values
    deviations = deviations_of(cov)
    scaling = Whitening.scaling(inliers[0], inverse_of(deviations))
    whitening = scaling if cov.ndim == 1 else Whitening.of_covariance(inliers[0], cov).with_null_directions()
    rank = int((scaling.inverse_scale < NO_SPREAD).sum()) if cov.ndim == 1 else whitening.dof
    u = Span(inliers, scaling).coordinates if cov.ndim == 1 else whitening.whiten(inliers)
    u = np.pad(u, ((0, 0), (0, max(min(inliers.shape) - u.shape[1], 0))))  # the span may be smaller than it should
    masses = batch.standardised(np.ones(len(u)), 2)
    u = batch.standardised((u - masses @ u / masses.sum()).T).T
    size = float(np.abs(u).max()) or 1.0
    u /= size
    n, tall = len(u), len(u) > u.shape[1]
    values, vectors = eigh((u.T @ u if tall else u @ u.T) / (n - 1))
    values, scores = np.maximum(values[::-1], 0) * size**2, (u @ vectors if tall else vectors).T[::-1]
    if rank == 0:
        return math.inf if values[0] else 1.0

    def steady_rows(along: Array) -> float:
        """So many Gaussian rows would give as steady a variance."""
        kurtosis = np.mean(np.square(along**2)) / (np.mean(along**2) ** 2 or 1)
        return float((n - 1) * 2 / max(kurtosis - 1, 2))

    # The covariance may be that before rounding.
    rounding = np.max((np.minimum(columns.step, 2 * deviations) * scaling.inverse_scale) ** 2) / 12
    # Shifts too small to set aside add variance too, but only in a few directions.
    edge = noise_edge(rank, steady_rows(scores[0]), CONTRADICTION_MARGIN)
    largest, average = (allowed + rounding for allowed in settings.many_columns.allowed_variance)
    if values[0] > largest * edge or (values.sum() / rank > average and values[0] > edge):
        return float(values[0])
    # Wide rows have as many eigenvalues as rows, which are those of the transposed problem. A repeated row makes one
    # of them zero, so the middle one is judged.
    last = rank - 1 if rank < n else (n - 1) // 2
    count = min(map(steady_rows, scores[[0, last]]))
    least = lower_edge(rank, count) if rank < n else lower_edge(n, rank * count / n) * rank / n
    return float(values[last]) if values[last] * VARIANCE_TOLERANCE < least else 1.0
