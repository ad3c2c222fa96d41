"""A table under weights and clusters: the resample that is fitted, and the pass over its rows' influences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .._native.arrays import Array, Block, Indices
from .containers import Held, as_floats
from .kinds import is_dask
from .labels import Labels
from .rows import Rows, is_in_memory
from .survey import Survey
from .tables import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Design:
    """For each row of a block."""

    weights: Array
    draws: Array  # its count in the resample
    clusters: Indices


@dataclass(frozen=True)
class Surveyed:
    """A table's rows, with their design as three last columns."""

    rows: Rows
    cluster_count: int  # zero if each row is its own

    def sum(self, task: Callable[[Block, Design], T]) -> T:
        def of_block(block: Block) -> T:
            weights, draws, clusters = np.array(block[:, -3:].T, float)
            return task(block[:, :-3], Design(weights, draws, clusters.astype(np.intp)))

        return self.rows.sum(of_block)

    def sample(self, size: int) -> Block:
        return self.rows.sample(size, np.random.default_rng(0))[:, :-3]

    @property
    def count(self) -> int:
        """Of the rows that are not left out."""
        return int(self.sum(lambda _, design: np.count_nonzero(design.weights)))


def resampled(table: Table, survey: Survey, draws: Indices, rows_of: Callable[[Table], Rows]) -> tuple[Rows, Surveyed]:
    """The rows of the resample, and all rows with their design. Those are checked first, so errors name the row."""
    places = np.arange(len(draws))
    # A row that is left out may be missing, so the last one that is not stands in for it.
    is_used = survey.weights > 0
    stand_ins = np.maximum(np.maximum.accumulate(places * is_used), is_used.argmax())
    clusters = np.zeros(len(draws)) if survey.clusters is None else survey.clusters
    design = Table(np.column_stack([survey.weights, draws, clusters]), Labels(["weights", "draws", "cluster"]), False)
    every = rows_of(picked(table, stand_ins).beside(design))
    every.check()
    return rows_of(picked(table, places.repeat(draws))), Surveyed(every, survey.cluster_count)


def column_of(table: Table, j: int) -> Array:
    values = Held(table.values).sized().values
    return np.asarray(as_floats(values[:, [j]][0 : values.shape[0]])[:, 0])


def picked(table: Table, rows: Indices) -> Table:
    values = Held(table.values).sized().values
    if len(rows) == values.shape[0] and (rows == np.arange(len(rows))).all():
        return replace(table, values=values)
    return replace(table, values=values[rows] if is_dask(values) else Picked(values, rows))


class Picked:
    """Rows of a table at rising indices, which may repeat. They are read a block at a time."""

    def __init__(self, values: Any, rows: Indices) -> None:
        self._values = values
        self._rows = rows
        self.shape = len(rows), values.shape[1]
        self.is_in_memory = is_in_memory(values)

    def __getitem__(self, index: slice | Indices) -> Block:
        rows = self._rows[index]
        if self.is_in_memory:
            return np.asarray(self._values[rows])
        first, last = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        return np.asarray(self._values[first:last][rows - first])
