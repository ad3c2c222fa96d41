"""One pass that reduces any number of rows to a bounded set of points."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.rows import Rows
from .._kernels.arrays import Array
from .._kernels.bins import merge_cells
from .._model.mixture import Budget, Points, Problem
from .._model.projection import Projection

# Cells are this wide times n^(-1/4), so the variance that merging loses, width² / 12, stays far below the noise.
CELL_WIDTH = 1.5
# Wider cells than this would save little more time, and would blur a small sample's groups.
WIDEST_CELL = 0.2
# Cells in sqrt(residual) are this much wider: the likelihood is linear in it, and only wide clouds depend on it.
RESIDUAL_WIDTH = 4.0
# With more than one coordinate, cells would be as many as rows, so a random share of the rows is kept instead.
MOST_VALUES = 2**21
# Lists of cells from separate blocks are merged again when they pass this length.
MERGE_AT = 2**16
# An estimated variance stays above this share of the total, which keeps the likelihood bounded.
LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Pile:
    """The points of some blocks, and how many rows were inside the shell. Piles add up."""

    pieces: list[Points]
    inside: float
    widths: tuple[float, float] | None  # of the cells, in y and in sqrt(residual)

    def __add__(self, other: "Pile") -> "Pile":
        pile = Pile(self.pieces + other.pieces, self.inside + other.inside, self.widths)
        if self.widths and sum(map(len, pile.pieces[1:])) > MERGE_AT:
            return Pile([pile.points()], pile.inside, self.widths)
        return pile

    def points(self) -> Points:
        joined = Points.joined(self.pieces)
        return _merged(joined, self.widths) if self.widths and len(self.pieces) > 1 else joined


def _merged(points: Points, widths: tuple[float, float]) -> Points:
    along = points.y[0] if points.k else np.zeros(len(points))
    along, residual, count = merge_cells(along, points.residual, points.count, *widths)
    return Points(along[None][: points.k], residual, count, points.p)


@dataclass(frozen=True)
class Summary:
    """How rows become the points of a mixture's problem."""

    seed: int
    free_cov: bool
    spread: float = 1.0  # about the majority's standard deviation along the first direction
    rounding: Array | None = None  # the whitened steps of the columns' lattices, as columns

    def of(self, rows: Rows, projection: Projection) -> Problem:
        n = rows.n
        pile, _ = projection.fold(rows, lambda block, start: self.pile(block.points(), start, n))
        return self.problem(rows, projection, pile)

    def pile(self, points: Points, start: int, n: int) -> Pile:
        """For the block from row ``start`` of n."""
        inside = float(points.count.sum())
        if points.k <= 1:
            widths = _cell_width(n) * self.spread, _cell_width(n) * RESIDUAL_WIDTH
            return Pile([_merged(points, widths)], inside, widths)
        share = MOST_VALUES / (points.k + 2) / n
        draws = np.random.default_rng((self.seed, start)).random(len(points)) if share < 1 else 0
        return Pile([points.take(np.flatnonzero((points.count > 0) & (draws < share)))], inside, None)

    def problem(self, rows: Rows, projection: Projection, pile: Pile) -> Problem:
        cell_variance = (_cell_width(rows.n) * self.spread / 2) ** 2 if projection.k == 1 else 0.0
        least_cov = max(cell_variance, LEAST_VARIANCE) * np.eye(projection.k)
        if self.rounding is not None:
            blur = projection.basis @ self.rounding
            least_cov += blur @ blur.T
        least_weight = rows.n / 2 / max(pile.inside, 1)
        return Problem(pile.points(), least_weight, self.free_cov, least_cov, Budget.for_shape(rows.n, rows.d))


def _cell_width(n: int) -> float:
    return min(CELL_WIDTH / math.sqrt(math.sqrt(n)), WIDEST_CELL)
