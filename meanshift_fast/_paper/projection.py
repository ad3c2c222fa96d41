"""A row as the later rounds see it: a few coordinates y, and the residual, its squared length in all others."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.batch import Batch
from .._data.whitening import Whitening
from .._native.arrays import Array, Block
from .points import reduced

# Rows that inflate their own projections by less than this factor, less one, are left as they are.
NEGLIGIBLE_PULL = 1e-4


@dataclass(frozen=True)
class Points:
    y: Array  # coordinates by rows
    residual: Array
    count: Array  # one for a row inside the shell; for any other row all three are zero


@dataclass(frozen=True)
class LeaveOut:
    """Takes each row's own pull out of its coordinates, along directions that were fitted to the same rows.

    A row of normalised weight w = exp(offset - rate |u|²) inflates its projection on eigenvector j by the factor
    1 + w pull[j].
    """

    rate: float
    offset: float
    pull: Array

    def matters(self, least_length: float) -> bool:
        heaviest = math.exp(min(self.offset - self.rate * max(least_length, 0), 0))
        return bool(self.pull.max() * heaviest > NEGLIGIBLE_PULL)


@dataclass(frozen=True)
class Projection:
    """y = basis @ u for whitened rows u. Rows with |u|² outside [low, high] are set aside."""

    whitening: Whitening
    basis: Array
    low: float
    high: float
    leave_out: LeaveOut | None = None

    @property
    def k(self) -> int:
        return len(self.basis)

    @property
    def p(self) -> int:
        """The degrees of freedom of the residual."""
        return self.whitening.dof - self.k

    def points(self, block: Block) -> Points:
        own, leave_out = self.whitening, self.leave_out
        basis = self.basis if own.factors is None else self.basis @ own.factors[0][: own.rank]
        leave_out = leave_out if leave_out and self.k and self.p and leave_out.matters(self.low) else None
        shell = self.low, self.high
        return Points(*reduced(block, own.triangular(), np.ascontiguousarray(basis), *shell, self.p > 0, leave_out))


@dataclass(frozen=True)
class ByLength:
    """Whether the projected row is short enough."""

    projection: Projection
    far: float

    def __call__(self, batch: Batch) -> Array:
        points = self.projection.points(batch.values)
        return points.count * (np.einsum("ij,ij->j", points.y, points.y) <= self.far)
