"""The weighted mean and covariance of all rows, in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from .._data.rows import Rows
from .._data.whitening import Covariance, Whitening, symmetric
from .._kernels.arrays import Array, Block
from .._kernels.sums import weighted_sums


@dataclass(frozen=True)
class Moments:
    """Of whitened rows, under the first row of some weights. ``totals`` has the sum of each row of them."""

    totals: Array
    mean: Array
    cov: Array

    @classmethod
    def of(cls, rows: Rows, whitening: Whitening, weights: Callable[[Block], Array], second_order: bool) -> "Moments":
        def sums(block: Block) -> tuple[Array, Array, Array]:
            each = np.atleast_2d(weights(block))
            return (each.sum(axis=1), *weighted_sums(block, scaling, each[:1], second_order))

        # Whitening is linear, so it is applied to the sums.
        scaling = Whitening.scaling(whitening.center, whitening.inverse_scale)
        totals, first, second = rows.sum(sums)
        mean = first[0] / totals[0]
        if second_order:
            second = (symmetric(second) - totals[0] * np.outer(mean, mean)) / max(totals[0] - 1, 1)
        if whitening.matrix is None:
            return cls(totals, mean, second)
        matrix = whitening.matrix[: whitening.rank]
        return cls(totals, matrix @ mean, matrix @ second @ matrix.T if second_order else second)

    def covariance(self, whitening: Whitening) -> Covariance:
        """In the user's units. Kept as a square, so that rounding cannot make a flat direction's variance negative."""
        values, vectors = eigh(self.cov, driver="evd")
        return whitening.covariance(np.diag(np.maximum(values, 0)), vectors.T)
