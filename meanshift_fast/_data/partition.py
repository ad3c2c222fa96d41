"""An axis cut into ranges: groups by their keys, or windows."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._native.arrays import Indices
from .._native.bins import ordered_by
from .alignment import reindexed
from .containers import Held
from .kinds import is_a, is_pandas, is_xarray


@dataclass(frozen=True)
class Partition:
    """Range i holds the entries order[starts[i] : stops[i]]. Starts and stops never fall."""

    starts: Indices
    stops: Indices
    order: Indices | None = None
    least: int = 1  # values that a range needs for an answer

    @classmethod
    def whole(cls, length: int) -> "Partition":
        return cls(np.zeros(1, np.intp), np.full(1, length, np.intp))

    def __len__(self) -> int:
        return len(self.starts)

    def runs(self, most: int) -> Iterator[slice]:
        """Of neighbouring ranges, with about so many entries in all."""
        totals = np.cumsum(self.stops - self.starts + 1)
        ends = np.unique(totals.searchsorted(np.arange(most, totals[-1:].sum(), most)))
        return (slice(*run) for run in pairwise([0, *ends.tolist(), len(self)]) if run[0] < run[1])

    def part(self, run: slice) -> tuple["Partition", slice | Indices]:
        """The run by itself, and the entries that it needs."""
        span = slice(int(self.starts[run.start]), int(self.stops[run.stop - 1]))
        own = Partition(self.starts[run] - span.start, self.stops[run] - span.start, None, self.least)
        return own, span if self.order is None else self.order[span]


@dataclass(frozen=True)
class Groups:
    codes: Indices  # each entry's group, or -1 where a key is missing
    keys: tuple[Any, ...]  # for each kind of key, its value in each group
    names: tuple[Any, ...]
    are_pandas: bool

    @classmethod
    def of(cls, by: Any, data: Held, axis: int, argument: str = "by") -> "Groups":
        several = (
            isinstance(by, list | tuple)
            and len(by) > 0
            and all(hasattr(key, "__len__") and not isinstance(key, str) for key in by)
        )
        columns = [along(key, data, axis, argument) for key in (by if several else [by])]
        codes, levels = zip(*map(_factorised, columns), strict=True)
        joint, keys = codes[0], [levels[0]]
        for more, own in zip(codes[1:], levels[1:], strict=True):
            joint, pairs = _factorised(np.ma.masked_where((joint < 0) | (more < 0), joint * len(own) + more))
            keys = [*(key[pairs // len(own)] for key in keys), own[pairs % len(own)]]
        names = tuple(getattr(key, "name", None) for key in columns)
        return cls(joint, tuple(keys), names, any(is_a(key, "pandas", "Series", "Index") for key in columns))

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
        like, empty = data.labelled, _resized(data, axis, len(self.keys[0]))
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


def by_name(a: Any, **arguments: Any) -> tuple[Any, ...]:
    """The values and then each argument, where those name columns of a frame or coordinates of an xarray."""
    if all(value is None for value in arguments.values()):
        return a, *arguments.values()
    known = list(a.coords if is_xarray(a) else getattr(a, "columns", ()))
    found = []
    taken: set[str] = set()
    for argument, value in arguments.items():
        names = value if isinstance(value, list | tuple) else [value]
        are_names = bool(known and names) and all(isinstance(name, str) for name in names)
        if not (are_names and (isinstance(value, str) or names[0] in known)):
            found.append(value)
            continue
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"{argument} names {unknown}, which the data do not have")
        taken.update(names)
        found.append(a[value] if isinstance(value, str) else [a[name] for name in names])
    return a if is_xarray(a) or not taken else a[[name for name in known if name not in taken]], *found


def only(a: Any, names: Any) -> Any:
    """These columns, of a frame that also has others, such as weights and keys."""
    has_more = names is not None and is_pandas(a) and a.ndim == 2 and set(names) < set(a.columns)
    return a[[name for name in a.columns if name in names]] if has_more else a


def along(key: Any, data: Held, axis: int, argument: str) -> Any:
    """With an entry for each place along the axis, in the order of the data's labels."""
    if is_a(key, "dask.base", "DaskMethodsMixin"):
        key = key.compute()
    if is_pandas(key) and is_pandas(data.labelled):
        key = reindexed(key, data.labelled.axes[axis], 0, argument)
    elif is_xarray(key) and is_xarray(data.labelled):
        key = key.reindex_like(data.labelled)
    if np.shape(key) != (length := data.values.shape[axis],):
        raise ValueError(f"{argument} has shape {np.shape(key)}, but there are {length} values along axis {axis}")
    return key


def _factorised(key: Any) -> tuple[Indices, Any]:
    """Each entry's rank among the distinct keys, or -1 if it is missing; and those keys."""
    if is_a(key, "pandas", "Series", "Index", "Categorical"):
        return key.factorize(sort=True)
    values = np.asarray(key)
    if isinstance(key, list) and values.dtype.kind == "U":  # NumPy would turn a NaN into text
        values = np.asarray(key, object)
    present = (values == values) & ~np.ma.getmaskarray(key if np.ma.isMaskedArray(key) else values)
    if values.dtype.kind == "O":
        present &= np.not_equal(values, np.array(None))
    codes = np.full(len(values), -1, np.intp)
    levels, codes[present] = np.unique(values[present], return_inverse=True)
    return codes, levels


def _resized(data: Held, axis: int, size: int) -> Held:
    shape = [size if k == axis else own for k, own in enumerate(data.values.shape)]
    return Held(np.broadcast_to(False, shape), None if axis == 1 else data.columns, data.unit)


def is_duration(window: Any) -> bool:
    return isinstance(window, str | datetime.timedelta | np.timedelta64) or is_a(window, "pandas", "DateOffset")


def windows(data: Held, axis: int, window: Any, center: bool, least: int, step: int) -> tuple[Partition, Held]:
    """As pandas' ``rolling`` aligns them; and what stands for their results."""
    length, like = data.values.shape[axis], data.labelled
    ends = np.arange(1, length + 1, step)
    if is_duration(window):
        starts, ends = _by_time(data.names[axis], window, center, ends)
    else:
        ends += (window - 1) // 2 * center
        starts, ends = np.maximum(ends - window, 0), np.minimum(ends, length)
    every = (slice(None),) * axis + (slice(None, None, step),)
    labelled = like if like is None or step == 1 else like.iloc[every] if is_pandas(like) else like[every]
    return Partition(starts, ends, None, least), replace(_resized(data, axis, len(ends)), labelled=labelled)


def _by_time(times: Any, window: Any, center: bool, ends: Indices) -> tuple[Indices, Indices]:
    if not is_a(times, "pandas", "DatetimeIndex", "TimedeltaIndex") or not times.is_monotonic_increasing:
        raise ValueError(f"window is a duration, {window!r}, which needs an index of times in rising order")
    import pandas

    span = pandas.Timedelta(pandas.tseries.frequencies.to_offset(window).nanos if isinstance(window, str) else window)
    if not span > pandas.Timedelta(0):
        raise ValueError(f"window must be a positive duration, not {window!r}")
    last = times[ends - 1] + (span / 2 if center else 0 * span)
    return times.searchsorted(last - span, "right"), times.searchsorted(last, "right") if center else ends
