"""One pass that reduces any number of rows to a bounded set of points."""

from dataclasses import dataclass

import numpy as np

from .._data.rows import Rows
from .._kernels.bins import merge_cells
from .._types import Array, Block
from .._view import View
from .model import LEAST_WORK, Budget, Mixture, Points, Problem

# Cells are this wide times n^(-1/4), so the variance that merging loses, width² / 12, stays far below the noise.
CELL_WIDTH = 1.5
# Small samples gain nothing from wider cells than this.
WIDEST_CELL = 0.1
# Cells in sqrt(rest) are this much wider: the likelihood is linear in the rest, and only wide clouds depend on it.
REST_WIDTH = 2.0
# With more than one coordinate, cells would be as many as rows, so a random share of the rows is kept instead.
MOST_VALUES = 2**21
# Lists of cells from separate blocks are merged again when they pass this length.
MERGE_AT = 2**16
# Groups that are far apart show in this many points.
COARSE_POINTS = 2**13
# An estimated variance stays above this share of the total, which keeps the likelihood bounded.
LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class _Pile:
    pieces: list[tuple[Array, Array, Array]]
    inside: float

    def joined(self) -> tuple[Array, Array, Array]:
        y, rest, count = (np.concatenate(arrays, axis=-1) for arrays in zip(*self.pieces, strict=True))
        return y, rest, count


def summarise(rows: Rows, view: View, seed: int, spread: float = 1.0, least_cov: Array | None = None) -> Problem:
    """The mixture problem for the rows. ``spread`` is about the majority's standard deviation in the view."""
    step = min(CELL_WIDTH / rows.n**0.25, WIDEST_CELL)
    share = MOST_VALUES / (view.k + 2) / rows.n

    def merged(y: Array, rest: Array, count: Array) -> tuple[Array, Array, Array]:
        along = y[0] if view.k else np.zeros(len(rest))
        along, rest, count = merge_cells(along, rest, count, step * spread, step * REST_WIDTH)
        return along[None][: view.k], rest, count

    def reduce_block(block: Block, start: int) -> _Pile:
        y, rest, inside = view.coordinates(block)
        if view.k <= 1:
            cells = merged(y, rest, inside)
            return _Pile([cells], cells[2].sum())
        draws = np.random.default_rng((seed, start)).random(len(block)) if share < 1 else 0
        kept = np.flatnonzero((inside > 0) & (draws < share))
        return _Pile([(y.take(kept, axis=1), rest[kept], inside[kept])], inside.sum())

    def combine(left: _Pile, right: _Pile) -> _Pile:
        pile = _Pile(left.pieces + right.pieces, left.inside + right.inside)
        if view.k <= 1 and sum(len(piece[2]) for piece in pile.pieces[1:]) > MERGE_AT:
            return _Pile([merged(*pile.joined())], pile.inside)
        return pile

    pile = rows.fold(reduce_block, combine)
    arrays = merged(*pile.joined()) if view.k <= 1 else pile.joined()
    if least_cov is not None:
        cell_variance = (step * spread / 2) ** 2 if view.k == 1 else 0.0
        least_cov = least_cov + max(cell_variance, LEAST_VARIANCE) * np.eye(view.k)
    return Problem(
        Points(*arrays, view.p), rows.n / 2 / max(pile.inside, 1), least_cov, Budget.for_values(rows.n * rows.d)
    )


def without_rest(problem: Problem, mixture: Mixture, rng: np.random.Generator) -> Problem:
    """A coarse copy of the problem in y alone, with a small budget."""
    points = problem.points if problem.points.k == 1 else problem.points.thinned(COARSE_POINTS, rng)
    y, count = points.y, points.count
    if points.k == 1:
        step = WIDEST_CELL * np.sqrt(mixture.covs[0, 0, 0])
        along, _, count = merge_cells(points.y[0], np.zeros(len(points)), points.count, step, 1.0)
        y = along[None]
        count *= min(COARSE_POINTS / points.total, 1)
    coarse = Points(y, np.zeros(len(count)), count, 0)
    return Problem(coarse, problem.least_weight, problem.least_cov, Budget(LEAST_WORK / 2))
