"""One argument matched to another: by label and dimension name where both have them, and in its unit."""

import numbers
from collections.abc import Sized
from typing import Any

import numpy as np

from .containers import Held, as_floats, held, lazy_index_of
from .kinds import is_a, is_dask, is_pandas, is_xarray
from .labels import Labels
from .units import converted, of_difference


def axes_of(axis: Any, data: Held) -> tuple[int, ...]:
    ndim = len(data.values.shape)
    names = data.labelled.dims if is_xarray(data.labelled) else ()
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


def aligned(value: Any, like: Held, unit: Any, argument: str) -> Any:
    """A spread's numbers in the unit, matched to ``like`` and broadcast to its shape without a copy."""
    value = in_lazy_order(value, like.labelled, like.lazy_index, argument)
    given = held(matched(value, like.labelled, argument), argument).sized()
    shape = tuple(like.values.shape)
    values = converted(given.values, of_difference(given.unit), unit, argument)
    if given.labelled is None or like.labelled is None:
        order = Labels(like.columns).positions_in(Labels(given.columns), argument)
        values = values if order == slice(None) else values[:, order]
    if tuple(values.shape) == shape:
        return values
    try:
        return np.broadcast_to(values if is_dask(values) else as_floats(values), shape)
    except ValueError as error:
        raise ValueError(f"{argument} has shape {values.shape}, which does not broadcast to {shape}") from error


def matched(value: Any, like: Any, argument: str) -> Any:
    """A pandas or xarray object in the order of another's labels."""
    if is_pandas(value) and is_pandas(like):
        return _by_index(value, like, argument)
    if not (is_xarray(value) and is_xarray(like)):
        return value
    if not set(value.dims) <= set(like.dims):
        raise ValueError(f"{argument} has dimensions {value.dims}, where {like.dims} are expected")
    if not all(like.indexes[dim].isin(value.indexes[dim]).all() for dim in set(value.indexes) & set(like.indexes)):
        raise _other_labels(argument)
    return value.reindex_like(like).broadcast_like(like).transpose(*like.dims)


def _by_index(value: Any, like: Any, argument: str) -> Any:
    """A Series goes with a frame's columns, as in pandas, unless its labels are those of the rows."""
    if value.ndim > like.ndim:
        raise ValueError(f"{argument} has shape {value.shape}, which does not broadcast to {like.shape}")
    by_row = value.ndim < like.ndim and set(value.index) != set(like.columns)
    for axis, want in enumerate([like.index] if by_row else like.axes[-value.ndim :]):
        value = reindexed(value, want, axis, argument)
    return value.to_frame() if by_row else value


def reindexed(value: Any, want: Any, axis: int, argument: str) -> Any:
    have = value.axes[axis]
    if have.equals(want):
        return value
    if have.has_duplicates or not want.isin(have).all():
        raise _other_labels(argument)
    return value.reindex(want, axis=axis)


def _other_labels(argument: str) -> ValueError:
    return ValueError(f"the labels of {argument} do not match the data's; pass an array to match by position")


def matched_rows(value: Any, like: Any, argument: str) -> Any:
    """With its rows in the order of the other's, if both are labelled and as long."""
    value = in_lazy_order(value, like, lazy_index_of(like), argument)
    if is_pandas(value) and is_pandas(like) and len(value) == len(like):
        return reindexed(value, like.index, 0, argument)
    if is_xarray(value) and is_xarray(like) and (dim := like.dims[0]) in value.dims:
        shared = dim in value.indexes and dim in like.indexes and not value.indexes[dim].equals(like.indexes[dim])
        return (value.sel({dim: like[dim]}) if shared else value).transpose(dim, ...)
    return value


def along(key: Any, data: Held, axis: int, argument: str) -> Any:
    """With an entry for each place along the axis, in the order of the data's labels."""
    if is_a(key, "dask.base", "DaskMethodsMixin"):
        key = key.compute()
    key = in_lazy_order(key, None, None if axis else data.lazy_index, argument)
    like = data.labelled
    if is_pandas(key) and is_pandas(like):
        key = reindexed(key, like.axes[axis], 0, argument)
    elif is_xarray(key) and is_xarray(like):
        dim = like.dims[axis]
        if key.dims != (dim,):
            raise ValueError(f"{argument} has the dimensions {key.dims}, but the values lie along {dim!r}")
        key = matched(key, like.isel(dict.fromkeys(set(like.dims) - {dim}, 0), drop=True), argument)
    shape = key.shape if hasattr(key, "shape") else (len(key),) if isinstance(key, Sized) else np.shape(key)
    if tuple(shape) != (length := data.values.shape[axis],):
        raise ValueError(f"{argument} has shape {shape}, but there are {length} values along axis {axis}")
    return key


def in_lazy_order(value: Any, like: Any, lazy_index: Any, argument: str) -> Any:
    """Where one of the two is a Dask frame. Its rows cannot be moved, so other labels must follow them or agree."""
    own = lazy_index_of(value)
    if lazy_index is None and (own is None or not is_pandas(like)):
        return value
    if own is None and not is_pandas(value):
        return value
    wanted = like.index if lazy_index is None else lazy_index.compute()
    if own is None:
        return reindexed(value, wanted, 0, argument) if len(value) == len(wanted) else value
    if not own.compute().equals(wanted):
        raise _other_labels(argument)
    return value
