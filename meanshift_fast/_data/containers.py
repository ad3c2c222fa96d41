"""What users hold, taken apart into numbers and what goes back on results: labels, coordinates and units."""

import datetime
import numbers
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native.arrays import Array, Block
from .kinds import is_a, is_dask, is_pandas, is_xarray
from .units import SECONDS, converted, known


class NotNumbers(ValueError):
    def __init__(self, where: str, kind: str) -> None:
        super().__init__(where, kind)
        self.where = where
        self.kind = kind

    def __str__(self) -> str:
        advice = "drop it, or convert it to numbers"
        if "complex" in self.kind:
            advice = "split it into real and imaginary parts"
        return f"{self.where} holds {self.kind} values, not real numbers; {advice}"


@dataclass(frozen=True)
class Held:
    """Real numbers in a NumPy array, which may be masked, a Dask array, or an array on disk that is read by slicing."""

    values: Any
    columns: Sequence[object] | None = None
    unit: Any = None
    # The pandas or xarray object whose labels results get.
    labelled: Any = None
    lazy_index: Any = None  # of a Dask frame
    column_units: dict[Any, Any] | None = None  # of a table whose columns do not share one

    @property
    def names(self) -> list[Any]:
        """The labels along each axis, or None."""
        if is_xarray(self.labelled):
            return [self.labelled.indexes.get(dim) for dim in self.labelled.dims]
        if is_pandas(self.labelled):
            return list(self.labelled.axes)
        return [self.columns if axis == 1 else None for axis in range(len(self.values.shape))]

    def resized(self, axis: int, size: int) -> "Held":
        """Stands for results that have this size along the axis."""
        shape = [size if k == axis else own for k, own in enumerate(self.values.shape)]
        columns = None if axis == 1 else self.columns
        return Held(np.broadcast_to(False, shape), columns, self.unit, column_units=self.column_units)

    def in_units(self, units: dict[Any, Any] | None, unit: Any, argument: str) -> Any:
        """The numbers of each column in its own of these units; or else all in the one."""
        if self.columns is None or not (units or self.column_units):
            return converted(self.values, self.unit, unit, argument)
        own = self.column_units or dict.fromkeys(self.columns, self.unit)
        wanted = units or dict.fromkeys(self.columns, unit)
        columns = [
            converted(as_floats(self.values[:, j]), own[name], wanted.get(name, own[name]), f"column {name!r}")
            for j, name in enumerate(self.columns)
        ]
        return np.column_stack(columns)

    def sized(self) -> "Held":
        """With the sizes of Dask's chunks known."""
        unknown = is_dask(self.values) and np.isnan(self.values.shape).any()
        return replace(self, values=self.values.copy().compute_chunk_sizes()) if unknown else self


def held(data: Any, argument: str) -> Held:
    """The one reader of every argument that holds numbers."""
    if type(data) is np.ndarray and data.dtype.names is None:
        return _durations(data) if data.dtype.kind == "m" else Held(_real(data, argument))
    if isinstance(data, np.timedelta64 | datetime.timedelta):
        return Held(np.asarray(data / np.timedelta64(1, "s"), float), unit=SECONDS)
    if is_a(data, "astropy.nddata", "NDUncertainty"):
        deviations = data.represent_as(sys.modules["astropy.nddata"].StdDevUncertainty)
        return replace(held(deviations.array, argument), unit=known(deviations.unit))
    if is_xarray(data):
        columns = data.indexes.get(data.dims[1]) if data.ndim == 2 else None
        return replace(held(data.data, argument), labelled=data, columns=None if columns is None else list(columns))
    if is_a(data, "astropy.utils.masked", "Masked"):
        return _masked(held(data.unmasked, argument), data.mask)
    if is_a(data, "astropy.units", "Quantity"):
        return replace(held(data.value, argument), unit=known(data.unit))
    if is_a(data, "pint", "Quantity"):
        return replace(held(data.magnitude, argument), unit=data.units)
    if is_a(data, "astropy.table", "Column", "MaskedColumn") or is_a(data, "astropy.nddata", "NDData"):
        return _masked(replace(held(data.data, argument), unit=known(data.unit)), getattr(data, "mask", None))
    if is_a(data, "scipy.sparse", "sparray", "spmatrix") or is_a(data, "sparse", "SparseArray"):
        raise TypeError(f"{argument} is a sparse matrix, which centring would fill in; pass {argument}.toarray()")
    if is_pandas(data):
        return _pandas(data, argument)
    if is_a(data, "dask.dataframe", "Series", "DataFrame"):
        columns = _pandas(data._meta_nonempty, argument).columns  # checks the types
        return Held(data.astype(float).to_dask_array(), columns, lazy_index=data.index)
    if is_dask(data) and data.dtype.kind in "biuf":
        return Held(data)
    if fields := getattr(getattr(data, "dtype", None), "names", None):  # astropy's tables, and records of any make
        return _fields(data, list(fields), argument)
    if is_a(data, "polars", "LazyFrame") or hasattr(data, "columns"):
        return _frame(data, argument)
    if isinstance(data, str | bytes | os.PathLike | Iterator | dict | set):
        raise TypeError(f"{argument} is a {type(data).__name__}, not an array; load its numbers into one first")
    if isinstance(data, list | tuple) and any(map(_is_more_than_numbers, data)):
        return _stacked([held(row, argument) for row in data], argument)
    if is_a(data, "h5py", "Dataset") or is_a(data, "zarr", "Array"):
        return Held(data if data.dtype.kind in "biuf" else _real(data[...], argument))
    values = _array(np.ma.getdata(data) if np.ma.isMaskedArray(data) else data, argument)
    return _masked(held(values, argument), np.ma.getmask(data) if np.ma.isMaskedArray(data) else None)


