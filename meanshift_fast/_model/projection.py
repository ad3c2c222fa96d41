"""A row as the later stages see it: a few coordinates y, and the residual, its squared length in all others."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from .._data.rows import Rows
from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.points import Reduction
from .mixture import Points

T = TypeVar("T")

# Rows that inflate their own projections by less than this factor, less one, are left as they are.
NEGLIGIBLE_PULL = 1e-4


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

    def matters(self, least_length: float) -> bool:
        heaviest = math.exp(min(self.offset - self.rate * max(least_length, 0), 0))
        return self.drift is not None or self.pull.max() * heaviest > NEGLIGIBLE_PULL


@dataclass(frozen=True)
class Measured:
    """Rows whose |u|² are kept. A length costs d² operations, and a coordinate only d."""

    rows: Rows
    lengths: Array


class Reduced(NamedTuple):
    """A block, as the kernel that makes one pass over it."""

    kernel: Reduction
    p: int

    def points(self) -> Points:
        return Points(*self.kernel.points(False)[0], self.p)


@dataclass(frozen=True)
class Projection:
    """y = basis @ u for whitened rows u. Rows with |u|² outside [low, high] are set aside."""

    whitening: Whitening
    basis: Array
    low: float
    high: float
    leave_out: LeaveOut | None = None
    measured: Measured | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", np.array(self.basis, order="C"))  # as the kernels need it

    @property
    def k(self) -> int:
        return len(self.basis)

    @property
    def p(self) -> int:
        """The degrees of freedom of the residual."""
        return self.whitening.dof - self.k

    def points(self, block: Block) -> Points:
        """A row inside the shell counts once, and the others are all zero."""
        return self._pass(None)[0](block, 0).points()

    def fold(self, rows: Rows, task: Callable[[Reduced, int], T]) -> tuple[T, Array | None]:
        """The sum of task(block, index of its first row) over all blocks; and the matrix, unless it is the identity,
        that whitens the kernel's sums. They are in whatever coordinates are cheapest."""
        reduced, matrix = self._pass(self.measured.lengths if self.measured and self.measured.rows is rows else None)
        return rows.fold(lambda block, start: task(reduced(block, start), start)), matrix

    def all_points(self, rows: Rows) -> Points:
        return Points.joined(self.fold(rows, lambda block, _: [block.points()])[0])

    def _pass(self, lengths: Array | None) -> tuple[Callable[[Block, int], Reduced], Array | None]:
        """The function holds no reference to the measured rows, since it may travel to a cluster."""
        own, low, high, p, leave_out = self.whitening, self.low, self.high, self.p, self.leave_out
        matrix = own.matrix if lengths is not None else own.factors and own.factors[0]
        matrix = None if matrix is None else matrix[: own.rank]
        whitening = own.without_matrix() if lengths is not None else own.triangular()
        basis = self.basis if matrix is None else self.basis @ matrix
        leave_out = leave_out if leave_out and self.k and p and leave_out.matters(low) else None

        def reduced(block: Block, start: int) -> Reduced:
            known = None if lengths is None else lengths[start : start + len(block)]
            return Reduced(Reduction(block, whitening, basis, known, low, high, p, leave_out), p)

        return reduced, matrix

    def for_new_rows(self) -> "Projection":
        """New rows had no pull on the directions, and one near the centre is no outlier."""
        return replace(self, low=0.0, leave_out=None, measured=None)

    def across(self, vectors: Array) -> Array:
        """The vectors' parts orthogonal to the basis."""
        return vectors - vectors @ self.basis.T @ self.basis
