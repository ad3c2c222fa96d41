"""An array as many slices along some axes, each with its standard errors, read a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.arrays import Array, Block
from .kinds import is_dask
from .missing import Policy, checked
from .progress import Progress
from .rows import ArrayRows, Rows

Index = tuple[slice, ...]


def blocks(shape: tuple[int, ...], most: int) -> Iterator[Index]:
    """Indices that cover an array in C order, with at most ``most`` entries each."""
    split = next((axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most), None)
    if split is None or 0 in shape:
        yield tuple(slice(0, size) for size in shape)
        return
    step = most // math.prod(shape[split + 1 :])
    tail = tuple(slice(0, size) for size in shape[split + 1 :])
    for head in np.ndindex(shape[:split]):
        for start in range(0, shape[split], step):
            yield (*(slice(i, i + 1) for i in head), slice(start, min(start + step, shape[split])), *tail)


@dataclass(frozen=True)
class Slices:
    values: Any
    errors: Any  # of the same shape, or None
    axes: tuple[int, ...]
    policy: Policy
    origin: tuple[Any, ...] | None = None  # if this is a piece of a larger array: its first place, or all, on each axis
    excused: Any = None  # a mask along the axes, of values that are left out whatever they are

    @property
    def kept_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.values.shape)) if axis not in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the results."""
        return tuple(self.values.shape[axis] for axis in self.kept_axes)

    @property
    def length(self) -> int:
        return math.prod(self.values.shape[axis] for axis in self.axes)

    def whole_index(self, kept: Index, along: tuple[Any, ...] | None = None) -> tuple[Any, ...]:
        along = along or tuple(slice(0, self.values.shape[axis]) for axis in self.axes)
        parts = dict(zip(self.kept_axes + self.axes, kept + along, strict=True))
        return tuple(parts[axis] for axis in sorted(parts))

    def _read(self, index: Index) -> tuple[Array, Array | None]:
        piece = self.piece(index)
        values = piece.values.compute() if is_dask(piece.values) else piece.values
        if self.excused is not None:
            mask = np.broadcast_to(np.expand_dims(self.excused, self.kept_axes), values.shape)
            values = np.ma.array(values, mask=np.ma.getmaskarray(values) | mask)
        return checked(values, piece.errors, self.policy, piece.origin or ())

    def piece(self, index: tuple[Any, ...]) -> "Slices":
        """Read, unless it is lazy. Along one axis, the index may be an array."""
        firsts: tuple[Any, ...] = self.origin or (0,) * len(index)
        origin = tuple(
            first[part] if np.ndim(first) else first + (part.start if isinstance(part, slice) else part)
            for part, first in zip(index, firsts, strict=True)
        )
        errors = None if self.errors is None else self.errors[index]
        return Slices(self.values[index], errors, self.axes, self.policy, origin)

    def block(self, kept: Index) -> tuple[Array, Array | None]:
        """The values and errors of these slices, a slice to a row."""
        order = self.kept_axes + self.axes
        shape = (math.prod(part.stop - part.start for part in kept), self.length)
        values, errors = self._read(self.whole_index(kept))
        return values.transpose(order).reshape(shape), None if errors is None else errors.transpose(order).reshape(
            shape
        )

    def rows(self, kept: tuple[int, ...], workers: int, progress: Progress) -> Rows:
        """One slice, however long, as rows of a value and its error."""
        index = tuple(slice(i, i + 1) for i in kept)
        if is_dask(self.values):
            from .dask_rows import slice_rows

            index = self.whole_index(index)
            return slice_rows(self.values, self.errors, self.policy, index, progress)
        rows = ArrayRows(_OneSlice(self, index), workers, progress)
        rows.omit_missing()
        return rows


class _OneSlice:
    """Reads like a matrix with a row for each value of the slice, in C order."""

    def __init__(self, slices: Slices, kept: Index) -> None:
        self._slices = slices
        self._kept = kept
        self._extent = tuple(slices.values.shape[axis] for axis in slices.axes)
        self.shape = (slices.length, 1 + (slices.errors is not None))

    def __getitem__(self, rows: slice) -> Block:
        pieces = [
            np.column_stack([part.ravel() for part in self._slices._read(index) if part is not None])
            for along in _boxes(self._extent, rows.start, min(rows.stop, self.shape[0]))
            for index in [self._slices.whole_index(self._kept, along)]
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty((0, self.shape[1]))])


def _boxes(shape: tuple[int, ...], start: int, stop: int) -> Iterator[Index]:
    """The few boxes that make up a range of an array's entries in C order."""
    inner = math.prod(shape[1:])
    while start < stop:
        first, offset = divmod(start, inner)
        whole = 0 if offset else (stop - start) // inner
        if whole:
            yield (slice(first, first + whole), *(slice(0, size) for size in shape[1:]))
            start += whole * inner
        else:
            end = min(stop - first * inner, inner)
            yield from ((slice(first, first + 1), *box) for box in _boxes(shape[1:], offset, end))
            start = first * inner + end
