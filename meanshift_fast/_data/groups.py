"""Groups by their keys."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native.arrays import Indices
from .._native.bins import ordered_by
from .alignment import along
from .containers import Held
from .kinds import is_a, is_pandas, is_xarray
from .partition import Partition

# A column that holds each row's position.
PLACE = "_meanshift_fast_place"


@dataclass(frozen=True)
class Groups:
    codes: Indices  # each entry's group, or -1 where a key is missing
    keys: tuple[Any, ...]  # for each kind of key, its value in each group
    names: tuple[Any, ...]
    are_pandas: bool
    are_rows: bool = False  # of a frame, whatever axis is fitted

    @classmethod
    def of(cls, by: Any, data: Held, axis: int, argument: str = "by") -> "Groups":
        if isinstance(by, Groups):
            if by.are_rows and axis:
                raise ValueError(f"{argument} groups the rows, but the values lie along axis {axis}")
            return by
        if is_a(by, "pandas", "MultiIndex"):
            by = [by.get_level_values(level) for level in range(by.nlevels)]
        several = (
            isinstance(by, list | tuple)
            and len(by) > 0
            and all(hasattr(key, "__len__") and not isinstance(key, str) for key in by)
        )
        columns = [along(key, data, axis, argument) for key in (by if several else [by])]
        codes, levels = zip(*map(_factorised, columns), strict=True)
        joint = codes[0]
        keys = [levels[0]]
        for more, own in zip(codes[1:], levels[1:], strict=True):
            joint, pairs = _factorised(np.ma.masked_where((joint < 0) | (more < 0), joint * len(own) + more))
            keys = [*(key[pairs // len(own)] for key in keys), own[pairs % len(own)]]
        names = tuple(getattr(key, "name", None) for key in columns)
        return cls(joint, tuple(keys), names, any(map(_is_of_pandas, columns)))

    @classmethod
    def of_pandas(cls, data: Any, by: Any) -> "Groups":
        """As its ``groupby`` has them, with the empty bins of a frequency."""
        places = sys.modules["pandas"].DataFrame(data).assign(**{PLACE: np.arange(len(data))})
        grouped = places.groupby(by, sort=True, observed=True)[PLACE]
        sizes = grouped.size()
        codes = np.full(len(data), -1, np.intp)
        members = [group.to_numpy() for _, group in grouped]
        codes[np.concatenate([np.empty(0, np.intp), *members])] = np.arange(len(sizes)).repeat(sizes)
        keys = tuple(sizes.index.get_level_values(level) for level in range(sizes.index.nlevels))
        return cls(codes, keys, tuple(sizes.index.names), True, True)

    def partition(self) -> Partition:
        order, offsets = ordered_by(self.codes, len(self.keys[0]))
        return Partition(offsets[:-1], offsets[1:], order)

    def labels(self) -> list[Any]:
        """Each group's key as a plain object, or a tuple of them."""
        plain = [keys.tolist() if getattr(keys.dtype, "kind", "") not in "mM" else list(keys) for keys in self.keys]
        return plain[0] if len(plain) == 1 else list(zip(*plain, strict=True))

    def index(self) -> Any:
        import pandas

        if len(self.keys) == 1:
            return pandas.Index(self.keys[0], name=self.names[0])
        return pandas.MultiIndex.from_arrays(self.keys, names=self.names)

    def among(self, keys: tuple[Any, ...]) -> Indices:
        """Each entry's place among other groups, or -1."""
        position = {key: i for i, key in enumerate(zip(*keys, strict=True))}
        return np.array([*(position.get(key, -1) for key in zip(*self.keys, strict=True)), -1], np.intp)[self.codes]

    def labelling(self, data: Held, axis: int) -> Held:
        """Stands for the results: the data with a group in place of each entry along the axis."""
        like = data.labelled
        empty = data.resized(axis, len(self.keys[0]))
        if is_xarray(like):
            gone = like.dims[axis]
            dim = self.names[0] or "group" if len(self.keys) == 1 else "group"
            coords = {name: value for name, value in like.coords.items() if gone not in value.dims}
            labelled = type(like)(empty.values, coords, [dim if own == gone else own for own in like.dims], like.name)
            return replace(empty, labelled=labelled.assign_coords({dim: self.index().to_flat_index()}))
        if not (is_pandas(like) or self.are_pandas) or empty.values.ndim > 2:
            return empty
        import pandas

        labels = [self.index() if k == axis else names for k, names in enumerate(data.names)]
        if len(labels) == 1:
            return replace(empty, labelled=pandas.Series(empty.values, *labels, name=getattr(like, "name", None)))
        return replace(empty, labelled=pandas.DataFrame(empty.values, *labels))


def _is_of_pandas(key: Any) -> bool:
    return is_a(key, "pandas", "Series", "Index") or is_a(key, "pandas.api.extensions", "ExtensionArray")


def _factorised(key: Any) -> tuple[Indices, Any]:
    """Each entry's rank among the distinct keys, or -1 if it is missing; and those keys."""
    if _is_of_pandas(key):
        return sys.modules["pandas"].Series(key, copy=False).factorize(sort=True)
    is_present, values = _present(key)
    codes = np.full(len(is_present), -1, np.intp)
    levels, codes[is_present] = _ranked(values)
    return codes, levels


def _ranked(values: Any) -> tuple[Any, Indices]:
    """The distinct values, and each one's rank. Whole numbers in a narrow range are counted, which beats a sort."""
    if values.dtype.kind not in "iu" or not len(values) or int(values.max()) - int(values.min()) > len(values):
        return np.unique(values, return_inverse=True)
    least = values.min()
    offsets = np.subtract(values, least, dtype=np.intp, casting="unsafe")
    occurs = np.bincount(offsets) > 0
    return least + np.flatnonzero(occurs).astype(values.dtype), (occurs.cumsum() - 1).take(offsets)


def _present(key: Any) -> tuple[Any, Any]:
    """Which keys are, and those. They are picked first, since NumPy would hold whole numbers with a gap as floats."""
    if is_a(key, "pyarrow", "Array"):
        key = sys.modules["pyarrow"].chunked_array([key])
    if is_a(key, "pyarrow", "ChunkedArray") or is_a(key, "polars", "Series"):
        import narwhals

        series = narwhals.from_native(key, series_only=True)
        is_present = ~series.is_null().to_numpy()
        is_present[is_present], values = _present(series.drop_nulls().to_numpy())
        return is_present, values
    values = np.asarray(key, object if isinstance(key, list | tuple) else None)
    if values.dtype.kind != "O":
        is_present = (values == values) & ~np.ma.getmaskarray(key if np.ma.isMaskedArray(key) else values)
        native = values.dtype if values.dtype.isnative else values.dtype.newbyteorder()
        return is_present, values[is_present].astype(native, copy=False)
    absent = getattr(sys.modules.get("pandas"), "NA", None)
    is_present = np.array([each is not None and each is not absent and each == each for each in values], bool)
    return is_present, np.array(values[is_present].tolist()) if isinstance(key, list | tuple) else values[is_present]
