"""The weighted mean and covariance of all rows, in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data.rows import Rows
from .._data.whitening import Covariance, Whitening
from .._kernels.arrays import Array, Block
from .._kernels.matrices import central, square_root
from .._kernels.sums import weighted_sums
from .._model.mixture import Mixture
from .._model.projection import Projection


@dataclass(frozen=True)
class Moments:
    """Of whitened rows, under the first row of some weights. ``totals`` has the sum of each row of them."""

    totals: Array
    mean: Array
    cov: Array

    @classmethod
    def of(cls, rows: Rows, scaling: Whitening, weights: Callable[[Block], Array]) -> "Moments":
        def sums(block: Block) -> tuple[Array, Array, Array]:
            each = np.atleast_2d(weights(block))
            first, second = weighted_sums(block, scaling, each[:1], True)
            return each.sum(axis=1), first[0], second

        return cls._of(*rows.sum(sums))

    @classmethod
    def of_majority(cls, rows: Rows, projection: Projection, mixture: Mixture, second_order: bool) -> "Moments":
        (total, first, second), matrix = projection.fold(
            rows, lambda block, _: block.kernel.majority_sums(mixture.packed(), second_order)
        )
        own = cls._of(np.array([total]), first, second)
        if matrix is None:
            return own
        return cls(own.totals, matrix @ own.mean, matrix @ own.cov @ matrix.T if second_order else own.cov)

    @classmethod
    def _of(cls, totals: Array, first: Array, second: Array) -> "Moments":
        mean = first / totals[0]
        return cls(totals, mean, central(second, mean, totals[0], max(totals[0] - 1, 1)) if second.size else second)

    def covariance(self, whitening: Whitening) -> Covariance:
        """In the user's units. Kept as a square, so that rounding cannot make a flat direction's variance negative."""
        root = square_root(self.cov)
        return whitening.covariance(np.eye(len(root)), root)
