"""Whitening: the affine map from the user's units to coordinates in which the inliers are standard."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from .._kernels.sums import project, weighted_sums
from .._types import Array, Block

# The gain of a column without spread: any other value than its centre is then infinitely far.
EXACT_GAIN = 1e300
# Eigenvalues of a correlation matrix below this share of the largest are collinearity plus rounding.
NULL_EIGENVALUE = 1e-11
# A row this far from a singular span, in standard deviations, counts as one unit away. Rounding is far smaller.
OFF_SPAN_UNIT = 1e-4


def gain_for(deviations: Array) -> Array:
    return np.divide(1, deviations, out=np.full_like(deviations, EXACT_GAIN), where=deviations > 1 / EXACT_GAIN)


def symmetric(lower: Array) -> Array:
    """The full matrix from the lower triangle that the kernels fill."""
    return lower + np.tril(lower, -1).T


@dataclass(frozen=True)
class Covariance:
    """(diag(diagonal) + directions' core directions) / (gain gain'), which is small when there are few directions."""

    gain: Array
    diagonal: Array | float
    directions: Array
    core: Array

    def scaled(self) -> Array:
        """The covariance of gain * x, which cannot overflow."""
        scaled = self.directions.T @ self.core @ self.directions
        scaled[np.diag_indices_from(scaled)] += self.diagonal
        return scaled

    def dense(self) -> Array:
        matrix = self.scaled() / self.gain / self.gain[:, None]
        return (matrix + matrix.T) / 2

    def squared_distances(self, center: Array) -> Callable[[Block], Array]:
        """Mahalanobis distances. With a diagonal part they need no d by d matrix, by Woodbury's identity."""
        if np.ndim(self.diagonal) == 0:
            return Frame.whitening(center, self.scaled(), self.gain).squared_norms
        extra_gain = np.divide(1, np.sqrt(self.diagonal), out=np.ones(len(center)), where=np.greater(self.diagonal, 0))
        factors = np.sqrt(self.core) @ self.directions * extra_gain
        root = np.linalg.cholesky(np.eye(len(factors)) + factors @ factors.T)
        frame, basis = Frame.scaling(center, self.gain * extra_gain), np.linalg.solve(root, factors)

        def distances(block: Block) -> Array:
            along, norms = project(block, frame, basis)
            return norms - np.einsum("ij,ij->j", along, along)

        return distances

    def deviations(self) -> Array:
        variances = self.diagonal + np.einsum("ij,ij->j", self.core @ self.directions, self.directions)
        with np.errstate(over="ignore"):
            return np.where(self.gain < EXACT_GAIN, np.sqrt(np.maximum(variances, 0)) / self.gain, 0)


@dataclass(frozen=True)
class Frame:
    """u = matrix @ (gain * (x - center)), without the product if there is no matrix.

    The first ``rank`` coordinates span the data. Any others measure distance from a singular span, and count only
    in |u|. An inlier's |u|² is chi-square with ``dof`` degrees of freedom, which exceeds the rank when wide
    data have been written in the span of their rows.
    """

    center: Array
    gain: Array
    rank: int
    dof: int
    matrix: Array | None = None
    inverse: Array | None = None

    def __post_init__(self) -> None:
        # The kernels need a contiguous centre, and a copy cannot keep the user's rows alive.
        object.__setattr__(self, "center", np.array(self.center, dtype=float))

    @classmethod
    def scaling(cls, center: Array, gain: Array | float = 1.0, dof: int | None = None) -> "Frame":
        return cls(center, np.full(len(center), gain), len(center), dof or len(center))

    @classmethod
    def identity(cls, d: int, dof: int | None = None) -> "Frame":
        return cls.scaling(np.zeros(d), dof=dof)

    @classmethod
    def whitening(cls, center: Array, cov: Array, gain: Array | float = 1.0) -> "Frame":
        """The frame for a covariance of gain * x, given as a matrix or as variances."""
        extra_gain = gain_for(np.sqrt(np.maximum(cov if cov.ndim == 1 else cov.diagonal(), 0)))
        varies = (extra_gain < EXACT_GAIN) & (gain < EXACT_GAIN)
        gain = np.where(varies, gain * np.where(varies, extra_gain, 1), EXACT_GAIN)
        if len(center) == 1 or (cov.ndim == 1 and varies.all()):
            return cls(center, gain, int(varies.sum()), int(varies.sum()))
        extra_gain *= varies
        values, vectors = eigh(np.diag(varies * 1.0) if cov.ndim == 1 else cov * extra_gain * extra_gain[:, None])
        values, vectors = values[::-1], vectors[:, ::-1]
        spans = values > NULL_EIGENVALUE * values[0]
        lengths = np.sqrt(np.where(spans, values, OFF_SPAN_UNIT**2 * max(values[0], 1)))
        rank = int(spans.sum())
        return cls(center, gain, rank, rank, np.ascontiguousarray((vectors / lengths).T), vectors * lengths)

    def with_null_directions(self) -> "Frame":
        return self if self.rank == len(self.center) else replace(self, rank=len(self.center))

    def at(self, center: Array) -> "Frame":
        return replace(self, center=center)

    def moved(self, u: Array) -> "Frame":
        """The frame centred on the point with these coordinates."""
        return self.at(self.point(u))

    def point(self, u: Array) -> Array:
        return self.center + self.displacements(u)

    def displacements(self, u: Array) -> Array:
        """Whitened vectors in the user's units."""
        return np.where(self.gain < EXACT_GAIN, self._scaled(u) / self.gain, 0)

    def whiten(self, block: Block) -> Array:
        """The rows' coordinates, rows by rank."""
        return project(block, self, None)[0].T

    def squared_norms(self, block: Block) -> Array:
        return project(block, self.with_null_directions(), np.empty((0, len(self.center))))[1]

    def sums(self, block: Block, weights: Array) -> Array:
        """The sum of w u for each row w of weights. Whitening is linear, so it is applied to the sums."""
        scaled = weighted_sums(block, Frame.scaling(self.center, self.gain), weights, False)[0]
        return scaled if self.matrix is None else scaled @ self.matrix[: self.rank].T

    def covariance(self, core: Array, basis: Array | None = None, isotropic: float = 0.0) -> Covariance:
        """In the user's units, the whitened matrix that is ``core`` on the basis and ``isotropic`` across it."""
        basis = np.eye(self.rank) if basis is None else basis
        excess = core - isotropic * np.eye(len(core))
        if self.inverse is None or isotropic == 0:
            return Covariance(self.gain, isotropic, self._scaled(basis), excess)
        whitened = basis.T @ excess @ basis + isotropic * np.eye(self.rank)
        return Covariance(self.gain, 0.0, self.inverse[:, : self.rank].T, whitened)

    def _scaled(self, u: Array) -> Array:
        return u if self.inverse is None else u @ self.inverse[:, : self.rank].T
