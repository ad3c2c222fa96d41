"""The weighted mean and covariance of all rows, in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.algebra import eigh, symmetric
from .._data.rows import Rows
from .._data.whitening import Covariance, Whitening
from .._kernels.arrays import Array, Block
from .._kernels.sums import weighted_sums
from .._model.mixture import Mixture, Points
from .._model.projection import Projection


@dataclass(frozen=True)
class Moments:
    """Of whitened rows, under the first row of some weights. ``totals`` has the sum of each row of them."""

    totals: Array
    mean: Array
    cov: Array

    @classmethod
    def of(cls, rows: Rows, whitening: Whitening, weights: Callable[[Block], Array], second_order: bool) -> "Moments":
        return cls._of(whitening, *rows.sum(lambda block: _sums(block, whitening, weights(block), second_order)))

    @classmethod
    def of_majority(cls, rows: Rows, projection: Projection, mixture: Mixture, second_order: bool) -> "Moments":
        whitening = projection.whitening

        def sums(block: Block, start: int, points: Points) -> tuple[Array, Array, Array]:
            return _sums(block, whitening, mixture.in_majority(points), second_order)

        return cls._of(whitening, *projection.fold(rows, sums))

    @classmethod
    def _of(cls, whitening: Whitening, totals: Array, first: Array, second: Array) -> "Moments":
        """From sums over scaled columns. Whitening is linear, so it is applied to them."""
        mean = first[0] / totals[0]
        if second.size:
            second = (symmetric(second) - totals[0] * mean[:, None] * mean) / max(totals[0] - 1, 1)
        if whitening.matrix is None:
            return cls(totals, mean, second)
        matrix = whitening.matrix[: whitening.rank]
        return cls(totals, matrix @ mean, matrix @ second @ matrix.T if second.size else second)

    def covariance(self, whitening: Whitening) -> Covariance:
        """In the user's units. Kept as a square, so that rounding cannot make a flat direction's variance negative."""
        values, vectors = eigh(self.cov)
        return whitening.covariance(np.diag(np.maximum(values, 0)), vectors.T)


def _sums(block: Block, whitening: Whitening, weights: Array, second_order: bool) -> tuple[Array, Array, Array]:
    each = np.atleast_2d(weights)
    return each.sum(axis=1), *weighted_sums(block, whitening.without_matrix(), each[:1], second_order)
