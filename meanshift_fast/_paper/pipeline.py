"""``method="spectral"``: the paper's pipeline with thresholds calibrated to the sample size."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.batch import Batch
from .._data.rows import Rows
from .._data.whitening import Whitening
from .._model.classifier import Classifier, Reach
from .._model.diagnostics import majority_check
from .._model.fit import Fit
from .._model.spectrum import Round
from .._native.arrays import Array, Block
from .._native.sums import weighted_sums
from .cover import minimax_point, practical_cover
from .deconvolve import bin_projections, peaks
from .projection import ByLength, Projection
from .spectrum import Spectrum, bandwidth, first_round
from .tails import far_distance

# The linear program grows as the cube of this. Weaker directions are left to the weighted mean.
MOST_DIRECTIONS = 64
# Each of the two cuts in ``describe`` is at what would be far among this few rows, since near shifts must show too.
CUT_ROWS = 10


@dataclass(frozen=True)
class Survivors:
    """Turned coordinates z = rotation @ y - center of a projection, of which the first k are still searched.

    A row keeps the weight that it had in the coordinates dropped so far. Given its shift, that weight is
    independent of the others, so the model still holds in them.
    """

    projection: Projection
    residual_rate: float
    rotation: Array
    center: Array
    rates: Array
    k: int

    def weighted(self, block: Block, rate: float = 0.0) -> tuple[Array, Array]:
        """(the searched coordinates, rows by k; the carried weight times exp(-rate |them|²))."""
        points = self.projection.points(block)
        z = self.rotation @ points.y - self.center[:, None]
        rates = np.concatenate([np.full(self.k, rate), self.rates[self.k :]])
        exponent = self.residual_rate * (self.projection.p - points.residual) + rates @ (1 - z**2)
        return z[: self.k].T, points.count * np.exp(exponent * points.count)

    def after(self, spectrum: Spectrum, rate: float) -> "Survivors":
        turn = np.eye(len(self.rotation))
        turn[: self.k, : self.k] = spectrum.axes
        center, rates = self.center.copy(), self.rates.copy()
        center[: self.k] += spectrum.mean
        rates[: self.k] = rate
        return replace(self, rotation=turn @ self.rotation, center=turn @ center, rates=rates, k=spectrum.kept)


def spectral_fit(rows: Rows, whitening: Whitening, rng: np.random.Generator) -> Fit | None:
    """None if the rows are too narrow in some direction for the whitening's covariance."""
    b = bandwidth(whitening.dof, rows.n)
    projection, spectrum = first_round(rows, whitening, b, MOST_DIRECTIONS)
    if spectrum.too_narrow:
        return None
    rounds, variance = [spectrum.round], (1 + 2 / b) / spectrum.effective_rows
    left = Survivors(
        projection, 1 / b, np.eye(projection.k), np.zeros(projection.k), np.zeros(projection.k), projection.k
    )
    while 1 < left.k < rounds[-1].dimension:
        b = bandwidth(left.k, rows.n)
        spectrum = _next_round(rows, left, b)
        rounds.append(spectrum.round)
        left = left.after(spectrum, 1 / b)

    center = left.center.copy()
    variances = np.full(projection.k, (1 + 2 / b) / spectrum.effective_rows)
    if left.k:
        shift, variances[: left.k] = _locate(rows, left, rng)
        center[: left.k] += shift
    basis = left.rotation @ projection.basis
    return describe(rows, projection.whitening.moved(center @ basis), basis, left.k, variances, variance, rounds)


def _next_round(rows: Rows, left: Survivors, b: float) -> Spectrum:
    whitening = Whitening.identity(left.k)

    def sums(block: Block) -> tuple[float, float, Array, Array]:
        z, w = left.weighted(block, 1 / b)
        first, second = weighted_sums(z, whitening, w[None], True)
        return w.sum(), float(w @ w), first[0], second

    return Spectrum.of(rows.sum(sums), left.k, b)


def _locate(rows: Rows, left: Survivors, rng: np.random.Generator) -> tuple[Array, Array]:
    """The mean in the searched coordinates, and its variance along each."""
    directions, whitening = practical_cover(left.k, rng), Whitening.identity(left.k)

    def sums(block: Block) -> tuple[Array, float, float]:
        z, w = left.weighted(block)
        return bin_projections(z, whitening, directions, w), w.sum(), float(w @ w)

    mass, total, total_squares = rows.sum(sums)
    estimates, variances = peaks(mass, total**2 / total_squares)
    return minimax_point(directions, estimates), variances[: left.k]


def describe(
    rows: Rows, whitening: Whitening, basis: Array, k: int, variances: Array, other_variance: float, rounds: list[Round]
) -> Fit:
    """The fit at the whitening's centre. Its bulk is the rows that are near both overall and along the first k of the
    basis. The estimate has the given variances along the basis, and ``other_variance`` across it."""
    # A centre fitted to the rows lies further from each by its own noise.
    far = far_distance(whitening.dof, CUT_ROWS) * (1 + other_variance)
    along = ByLength(Projection(whitening, basis[:k], 0.0, far), far_distance(k, CUT_ROWS) if k else 0.0)
    kept = rows.sum(lambda block: along(Batch(block)).sum()) / rows.n
    return Fit(
        mean=whitening.center,
        stderr=whitening.covariance(np.diag(variances), basis, other_variance).deviations(),
        contamination=1 - kept,
        classifier=Classifier(whitening, Reach(math.sqrt(far)), (along,)),
        subspace=whitening.displacements(basis[:k]),
        rounds=tuple(rounds),
        diagnostics=majority_check(kept, rows.n),
    )
