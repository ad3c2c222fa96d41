"""Coordinates for noise of any shape: scaled columns, and a metric that heavy tails cannot spoil.

With enough rows the metric is the scatter of Student's t. With few, whitening would put every row at the same
distance, so columns are only scaled, and groups are searched for in a few leading principal components.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import cholesky, eigh, inverse_of_lower, rows_of
from .._data.rows import Rows
from .._data.span import Span, scaled_slabs
from .._data.whitening import Covariance, Whitening
from .._kernels.arrays import Array, Block, Mask
from .._kernels.matrices import NULL_EIGENVALUE, central
from .._kernels.sums import project, weighted_sums
from .._model.fit import CovSource
from .._model.spectrum import Round, noise_edge
from .columns import Columns, upper_median
from .moments import Moments

# With fewer rows a column than this, half of the rows cannot give a usable covariance.
ROWS_PER_COLUMN = 5
# Student's t with so few degrees of freedom bounds every row's pull, and loses a tenth of a Gaussian's information.
TAIL_DOF = 4
# Its weights settle in a few steps, since the scatter is normalised by their sum; from an earlier fit, in half as many.
SCATTER_STEPS = 6
# It is fitted to about this many rows, which fix it to a few per cent.
SCATTER_ROWS = 2**13
# This share of each column's variance is added, so that rounding in a collinear direction is no distance.
RIDGE = 1e-3
# Principal components searched for groups, and the rows needed for each.
MOST_COMPONENTS = 6
ROWS_PER_COMPONENT = 10
# A regularised covariance is a diagonal plus the components that stand out of the noise: at most this share of all.
FACTOR_SHARE = 0.34
# Each column keeps at least this share of its variance on the diagonal, so that the covariance is invertible.
LEAST_DIAGONAL = 0.05


@dataclass(frozen=True)
class Metric:
    """Of the sample's rows z: u = matrix @ (z - center), and each row's weight under Student's t."""

    center: Array
    matrix: Array | None
    u: Array
    squared_lengths: Array
    weights: Array


