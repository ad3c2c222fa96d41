"""A row as the later stages see it: a few coordinates y, and the residual, its squared length in all others."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from .._data.rows import Rows
from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.sums import project, split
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
class Measured:
    """Rows whose |u|² are kept. A length costs d² operations, and a coordinate only d."""

    rows: Rows
    lengths: Array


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

    def points(self, block: Block, lengths: Array | None = None) -> Points:
        """A row inside the shell counts once, and the others are all zero. ``lengths`` are their |u|², if known."""
        if lengths is None:
            y, lengths = project(block, *self.whitening.cheapest(self.basis))
        else:
            y = self.whitening.along(block, self.basis)
        # Without other dimensions, a residual would be only rounding.
        return self.left_out(Points(y, *split(y, lengths, self.low, self.high, self.p > 0), self.p))

    def left_out(self, points: Points) -> Points:
        """In place."""
        if self.leave_out is not None and self.k and self.p and self.leave_out.matters(self.low):
            self.leave_out.apply(points.y, points.residual)
        return points

    def fold(self, rows: Rows, task: Callable[[Block, int, Points], T]) -> T:
        """The sum of task(block, index of its first row, its points) over all blocks."""
        if self.measured is not None and self.measured.rows is rows:
            lengths = self.measured.lengths
            return rows.fold(lambda block, i: task(block, i, self.points(block, lengths[i : i + len(block)])))
        light = replace(self, measured=None)  # the task may travel to a cluster
        return rows.fold(lambda block, start: task(block, start, light.points(block)))

    def all_points(self, rows: Rows) -> Points:
        return Points.joined(self.fold(rows, lambda block, start, points: [points]))

    def for_new_rows(self) -> "Projection":
        """New rows had no pull on the directions, and one near the centre is no outlier."""
        return replace(self, low=0.0, leave_out=None, measured=None)

    def across(self, vectors: Array) -> Array:
        """The vectors' parts orthogonal to the basis."""
        return vectors - vectors @ self.basis.T @ self.basis
