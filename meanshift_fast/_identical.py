"""The fit when most rows are one and the same."""

from collections import Counter

import numpy as np

from ._data.frame import EXACT_GAIN, Covariance, Frame
from ._data.rows import Rows
from ._fit import Classifier, Fit
from ._types import Array
from ._view import View

# A row that is the majority makes up less than this share of so many random rows with probability under 1e-8.
PROBE_ROWS = 128
PROBE_SHARE = 0.25


def fit_identical(rows: Rows, sample: Array, rng: np.random.Generator) -> Fit | None:
    """That row, if more than half of the rows equal it."""
    probe = rng.permutation(len(sample))[:PROBE_ROWS]
    keys = [hash((sample[i] + 0.0).tobytes()) for i in probe]  # adding zero turns -0.0 into 0.0
    key, repeats = Counter(keys).most_common(1)[0]
    if repeats <= PROBE_SHARE * len(probe):
        return None
    frame, nothing = Frame.scaling(sample[probe[keys.index(key)]], EXACT_GAIN), np.empty((0, rows.d))
    classifier = Classifier(View(frame, nothing, 0.0, 0.0))
    share = rows.sum(lambda block: classifier(block).sum()) / rows.n
    if share <= 0.5:
        return None
    zero = Covariance(frame.gain, 0.0, nothing, np.empty((0, 0)))
    seen = "there is only one row" if rows.n == 1 else f"{share:.1%} of the rows are identical"
    doubt = f"{seen}, so the spread cannot be estimated; returned that row"
    return Fit(frame.center, zero, 1 - share, classifier, nothing, cov=zero, doubt=doubt)
