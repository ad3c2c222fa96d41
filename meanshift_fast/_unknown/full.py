"""The fit with a full estimated covariance."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import eigvalsh

from .._data.frame import EXACT_GAIN
from .._data.rows import ArrayRows, Rows
from .._fit import Fit
from .._mixture.conclude import conclude
from .._mixture.model import CLOSE, EXACT, Budget, Mixture, Problem
from .._mixture.search import search
from .._mixture.summary import summarise
from .._spectral.reduce import Round, noise_edge
from .._types import Array
from .._view import View, with_drift
from .pilot import Columns, pilot
from .pursuit import EXTREME_STARTS, pursue
from .tilt import tilted

# With fewer rows a column than this, half of the rows cannot give a usable covariance.
ROWS_PER_COLUMN = 5
# Directions are searched for on a sample of about this many values, within these bounds on its rows.
SAMPLE_VALUES = 2**20
SAMPLE_ROWS = 2**16
SAMPLE_ROWS_PER_COLUMN = 24
# Newton steps on the directions. On all rows they start from the sample's optimum, and each costs two passes.
SAMPLE_TILTS, FULL_TILTS = 6, 2
# The parts are searched for again if tilting gained more than this many times what noise would.
SEARCH_AGAIN = 4.0
# The majority's spread is never taken as less than this share of the total, when choosing cells.
LEAST_SPREAD = 1e-3


def fit_full(rows: Rows, rng: np.random.Generator) -> Fit:
    sample = rows.sample(max(min(SAMPLE_VALUES // rows.d, SAMPLE_ROWS), SAMPLE_ROWS_PER_COLUMN * rows.d), rng)
    columns = Columns.of(sample)
    frame, high = pilot(rows, sample, columns, rng)
    sampled = ArrayRows(sample, rows.workers)
    u = sampled.each(lambda block: frame.whiten(block).T)
    u = u.compress(sampled.each(frame.squared_norms) <= high, axis=1).T
    # The frame's first axes are the leading principal components, which a shift often is.
    basis = pursue(u, np.eye(EXTREME_STARTS, frame.rank), rng)
    spread = _narrowest_spread(u @ basis[0]) if len(basis) else 1.0
    del u
    view = with_drift(rows, View(frame, basis, 0.0, high))

    seed = int(rng.integers(2**32))
    steps = np.minimum(columns.resolution, 1 / frame.gain) * frame.gain * (frame.gain < EXACT_GAIN)
    rounding = np.diag(steps) if frame.matrix is None else frame.matrix[: frame.rank] * steps

    budgets: dict[int, Budget] = {}  # one for the sample and one for all rows, however often they are summarised

    def problem_for(rows: Rows, view: View) -> Problem:
        blur = view.basis @ rounding
        problem = summarise(rows, view, seed, spread, blur @ blur.T)
        return replace(problem, budget=budgets.setdefault(rows.n, problem.budget))

    problem = problem_for(sampled, view)
    mixture = search(problem, rng)
    for stage, most_tilts in [(sampled, SAMPLE_TILTS), (rows, FULL_TILTS)][: 1 + (len(sample) < rows.n)]:
        gains: list[float] = []
        noise = view.k * view.p / 2  # what fitting the directions to noise would gain
        while len(mixture) > 1 and noise and len(gains) < most_tilts and min(gains, default=math.inf) > noise:
            view, gain = tilted(stage, view, mixture)
            gains.append(gain)
            problem = problem_for(stage, view)
            mixture = problem.fit(mixture, CLOSE)
        if stage is rows and not gains:
            problem = problem_for(stage, view)
        if stage is rows or sum(gains) > SEARCH_AGAIN * noise:
            mixture = search(problem, rng, mixture)
        elif gains:
            mixture = problem.fit(mixture, EXACT)
    return replace(conclude(rows, view, problem, mixture, rng), rounds=(_excess_spectrum(view, mixture, rows.n),))


def _narrowest_spread(values: Array) -> float:
    """The shortest interval with a quarter of the values, which is within a factor 2 of the majority's deviation."""
    ordered, quarter = np.sort(values), max(len(values) // 4, 1)
    return float(np.clip((ordered[quarter:] - ordered[:-quarter]).min(), LEAST_SPREAD, 1))


def _excess_spectrum(view: View, mixture: Mixture, n: int) -> Round:
    """The total covariance, which is the identity in the frame, relative to the majority's."""
    variances = np.append(eigvalsh(mixture.covs[0]) if view.k else [], np.full(view.p, mixture.scales[0]))
    return Round(view.frame.dof, math.inf, noise_edge(view.frame.dof, n) - 1, 1 / np.sort(variances) - 1)
