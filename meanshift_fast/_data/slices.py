"""An array as many slices along some axes, each with its standard errors, read a block at a time."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.arrays import Array, Block
from .containers import Held, as_floats, held, in_unit, is_a, is_dask, is_pandas, with_unit
from .labels import Labels
from .missing import Policy, checked
from .progress import Progress
from .rows import ArrayRows, Rows

Index = tuple[slice, ...]


def axes_of(axis: Any, data: Held) -> tuple[int, ...]:
    ndim = len(data.values.shape)
    names = data.labelled.dims if is_a(data.labelled, "xarray", "DataArray") else ()
    names = ("index", "columns")[:ndim] if is_pandas(data.labelled) else names
    if axis is None:
        return tuple(range(ndim))
    given = [names.index(one) if one in names else one for one in (axis if isinstance(axis, tuple | list) else [axis])]
    if not all(
        isinstance(one, numbers.Integral) and not isinstance(one, bool) and -ndim <= int(one) < ndim for one in given
    ):
        raise ValueError(f"axis must be None, or axes of an array of shape {data.values.shape}, not {axis!r}")
    axes = tuple(sorted(one % ndim for one in given))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis names an axis twice: {axis!r}")
    return axes


def aligned(value: Any, like: Any, shape: tuple[int, ...], unit: Any, argument: str) -> Any:
    """The value's numbers, matched by label to ``like`` where both have labels, and broadcast without a copy."""
    if is_pandas(value) and is_pandas(like):
        value = _matched(value, like, argument)
    elif is_a(value, "xarray", "DataArray") and is_a(like, "xarray", "DataArray"):
        if not set(value.dims) <= set(like.dims):
            raise ValueError(f"{argument} has dimensions {value.dims}, where {like.dims} are expected")
        value = value.reindex_like(like).broadcast_like(like).transpose(*like.dims)
    given = held(value, argument)
    factor = 1 if given.unit is None else in_unit(1 * given.unit, unit, argument)
    values = given.values if factor == 1 else given.values * factor
    if tuple(values.shape) == shape:
        return values
    try:
        return np.broadcast_to(values if is_dask(values) else as_floats(values), shape)
    except ValueError as error:
        raise ValueError(f"{argument} has shape {values.shape}, which does not broadcast to {shape}") from error


def _matched(value: Any, like: Any, argument: str) -> Any:
    """A Series goes with a frame's columns, as in pandas, unless its labels are those of the rows."""
    if value.ndim > like.ndim:
        raise ValueError(f"{argument} has shape {value.shape}, which does not broadcast to {like.shape}")
    by_row = value.ndim < like.ndim and set(value.index) != set(like.columns)
    wanted = [like.index] if by_row else like.axes[-value.ndim :]
    for axis, (have, want) in enumerate(zip(value.axes, wanted, strict=True)):
        if not have.equals(want):
            if have.has_duplicates or not want.isin(have).all():
                raise ValueError(
                    f"the labels of {argument} do not match the data's; pass an array to match by position"
                )
            value = value.reindex(want, axis=axis)
    return value.to_frame() if by_row else value


def blocks(shape: tuple[int, ...], most: int) -> Iterator[Index]:
    """Indices that cover an array in C order, with at most ``most`` entries each."""
    split = next((axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most), None)
    if split is None or 0 in shape:
        yield tuple(slice(0, size) for size in shape)
        return
    step, tail = most // math.prod(shape[split + 1 :]), tuple(slice(0, size) for size in shape[split + 1 :])
    for head in np.ndindex(shape[:split]):
        for start in range(0, shape[split], step):
            yield (*(slice(i, i + 1) for i in head), slice(start, min(start + step, shape[split])), *tail)


