"""Windows along an axis, as pandas' ``rolling`` lays them."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native.arrays import Indices
from .containers import Held
from .groups import Groups
from .kinds import is_a, is_pandas
from .partition import Partition


def is_duration(window: Any) -> bool:
    return isinstance(window, str | datetime.timedelta | np.timedelta64) or is_a(window, "pandas", "DateOffset")


@dataclass(frozen=True)
class Windows:
    size: Any  # a count, or a duration
    center: bool
    closed: str | None
    least: int
    step: int

    def partition(self, data: Held, axis: int, groups: Groups | None) -> Partition:
        """With groups, it has their windows one group after another, and then empty ones for the missing keys."""
        length = data.values.shape[axis]
        runs = Partition.whole(length) if groups is None else groups.partition()
        codes = np.arange(len(runs)).repeat(runs.stops - runs.starts)
        if is_duration(self.size):
            starts, stops = self._by_time(data.names[axis], runs.order, codes)
        else:
            starts, stops = (
                np.clip(ends, runs.starts[codes], runs.stops[codes]) for ends in self._by_count(len(codes))
            )
        order = runs.order
        if groups is not None and order is not None:
            order = np.append(order[: len(codes)], np.flatnonzero(groups.codes < 0))
        padding = np.full(length - len(codes), len(codes))
        starts, stops = (np.append(ends, padding)[:: self.step].copy() for ends in (starts, stops))
        return Partition(starts, stops, order, self.least, slides=True)

    def results(self, data: Held, axis: int) -> Held:
        """Stands for them."""
        like = data.labelled
        every = (slice(None),) * axis + (slice(None, None, self.step),)
        if like is not None and self.step > 1:
            like = like.iloc[every] if is_pandas(like) else like[every]
        return replace(data.resized(axis, len(range(0, data.values.shape[axis], self.step))), labelled=like)

    def _by_count(self, length: int) -> tuple[Indices, Indices]:
        stops = np.arange(1, length + 1) + (self.size - 1) // 2 * self.center
        starts = stops - self.size - (self.closed in ("left", "both"))
        return starts, np.maximum(stops - (self.closed in ("left", "neither")), starts)

    def _by_time(self, times: Any, order: Indices | None, codes: Indices) -> tuple[Indices, Indices]:
        """pandas finds them, as the least and the greatest position in each."""
        if not is_a(times, "pandas", "Index"):
            raise ValueError(f"window is a duration, {self.size!r}, which needs an index of times")
        import pandas

        places = pandas.Series(np.arange(len(codes)), times if order is None else times[order[: len(codes)]])
        size = pandas.Timedelta(self.size) if isinstance(self.size, np.timedelta64) else self.size
        try:
            is_positive = pandas.tseries.frequencies.to_offset(size).n > 0
            rolling = (places if order is None else places.groupby(codes)).rolling(
                size, min_periods=1, center=self.center, closed=self.closed
            )
            first, last = (ends.to_numpy() for ends in (rolling.min(), rolling.max()))
        except ValueError as error:
            raise ValueError(
                f"window is a duration, {self.size!r}, which needs an index of times in order: {error}"
            ) from error
        if not is_positive:
            raise ValueError(f"window must be a positive duration, not {self.size!r}")
        # An empty window lies where the last one ended.
        stops = np.maximum.accumulate(np.nan_to_num(last + 1))
        return np.where(np.isnan(first), stops, first).astype(np.intp), stops.astype(np.intp)
