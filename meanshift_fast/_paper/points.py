"""Rows as the mixture sees them: a few coordinates, and the length in all others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np

from .._data.batch import Batch
from .._data.rows import add
from .._data.threads import map_in_order
from .._data.whitening import Whitening
from .._model.classifier import Factor
from .._native.arrays import Array, Block
from .._native.sums import project

T = TypeVar("T")

# Rows in a task. They are the same for any number of workers, and outweigh the start of a thread.
TASK_ROWS = 2**17
# Keeps sums of fourth powers finite, in single precision too.
MOST_COORDINATE = 1e8


@dataclass(frozen=True)
class Points:
    values: Block  # rows by the coordinates and then that length
    precisions: Array | None  # one over each row's standard error
    weights: Array
    workers: int = 1

    @classmethod
    def joined(cls, parts: list["Points"], workers: int) -> "Points":
        values = np.concatenate([part.values.T for part in parts], axis=1).T
        precisions = [part.precisions for part in parts if part.precisions is not None]
        weights = np.concatenate([part.weights for part in parts])
        return cls(values, np.concatenate(precisions) if precisions else None, weights, workers)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice) -> "Points":
        precisions = None if self.precisions is None else np.ascontiguousarray(self.precisions[rows])
        values = self.values[rows] if rows.step in (None, 1) else np.asfortranarray(self.values[rows])
        return Points(values, precisions, np.ascontiguousarray(self.weights[rows]), self.workers)

    def sum(self, task: Callable[["Points"], T]) -> T:
        if len(self) <= TASK_ROWS:
            return task(self)
        parts = [self[start : start + TASK_ROWS] for start in range(0, len(self), TASK_ROWS)]
        return reduce(add, map_in_order(task, parts, self.workers))


@dataclass(frozen=True)
class Subspace:
    """The coordinates are basis @ u, for whitened rows u."""

    whitening: Whitening
    basis: Array  # orthonormal rows

    @property
    def across(self) -> int:
        """The number of other dimensions."""
        return self.whitening.dof - len(self.basis)

    @cached_property
    def _turned_basis(self) -> Array:
        """For the whitening's triangular form."""
        own = self.whitening
        if own.factors is not None:
            return np.ascontiguousarray(self.basis @ own.factors[0][: own.rank])
        return np.ascontiguousarray(self.basis)

    def points(self, batch: Batch, prior: Factor | None = None) -> Points:
        """The prior gives the weights."""
        coordinates, squares = project(batch.values, self.whitening.triangular(), self._turned_basis)
        weights = np.ones(len(batch)) if prior is None else prior(batch)
        across = np.maximum(squares - np.einsum("ij,ij->j", coordinates, coordinates), 0) * (self.across > 0)
        values = np.empty((len(coordinates) + 1, len(batch)), np.float32)
        np.clip(coordinates, -MOST_COORDINATE, MOST_COORDINATE, out=values[:-1])
        np.minimum(np.sqrt(across), MOST_COORDINATE, out=values[-1])
        precisions = None if batch.errors is None else np.clip(1 / batch.errors, 1 / MOST_COORDINATE, MOST_COORDINATE)
        return Points(values.T, precisions, weights)


def stride_for(n: int, size: int) -> int:
    """That leaves at most so many of n rows."""
    return max(math.ceil(n / size), 1)
