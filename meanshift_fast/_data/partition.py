"""An axis cut into ranges, which are groups or windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .._native.arrays import Indices


@dataclass(frozen=True)
class Partition:
    """Range i holds the entries order[starts[i] : stops[i]]. Stops never fall."""

    starts: Indices
    stops: Indices
    order: Indices | None = None
    least: int = 1  # values that a range needs for an answer
    slides: bool = False  # whether the ranges are windows, which overlap

    @classmethod
    def whole(cls, length: int) -> "Partition":
        return cls(np.zeros(1, np.intp), np.full(1, length, np.intp))

    def __len__(self) -> int:
        return len(self.starts)

    def runs(self, most: int) -> Iterator[slice]:
        """Of neighbouring ranges, with about so many entries in all."""
        totals = np.cumsum(self.stops - self.starts + 1)
        if self.slides:
            totals = self.stops + np.arange(len(self))
        ends = np.unique(totals.searchsorted(np.arange(most, totals[-1:].sum(), most)))
        return (slice(*run) for run in pairwise([0, *ends.tolist(), len(self)]) if run[0] < run[1])

    def part(self, run: slice) -> tuple["Partition", slice | Indices]:
        """The run by itself, and the entries that it needs."""
        span = slice(int(self.starts[run].min()), int(self.stops[run.stop - 1]))
        own = replace(self, starts=self.starts[run] - span.start, stops=self.stops[run] - span.start, order=None)
        return own, span if self.order is None else self.order[span]
