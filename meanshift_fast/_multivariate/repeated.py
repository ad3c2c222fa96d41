"""Rows that occur many times: padding, imputed values and defaults. No noise shape can describe them."""

import math
from collections import Counter

import numpy as np

from .._data.batch import Batch
from .._data.whitening import SLAB_VALUES
from .._model import settings
from .._model.classifier import is_among
from .._model.feature import CUTS_ONLY
from .._native.arrays import Array, Mask
from .._univariate.feature import fit_values
from .sample import Data

# A row that is the majority holds more than this share of any sample that we draw.
CANDIDATE_SHARE = 0.25
# Rows that are compared, among which padding of 1% shows.
COMPARED_ROWS = 1024


class Repeats:
    """The distinct rows of a sample, most frequent first."""

    def __init__(self, sample: Array, has_gaps: bool) -> None:
        keys: list[int] = []
        sample = np.where(np.isfinite(sample), sample, np.arange(len(sample))[:, None]) if has_gaps else sample
        sample = sample[:: math.ceil(len(sample) / COMPARED_ROWS)]
        most = settings.many_columns.most_paddings
        step = max(SLAB_VALUES // sample.shape[1], 1)
        for start in range(0, len(sample), step):
            slab = np.add(sample[start : start + step], 0.0, order="C")  # which turns -0.0 into 0.0
            keys += map(hash, slab.view(f"V{slab.shape[1] * slab.itemsize}").ravel().tolist())
        counts = Counter(keys)
        ranked = sorted(counts, key=counts.__getitem__, reverse=True)[: most + 1]
        self._rows = sample[[keys.index(key) for key in ranked[:most]]]
        self._counts = [counts[key] for key in ranked]
        self._distinct = len(counts)
        self._size = len(sample)
        self._sample = sample

    def is_data(self, plain_mean: bool) -> bool:
        """Whether the most frequent row is no padding. Under the plain mean, neither zeros nor a majority are."""
        if plain_mean and self._distinct > 1 and (not self._rows[0].any() or 2 * self._counts[0] > self._size):
            return True
        return self._is_a_level()

    def _is_a_level(self) -> bool:
        """Whether the most frequent row is frequent only as counts are, like the zeros of a sparse table. It then has
        many neighbours, which differ from it in one column that comes in levels."""
        differs = self._sample != self._rows[0]
        neighbours = differs[differs.sum(axis=1) == 1].sum(axis=0)
        fewer = min(self._counts[0], self._size - self._counts[0])
        if settings.many_columns.padding_ratio * neighbours.sum() <= fewer:
            return False
        histogram = fit_values(self._sample[:, neighbours.argmax()], None, CUTS_ONLY).histogram
        return histogram is not None and histogram.step > 0

    def spikes(self) -> Array:
        counts = self._counts
        rules = settings.many_columns
        for size in range(min(rules.most_paddings, self._distinct - rules.padding_distinct), 0, -1):
            if counts[size - 1] >= rules.padding_ratio * counts[size] and sum(counts[:size]) < self._size / 2:
                return self._rows[:size]
        return self._rows[:0]

    def majority(self, data: Data) -> tuple[Array, float] | None:
        """The most frequent row and its share, if more than half of all rows equal it."""
        if self._counts[0] <= CANDIDATE_SHARE * self._size:
            return None
        row = self._rows[:1]
        share = data.sum(lambda batch: is_among(batch.values, row).sum()) / data.rows.n
        return (row[0], float(share)) if share > 0.5 else None


def is_spike(spikes: Array, batch: Batch) -> Mask:
    return is_among(batch.values, spikes)
