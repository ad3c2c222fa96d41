"""Rounds of eigen-reduction with calibrated thresholds.

Under the weight exp(-|u|² / b), N(z, I) becomes N(z / c, I / c) with c = 1 + 2 / b. So c times the weighted mean
is free of shrinkage, and c times the weighted covariance is I plus a term that only shifts can cause.
"""

import math
from dataclasses import dataclass

import scipy

from .._data.algebra import eigh
from .._data.rows import Rows
from .._data.whitening import Whitening
from .._model.spectrum import VARIANCE_TOLERANCE, Round, lower_edge, noise_edge
from .._native.arrays import Array
from .._native.matrices import central
from .._native.sums import reweighted_sums
from .projection import LeaveOut, Projection
from .tails import far_distance

# With b = BETA sqrt(k), about 80% of the rows count, and rows a few units off the inliers' shell hardly do.
BETA = 3.0
# Half of the inliers lie within the chi-square median, and so a quarter of all rows. Half of that means trouble.
LEAST_CENTRAL_SHARE = 0.125
# Each step to the weighted mean removes most of the warm start's error.
SETTLING_STEPS = 4
# The good event fails for an inlier with probability at most n to the minus this power.
GOOD_EVENT_POWER = 4
# Groups out to about nine standard deviations are modelled, since their near tails still mix with the inliers.
SHELL_MARGIN = 50
# The warm start averages 40% of the rows, so its variance is 2.5 / n; this leaves room.
CENTRE_NOISE = 4


def bandwidth(k: int, n: int) -> float:
    """b for k dimensions. With few rows it is wider, or each heavy row would be an eigenvector of its own."""
    return max(BETA * math.sqrt(k), 4 * k / math.sqrt(n))


@dataclass(frozen=True)
class Spectrum:
    """The weighted moments of one round, corrected for the weights' shrinkage."""

    mean: Array
    variances: Array  # largest first
    axes: Array  # as rows
    kept: int
    effective_rows: float
    round: Round

    @classmethod
    def of(cls, sums: tuple[float, float, Array, Array], dof: int, b: float) -> "Spectrum":
        total, total_squares, first, second = sums
        c, mean, effective_rows = 1 + 2 / b, first / total, total**2 / total_squares
        variances, vectors = eigh(central(second, mean, total, total / c))
        # Log-normal weights, of log-variance 2 dof / b², stretch the edge's second-order term.
        edge = noise_edge(dof, effective_rows) + dof / effective_rows * math.expm1(2 * dof / b**2)
        record = Round(dof, b / math.sqrt(dof), c * (edge - 1), c * (variances[::-1] - 1))
        return cls(c * mean, variances[::-1], vectors.T[::-1], int((variances > edge).sum()), effective_rows, record)

    @property
    def too_narrow(self) -> bool:
        """Shifts only add variance, so a direction with too little shows that the covariance is too large."""
        least = max(self.variances[-1], 0)  # wide rows leave a variance of zero, whose sign is rounding
        return bool(least * VARIANCE_TOLERANCE < lower_edge(self.round.dimension, self.effective_rows))


def good_event_norm(k: int, n: int) -> float:
    """The least |u|² in the paper's good event: P(chi2_k < k - 2 sqrt(k t)) <= exp(-t), and a shift only adds to it."""
    return k - 2 * math.sqrt(k * GOOD_EVENT_POWER * math.log(n))


def shell(k: int, n: int) -> tuple[float, float]:
    """The range of |u|² for rows worth modelling, about a centre that may be a few units from the mean.

    A centre fitted to part of the same rows is nearer to those, and further from the others, by order k / n.
    """
    low = good_event_norm(k, max(n, 2)) * max(1 - CENTRE_NOISE / n, 0)
    return low, (far_distance(k, n) + 8 * math.sqrt(k) + SHELL_MARGIN) * (1 + CENTRE_NOISE / n)


def settle(sample: Array, whitening: Whitening) -> Whitening:
    """Re-centre on the sample's weighted mean."""
    b, (low, high) = bandwidth(whitening.dof, len(sample)), shell(whitening.dof, len(sample))
    for _ in range(SETTLING_STEPS):
        total, _, first, _ = reweighted_sums(sample, whitening, 1 / b, whitening.dof / b, low, high, False)
        if total > 0:
            whitening = whitening.moved(first / total)
    return whitening


def has_central_rows(sample: Array, whitening: Whitening) -> bool:
    """Whether the covariance has the right order of magnitude, without which no weight would mean anything."""
    (low, high), norms = shell(whitening.dof, len(sample)), whitening.squared_norms(sample)
    # Far rows say nothing about the scale, as long as a good share of the rows is near.
    judged = max((norms <= high).sum(), len(sample) / 4)
    central = ((norms >= low) & (norms <= scipy.special.chdtri(whitening.dof, 0.5) * VARIANCE_TOLERANCE**2)).sum()
    modelled = ((norms >= low) & (norms <= high)).any()
    return bool(modelled and central + 2 * math.sqrt(central) + 1 >= LEAST_CENTRAL_SHARE * judged)


def first_round(rows: Rows, whitening: Whitening, b: float, most_kept: int) -> tuple[Projection, Spectrum]:
    """One pass in the whole space. The projection is centred on the weighted mean and has the directions kept."""
    low, high = shell(whitening.dof, rows.n)
    offset = whitening.dof / b  # keeps an inlier's weight near one
    sums = rows.sum(lambda block: reweighted_sums(block, whitening, 1 / b, offset, low, high, True))
    spectrum = Spectrum.of(sums, whitening.dof, b)
    kept = min(spectrum.kept, most_kept)
    signal, noise = spectrum.variances[:kept, None], spectrum.variances[spectrum.kept :]
    leave_out = LeaveOut(1 / b, offset - math.log(sums[0]), (noise / (signal - noise)).sum(axis=1))
    # In the kept directions the plain weighted mean is used: there the correction could overshoot the majority.
    basis = spectrum.axes[:kept]
    center = spectrum.mean - basis.T @ (basis @ spectrum.mean) * 2 / (b + 2)
    return Projection(whitening.moved(center), basis, low, high, leave_out), spectrum
