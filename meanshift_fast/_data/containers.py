"""What users hold, taken apart into numbers and what goes back on results: labels, coordinates and units."""

import numbers
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native.arrays import Array, Block


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing the module: if nobody has, the value is not one of its types."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "Series", "DataFrame")


def is_dask(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


@dataclass(frozen=True)
class Held:
    """Real numbers in a NumPy array, which may be masked, a Dask array, or an array on disk that is read by slicing."""

    values: Any
    columns: Sequence[object] | None = None
    unit: Any = None
    # The pandas or xarray object whose labels results get.
    labelled: Any = None


def held(data: Any, argument: str) -> Held:
    if type(data) is np.ndarray:
        return Held(_real(data, argument))
    if is_a(data, "xarray", "DataArray"):
        return replace(held(data.data, argument), labelled=data)
    if is_a(data, "astropy.utils.masked", "Masked"):
        inner = held(data.unmasked, argument)
        return replace(inner, values=np.ma.array(inner.values, mask=data.mask))
    if is_a(data, "astropy.units", "Quantity"):
        return Held(data.value, unit=data.unit)
    if is_a(data, "scipy.sparse", "sparray", "spmatrix") or is_a(data, "sparse", "SparseArray"):
        raise TypeError(f"{argument} is a sparse matrix, which centring would fill in; pass {argument}.toarray()")
    if is_pandas(data):
        return _pandas(data, argument)
    if is_a(data, "dask.dataframe", "Series", "DataFrame"):
        columns = _pandas(data._meta_nonempty, argument).columns  # checks the types
        return Held(data.astype(float).to_dask_array(), columns)
    if is_dask(data) and data.dtype.kind in "biuf":
        return Held(data)
    if is_a(data, "polars", "LazyFrame") or hasattr(data, "columns"):
        return _frame(data, argument)
    if isinstance(data, str | bytes | os.PathLike | Iterator | dict | set):
        raise TypeError(f"{argument} is a {type(data).__name__}, not an array; load its numbers into one first")
    if isinstance(data, list | tuple) and any(hasattr(row, "mask") or hasattr(row, "unit") for row in data):
        return _stacked([held(row, argument) for row in data])
    if is_a(data, "h5py", "Dataset") or is_a(data, "zarr", "Array"):
        return Held(data if data.dtype.kind in "biuf" else _real(data[...], argument))
    values = _real(_array(np.ma.getdata(data) if np.ma.isMaskedArray(data) else data, argument), argument)
    return Held(np.ma.array(values, mask=np.ma.getmask(data)) if np.ma.is_masked(data) else values)


def as_floats(values: Any) -> Array:
    """Loaded, with NaN for masked entries."""
    values = values.compute() if is_dask(values) else values[...]
    return np.ma.filled(np.asanyarray(values, float), np.nan)


def in_unit(value: Any, unit: Any, argument: str) -> Any:
    """A quantity's number in the data's unit. A plain number is taken to be in it already."""
    if not is_a(value, "astropy.units", "Quantity"):
        return value
    if not value.unit.is_equivalent(unit or ""):
        raise ValueError(f"{argument} is in {value.unit}, where {unit or 'no unit'} is expected")
    return value.to_value(unit or "")


def with_unit(values: Any, unit: Any, power: int = 1) -> Any:
    return values if unit is None else values << unit**power


def _stacked(rows: list[Held]) -> Held:
    unit = next((row.unit for row in rows if row.unit is not None), None)
    factors = [1 if row.unit is None else row.unit.to(unit) for row in rows]
    return Held(np.ma.stack([row.values * factor for row, factor in zip(rows, factors, strict=True)]), unit=unit)


def _pandas(data: Any, argument: str) -> Held:
    if data.ndim == 1:
        return Held(_real_column(np.asarray(data), argument, data.name or 0), labelled=data)
    if len(set(map(str, data.dtypes))) == 1:
        return Held(_real(np.asarray(data), argument, data.columns), data.columns, labelled=data)
    columns = (np.asarray(data.iloc[:, j]) for j in range(data.shape[1]))
    return Held(_side_by_side(columns, data.shape, argument, data.columns), data.columns, labelled=data)


def _frame(data: Any, argument: str) -> Held:
    """Any other data frame, through Narwhals."""
    import narwhals

    if is_a(data, "astropy.table", "Table"):
        return replace(_pandas(data.to_pandas(), argument), columns=list(data.colnames), labelled=None)
    frame = narwhals.from_native(data)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; pass {argument}.collect()")
    columns = (frame.get_column(name).to_numpy() for name in frame.columns)
    return Held(_side_by_side(columns, frame.shape, argument, frame.columns), frame.columns)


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
    # NumPy turns all of a list into text if one entry is, which would hide the column at fault.
    return np.asarray(data, dtype=object) if values.dtype.kind == "U" else values


def _real(values: Block, argument: str, names: Sequence[object] | None = None) -> Block:
    if values.dtype.kind in "biuf":
        return values
    if values.ndim != 2:
        return _real_column(values.ravel(), argument, 0).reshape(values.shape)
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
    advice = "split it into real and imaginary parts" if "complex" in found else "drop it, or convert it to numbers"
    raise ValueError(f"column {name!r} of {argument} holds {found} values, not real numbers; {advice}")
