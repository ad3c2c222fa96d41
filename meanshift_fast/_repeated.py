"""Rows that occur many times: padding, imputed values and defaults. No Gaussian part can describe them."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ._data.frame import EXACT_GAIN, Covariance, Frame
from ._data.rows import Rows, add
from ._fit import Classifier, Fit, is_among
from ._types import Array, Block
from ._view import View

T = TypeVar("T")

# A row that is the majority holds more than this share of any sample that we draw.
CANDIDATE_SHARE = 0.25
# A few rows stand out as spikes if each is this many times as frequent as any of enough other rows.
# Rounding never leaves such a gap, since neighbouring values are then frequent too.
SPIKE_GAP = 8
MOST_SPIKES = 8
LEAST_OTHER_ROWS = 20
# Where spikes are moved to.
FAR_AWAY = 1e300


class Repeats:
    """The distinct rows of a sample, most frequent first."""

    def __init__(self, sample: Array) -> None:
        keys = [hash((row + 0.0).tobytes()) for row in sample]  # adding zero turns -0.0 into 0.0
        ranked = Counter(keys).most_common()
        self._rows = sample[[keys.index(key) for key, _ in ranked[:MOST_SPIKES]]]
        self._counts, self._size = [count for _, count in ranked], len(sample)

    def spikes(self) -> Array:
        counts = self._counts
        for size in range(min(MOST_SPIKES, len(counts) - LEAST_OTHER_ROWS), 0, -1):
            if counts[size - 1] >= SPIKE_GAP * counts[size] and sum(counts[:size]) < self._size / 2:
                return self._rows[:size]
        return self._rows[:0]

    def majority_fit(self, rows: Rows) -> Fit | None:
        """The most frequent row, if more than half of all rows equal it."""
        if self._counts[0] <= CANDIDATE_SHARE * self._size:
            return None
        frame, nothing = Frame.scaling(self._rows[0], EXACT_GAIN), np.empty((0, rows.d))
        classifier = Classifier(View(frame, nothing, 0.0, 0.0))
        share = rows.sum(lambda block: classifier(block).sum()) / rows.n
        if share <= 0.5:
            return None
        zero = Covariance(frame.gain, 0.0, nothing, np.empty((0, 0)))
        seen = "there is only one row" if rows.n == 1 else f"{share:.1%} of the rows are identical"
        doubt = f"{seen}, so the spread cannot be estimated; returned that row"
        return Fit(frame.center, zero, 1 - share, classifier, nothing, cov=zero, doubt=doubt)


def banished(block: Block, spikes: Array) -> Block:
    matches = is_among(block, spikes)
    return np.where(matches[:, None], np.float64(FAR_AWAY), block.astype(float)) if matches.any() else block


class WithoutSpikes(Rows):
    """The rows, with the spikes moved far away, where every stage sets them aside and counts them."""

    def __init__(self, rows: Rows, spikes: Array) -> None:
        self._rows, self._spikes = rows, spikes
        self.n, self.d, self.n_omitted, self.workers = rows.n, rows.d, rows.n_omitted, rows.workers

    def fold(self, task: Callable[[Block, int], T], combine: Callable[[T, T], T] = add) -> T:
        spikes = self._spikes  # so that the task does not carry the rows to a cluster
        return self._rows.fold(lambda block, start: task(banished(block, spikes), start), combine)

    def whole(self) -> Block:
        return banished(self._rows.whole(), self._spikes)