@dataclass(frozen=True)
class Slices:
    values: Any
    errors: Any  # of the same shape, or None
    axes: tuple[int, ...]
    policy: Policy
    origin: tuple[int, ...] | None = None  # if this is a chunk of a larger array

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

    def _whole_index(self, kept: Index, along: Index | None = None) -> Index:
        along = along or tuple(slice(0, self.values.shape[axis]) for axis in self.axes)
        parts = dict(zip(self.kept_axes + self.axes, kept + along, strict=True))
        return tuple(parts[axis] for axis in sorted(parts))

    def _read(self, index: Index) -> tuple[Array, Array | None]:
        origin = tuple(part.start + first for part, first in zip(index, self.origin or (0,) * len(index), strict=True))
        return checked(self.values[index], None if self.errors is None else self.errors[index], self.policy, origin)

    def block(self, kept: Index) -> tuple[Array, Array | None]:
        """The values and errors of these slices, a slice to a row."""
        order, shape = self.kept_axes + self.axes, (math.prod(part.stop - part.start for part in kept), self.length)
        values, errors = self._read(self._whole_index(kept))
        return values.transpose(order).reshape(shape), None if errors is None else errors.transpose(order).reshape(
            shape
        )

    def rows(self, kept: tuple[int, ...], workers: int, progress: Progress) -> Rows:
        """One slice, however long, as rows of a value and its error."""
        index = tuple(slice(i, i + 1) for i in kept)
        if is_dask(self.values):
            from .dask_rows import slice_rows

            index = self._whole_index(index)
            return slice_rows(self.values, self.errors, self.policy, index, progress)
        rows = ArrayRows(_OneSlice(self, index), workers, progress)
        rows.omit_missing()
        return rows


class _OneSlice:
    """Reads like a matrix with a row for each value of the slice, in C order."""

    def __init__(self, slices: Slices, kept: Index) -> None:
        self._slices, self._kept = slices, kept
        self._extent = tuple(slices.values.shape[axis] for axis in slices.axes)
        self.shape = (slices.length, 1 + (slices.errors is not None))

    def __getitem__(self, rows: slice) -> Block:
        pieces = [
            np.column_stack([part.ravel() for part in self._slices._read(index) if part is not None])
            for along in _boxes(self._extent, rows.start, min(rows.stop, self.shape[0]))
            for index in [self._slices._whole_index(self._kept, along)]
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


@dataclass(frozen=True)
class Layout:
    """How results go back: their shape, and the labels and unit that they get. It holds no data."""

    axes: tuple[int, ...]
    shape: tuple[int, ...]  # of the data
    keepdims: bool
    unit: Any
    template: Any  # a pandas or xarray object in the shape of the results, or None

    @classmethod
    def of(cls, data: Held, axes: tuple[int, ...], keepdims: bool) -> "Layout":
        shape, like, template = tuple(data.values.shape), data.labelled, None
        empty = np.broadcast_to(False, [size for axis, size in enumerate(shape) if axis not in axes])
        if is_pandas(like) and empty.ndim == 1 and not keepdims:
            import pandas

            template = pandas.Series(empty, like.axes[1 - axes[0]] if axes else like.index)
        elif is_a(like, "xarray", "DataArray"):
            gone = {like.dims[axis] for axis in axes}
            coords = {name: value for name, value in like.coords.items() if not gone & set(value.dims)}
            template = type(like)(empty, coords, [dim for dim in like.dims if dim not in gone], like.name)
            template = template.expand_dims([like.dims[axis] for axis in axes], list(axes)) if keepdims else template
        return cls(axes, shape, keepdims, data.unit, template)

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(
            1 if axis in self.axes else size
            for axis, size in enumerate(self.shape)
            if self.keepdims or axis not in self.axes
        )

    def order_of(self, data: Held) -> Any:
        """The index that puts results in the order of other data's labels."""
        if is_pandas(self.template) and is_pandas(data.labelled) and self.axes:
            wanted = Labels(data.labelled.axes[1 - self.axes[0]])
            return wanted.positions_in(Labels(self.template.index), "the fit")
        return ...

    def result(self, values: Any, has_unit: bool = False) -> Any:
        values = values.reshape(self.result_shape)
        return relabelled(values, self.template, self.unit if has_unit else None)


def relabelled(values: Any, like: Any, unit: Any = None) -> Any:
    """The values with the labels of a pandas or xarray object of their shape. A lone value becomes a plain number."""
    if is_pandas(like):
        return type(like)(values, *like.axes)
    if like is not None:
        return type(like)(with_unit(values, unit), like.coords, like.dims, like.name)
    return with_unit(values if values.ndim else values.item(), unit)
