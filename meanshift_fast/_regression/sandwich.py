"""From the weigher's sums to Newton's step, the covariance of the coefficients, and what the rows leave open."""

from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY
from .._model import settings
from .._native.arrays import Array

# A smaller share of the Gram matrix's largest eigenvalue is a direction that the rows do not determine.
NULL_SIZE = 1e-12
# The density that gives the median's step was taken only this far out.
MOST_MEDIAN_MOVE = 0.1


@dataclass(frozen=True)
class Sandwich:
    """For each response."""

    move: Array
    cov: Array
    gram: Array
    doubt_move: Array  # how the rows in doubt move the line, when they move its mean by one
    open_axes: Array  # as columns, of which the determined ones are zero
    rank: Array
    kept: Array  # the count of rows
    squares: Array  # the sum of their squared residuals
    median_move: Array  # Newton's step for the log of their median distance
    typical_scale: Array  # the root mean square of their relative scales

    @classmethod
    def of(cls, sums: Array, p: int) -> "Sandwich":
        lower = np.tril(sums[:, 3 * p : 3 * p + 3 * p * p].reshape(-1, 3, p, p))
        gram, meat, slopes = np.moveaxis(lower + np.triu(lower.swapaxes(-1, -2), 1), 1, 0)
        kept, below_median, density, squares, scale_squares, doubt = sums[:, 3 * p + 3 * p * p :].T
        # The knee is unknown too. Its equation says that half of what is kept lies within the median distance.
        median_move = (kept / 2 - below_median) / np.where(density > 0, density, np.inf)
        median_move = np.clip(median_move, -MOST_MEDIAN_MOVE, MOST_MEDIAN_MOVE)
        scores = sums[:, :p] + median_move[:, None] * sums[:, p : 2 * p]

        sizes, axes = np.linalg.eigh(gram)
        determined = sizes > NULL_SIZE * sizes[:, -1:]
        whitener = axes / np.sqrt(np.where(determined, sizes, np.inf))[:, None]
        # Where many rows lie at the edge of what is kept, the scores hardly rise, so each direction has its own slope.
        ratios, turns = np.linalg.eigh(whitener.swapaxes(1, 2) @ slopes @ whitener)
        root = whitener @ turns / np.sqrt(np.maximum(ratios, settings.regressions.least_slope))[:, None]
        bread = root @ root.swapaxes(1, 2)
        doubted_row = sums[:, 2 * p : 3 * p] / np.where(doubt > 0, doubt, np.inf)[:, None]
        return cls(
            move=np.einsum("kij,kj->ki", bread, scores),
            cov=bread @ meat @ bread,
            gram=np.ascontiguousarray(gram),
            doubt_move=np.einsum("kij,kj->ki", whitener @ whitener.swapaxes(1, 2), doubted_row) * kept[:, None],
            open_axes=axes * ~determined[:, None],
            rank=determined.sum(axis=1),
            kept=kept,
            squares=squares,
            median_move=median_move,
            typical_scale=np.sqrt(np.maximum(scale_squares, TINY) / np.maximum(kept, TINY)),
        )
