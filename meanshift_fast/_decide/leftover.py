"""The doubt that is left when no group was found: one too weak to pay for the search may still be there."""

import math
from dataclasses import replace

import numpy as np

from .._kernels.arrays import Block
from .._kernels.growth import Noise
from .._model.fit import Fit
from .._reduce.columns import Columns, column_cuts, gaussian_departures
from .._search.divisions import LEAST_ROWS
from .._search.groups import thinned
from .._search.line import Question, fit_values

# With more rows, a group that could bias the mean beyond its standard error has paid for the search.
MOST_ROWS = 2**11


def with_leftover_doubt(fit: Fit, rows: Block, columns: Columns, noise: Noise) -> Fit:
    """The most suspect columns are fitted as if each were the only one, and what that changes widens its error."""
    if len(fit.subspace) or len(rows) > MOST_ROWS:
        return fit
    if len(kept := np.flatnonzero(thinned(fit.classifier(rows)))) < LEAST_ROWS:
        return fit
    suspicions = column_cuts(rows, kept, columns)[0], gaussian_departures(rows, kept, columns)
    suspects = sorted({int(j) for j in map(np.argmax, suspicions) if columns.varies[j]})
    doubts = np.zeros((len(suspects), len(fit.mean)))
    for doubt, j in zip(doubts, suspects, strict=True):
        values = columns.scaled_column(rows, j)[kept]
        line = fit_values(values, Question(noise=noise))
        doubt[j] = columns.scale[j] * math.hypot(line.mean - values.mean(), line.stderr_beyond(line.n))
    return replace(fit, error=fit.error.plus_outer(doubts))