def lazy_index_of(data: Any) -> Any:
    return data.index if is_a(data, "dask.dataframe", "Series", "DataFrame") else None


def as_floats(values: Any) -> Array:
    """Loaded, with NaN for masked entries."""
    values = values.compute() if is_dask(values) else values[...]
    return np.ma.filled(np.asanyarray(values, float), np.nan)


def _durations(values: Block) -> Held:
    return Held(values / np.timedelta64(1, "s"), unit=SECONDS)


def _is_more_than_numbers(row: Any) -> bool:
    return type(row) not in (float, int, list) and any(hasattr(row, name) for name in ("mask", "unit", "units", "dask"))


def _masked(data: Held, mask: Any) -> Held:
    return replace(data, values=np.ma.array(data.values, mask=mask)) if np.any(mask) else data


def _stacked(rows: list[Held], argument: str) -> Held:
    unit = next((row.unit for row in rows if row.unit is not None), None)
    values = [converted(row.values, row.unit, unit, argument) for row in rows]
    return Held(np.stack(values) if any(map(is_dask, values)) else np.ma.stack(values), unit=unit)


def _fields(data: Any, names: list[str], argument: str) -> Held:
    """The columns keep their own numbers. Only a unit that they all share is that of the whole."""
    columns = [held(data[name], f"column {name!r} of {argument}") for name in names]
    if wide := [name for name, column in zip(names, columns, strict=True) if column.values.ndim != 1]:
        raise ValueError(f"column {wide[0]!r} of {argument} holds arrays, not numbers; drop it")
    unit = columns[0].unit if len({str(column.unit) for column in columns}) == 1 else None
    values = np.ma.stack([column.values for column in columns], axis=1)
    units = {name: column.unit for name, column in zip(names, columns, strict=True)}
    is_mixed = unit is None and any(own is not None for own in units.values())
    return _masked(Held(values.data, names, unit, column_units=units if is_mixed else None), values.mask)


def _frame(data: Any, argument: str) -> Held:
    """Any other data frame, through Narwhals."""
    import narwhals

    frame = narwhals.from_native(sys.modules["pyarrow"].table(data) if is_a(data, "pyarrow", "RecordBatch") else data)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; pass {argument}.collect()")
    columns = (frame.get_column(name).to_numpy() for name in frame.columns)
    return Held(_side_by_side(columns, frame.shape, argument, frame.columns), frame.columns)


def _pandas(data: Any, argument: str) -> Held:
    if {dtype.kind for dtype in ([data.dtype] if data.ndim == 1 else data.dtypes)} == {"m"}:
        return replace(_durations(np.asarray(data)), columns=getattr(data, "columns", None), labelled=data)
    if data.ndim == 1:
        return Held(_real_column(np.asarray(data), argument, data.name or 0), labelled=data)
    if len(set(map(str, data.dtypes))) == 1:
        return Held(_real(np.asarray(data), argument, data.columns), data.columns, labelled=data)
    columns = (np.asarray(data.iloc[:, j]) for j in range(data.shape[1]))
    return Held(_side_by_side(columns, data.shape, argument, data.columns), data.columns, labelled=data)


def _side_by_side(columns: Iterator[Block], shape: tuple[int, ...], argument: str, names: Sequence[object]) -> Array:
    values = np.empty(shape, order="F")
    for j, (column, name) in enumerate(zip(columns, names, strict=True)):
        values[:, j] = _real_column(column, argument, name)
    return values


def _array(data: Any, argument: str) -> Block:
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} is not rectangular; give every row the same length") from error
    if values.dtype.kind == "O" and values.size and all(isinstance(each, datetime.timedelta) for each in values.flat):
        return values.astype("m8[us]")
    # NumPy turns all of a list into text if one entry is, which would hide the column at fault.
    return np.asarray(data, dtype=object) if values.dtype.kind == "U" else values


def _real(values: Block, argument: str, names: Sequence[object] | None = None) -> Block:
    if values.dtype.kind in "biuf":
        return values
    if values.ndim != 2:
        return _real_column(values.ravel(), argument, None).reshape(values.shape)
    return _side_by_side(iter(values.T), values.shape, argument, range(values.shape[1]) if names is None else names)


def _real_column(column: Block, argument: str, name: object) -> Block:
    if column.dtype.kind in "biuf":
        return column
    found = str(column.dtype)
    if column.dtype.kind == "O":
        absent = (type(None), type(getattr(sys.modules.get("pandas"), "NA", None)))
        strangers = [
            kind.__name__
            for kind in set(map(type, column))
            if not issubclass(kind, (numbers.Number, np.bool_, *absent))
            or issubclass(kind, complex | np.complexfloating | np.timedelta64)
        ]
        if not strangers:
            return np.array([np.nan if isinstance(value, absent) else float(value) for value in column])
        found = min(strangers)
    raise NotNumbers(argument if name is None else f"column {name!r} of {argument}", found)
