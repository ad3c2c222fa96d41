"""The one way in which stages reach the data: run a task on each block of rows, and combine the results in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from .._native.arrays import Array, Block, Indices, Mask
from .progress import Progress
from .threads import map_in_order

T = TypeVar("T")

# A block's values fit the last-level cache, and its arithmetic outweighs the Python call that starts it.
BLOCK_VALUES = 2**20
# This bounds the per-row temporaries of narrow data.
MAX_BLOCK_ROWS = 2**17
# A block must do more work than it takes to add its d by d result to the total.
MIN_BLOCK_ROWS = 2**11
# Blocks of wider rows shrink again, to bound their memory and the wait after Ctrl-C.
MAX_BLOCK_VALUES = 2**21
NONE_OPTIONAL = slice(0, 0)


def add(left: Any, right: Any) -> Any:
    """The sum of two results, or of two tuples of results entry by entry."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


class Rows(ABC):
    """The usable rows of a table. The others are already left out of n and of every block."""

    n: int
    d: int
    n_omitted: int
    present: Indices = np.empty(0, np.intp)  # cells in each column, once missing ones have been looked for
    has_gaps: bool = False  # whether any usable row lacks a cell
    workers: int = 1

    @abstractmethod
    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        """Combine task(block, index of its first row) over all blocks."""

    def whole(self) -> Block:
        """All rows as one array, without a copy where possible."""
        return self.take(np.arange(self.n))

    def sum(self, task: Callable[[Block], T]) -> T:
        return self.fold(lambda block, _: task(block))

    def each(self, task: Callable[[Block], Array]) -> Array:
        """The task's results for all rows, joined along their last axis."""
        return np.concatenate(self.sum(lambda block: [task(block)]), axis=-1)

    def take(self, indices: Indices) -> Array:
        """The rows at the sorted indices. That may need no pass, and the others then still await ``check``."""

        def pick(block: Block, start: int) -> list[Block]:
            first, last = np.searchsorted(indices, (start, start + len(block)))
            return [block[indices[first:last] - start]]

        return np.concatenate(self.fold(pick), dtype=float)

    def sample(self, size: int, rng: np.random.Generator) -> Block:
        """At most ``size`` rows, drawn without replacement. They may be the user's own array."""
        return as_block(self.whole()) if self.n <= size else self.take(self._draw(size, rng))

    def check(self) -> None:  # noqa: B027  (most rows are checked when they are made)
        """Raise at a missing value, unless a pass has looked for them."""

    def where(self, chosen: Callable[[Block], Mask]) -> "Rows":
        """The rows that the function picks from each block. Counting them takes a pass."""
        return _Chosen(self, chosen)

    def present_in(self, column: int) -> "Rows":
        if self.has_gaps and self.present[column] < self.n:
            return self.where(lambda block: np.isfinite(block[:, column]))
        return self

    def _draw(self, size: int, rng: np.random.Generator) -> Indices:
        return np.sort(rng.choice(self.n, size, replace=False))


class _Chosen(Rows):
    def __init__(self, rows: Rows, chosen: Callable[[Block], Mask]) -> None:
        self._rows = rows
        self._chosen = chosen
        self.d = rows.d
        self.workers = rows.workers
        counts: list[tuple[int, int]] = rows.fold(lambda block, at: [(at, int(chosen(block).sum()))])
        starts = [0, *accumulate(count for _, count in counts)]
        self._starts = {old: new for (old, _), new in zip(counts, starts, strict=False)}
        self.n = starts[-1]

    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        chosen, starts = self._chosen, self._starts  # so that the task does not carry the rows to a cluster
        return self._rows.fold(lambda block, start: task(block[chosen(block)], starts[start]), combine)


def as_block(values: Block) -> Block:
    block = np.asanyarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    return block if block.flags.aligned else block.copy()


def usable(finite: Mask, optional: slice) -> Mask:
    """The rows that have one of the optional cells, if there are such, and all of the others."""
    complete = finite[:, : optional.start].all(axis=1) & finite[:, optional.stop :].all(axis=1)
    return np.asarray(complete & finite[:, optional].any(axis=1) if optional.stop else complete)


def census(block: Block, optional: slice) -> tuple[int, Indices]:
    """The usable rows, and their present cells in each column."""
    finite = np.isfinite(block)
    if finite.all():
        return len(block), np.full(block.shape[1], len(block))
    rows = usable(finite, optional)
    return int(rows.sum()), np.count_nonzero(finite if rows.all() else finite[rows], axis=0)


def missing_value_error(row: int, column: object, value: float) -> ValueError:
    return ValueError(
        f"the data have a missing or infinite value ({value}) at row {row}, column {column!r}; "
        'remove it, or pass nan_policy="omit" where that is an option'
    )


