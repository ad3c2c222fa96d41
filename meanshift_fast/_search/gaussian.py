"""The explanation for Gaussian noise in many columns: a mixture in a few directions, with or without ``cov``."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.algebra import eigh
from .._data.rows import Rows
from .._data.span import Span
from .._data.whitening import Whitening
from .._kernels.arrays import Array
from .._kernels.matrices import NO_SPREAD
from .._model.diagnostics import Diagnostic, Diagnostics
from .._model.mixture import CLOSE, EXACT, Budget, Mixture, Problem
from .._model.projection import Projection
from .._model.spectrum import Round, noise_edge
from .._reduce.columns import Columns
from .._reduce.drift import summarised_with_drift, with_drift
from .._reduce.pilot import pilot
from .._reduce.points import Summary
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
# A step's gain is n times its squared angle, roughly; the next one's would be the square of that angle.
SMALL_TILT = 0.3
# The sample suffices if the share of ambiguous rows, times the factor by which its errors are larger, is below this;
# and if the majority leads by this many times 1 / sqrt(rows).
HARMLESS_OVERLAP = 0.05
SURE_LEAD = 3.0
# The parts are searched for again if tilting gained more than this many times what noise would.
SEARCH_AGAIN = 4.0
# The majority's spread is never taken as less than this share of the total, when choosing cells.
LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Gaussian:
    """A mixture, and how the rows were reduced for it."""

    rows: Rows
    fitted: Rows  # all of them, or the sample that the problem holds
    projection: Projection
    problem: Problem
    mixture: Mixture
    # The round that gave the directions for a given covariance, or how rows become points for an estimated one.
    given_round: Round | None
    summary: Summary | None
    span: Span | None = None  # if the rows are the coordinates of wide ones

    @property
    def round(self) -> Round:
        """For an estimated covariance: the total one, which is the identity once whitened, over the majority's."""
        if self.given_round is not None:
            return self.given_round
        projection, dof = self.projection, self.projection.whitening.dof
        variances = np.full(dof, self.mixture.scales[0])
        variances[: projection.k] = eigh(self.mixture.covs[0])[0]
        return Round(dof, math.inf, noise_edge(dof, self.rows.n) - 1, 1 / np.sort(variances) - 1)

    def effort(self) -> Diagnostics:
        """Whatever cut the search short."""
        budget = self.problem.budget
        seen: dict[tuple[Any, ...], bool] = {
            ("budget_spent", budget.spent, budget.allowed): budget.used_up,
            ("not_converged",): not self.mixture.converged,
            ("lapack_failed", budget.lapack_failures, 0): budget.lapack_failures > 0,
        }
        return tuple(Diagnostic(*what) for what, happened in seen.items() if happened)


def with_given_cov(rows: Rows, whitening: Whitening, rng: np.random.Generator) -> Gaussian | None:
    """None if the rows are too narrow in some direction for the whitening's covariance."""
    b = FLATTENING * bandwidth(whitening.dof, rows.n)
    projection, spectrum = first_round(rows, whitening, b, MOST_DIRECTIONS, CROWD)
    if spectrum.too_narrow:
        return None
    projection, problem = summarised_with_drift(rows, projection, Summary(int(rng.integers(2**32)), free_cov=False))
    return Gaussian(rows, rows, projection, problem, search(problem, rng), spectrum.round, None)


