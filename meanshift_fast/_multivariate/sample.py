"""The sample that is searched, in coordinates that need no matrix larger than its own rows do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from .._data.batch import Batch
from .._data.rows import ArrayRows, Rows
from .._data.span import Span
from .._data.whitening import Whitening, inverse_of
from .._model import settings
from .._native.arrays import Array, Block, Indices, Mask
from .._native.matrices import NO_SPREAD
from .._native.sums import project, weighted_sums
from .columns import Columns, upper_median

T = TypeVar("T")


@dataclass(frozen=True)
class Data:
    """All rows, and what the user has said of them."""

    rows: Rows
    has_errors: bool
    cov: Array | None  # a matrix, or variances
    gaussian: bool
    plain_mean: bool  # whether the target is that, and not Huber's mean
    is_drawn: bool = False  # whether draws stand in the rows' missing cells

    @property
    def d(self) -> int:
        return self.rows.d - self.has_errors

    def sum(self, task: Callable[[Batch], T]) -> T:
        has_errors = self.has_errors  # so that the task does not carry the rows to a cluster
        return self.rows.sum(lambda block: task(Batch.of(block, has_errors)))

    def searched(self, batch: Batch) -> "Data":
        """As if these completed rows were all."""
        return replace(self, rows=ArrayRows(batch.values, self.rows.workers), has_errors=False, is_drawn=True)

    def draw(self, rng: np.random.Generator) -> Batch:
        rules = settings.many_columns
        size = min(max(rules.sample_values // self.d, rules.sample_rows[0]), rules.sample_rows[1])
        block = self.rows.sample(max(size, rules.sample_rows_per_column * self.d), rng)
        if self.rows.has_gaps and len(block) < self.rows.n:
            rare = np.isfinite(block).sum(axis=0) < np.minimum(self.rows.present, rules.least_present)
            if rare.any():
                others = self.rows.fold(partial(_with_cells, rare, rules.least_present), partial(_first_of_both, rare))
                block = np.concatenate([block[~np.isfinite(block[:, rare]).any(axis=1)], others])
        return Batch.of(block, self.has_errors)


def _with_cells(columns: Mask, count: int, block: Block, _: int = 0) -> Block:
    """The rows that hold the first so many present cells of each of the columns."""
    present = np.isfinite(block[:, columns])
    return block[(present & (present.cumsum(axis=0) <= count)).any(axis=1)]


def _first_of_both(columns: Mask, first: Block, second: Block) -> Block:
    return _with_cells(columns, settings.many_columns.least_present, np.concatenate([first, second]))


class Sample:
    """Coordinates z are the scaled columns or, for wide rows, those in an orthonormal basis of their span."""

    def __init__(self, data: Data, batch: Batch, columns: Columns) -> None:
        self.data = data
        self.batch = batch
        self.columns = columns
        self.n = len(batch)
        self.scaling = columns.scaling
        if data.cov is not None and data.cov.ndim == 1:
            self.scaling = Whitening.scaling(columns.median, inverse_of(np.sqrt(data.cov)))
        elif data.d > self.n:
            self.scaling = columns.by_root_mean_square(batch.values)
        self.varies = self.scaling.inverse_scale < NO_SPREAD
        self.dof = max(int(np.count_nonzero(self.varies)), 1)
        self.span = Span(batch.values, self.scaling) if data.d > self.n else None
        self.values = batch.values
        self.frame = self.scaling
        if self.span is not None:
            self.values = self.span.coordinates if self.span.coordinates.size else np.zeros((self.n, 1))
            self.frame = Whitening.identity(self.values.shape[1], self.dof)
        self.masses = batch.standardised(np.ones(self.n), 2)
        self._blocks = ArrayRows(self.values, data.rows.workers)

    @cached_property
    def given(self) -> Whitening:
        assert self.data.cov is not None
        return Whitening.of_covariance(self.columns.median, self.data.cov).factorised()

    @property
    def suits_a_mixture(self) -> bool:
        """Whether the rows are complete, and enough to fit a covariance or judge a given one."""
        needed = self.data.d * (settings.mixtures.rows_per_column if self.data.cov is None else 1)
        return self.n >= needed and not self.data.is_drawn

    @property
    def gets_a_mixture(self) -> bool:
        """Whatever the rows look like, since the user has vouched for the noise."""
        return self.suits_a_mixture and (self.data.gaussian or self.data.cov is not None)

    @cached_property
    def step(self) -> float:
        """If every column comes in levels, so do the distances. This is the typical step, and otherwise zero."""
        steps = self.in_scaled_columns(self.columns.step)[self.varies]
        return upper_median(steps) if len(steps) and steps.all() else 0.0

    @property
    def least_distance(self) -> float:
        """Rows a few steps apart are still neighbours."""
        return settings.many_columns.least_steps * self.step

    def in_scaled_columns(self, lengths: Array) -> Array:
        return lengths * np.where(self.varies, self.scaling.inverse_scale, 0)

    def given_spread(self, directions: Array) -> Array:
        """Rows of scaled columns, times the given covariance in those."""
        slopes = self.in_scaled_columns(directions)
        cov = self.data.cov
        assert cov is not None
        return self.in_scaled_columns(slopes * cov if cov.ndim == 1 else slopes @ cov)

    def lift(self, vectors: Array) -> Array:
        """Rows of coordinates, as rows of scaled columns."""
        return vectors if self.span is None else self.span.lift(vectors[:, : self.span.coordinates.shape[1]])

    def fold(self, task: Callable[[Block, slice], T]) -> T:
        """The sum of task(block, its rows), over the workers."""
        return self._blocks.fold(lambda block, start: task(block, slice(start, start + len(block))))

    def each(self, task: Callable[[Block], Array]) -> Array:
        parts = self.fold(lambda block, _: [task(block)])
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def along(self, directions: Array) -> Array:
        """Directions by rows."""
        directions = np.ascontiguousarray(directions)
        return self.each(lambda block: project(block, self.frame, directions)[0])

    def sums(self, weights: Array) -> Array:
        """Of w z, for each row w of weights."""
        return self.fold(lambda block, rows: self.frame.sums(block, np.ascontiguousarray(weights[:, rows])))

    def second_sums(self, weights: Array, center: Array) -> Array:
        """The lower triangle of the sum of w (z - center) (z - center)'."""
        centred = self.frame.moved(center)
        return self.fold(lambda block, rows: weighted_sums(block, centred, weights[None, rows], True)[1])


def thinned(chances: Array) -> Indices:
    """Rows kept in proportion to their chances, evenly and not at random, so that they are a sample of the inliers."""
    kept = chances >= 1
    doubtful = np.flatnonzero((chances > 0) & (chances < 1))
    if len(doubtful):
        order = doubtful[(chances[doubtful] * 2**16).astype(np.uint16).argsort(kind="stable")]  # a radix sort
        running = chances[order].cumsum()
        kept[order] = np.rint(running) > np.rint(running - chances[order])
    return kept.nonzero()[0]
