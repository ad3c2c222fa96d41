"""Step 6: shifts of single cells, which no one direction shows."""

import math
from dataclasses import replace

import numpy as np

from .._data.whitening import Whitening, deviations_of, inverse_of
from .._model import settings
from .._model.classifier import ByCells
from .._model.feature import Stated
from .._native.arrays import Indices
from .._native.matrices import NO_SPREAD
from .._univariate.feature import fit_values
from .columns import Columns, described, tail_end
from .sample import Sample


def shifted_cells(sample: Sample, rows: Indices) -> ByCells | None:
    """The cells of all scaled columns are fitted as one feature. Columns that come in levels have no say."""
    cov = sample.data.cov
    most = settings.many_columns.sample_rows[1]
    some = sample.batch[rows[described(len(rows))]]

    def scaling_of(which: slice) -> Whitening:
        columns = Columns.of(some.values[:, which])
        inverse = columns.scaling.inverse_scale if cov is None else inverse_of(deviations_of(cov)[which])
        return Whitening.scaling(columns.median, inverse * (sample.columns.step[which] == 0) * (inverse < NO_SPREAD))

    scaling = scaling_of(first := slice(max(most // len(some), 2)))
    cells = some.standardised(scaling.whiten(some.values[:, first]).T[scaling.inverse_scale > 0]).ravel()
    if len(cells) <= len(some):
        return None
    line = fit_values(cells, None, Stated(float(cov is not None), sample.data.gaussian, any_shifts=False))
    if line.histogram is None or line.contamination * sample.data.d * len(rows) < math.sqrt(len(rows)):
        return None
    # So few that the cells' own tail shows without them, they are shifted only if they lie beyond its end.
    if sample.span is not None and line.contamination < settings.many_columns.tail_shares[0] / 2:
        end = tail_end(cells.reshape(-1, len(some)).T, sample.batch.values.size)
        shifted = 1 - line.chance(cells)
        if 2 * shifted @ (np.abs(cells) > end) < shifted.sum():
            return None
    scaling = scaling if first.stop >= sample.data.d else scaling_of(slice(None))
    return ByCells(scaling, replace(line, padding=math.nan))