class Stored:
    """Some columns of an HDF5 or Zarr array. Selecting columns reads nothing; a range of rows does."""

    def __init__(self, source: Any, columns: Indices | None = None) -> None:
        self._source = source
        self._columns = np.arange(source.shape[1] if len(source.shape) > 1 else 1) if columns is None else columns
        self.shape = (source.shape[0], len(self._columns))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            return self if index[1] is None else Stored(self._source, self._columns[index[1]])
        rows = np.asarray(self._source[index])
        return rows.reshape(len(rows), -1 if len(rows) else self._columns.max() + 1)[:, self._columns]


class SideBySide:
    """Two tables, joined a block at a time. That is how responses and standard errors travel with their rows."""

    def __init__(self, left: Any, right: Any) -> None:
        self._parts = (left, right)
        self.shape = (left.shape[0], left.shape[1] + right.shape[1])
        self.is_in_memory = all(map(is_in_memory, self._parts))

    def __getitem__(self, rows: slice | Indices) -> Block:
        return np.concatenate([part[rows] for part in self._parts], axis=1)


def is_in_memory(values: Any) -> bool:
    return isinstance(values, np.ndarray) or getattr(values, "is_in_memory", False)


class ArrayRows(Rows):
    """Rows of whatever gives an array for a range of them, in blocks that are the same for any workers."""

    def __init__(self, values: Any, workers: int = 1, progress: Progress | None = None) -> None:
        self.n, self.d = values.shape
        self.n_omitted = 0
        self._optional = NONE_OPTIONAL
        self._values = values
        self.workers = workers
        self._progress = progress or Progress()
        size = min(max(BLOCK_VALUES // self.d, MIN_BLOCK_ROWS), MAX_BLOCK_ROWS, max(MAX_BLOCK_VALUES // self.d, 1))
        self._block_rows = size
        self._starts = [*range(0, self.n, size), self.n]
        self._unchecked_columns: Sequence[object] | None = None
        self._only_block: Block | None = None  # small data are read, converted and checked once

    def refuse_missing(self, columns: Sequence[object]) -> None:
        """Make the next pass raise at a missing value; it has each block in the cache anyway."""
        self._unchecked_columns = columns

    def omit_missing(self, optional: slice = NONE_OPTIONAL) -> None:
        """Leave out the rows that are not `usable`."""
        counts, present = zip(*self._each(lambda index: census(self._raw(index), optional)), strict=True)
        self._starts = [0, *accumulate(counts)]
        self._optional = optional
        self.present = np.sum(present, axis=0)
        self.n, self.has_gaps = self._starts[-1], bool((self.present < self._starts[-1]).any())
        self.n_omitted = self._values.shape[0] - self.n

    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        if self._only_block is not None:
            self._progress.start_pass(self.n)
            total = task(self._only_block, 0)
            self._progress.advance(self.n)
            return total
        total = reduce(combine, self._each(lambda index: task(self._block(index), self._starts[index])))
        self._unchecked_columns = None
        return total

    def whole(self) -> Block:
        if self.n_omitted:
            return self.take(np.arange(self.n))
        self.check()
        return self._values[0 : self.n]

    def take(self, indices: Indices) -> Array:
        if self.n_omitted or not is_in_memory(self._values):
            return super().take(indices)
        some = np.asarray(self._values[indices], float)
        if not np.isfinite(some).all():
            self.check()
        return some

    def check(self) -> None:
        if self._unchecked_columns is not None:
            self.sum(len)

    def completeness(self) -> Mask:
        return np.concatenate(list(self._each(lambda index: usable(np.isfinite(self._raw(index)), self._optional))))

    def _each(self, task: Callable[[int], T]) -> Iterator[T]:
        self._progress.start_pass(self._values.shape[0])
        for result in map_in_order(task, range(len(self._starts) - 1), self.workers):
            self._progress.advance(self._block_rows)
            yield result

    def _raw(self, index: int) -> Block:
        return as_block(self._values[index * self._block_rows : (index + 1) * self._block_rows])

    def _block(self, index: int) -> Block:
        block = self._raw(index)
        if self._unchecked_columns is not None and not np.isfinite(block).all():
            row, column = np.argwhere(~np.isfinite(block))[0]
            raise missing_value_error(self._starts[index] + row, self._unchecked_columns[column], block[row, column])
        if len(block) > self._starts[index + 1] - self._starts[index]:
            block = block[usable(np.isfinite(block), self._optional)]
        if len(self._starts) == 2:
            self._only_block = block
        return block
