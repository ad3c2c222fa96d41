"""Whitening: the affine map from the user's units to coordinates in which the inliers are standard."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._native.arrays import Array, Block
from .._native.matrices import NO_SPREAD, whitening_of
from .._native.sums import project, weighted_sums

# Values of wide data handled at a time, which bounds the temporary memory.
SLAB_VALUES = 2**20


def inverse_of(deviations: Array) -> Array:
    varies = deviations > 1 / NO_SPREAD
    return np.where(varies, 1 / np.where(varies, deviations, 1), NO_SPREAD)


def deviations_of(cov: Array) -> Array:
    """From variances or a matrix."""
    return np.sqrt(np.maximum(cov if cov.ndim == 1 else cov.diagonal(), 0))


@dataclass(frozen=True)
class Covariance:
    """diag(diagonal) + directions' core directions, for scaled columns. It is small when there are few directions."""

    inverse_scale: Array
    diagonal: Array | float
    directions: Array
    core: Array

    @classmethod
    def of_deviations(cls, deviations: Array) -> "Covariance":
        return cls(inverse_of(deviations), np.sign(deviations), np.empty((0, len(deviations))), np.empty((0, 0)))

    def scaled(self) -> Array:
        """The covariance of inverse_scale * x, which cannot overflow."""
        scaled = self.directions.T @ self.core @ self.directions
        scaled.flat[:: len(scaled) + 1] += self.diagonal
        return scaled

    def dense(self) -> Array:
        matrix = self.scaled() / self.inverse_scale / self.inverse_scale[:, None]
        return (matrix + matrix.T) / 2

    def squared_distances(self, center: Array) -> Callable[[Block], Array]:
        """Mahalanobis distances. With a diagonal part they need no d by d matrix, by Woodbury's identity."""
        if np.ndim(self.diagonal) == 0:
            return Whitening.of_covariance(center, self.scaled(), self.inverse_scale).squared_norms
        inverse_deviation = np.divide(
            1, np.sqrt(self.diagonal), out=np.ones(len(center)), where=np.greater(self.diagonal, 0)
        )
        factors = np.sqrt(self.core) @ self.directions * inverse_deviation
        root = np.linalg.cholesky(np.eye(len(factors)) + factors @ factors.T)
        whitening = Whitening.scaling(center, self.inverse_scale * inverse_deviation)
        basis = np.linalg.solve(root, factors)

        def distances(block: Block) -> Array:
            along, norms = project(block, whitening, basis)
            return norms - np.einsum("ij,ij->j", along, along)

        return distances

    def deviations(self) -> Array:
        width = max(SLAB_VALUES // max(len(self.core), 1), 1)
        slabs = (self.directions[:, start : start + width] for start in range(0, len(self.inverse_scale), width))
        spread = np.concatenate([(self.core @ slab * slab).sum(axis=0) for slab in slabs])
        spread += self.diagonal  # in place throughout: with a million columns, each copy counts
        np.sqrt(np.maximum(spread, 0, out=spread), out=spread)
        with np.errstate(over="ignore"):
            spread /= self.inverse_scale
        spread[self.inverse_scale >= NO_SPREAD] = 0
        return spread


@dataclass(frozen=True)
class Whitening:
    """u = matrix @ (inverse_scale * (x - center)), without the product if there is no matrix.

    The first ``rank`` coordinates span the data. Any others measure distance from a singular span, and count only
    in |u|. An inlier's |u|² is chi-square with ``dof`` degrees of freedom, which exceeds the rank when wide
    data have been written in the span of their rows.
    """

    center: Array
    inverse_scale: Array
    rank: int
    dof: int
    matrix: Array | None = None
    inverse: Array | None = None
    # The matrix as Q R, if that is worth having: R gives the same lengths for half of the work.
    factors: tuple[Array, Array] | None = None
    is_upper: bool = False  # whether the matrix is such an R

    def __post_init__(self) -> None:
        # The kernels need a contiguous centre, and a copy cannot keep the user's rows alive.
        object.__setattr__(self, "center", np.array(self.center, dtype=float))

    @classmethod
    def scaling(cls, center: Array, inverse_scale: Array | float = 1.0, dof: int | None = None) -> "Whitening":
        return cls(center, np.full(len(center), inverse_scale), len(center), dof or len(center))

    @classmethod
    def identity(cls, d: int, dof: int | None = None) -> "Whitening":
        return cls.scaling(np.zeros(d), dof=dof)

    @classmethod
    def of_covariance(cls, center: Array, cov: Array, inverse_scale: Array | None = None) -> "Whitening":
        """The whitening for a covariance of x, given as a matrix or as variances; or for that of inverse_scale * x."""
        scaled_by = np.ones(len(center)) if inverse_scale is None else inverse_scale
        if cov.ndim == 1 and cov.min() > 0:
            return cls.scaling(center, scaled_by / np.sqrt(cov))
        inverse_scale, rank, matrix, inverse = whitening_of(np.diag(cov) if cov.ndim == 1 else cov, scaled_by)
        if len(center) == 1:
            return cls(center, inverse_scale, rank, rank)
        return cls(center, inverse_scale, rank, rank, matrix, inverse)

    def factorised(self) -> "Whitening":
        if self.matrix is None:
            return self
        rotation, upper = np.linalg.qr(self.matrix)
        return replace(self, factors=(rotation, np.ascontiguousarray(upper)))

    def triangular(self) -> "Whitening":
        """One that gives the same lengths, for half of the work if this is factorised."""
        if self.factors is None:
            return self
        return Whitening(self.center, self.inverse_scale, len(self.center), self.dof, self.factors[1], is_upper=True)

    def without_matrix(self) -> "Whitening":
        d = len(self.center)
        return self if self.matrix is None and self.rank == d else Whitening(self.center, self.inverse_scale, d, d)

    def of_columns(self, which: slice) -> "Whitening":
        """For one that has no matrix."""
        d = len(center := self.center[which])
        return self.without_matrix() if d == len(self.center) else Whitening(center, self.inverse_scale[which], d, d)

    def with_null_directions(self) -> "Whitening":
        return self if self.rank == len(self.center) else replace(self, rank=len(self.center))

    def at(self, center: Array) -> "Whitening":
        return replace(self, center=center)

    def moved(self, u: Array) -> "Whitening":
        """The whitening centred on the point with these coordinates."""
        return self.at(self.point(u))

    def point(self, u: Array) -> Array:
        return self.center + self.displacements(u)

    def displacements(self, u: Array) -> Array:
        """Whitened vectors in the user's units."""
        return np.where(self.inverse_scale < NO_SPREAD, self._scaled(u) / self.inverse_scale, 0)

    def of_displacements(self, displacements: Array) -> Array:
        """The inverse of that, within the span."""
        return self.of_scaled(displacements * np.where(self.inverse_scale < NO_SPREAD, self.inverse_scale, 0))

    def of_scaled(self, vectors: Array) -> Array:
        """Rows of scaled columns, whitened."""
        return vectors if self.matrix is None else vectors @ self.matrix[: self.rank].T

    def whiten(self, block: Block) -> Array:
        """The rows' coordinates, rows by rank."""
        return project(block, self, None)[0].T

    def squared_norms(self, block: Block) -> Array:
        return project(block, self.with_null_directions().triangular(), np.empty((0, len(self.center))))[1]

    def sums(self, block: Block, weights: Array) -> Array:
        """The sum of w u for each row w of weights."""
        return self.of_scaled(weighted_sums(block, self.without_matrix(), weights, False)[0])

    def covariance(self, core: Array, basis: Array, isotropic: float = 0.0) -> Covariance:
        """In the user's units, the whitened matrix that is ``core`` on the basis and ``isotropic`` across it."""
        excess = core - isotropic * np.eye(len(core))
        if self.inverse is None or isotropic == 0:
            return Covariance(self.inverse_scale, isotropic, self._scaled(basis), excess)
        whitened = basis.T @ excess @ basis
        whitened.flat[:: self.rank + 1] += isotropic
        return Covariance(self.inverse_scale, 0.0, self.inverse[:, : self.rank].T, whitened)

    def _scaled(self, u: Array) -> Array:
        return u if self.inverse is None else u @ self.inverse[:, : self.rank].T
