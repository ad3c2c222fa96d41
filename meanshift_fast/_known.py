"""The fit for a given covariance."""

from dataclasses import replace

import numpy as np

from ._data import validate
from ._data.frame import EXACT_GAIN, Frame, gain_for
from ._data.rows import ArrayRows, Rows
from ._data.span import Span, column_slabs
from ._errors import CovarianceContradictedError
from ._fit import Fit
from ._mixture.conclude import conclude
from ._mixture.search import search
from ._mixture.summary import summarise
from ._mixture.verdict import no_majority
from ._spectral.paper import PaperSchedule, paper_fit
from ._spectral.pipeline import spectral_fit
from ._spectral.reduce import Round, bandwidth, first_round, noise_edge, settle
from ._spectral.warm_start import warm_start
from ._types import Array
from ._view import View, with_drift

# The mixture works in at most this many eigenvectors. Shifts in others still show in the rest and the drift.
MOST_DIRECTIONS = 12
# More directions than this suggest shifts on all sides, which the rest describes better than coordinates do.
CROWD = 5
# The likelihood needs no help in suppressing outliers, so its round is this much flatter, and sees weaker
# and farther groups.
FLATTENING = 10.0
# One feature is modelled out to this many standard deviations. Cells are cheap, and a cloud cut short needs many parts.
LINE_REACH = 30.0


def fit_known(
    rows: Rows, sample: Array, cov: Array, method: str, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit:
    """Raises CovarianceContradictedError if the data show ``cov`` to be wrong."""
    if not cov.any():
        raise CovarianceContradictedError(np.inf)
    if rows.d <= rows.n or cov.ndim == 2 or schedule is not None:
        validate.matrix_order(rows.d)
        return fit_whitened(rows, sample, Frame.whitening(sample[0], cov), method, schedule, rng)

    validate.matrix_order(rows.n)
    values = rows.whole()
    center = np.concatenate([np.quantile(slab, 0.5, axis=0, method="lower") for _, slab in column_slabs(values)])
    gain = gain_for(np.sqrt(cov))
    span = Span(values, Frame.scaling(center, gain))
    if not span.coordinates.size:  # the rows differ by nothing, on the scale of cov
        raise CovarianceContradictedError(0.0)
    frame = Frame.identity(span.coordinates.shape[1], int((gain < EXACT_GAIN).sum()))
    return fit_whitened(ArrayRows(span.coordinates), span.coordinates, frame, method, None, rng).lifted(span)


def fit_whitened(
    rows: Rows, sample: Array, frame: Frame, method: str, schedule: PaperSchedule | None, rng: np.random.Generator
) -> Fit:
    frame = settle(sample, warm_start(rows, sample, frame, rng))
    if method == "refined":
        return _refined_fit(rows, frame, rng)
    fit = spectral_fit(rows, frame, rng) if schedule is None else paper_fit(rows, frame, schedule, rng)
    seen = no_majority(1 - fit.contamination, rows.n)
    return replace(fit, doubt=seen and f"{seen}; returned the centre of that group")


def _refined_fit(rows: Rows, frame: Frame, rng: np.random.Generator) -> Fit:
    seed = int(rng.integers(2**32))
    if frame.dof == 1:  # there is nothing to reduce, and the cells give the one eigenvalue
        view = View(frame, np.ones((1, 1)), 0.0, LINE_REACH**2)
        problem = summarise(rows, view, seed)
        excess = problem.points.moments(problem.points.count)[2][0] - 1
        record = Round(1, np.inf, noise_edge(1, rows.n) - 1, excess)
    else:
        b = FLATTENING * bandwidth(frame.dof, rows.n)
        view, spectrum = first_round(rows, frame, b, MOST_DIRECTIONS, CROWD)
        view, record = with_drift(rows, view), spectrum.round
        problem = summarise(rows, view, seed)
    return replace(conclude(rows, view, problem, search(problem, rng), rng), rounds=(record,))
