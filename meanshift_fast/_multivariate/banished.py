"""Rows that go before the search. They are moved far away, where every step sets them aside and counts them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._data.batch import Batch
from .._data.missing import FAR_AWAY
from .._data.rows import Rows, add
from .._native.arrays import Block, Mask
from .sample import Data

T = TypeVar("T")
Test = Callable[[Batch], Mask]


def banish(data: Data, batch: Batch, test: Test) -> tuple[Data, Batch]:
    """All rows and their sample, without those that the test picks."""
    values = _moved_away(batch.values, test(batch), data.d)
    return replace(data, rows=_Banishing(data.rows, test, data.has_errors)), replace(batch, values=values)


def _moved_away(block: Block, picked: Mask, d: int) -> Block:
    """A further column, which holds the errors, is left as it is. So are gaps."""
    if picked.any():
        block = block.astype(float)
        block[picked, :d] = np.where(np.isfinite(block[picked, :d]), FAR_AWAY, np.nan)
    return block


def _tested(block: Block, test: Test, has_errors: bool) -> Block:
    return _moved_away(block, test(Batch.of(block, has_errors)), block.shape[1] - has_errors)


class _Banishing(Rows):
    def __init__(self, rows: Rows, test: Test, has_errors: bool) -> None:
        self._rows = rows
        self._how = test, has_errors
        self.n = rows.n
        self.d = rows.d
        self.n_omitted = rows.n_omitted
        self.workers = rows.workers
        self.present = rows.present
        self.has_gaps = rows.has_gaps

    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        how = self._how  # so that the task does not carry the rows to a cluster
        return self._rows.fold(lambda block, start: task(_tested(block, *how), start), combine)

    def whole(self) -> Block:
        return _tested(self._rows.whole(), *self._how)