class Coordinates(ABC):
    """A sample of the rows, and its coordinates z, which ``lift`` takes to scaled columns."""

    cov_source: CovSource
    z: Array

    def __init__(self, rows: Rows, sample: Block, columns: Columns) -> None:
        self.rows, self.sample, self.columns, self.scaling = rows, sample, columns, columns.scaling
        self.dof = max(int(columns.varies.sum()), 1)

    @staticmethod
    def of(rows: Rows, sample: Block, columns: Columns) -> "Coordinates":
        return (FullRank if rows.n >= ROWS_PER_COLUMN * rows.d else LowRank)(rows, sample, columns)

    def metric(self, kept: Mask, start: Metric | None = None) -> Metric:
        """Fitted to the rows kept."""
        rows = np.flatnonzero(kept)[
            :: math.ceil(np.count_nonzero(kept) / max(SCATTER_ROWS, 2 * ROWS_PER_COLUMN * self.dof))
        ]
        z, whitening = rows_of(self.z, rows), Whitening.identity(self.z.shape[1])
        lengths = whitening.squared_norms(z) if start is None else start.squared_lengths[rows]
        for _ in range(SCATTER_STEPS // (1 if start is None else 2)):
            shares = self._weights(lengths, lengths)
            shares /= shares.sum()
            whitening = self._fitted(z, shares)
            lengths = whitening.squared_norms(z)
        u, lengths = project(self.z, whitening, None)
        return Metric(whitening.center, whitening.matrix, u.T, lengths, kept * self._weights(lengths, lengths[rows]))

    def _weights(self, squared_lengths: Array, of_inliers: Array) -> Array:
        typical = upper_median(of_inliers) / self.dof or 1.0
        return np.asarray((TAIL_DOF + self.dof) * typical / (TAIL_DOF * typical + squared_lengths))

    def whitening(self, metric: Metric) -> Whitening:
        """The metric, for rows in the user's units."""
        inverse = None if metric.matrix is None else inverse_of_lower(metric.matrix)
        centred = self.scaling.moved(self.lift(metric.center[None])[0])
        return replace(centred, matrix=metric.matrix, inverse=inverse).factorised()

    @abstractmethod
    def lift(self, vectors: Array) -> Array:
        """Rows of coordinates, as rows of scaled columns."""

    @abstractmethod
    def _fitted(self, z: Array, shares: Array) -> Whitening:
        """One step of the metric."""

    @abstractmethod
    def search_space(self, metric: Metric, kept: Mask) -> tuple[Array, Array, Array, Array]:
        """The kept rows in whitened coordinates; the matrix that takes z to those; and there, the directions of the
        columns and of their first principal component."""

    @abstractmethod
    def moments(self, weights: Callable[[Block], Array]) -> tuple[Array, Covariance, Array]:
        """(mean, covariance) of all rows under the first row of the weights, and each row of weights summed."""

    @abstractmethod
    def spectrum(self, metric: Metric, near: Mask, kept: Mask) -> Round:
        """Of the rows that are not far, relative to the inliers."""


class FullRank(Coordinates):
    cov_source = "estimated"

    def __init__(self, rows: Rows, sample: Block, columns: Columns) -> None:
        super().__init__(rows, sample, columns)
        self.z = self.scaling.whiten(sample)
        self._floor = columns.scaled(columns.resolution) ** 2 + RIDGE**2

    def lift(self, vectors: Array) -> Array:
        return vectors

    def _fitted(self, z: Array, shares: Array) -> Whitening:
        centred = Whitening.scaling(shares @ z)
        scatter = weighted_sums(z, centred, shares[None], True)[1]
        scatter.flat[:: len(scatter) + 1] += RIDGE * scatter.diagonal() + self._floor
        return replace(centred, matrix=inverse_of_lower(cholesky(scatter)))

    def search_space(self, metric: Metric, kept: Mask) -> tuple[Array, Array, Array, Array]:
        assert metric.matrix is not None
        # Column j is a combination of the whitened coordinates, with row j of the inverse as its coefficients.
        columns = inverse_of_lower(metric.matrix)
        columns /= np.linalg.norm(columns, axis=1, keepdims=True)
        principal = eigh(columns.T @ columns)[1][:, -1]
        return rows_of(metric.u, kept), metric.matrix, columns, principal

    def moments(self, weights: Callable[[Block], Array]) -> tuple[Array, Covariance, Array]:
        moments = Moments.of(self.rows, self.scaling, weights)
        return self.scaling.point(moments.mean), moments.covariance(self.scaling), moments.totals

    def spectrum(self, metric: Metric, near: Mask, kept: Mask) -> Round:
        def cov(rows: Mask) -> Array:
            first, second = weighted_sums(metric.u, identity, rows[None] / np.count_nonzero(rows), True)
            return central(second, first[0], 1, 1) + RIDGE * np.eye(self.rows.d)

        identity = Whitening.identity(self.rows.d)
        whitener = inverse_of_lower(cholesky(cov(kept)))
        values = eigh(whitener @ cov(near) @ whitener.T)[0][::-1]
        return Round(self.dof, math.inf, noise_edge(self.dof, near.sum()) - 1, values - 1)


class LowRank(Coordinates):
    cov_source = "regularised"

    def __init__(self, rows: Rows, sample: Block, columns: Columns) -> None:
        super().__init__(rows, sample, columns)
        self._span = Span(sample, self.scaling)
        self.z = self._span.coordinates

    def lift(self, vectors: Array) -> Array:
        return self._span.lift(vectors)

    def _fitted(self, z: Array, shares: Array) -> Whitening:
        return Whitening.scaling(shares @ z)

    def search_space(self, metric: Metric, kept: Mask) -> tuple[Array, Array, Array, Array]:
        variances, axes = _principal_axes(metric.u[kept], metric.weights[kept])
        count = min(MOST_COMPONENTS, int(kept.sum()) // ROWS_PER_COMPONENT, int(np.sum(variances > NULL_EIGENVALUE)))
        matrix = axes[:count] / np.sqrt(variances[:count, None])
        return metric.u[kept] @ matrix.T, matrix, np.eye(count), np.eye(1, count)[0]

    def moments(self, weights: Callable[[Block], Array]) -> tuple[Array, Covariance, Array]:
        each = self.rows.each(weights)
        total, used = each[0].sum(), each[0] > 0
        center = each[0, used] @ self.z[used] / total
        values, axes = _principal_axes(self.z[used] - center, each[0, used])
        values *= total / max(total - 1, 1)
        noise, count = _noise_and_factors(values, self.dof, total)
        # Noise inflates a sample eigenvalue by about noise * (1 + dof / n).
        strengths = np.maximum(values[:count] - noise * (1 + self.dof / total), 0)
        lifted = self.lift(np.vstack([center, axes[:count]]))
        mean, factors = self.scaling.point(lifted[0]), lifted[1:]

        # Each column's variance comes from the rows; the components only supply the correlations.
        slabs = scaled_slabs(self.sample, self.scaling.at(mean))
        variances = np.concatenate([each[0] @ slab**2 for _, slab in slabs]) / max(total - 1, 1)
        explained = np.maximum(strengths @ factors**2, np.finfo(float).tiny)
        kept_share = np.minimum((1 - LEAST_DIAGONAL) * variances, explained) / explained
        diagonal = np.maximum(variances - explained * kept_share, 0)
        cov = Covariance(self.scaling.inverse_scale, diagonal, factors * np.sqrt(kept_share), np.diag(strengths))
        return mean, cov, each.sum(axis=1)

    def spectrum(self, metric: Metric, near: Mask, kept: Mask) -> Round:
        total, inliers = (
            _principal_axes(metric.u[rows] - metric.u[rows].mean(axis=0), np.ones(rows.sum()))[0]
            for rows in (near, kept)
        )
        noise = _noise_and_factors(inliers, self.dof, kept.sum())[0]
        return Round(self.dof, math.inf, noise_edge(self.dof, near.sum()) - 1, total / (noise or 1) - 1)


def _principal_axes(centred: Array, weights: Array) -> tuple[Array, Array]:
    weighted = centred * np.sqrt(weights / weights.sum())[:, None]
    values, vectors = eigh(weighted.T @ weighted)
    return values[::-1].copy(), vectors.T[::-1]


def _noise_and_factors(variances: Array, dof: int, n: float) -> tuple[float, int]:
    """The fewest leading components that leave a spectrum like that of noise, and that noise's variance."""
    counts = np.arange(min(int(FACTOR_SHARE * min(n, dof)), len(variances) - 1) + 1)
    levels = np.cumsum(variances[::-1])[::-1][counts] / (dof - counts) * n / (n - counts)
    flat = variances[counts] <= levels * noise_edge(dof, n)
    kept = int(flat.argmax()) if flat.any() else int(counts[-1])
    return float(levels[kept]), kept
