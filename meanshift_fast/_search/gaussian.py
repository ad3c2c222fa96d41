"""The explanation for Gaussian noise in many columns: a mixture in a few directions, with the covariance given or not."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigvalsh

from .._data.rows import ArrayRows, Rows
from .._data.span import Span
from .._data.whitening import NO_SPREAD, Whitening
from .._kernels.arrays import Array
from .._model.diagnostics import Diagnostic, Diagnostics
from .._model.mixture import CLOSE, EXACT, Budget, Mixture, Problem
from .._model.projection import Projection
from .._model.spectrum import Round, noise_edge
from .._reduce.columns import Columns
from .._reduce.drift import with_drift
from .._reduce.pilot import pilot
from .._reduce.points import summarise
from .._reduce.pursuit import EXTREME_STARTS, pursue
from .._reduce.spectrum import bandwidth, first_round
from .growth import search
from .tilt import tilted

# With a given covariance, the mixture works in at most this many eigenvectors. Shifts in others still show in the
# residual and the drift.
MOST_DIRECTIONS = 12
# More directions than this suggest shifts on all sides, which the residual describes better than coordinates do.
CROWD = 5
# The likelihood needs no help in suppressing outliers, so its round is this much flatter, and sees weaker
# and farther groups.
FLATTENING = 10.0
# Newton steps on the directions. On all rows they start from the sample's optimum, and each costs two passes.
SAMPLE_TILTS, FULL_TILTS = 6, 2
# The parts are searched for again if tilting gained more than this many times what noise would.
SEARCH_AGAIN = 4.0
# The majority's spread is never taken as less than this share of the total, when choosing cells.
LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Gaussian:
    """A mixture, the rows that it was fitted to, and how they were reduced."""

    rows: Rows
    projection: Projection
    problem: Problem
    mixture: Mixture
    round: Round
    span: Span | None = None  # if those rows are the coordinates of wide ones

    def effort(self) -> Diagnostics:
        """Whatever cut the search short."""
        budget = self.problem.budget
        seen = {
            Diagnostic("budget_spent", budget.spent, budget.allowed): budget.used_up,
            Diagnostic("not_converged"): not self.mixture.converged,
            Diagnostic("lapack_failed", budget.lapack_failures, 0): budget.lapack_failures > 0,
        }
        return tuple(diagnostic for diagnostic, happened in seen.items() if happened)


def with_given_cov(rows: Rows, whitening: Whitening, rng: np.random.Generator) -> Gaussian | None:
    """None if the rows are too narrow in some direction for the whitening's covariance."""
    b = FLATTENING * bandwidth(whitening.dof, rows.n)
    projection, spectrum = first_round(rows, whitening, b, MOST_DIRECTIONS, CROWD)
    if spectrum.too_narrow:
        return None
    projection = with_drift(rows, projection)
    problem = summarise(rows, projection, int(rng.integers(2**32)), free_cov=False)
    return Gaussian(rows, projection, problem, search(problem, rng), spectrum.round)


def with_estimated_cov(rows: Rows, sample: Array, columns: Columns, rng: np.random.Generator) -> Gaussian:
    whitening, high = pilot(rows, sample, columns, rng)
    sampled = ArrayRows(sample, rows.workers)
    u = sampled.each(lambda block: whitening.whiten(block).T)
    u = u.compress(sampled.each(whitening.squared_norms) <= high, axis=1).T
    # The whitening's first axes are the leading principal components, which a shift often is.
    basis = pursue(u, np.eye(EXTREME_STARTS, whitening.rank), rng)
    spread = _narrowest_spread(u @ basis[0]) if len(basis) else 1.0
    del u
    projection = with_drift(rows, Projection(whitening, basis, 0.0, high))

    seed = int(rng.integers(2**32))
    steps = np.minimum(np.maximum(columns.resolution, columns.finest), 1 / whitening.inverse_scale) * whitening.inverse_scale * (whitening.inverse_scale < NO_SPREAD)
    rounding = np.diag(steps) if whitening.matrix is None else whitening.matrix[: whitening.rank] * steps

    budgets: dict[int, Budget] = {}  # one for the sample and one for all rows, however often they are summarised

    def problem_for(rows: Rows, projection: Projection) -> Problem:
        blur = projection.basis @ rounding
        problem = summarise(rows, projection, seed, True, spread, blur @ blur.T)
        return replace(problem, budget=budgets.setdefault(rows.n, problem.budget))

    problem = problem_for(sampled, projection)
    mixture = search(problem, rng)
    for stage, most_tilts in [(sampled, SAMPLE_TILTS), (rows, FULL_TILTS)][: 1 + (len(sample) < rows.n)]:
        gains: list[float] = []
        noise = projection.k * projection.p / 2  # what fitting the directions to noise would gain
        while len(mixture) > 1 and noise and len(gains) < most_tilts and min(gains, default=math.inf) > noise:
            projection, gain = tilted(stage, projection, mixture)
            gains.append(gain)
            problem = problem_for(stage, projection)
            mixture = problem.fit(mixture, CLOSE)
        if stage is rows and not gains:
            problem = problem_for(stage, projection)
        if stage is rows or sum(gains) > SEARCH_AGAIN * noise:
            mixture = search(problem, rng, mixture)
        elif gains:
            mixture = problem.fit(mixture, EXACT)
    return Gaussian(rows, projection, problem, mixture, _excess_spectrum(projection, mixture, rows.n))


def _narrowest_spread(values: Array) -> float:
    """The shortest interval with a quarter of the values, which is within a factor 2 of the majority's deviation."""
    ordered, quarter = np.sort(values), max(len(values) // 4, 1)
    return float(np.clip((ordered[quarter:] - ordered[:-quarter]).min(), LEAST_SPREAD, 1))


def _excess_spectrum(projection: Projection, mixture: Mixture, n: int) -> Round:
    """The total covariance, which is the identity in the whitening, relative to the majority's."""
    variances = np.append(eigvalsh(mixture.covs[0]) if projection.k else [], np.full(projection.p, mixture.scales[0]))
    return Round(projection.whitening.dof, math.inf, noise_edge(projection.whitening.dof, n) - 1, 1 / np.sort(variances) - 1)
