"""One pass that reduces any number of rows to a bounded set of points."""

from dataclasses import dataclass

import numpy as np

from .._data.rows import Rows
from .._kernels.arrays import Array, Block
from .._kernels.bins import merge_cells
from .._model.mixture import Budget, Points, Problem
from .._model.projection import Projection

# Cells are this wide times n^(-1/4), so the variance that merging loses, width² / 12, stays far below the noise.
CELL_WIDTH = 1.5
# Small samples gain nothing from wider cells than this.
WIDEST_CELL = 0.1
# Cells in sqrt(residual) are this much wider: the likelihood is linear in it, and only wide clouds depend on it.
RESIDUAL_WIDTH = 2.0
# With more than one coordinate, cells would be as many as rows, so a random share of the rows is kept instead.
MOST_VALUES = 2**21
# Lists of cells from separate blocks are merged again when they pass this length.
MERGE_AT = 2**16
# An estimated variance stays above this share of the total, which keeps the likelihood bounded.
LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class _Pile:
    pieces: list[tuple[Array, Array, Array]]
    inside: float

    def joined(self) -> tuple[Array, Array, Array]:
        y, residual, count = (np.concatenate(arrays, axis=-1) for arrays in zip(*self.pieces, strict=True))
        return y, residual, count


def summarise(
    rows: Rows, projection: Projection, seed: int, free_cov: bool, spread: float = 1.0, rounding: Array | float = 0.0
) -> Problem:
    """The mixture problem for the rows. ``spread`` is about the majority's standard deviation in the projection,
    and ``rounding`` the covariance there that rounding hides."""
    step = min(CELL_WIDTH / rows.n**0.25, WIDEST_CELL)
    share = MOST_VALUES / (projection.k + 2) / rows.n

    def merged(y: Array, residual: Array, count: Array) -> tuple[Array, Array, Array]:
        along = y[0] if projection.k else np.zeros(len(residual))
        along, residual, count = merge_cells(along, residual, count, step * spread, step * RESIDUAL_WIDTH)
        return along[None][: projection.k], residual, count

    def reduce_block(block: Block, start: int) -> _Pile:
        y, residual, inside = projection.coordinates(block)
        if projection.k <= 1:
            cells = merged(y, residual, inside)
            return _Pile([cells], cells[2].sum())
        draws = np.random.default_rng((seed, start)).random(len(block)) if share < 1 else 0
        kept = np.flatnonzero((inside > 0) & (draws < share))
        return _Pile([(y.take(kept, axis=1), residual[kept], inside[kept])], inside.sum())

    def combine(left: _Pile, right: _Pile) -> _Pile:
        pile = _Pile(left.pieces + right.pieces, left.inside + right.inside)
        if projection.k <= 1 and sum(len(piece[2]) for piece in pile.pieces[1:]) > MERGE_AT:
            return _Pile([merged(*pile.joined())], pile.inside)
        return pile

    pile = rows.fold(reduce_block, combine)
    arrays = merged(*pile.joined()) if projection.k <= 1 else pile.joined()
    cell_variance = (step * spread / 2) ** 2 if projection.k == 1 else 0.0
    least_cov = rounding + max(cell_variance, LEAST_VARIANCE) * np.eye(projection.k)
    return Problem(
        Points(*arrays, projection.p),
        rows.n / 2 / max(pile.inside, 1),
        free_cov,
        least_cov,
        Budget.for_values(rows.n * rows.d),
    )
