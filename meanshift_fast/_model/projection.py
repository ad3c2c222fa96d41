"""A row as the later stages see it: a few coordinates y, and the residual, its squared length in all others."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.sums import split


@dataclass(frozen=True)
class Drift:
    """How the drift direction depends on a row.

    It is the sum of (residual - center) u, less ``lean`` times the eigenvectors, over its length. So a row adds
    pull * (residual - center) * residual to its own projection, and inherits -lean times its pull on the eigenvectors.
    """

    center: float
    pull: float
    lean: Array


@dataclass(frozen=True)
class LeaveOut:
    """Takes each row's own pull out of its coordinates, along directions that were fitted to the same rows.

    A row of normalised weight w = exp(offset - rate |u|²) inflates its projection on eigenvector j by the factor
    1 + w pull[j]. A drift direction, if there is one, comes last.
    """

    rate: float
    offset: float
    pull: Array
    drift: Drift | None = None

    def apply(self, y: Array, residual: Array) -> None:
        k = len(self.pull)
        norms = residual + np.einsum("ij,ij->j", y, y)
        fair = y[:k] / (1 + self.pull[:, None] * np.exp(np.minimum(self.offset - self.rate * norms, 0)))
        if self.drift is not None:
            unexplained = residual + y[k] ** 2
            y[k] += self.drift.lean @ (y[:k] - fair) - self.drift.pull * (unexplained - self.drift.center) * unexplained
        y[:k] = fair
        np.maximum(norms - np.einsum("ij,ij->j", y, y), 0, out=residual)


@dataclass(frozen=True)
class Projection:
    """y = basis @ u for whitened rows u. Rows with |u|² outside [low, high] are set aside."""

    whitening: Whitening
    basis: Array
    low: float
    high: float
    leave_out: LeaveOut | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", np.array(self.basis, order="C"))  # as the kernels need it

    @property
    def k(self) -> int:
        return len(self.basis)

    @property
    def p(self) -> int:
        """The degrees of freedom of the residual."""
        return self.whitening.dof - self.k

    def coordinates(self, block: Block) -> tuple[Array, Array, Array]:
        """(y with a column for each row, residual, 1 for a row inside the shell); all zero for the other rows."""
        y, residual, inside = split(block, *self.whitening.cheapest(self.basis), self.low, self.high)
        if self.leave_out is not None and self.k and self.p:
            self.leave_out.apply(y, residual)
        return y, residual, inside

    def for_new_rows(self) -> "Projection":
        """New rows had no pull on the directions, and one near the centre is no outlier."""
        return replace(self, low=0.0, leave_out=None)

    def across(self, vectors: Array) -> Array:
        """The vectors' parts orthogonal to the basis."""
        return vectors - vectors @ self.basis.T @ self.basis
