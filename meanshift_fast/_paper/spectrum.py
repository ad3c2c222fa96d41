"""Where shifts lie: the spectrum of the paper's reweighted second moment, against what Gaussian rows would give.

Under the weight exp(-|u|² / b), N(z, S) becomes N(C inv(S) z, C) with inv(C) = inv(S) + 2 I / b. So with S = I the
weighted covariance exceeds C by a term that only shifts can cause, which is the paper's Â up to a factor.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY, above_rounding, eigh, leading_eigenpairs, symmetric
from .._data.batch import Batch
from .._data.whitening import Whitening
from .._model import settings
from .._model.spectrum import Round, noise_edge
from .._native.arrays import Array
from .._native.sums import weighted_sums

# The sums of w, of w², and with the masses m = w / error² those of m, m z and m z z', for scaled columns z.
Sums = tuple[float, float, float, Array, Array]


def bandwidth(k: int, n: float) -> float:
    """b for k dimensions. With few rows it is wider, or each heavy row would be an eigenvector of its own."""
    return max(settings.mixtures.beta * math.sqrt(k), 4 * k / math.sqrt(n))


def reweighted(squares: Array, dof: int, b: float) -> Array:
    """The paper's weights, by the rows' squared distances. An inlier's is near one."""
    return np.exp((dof - squares) / b)


def sums_of(batch: Batch, whitening: Whitening, weights: Array) -> Sums:
    masses = batch.standardised(weights, 2)
    first, second = weighted_sums(batch.values, whitening.without_matrix(), masses[None], True)
    return weights.sum(), float(weights @ weights), masses.sum(), first[0], second


@dataclass(frozen=True)
class Moments:
    """Of whitened rows."""

    mean: Array
    cov: Array
    rows: float  # effectively

    @classmethod
    def of(cls, sums: Sums, whitening: Whitening) -> "Moments":
        count, squares, mass, first, second = sums
        mean = first / max(mass, TINY)
        cov = (symmetric(second) - np.outer(first, mean)) / max(count, TINY)
        cov = whitening.of_scaled(whitening.of_scaled(cov).T)
        return cls(whitening.of_scaled(mean), cov, max(count**2 / max(squares, TINY), 1))


@dataclass(frozen=True)
class Spectrum:
    axes: Array  # that stand out of the noise, as rows that give a whitened row's place along them
    round: Round


def with_given_cov(moments: Moments, b: float) -> Spectrum:
    dof = len(moments.mean)
    c = 1 + 2 / b
    variances, axes = leading_eigenpairs(c * moments.cov, min(settings.mixtures.most_directions, dof))
    # Log-normal weights, of log-variance 2 dof / b², stretch the edge's second-order term.
    edge = noise_edge(dof, moments.rows) + dof / moments.rows * math.expm1(2 * dof / b**2)
    # Shifts in all directions may show only in the trace. A wide atom needs just one axis for them.
    is_wider = (c * moments.cov.trace() - dof) * math.sqrt(moments.rows / (2 * dof)) > settings.mixtures.trace_errors
    kept = max(int(np.sum(variances > edge)), int(is_wider))
    return Spectrum(axes[:kept], Round(dof, b / math.sqrt(dof), c * (edge - 1), c * (variances - 1)))


def with_free_cov(moments: Moments, plain: Moments, b: float, most_axes: int) -> Spectrum:
    """The rows' plain covariance stands for S. Shifts then show either way, and also move the weighted mean."""
    rules = settings.mixtures
    dof = len(moments.mean)
    gain = np.linalg.inv(np.eye(dof) + 2 / b * plain.cov)
    expected, turn = eigh(gain @ plain.cov)
    whitener = (turn / np.sqrt(above_rounding(expected) + TINY)).T
    variances, axes = eigh(whitener @ moments.cov @ whitener.T)
    # The two share their rows, so only the weights' own variance is noise.
    rows = plain.rows * b**2 / (2 * dof + 8)
    edge = noise_edge(dof, rows) - 1
    order = np.argsort(-np.abs(variances - 1))[:most_axes]
    axes = axes.T[order[np.abs(variances[order] - 1) > edge]]
    lean = whitener @ (gain @ plain.mean - moments.mean)
    rest = lean - axes.T @ (axes @ lean)
    degrees = dof - len(axes)
    if degrees and rows * (rest @ rest) > degrees + rules.lean_errors * math.sqrt(2 * degrees):
        axes = np.vstack([axes, rest / math.sqrt(rest @ rest)])
    return Spectrum(axes @ whitener, Round(dof, b / math.sqrt(dof), edge, variances[::-1] - 1))