def with_estimated_cov(rows: Rows, sampled: Rows, columns: Columns, rng: np.random.Generator) -> Gaussian:
    """Fitted to the sample alone; ``on_all_rows`` goes on from there."""
    projection, u = pilot(rows, sampled, columns, rng)
    whitening = projection.whitening
    # The whitening's first axes are the leading principal components, which a shift often is.
    basis, along_first = pursue(u, np.eye(EXTREME_STARTS, whitening.rank), rows.workers, rng)
    del u
    scaled = np.minimum(np.maximum(columns.resolution, columns.finest), 1 / whitening.inverse_scale)
    steps = scaled * whitening.inverse_scale * (whitening.inverse_scale < NO_SPREAD)
    summary = Summary(
        int(rng.integers(2**32)),
        free_cov=True,
        spread=_narrowest_spread(along_first) if len(basis) else 1.0,
        rounding=np.diag(steps) if whitening.matrix is None else whitening.matrix[: whitening.rank] * steps,
    )
    projection, problem = summarised_with_drift(sampled, replace(projection, basis=basis), summary)
    start = Gaussian(rows, sampled, projection, problem, search(problem, rng), None, summary)
    turned, gain = _turned(start, SAMPLE_TILTS)
    if gain > SEARCH_AGAIN * projection.k * projection.p / 2:
        return replace(turned, mixture=search(turned.problem, rng, turned.mixture))
    return replace(turned, mixture=turned.problem.fit(turned.mixture, EXACT)) if gain else turned


def on_all_rows(gaussian: Gaussian, rng: np.random.Generator) -> Gaussian:
    """The same fit, unless the other rows add to it: by a drift too weak for the sample, or where groups overlap."""
    rows, summary, mixture = gaussian.rows, gaussian.summary, gaussian.mixture
    if summary is None or gaussian.fitted.n == rows.n:
        return gaussian
    if len(mixture) == 1:
        plain = replace(gaussian.projection, basis=gaussian.projection.basis[:0])
        projection = with_drift(rows, plain)
        if projection is plain:
            return gaussian
        problem = replace(summary, spread=1.0).of(rows, projection)
        gaussian = replace(gaussian, fitted=rows, projection=projection, problem=problem, mixture=search(problem, rng))
    elif _sample_suffices(gaussian):
        return gaussian
    everything = replace(
        gaussian, fitted=rows, problem=replace(gaussian.problem, budget=Budget.for_shape(rows.n, rows.d))
    )
    turned, gain = _turned(everything, FULL_TILTS)
    problem = turned.problem if gain else summary.of(rows, turned.projection)
    return replace(turned, problem=problem, mixture=search(problem, rng, turned.mixture))


def _sample_suffices(gaussian: Gaussian) -> bool:
    """The sample's errors reach the mean only through rows that could belong to either side, and through the vote."""
    points, n = gaussian.problem.points, gaussian.fitted.n
    majority = gaussian.mixture.posteriors(points)[0][0]
    overlap = majority @ (1 - majority / points.count) / points.total
    lead = gaussian.mixture.share / (2 * gaussian.problem.least_weight) - 0.5
    return bool(overlap * math.sqrt(gaussian.rows.n / n) < HARMLESS_OVERLAP and lead * math.sqrt(n) > SURE_LEAD)


def _turned(gaussian: Gaussian, most_tilts: int) -> tuple[Gaussian, float]:
    """After Newton steps on the directions, with their gain in log-likelihood."""
    projection, problem, mixture, total = gaussian.projection, gaussian.problem, gaussian.mixture, 0.0
    noise = projection.k * projection.p / 2  # what fitting the directions to noise would gain
    assert gaussian.summary is not None
    for _ in range(most_tilts if len(mixture) > 1 and noise else 0):
        projection, gain = tilted(gaussian.fitted, projection, mixture)
        problem = replace(gaussian.summary.of(gaussian.fitted, projection), budget=problem.budget)
        mixture, total = problem.fit(mixture, CLOSE), total + gain
        # Newton's steps square the error, so one that moved the directions by little leaves less than noise.
        if gain <= max(noise, SMALL_TILT * math.sqrt(noise * gaussian.fitted.n)):
            break
    return replace(gaussian, projection=projection, problem=problem, mixture=mixture), total


def _narrowest_spread(values: Array) -> float:
    """The shortest interval with a quarter of the values, which is within a factor 2 of the majority's deviation."""
    ordered, quarter = np.sort(values), max(len(values) // 4, 1)
    return min(max(float((ordered[quarter:] - ordered[:-quarter]).min()), LEAST_SPREAD), 1.0)
