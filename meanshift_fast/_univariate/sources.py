"""Slices that are ready to be fitted: a block of short ones in memory, or a long one that is read in passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._data.partition import Partition
from .._data.rows import Rows
from .._model.feature import Stated
from .._native.arrays import Array, Block
from .feature import first_column, fitter, in_passes
from .fit import ANSWER, EVIDENCE

# Of values and their errors, a slice to a row.
Task = Callable[[Array, Array | None], Array]


@dataclass(frozen=True)
class InMemory:
    values: Array  # a slice to a row, with NaN for what is left out
    errors: Array | None

    @property
    def length(self) -> int:
        return self.values.shape[1]

    def fit(self, scales: Array, stated: Stated, evidence: Any = None) -> Any:
        """The records of the answers. Those of the evidence are filled in, if they are given."""
        whole = Partition.whole(self.length)
        return fitter().fit_ranges(self.values, self.errors, whole, scales[:, None], vars(stated), evidence)[:, 0]

    def sum(self, task: Task) -> Array:
        return task(self.values, self.errors)


@dataclass(frozen=True)
class InPasses:
    rows: Rows
    length: int

    def fit(self, scales: Array, stated: Stated, evidence: Any = None) -> Any:
        if not self.rows.n:
            return InMemory(np.empty((1, 0)), None).fit(scales, stated, evidence)
        answer, seen, *_ = in_passes(self.rows, replace(stated, scale=scales.item()))
        if evidence is not None:
            evidence[0] = tuple(seen[name] for name in EVIDENCE.names)
        return np.array([tuple(answer[name] for name in ANSWER.names)], ANSWER)

    def sum(self, task: Task) -> Array:
        return self.rows.sum(partial(_as_one_slice, task))


Source = InMemory | InPasses


def _as_one_slice(task: Task, block: Block) -> Array:
    values, errors = first_column(block)
    return task(values[None], None if errors is None else errors[None])
