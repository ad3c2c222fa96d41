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
from .._native.matrices import NO_SPREAD, central
from .._native.sums import project, weighted_sums
from .columns import Columns


def worst_ratio(batch: Batch, cov: Array, columns: Columns) -> float:
    """The inliers' variance over the given one, where it is furthest from one beyond chance; or else one."""
    if len(batch) < 2:
        return 1.0
    inliers = batch.values
    n = len(batch)
    deviations = deviations_of(cov)
    whitening = scaling = Whitening.scaling(inliers[0], inverse_of(deviations))
    rank = int((scaling.inverse_scale < NO_SPREAD).sum())
    if cov.ndim == 2:
        whitening = Whitening.of_covariance(inliers[0], cov).with_null_directions()
        rank = whitening.dof
    elif len(cov) > n:  # the span may be smaller than it should
        inliers = Span(inliers, scaling).coordinates
        inliers = np.pad(inliers, ((0, 0), (0, n - inliers.shape[1])))
        whitening = Whitening.identity(n)
    masses = batch.standardised(np.ones(n), 2)
    unit = float(masses.max())
    masses = masses / masses.max()
    first, second = weighted_sums(inliers, whitening, masses[None], True)
    center = first[0] / masses.sum()
    values, vectors = eigh(central(second, center, masses.sum(), n - 1))
    with np.errstate(over="ignore"):
        values = np.maximum(values[::-1], 0) * unit
        axes = vectors.T[::-1]
    if rank == 0:
        return math.inf if values[0] else 1.0
    # Wide rows have as many eigenvalues as rows, which are those of the transposed problem. A repeated row makes one
    # of them zero, so the middle one is judged.
    last = rank - 1 if rank < n else (n - 1) // 2
    ends = np.ascontiguousarray(axes[[0, last]])
    counts = list(map(_steady_rows, (project(inliers, whitening, ends)[0] - (ends @ center)[:, None]) * masses**0.5))

    # The covariance may be that before rounding.
    rounding = np.max((np.minimum(columns.step, 2 * deviations) * scaling.inverse_scale) ** 2) / 12
    # Shifts too small to set aside add variance too, but only in a few directions.
    edge = noise_edge(rank, counts[0], CONTRADICTION_MARGIN)
    largest, average = (allowed + rounding for allowed in settings.many_columns.allowed_variance)
    if values[0] > largest * edge or (values.sum() / rank > average and values[0] > edge):
        return float(values[0])
    least = lower_edge(rank, min(counts)) if rank < n else lower_edge(n, rank * min(counts) / n) * rank / n
    return float(values[last]) if values[last] * VARIANCE_TOLERANCE < least else 1.0


def _steady_rows(along: Array) -> float:
    """So many Gaussian rows would give as steady a variance."""
    squares = np.square(along / (np.abs(along).max() or 1))
    kurtosis = np.mean(squares**2) / (np.mean(squares) ** 2 or 1)
    return float((len(along) - 1) * 2 / max(kurtosis - 1, 2))
