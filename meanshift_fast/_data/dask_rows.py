"""Rows of a Dask array: each chunk runs the in-memory machinery where it lives."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import dask.array
import numpy as np

from .._native.arrays import Block, Indices, Mask
from .kinds import is_dask
from .missing import Policy, checked, checked_errors
from .progress import Progress
from .rows import NONE_OPTIONAL, ArrayRows, Rows, add, census, missing_value_error, usable
from .threads import single_blas_thread

T = TypeVar("T")

# Partial results are combined on the cluster in groups of this many, so that only one comes back.
FAN_IN = 8


def _plain(chunk: Block) -> Block:
    return np.ma.filled(chunk.astype(float), np.nan) if np.ma.is_masked(chunk) else np.asarray(chunk)


def _completeness(chunk: Block, optional: slice) -> Mask:
    return usable(np.isfinite(_plain(chunk)), optional)


def _census(chunk: Block, optional: slice) -> tuple[int, int, Indices, tuple[int, int, float] | None]:
    """(rows, usable rows, their present cells, the first missing value's row, column and value)."""
    chunk = _plain(chunk)
    count, present = census(chunk, optional)
    if (present == len(chunk)).all():
        return len(chunk), count, present, None
    row, column = divmod(int(np.isfinite(chunk).argmin()), chunk.shape[1])
    return len(chunk), count, present, (row, column, chunk[row, column])


def _fold_chunk(
    chunk: Block, start: int, omit: bool, optional: slice, task: Callable[[Block, int], T], combine: Callable[[T, T], T]
) -> T:
    rows = ArrayRows(_plain(chunk))
    if omit:
        rows.omit_missing(optional)
    with single_blas_thread:
        return rows.fold(lambda block, offset: task(block, start + offset), combine)


class DaskRows(Rows):
    def __init__(
        self, values: Any, columns: Sequence[object], omit: bool, progress: Progress, optional: slice = NONE_OPTIONAL
    ) -> None:
        chunks = (values.rechunk({1: -1}) if values.numblocks[1] > 1 else values).to_delayed().ravel()
        self.d = values.shape[1]
        self.n = 0
        self.n_omitted = 0
        self._progress = progress
        self._all_chunks = chunks
        self._optional = optional
        self._chunks: list[tuple[Any, int, bool]] = []
        censuses = dask.compute(*(dask.delayed(_census)(chunk, optional) for chunk in chunks))
        for chunk, (size, complete, _, missing) in zip(chunks, censuses, strict=True):
            if missing and not omit:
                raise missing_value_error(self.n + missing[0], columns[missing[1]], missing[2])
            if complete:
                self._chunks.append((chunk, self.n, complete < size))
            self.n += complete
            self.n_omitted += size - complete
        self.present = np.sum([each[2] for each in censuses], axis=0)
        self.has_gaps = bool((self.present < self.n).any())

    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        self._progress.start_pass(self.n)
        run = dask.delayed(partial(_fold_chunk, task=task, combine=combine))
        gather = dask.delayed(reduce)
        results = [run(*chunk, self._optional) for chunk in self._chunks]
        while len(results) > 1:
            results = [gather(combine, results[i : i + FAN_IN]) for i in range(0, len(results), FAN_IN)]
        total = results[0].compute()
        self._progress.advance(self.n)
        return total

    def whole(self) -> Block:
        return self.take(np.arange(self.n))

    def completeness(self) -> Mask:
        tasks = (dask.delayed(_completeness)(chunk, self._optional) for chunk in self._all_chunks)
        return np.concatenate(dask.compute(*tasks))


def _chunks_of(values: Any, errors: Any) -> Iterator[tuple[tuple[int, ...], Any, Any]]:
    """Each chunk's origin, and its values and errors as delayed objects."""
    chunks = values.to_delayed()
    error_chunks = None if errors is None else dask.array.asanyarray(errors).rechunk(values.chunks).to_delayed()
    starts = [np.cumsum((0, *sizes)).tolist() for sizes in values.chunks]
    for index in np.ndindex(chunks.shape):
        origin = tuple(along[i] for along, i in zip(starts, index, strict=True))
        yield origin, chunks[index], None if error_chunks is None else error_chunks[index]


def _checked_errors(errors: Block, policy: Policy, block_info: Any) -> Block:
    return checked_errors(errors, policy, (block_info[0]["array-location"][0][0],))


def lazily_checked_errors(errors: Any, policy: Policy) -> Any:
    return errors.map_blocks(_checked_errors, policy, meta=np.empty(0))


def side_by_side(left: Any, right: Any) -> Any:
    """In the chunks of the first that has any."""
    chunks = (left if is_dask(left) else right).chunks[0]
    parts = (
        part if is_dask(part) else dask.array.from_array(part[0 : part.shape[0]], name=False) for part in (left, right)
    )
    return dask.array.hstack([part.rechunk((chunks, -1)) for part in parts if part.shape[1]])


def _as_rows(values: Block, errors: Block | None, policy: Policy, origin: tuple[int, ...]) -> Block:
    return np.column_stack([part.ravel() for part in checked(values, errors, policy, origin) if part is not None])


def slice_rows(values: Any, errors: Any, policy: Policy, index: tuple[slice, ...], progress: Progress) -> Rows:
    """One long slice, left in its chunks."""
    errors, width = None if errors is None else errors[index], 1 + (errors is not None)
    pieces = [
        dask.delayed(_as_rows)(chunk, own, policy, tuple(np.add(origin, [part.start for part in index])))
        for origin, chunk, own in _chunks_of(values[index], errors)
    ]
    values = dask.array.concatenate([dask.array.from_delayed(piece, (np.nan, width), float) for piece in pieces])
    return DaskRows(values, range(width), True, progress)
