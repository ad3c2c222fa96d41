"""``method="spectral"``: the paper's pipeline with thresholds calibrated to the sample size."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._data.frame import Frame
from .._data.rows import Rows
from .._fit import Classifier, Fit
from .._kernels.sums import weighted_sums
from .._types import Array, Block
from .._view import View
from .cover import minimax_point, practical_cover
from .deconvolve import bin_projections, peaks
from .reduce import Round, Spectrum, bandwidth, first_round

# The linear program grows as the cube of this. Weaker directions are left to the weighted mean.
MOST_DIRECTIONS = 64
# The share of inliers that each of the two cuts in ``describe`` sets aside.
SET_ASIDE = 1e-3


@dataclass(frozen=True)
class Survivors:
    """Turned coordinates z = rotation @ y - center of a view, of which the first k are still searched.

    A row keeps the weight that it had in the coordinates dropped so far. Given its shift, that weight is
    independent of the others, so the model still holds in them.
    """

    view: View
    rest_rate: float
    rotation: Array
    center: Array
    rates: Array
    k: int

    def weighted(self, block: Block, rate: float = 0.0) -> tuple[Array, Array]:
        """(the searched coordinates, rows by k; the carried weight times exp(-rate |them|²))."""
        y, rest, inside = self.view.coordinates(block)
        z = self.rotation @ y - self.center[:, None]
        rates = np.concatenate([np.full(self.k, rate), self.rates[self.k :]])
        exponent = self.rest_rate * (self.view.p - rest) + rates @ (1 - z**2)
        return z[: self.k].T, inside * np.exp(exponent * inside)

    def after(self, spectrum: Spectrum, rate: float) -> "Survivors":
        turn = np.eye(len(self.rotation))
        turn[: self.k, : self.k] = spectrum.axes
        center, rates = self.center.copy(), self.rates.copy()
        center[: self.k] += spectrum.mean
        rates[: self.k] = rate
        return replace(self, rotation=turn @ self.rotation, center=turn @ center, rates=rates, k=spectrum.kept)


def spectral_fit(rows: Rows, frame: Frame, rng: np.random.Generator) -> Fit:
    b = bandwidth(frame.dof, rows.n)
    view, spectrum = first_round(rows, frame, b, MOST_DIRECTIONS)
    rounds, variance = [spectrum.round], (1 + 2 / b) / spectrum.effective_rows
    left = Survivors(view, 1 / b, np.eye(view.k), np.zeros(view.k), np.zeros(view.k), view.k)
    while 1 < left.k < rounds[-1].dimension:
        b = bandwidth(left.k, rows.n)
        spectrum = _next_round(rows, left, b)
        rounds.append(spectrum.round)
        left = left.after(spectrum, 1 / b)

    center = left.center.copy()
    variances = np.full(view.k, (1 + 2 / b) / spectrum.effective_rows)
    if left.k:
        shift, variances[: left.k] = _locate(rows, left, rng)
        center[: left.k] += shift
    basis = left.rotation @ view.basis
    return describe(rows, view.frame.moved(center @ basis), basis, left.k, variances, variance, rounds)


def _next_round(rows: Rows, left: Survivors, b: float) -> Spectrum:
    frame = Frame.identity(left.k)

    def sums(block: Block) -> tuple[float, float, Array, Array]:
        z, w = left.weighted(block, 1 / b)
        first, second = weighted_sums(z, frame, w[None], True)
        return w.sum(), float(w @ w), first[0], second

    return Spectrum.of(rows.sum(sums), left.k, b)


def _locate(rows: Rows, left: Survivors, rng: np.random.Generator) -> tuple[Array, Array]:
    """The mean in the searched coordinates, and its variance along each."""
    directions, frame = practical_cover(left.k, rng), Frame.identity(left.k)

    def sums(block: Block) -> tuple[Array, float, float]:
        z, w = left.weighted(block)
        return bin_projections(z, frame, directions, w), w.sum(), float(w @ w)

    mass, total, total_squares = rows.sum(sums)
    estimates, variances = peaks(mass, total**2 / total_squares)
    return minimax_point(directions, estimates), variances[: left.k]


def describe(
    rows: Rows, frame: Frame, basis: Array, k: int, variances: Array, other_variance: float, rounds: list[Round]
) -> Fit:
    """The fit at the frame's centre. Its bulk is the rows that are near both overall and along the first k of the
    basis. The estimate has the given variances along the basis, and ``other_variance`` across it."""

    def ball(frame: Frame, basis: Array) -> View:
        return View(frame, basis, 0.0, float(scipy.special.chdtri(frame.dof, SET_ASIDE)))

    inner = Classifier(ball(Frame.identity(k), np.eye(k))) if k else None
    classifier = Classifier(ball(frame, basis[:k]), inner=inner)
    return Fit(
        mean=frame.center,
        error=frame.covariance(np.diag(variances), basis, other_variance),
        contamination=1 - rows.sum(lambda block: classifier(block).sum()) / rows.n,
        classifier=classifier,
        subspace=frame.displacements(basis[:k]),
        rounds=tuple(rounds),
    )
