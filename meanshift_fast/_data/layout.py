"""How results for many slices go back: their shape, labels and unit; and which of them new values belong to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.arrays import Indices
from .containers import Held
from .kinds import is_pandas, is_xarray
from .units import is_seconds, of_difference, with_unit


@dataclass(frozen=True)
class Layout:
    """It holds no data."""

    axes: tuple[int, ...]  # that were reduced
    shape: tuple[int, ...]  # of the data; or of the results, if one axis was cut into groups or windows
    keepdims: bool
    unit: Any
    template: Any  # a pandas or xarray object in the shape of the results, or None
    names: tuple[Any, ...]  # along each axis, or None
    dims: tuple[Any, ...] | None  # of an xarray
    column_units: dict[Any, Any] | None

    @classmethod
    def of(cls, data: Held, axes: tuple[int, ...], keepdims: bool) -> "Layout":
        shape = tuple(data.values.shape)
        like = data.labelled
        template = None
        empty = np.broadcast_to(False, [size for axis, size in enumerate(shape) if axis not in axes])
        if is_pandas(like) and not axes:
            template = relabelled(empty, like)
        elif is_pandas(like) and empty.ndim == 1 and not keepdims:
            import pandas

            template = pandas.Series(empty, like.axes[1 - axes[0]])
        elif is_xarray(like):
            gone = {like.dims[axis] for axis in axes}
            coords = {name: value for name, value in like.coords.items() if not gone & set(value.dims)}
            template = type(like)(empty, coords, [dim for dim in like.dims if dim not in gone], like.name)
            template = template.expand_dims([like.dims[axis] for axis in axes], list(axes)) if keepdims else template
        names = tuple(None if axis in axes else own for axis, own in enumerate(data.names))
        dims = like.dims if is_xarray(like) else None
        return cls(axes, shape, keepdims, data.unit, template, names, dims, data.column_units)

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(
            1 if axis in self.axes else size
            for axis, size in enumerate(self.shape)
            if self.keepdims or axis not in self.axes
        )

    @property
    def like_results(self) -> Held:
        return Held(np.broadcast_to(False, self.result_shape), labelled=self.template)

    def result(self, values: Any, unit: Any = None) -> Any:
        return relabelled(values.reshape(self.result_shape), self.template, unit)

    @property
    def spread_unit(self) -> Any:
        return of_difference(self.unit)

    def name_of(self, place: tuple[int, ...]) -> str:
        """Of the slice at this place among the results."""
        kept = [axis for axis in range(len(self.shape)) if axis not in self.axes]
        labels = [
            i if self.names[axis] is None else np.asarray(self.names[axis][i : i + 1]).tolist()[0]
            for axis, i in zip(kept, place, strict=True)
        ]
        return repr(labels[0] if len(labels) == 1 else tuple(labels))

    def positions(self, data: Held, free: int | None = None) -> list[Indices]:
        """For each axis of new data, where along it each entry's slice is. The ``free`` axis is left to the caller."""
        shape = tuple(data.values.shape)
        found = []
        if len(shape) != len(self.shape):
            raise self._other_shape(shape)
        for axis, (size, ours, theirs) in enumerate(zip(shape, self.names, data.names, strict=True)):
            if axis in self.axes or axis == free:
                found.append(np.broadcast_to(np.intp(0), size))
            elif ours is not None and theirs is not None and list(ours) != list(theirs):
                position = {name: i for i, name in enumerate(ours)}
                if len(position) < len(ours) or any(name not in position for name in theirs):
                    raise ValueError(f"the labels of a, {list(theirs)[:10]}, do not match the fit's, {list(ours)[:10]}")
                found.append(np.array([position[name] for name in theirs], np.intp))
            elif size == self.shape[axis]:
                found.append(np.arange(size))
            else:
                raise self._other_shape(shape)
        return found

    def _other_shape(self, shape: tuple[int, ...]) -> ValueError:
        return ValueError(f"a has shape {shape}, but the fit was along axes {self.axes} of shape {self.shape}")


def relabelled(values: Any, like: Any, unit: Any = None) -> Any:
    """The values with the labels of a pandas or xarray object of their shape. A lone value becomes a plain number."""
    if is_pandas(like):
        values = with_unit(values, unit) if is_seconds(unit) else values
        return type(like)(values, *like.axes, copy=False, **({"name": like.name} if like.ndim == 1 else {}))
    if like is not None:
        return type(like)(with_unit(values, unit), like.coords, like.dims, like.name)
    return with_unit(values if values.ndim else values.item(), unit)
