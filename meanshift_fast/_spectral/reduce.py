"""Rounds of eigen-reduction with calibrated thresholds.

Under the weight exp(-|u|² / b), N(z, I) becomes N(z / c, I / c) with c = 1 + 2 / b. So c times the weighted mean
is free of shrinkage, and c times the weighted covariance is I plus a term that only shifts can cause.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import eigh

from .._data.frame import Frame, symmetric
from .._data.rows import Rows
from .._errors import CovarianceContradictedError
from .._kernels.sums import reweighted_sums
from .._types import Array
from .._view import LeaveOut, View
from .moment import shell

# With b = BETA sqrt(k), about 80% of the rows count, and rows a few units off the inliers' shell hardly do.
BETA = 3.0
# Tracy-Widom units past the Marchenko-Pastur edge: noise crosses it in under 1% of fits.
EDGE_MARGIN = 2.5
# Calling ``cov`` wrong is costlier than keeping a direction, so the lower edge gets a wider margin.
LOWER_EDGE_MARGIN = 6.0
# A variance wrong by less than this factor does no harm, however significant the error.
VARIANCE_TOLERANCE = 1.05
# Half of the inliers lie within the chi-square median, and so a quarter of all rows. Half of that means trouble.
LEAST_CENTRAL_SHARE = 0.125
# Each step to the weighted mean removes most of the warm start's error.
SETTLING_STEPS = 4


@dataclass(frozen=True)
class Round:
    """One round of eigen-reduction.

    Attributes
    ----------
    dimension : int
        The dimension of the space searched.
    beta : float
        Rows were weighted by ``exp(-|u|² / (beta * sqrt(dimension)))``; infinity means equally.
    threshold : float
        Directions with a larger eigenvalue were kept.
    eigenvalues : ndarray
        The excess of the second moment over the inliers', largest first.
    """

    dimension: int
    beta: float
    threshold: float
    eigenvalues: Array


def noise_edge(k: int, n: float, margin: float = EDGE_MARGIN) -> float:
    """The largest eigenvalue that noise gives the covariance of n standard rows in k dimensions."""
    r = math.sqrt(k / n)
    return (1 + r) ** 2 + margin * (1 + r) ** (4 / 3) / math.sqrt(n) / k ** (1 / 6)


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
        variances, vectors = eigh(c * (symmetric(second) / total - np.outer(mean, mean)), driver="evd")
        # Log-normal weights, of log-variance 2 dof / b², stretch the edge's second-order term.
        edge = noise_edge(dof, effective_rows) + dof / effective_rows * math.expm1(2 * dof / b**2)
        record = Round(dof, b / math.sqrt(dof), c * (edge - 1), c * (variances[::-1] - 1))
        return cls(c * mean, variances[::-1], vectors.T[::-1], int((variances > edge).sum()), effective_rows, record)


def settle(sample: Array, frame: Frame) -> Frame:
    """Re-centre on the sample's weighted mean, and check that the covariance has the right order of magnitude."""
    b, (low, high) = bandwidth(frame.dof, len(sample)), shell(frame.dof, len(sample))
    for _ in range(SETTLING_STEPS):
        total, _, first, _ = reweighted_sums(sample, frame, 1 / b, frame.dof / b, low, high, False)
        if total > 0:
            frame = frame.moved(first / total)
    norms = frame.squared_norms(sample)
    # Far rows say nothing about the scale, as long as a good share of the rows is near.
    judged = max((norms <= high).sum(), len(sample) / 4)
    central = ((norms >= low) & (norms <= scipy.special.chdtri(frame.dof, 0.5) * VARIANCE_TOLERANCE**2)).sum()
    if total == 0 or central + 2 * math.sqrt(central) + 1 < LEAST_CENTRAL_SHARE * judged:
        raise CovarianceContradictedError(float(np.median(norms) / scipy.special.chdtri(frame.dof, 0.5)))
    return frame


def first_round(rows: Rows, frame: Frame, b: float, most_kept: int, crowd: int | None = None) -> tuple[View, Spectrum]:
    """One pass in the whole space. The view is centred on the weighted mean and has the directions kept.

    If more than ``crowd`` directions pass the edge, those are left out that only share in an excess on all sides.
    """
    low, high = shell(frame.dof, rows.n)
    offset = frame.dof / b  # keeps an inlier's weight near one
    sums = rows.sum(lambda block: reweighted_sums(block, frame, 1 / b, offset, low, high, True))
    if sums[0] == 0:  # no row at all is in the inliers' shell
        raise CovarianceContradictedError(math.inf)
    spectrum = Spectrum.of(sums, frame.dof, b)
    _check_lower_edge(spectrum, frame.dof, b)
    kept = min(spectrum.kept, most_kept)
    if crowd is not None and spectrum.kept > crowd:
        r = math.sqrt(frame.dof / spectrum.effective_rows)
        level = spectrum.variances[-1] / (1 - r) ** 2 if r < 1 / 2 else 1
        kept = min(kept, int((spectrum.variances > level * noise_edge(frame.dof, spectrum.effective_rows)).sum()))
    signal, noise = spectrum.variances[:kept, None], spectrum.variances[spectrum.kept :]
    leave_out = LeaveOut(1 / b, offset - math.log(sums[0]), (noise / (signal - noise)).sum(axis=1))
    # In the kept directions the plain weighted mean is used: there the correction could overshoot the majority.
    basis = spectrum.axes[:kept]
    center = spectrum.mean - basis.T @ (basis @ spectrum.mean) * 2 / (b + 2)
    return View(frame.moved(center), basis, low, high, leave_out), spectrum


def _check_lower_edge(spectrum: Spectrum, dof: int, b: float) -> None:
    """Shifts only add variance, so a direction with too little shows that ``cov`` is too large."""
    r = math.sqrt(dof / spectrum.effective_rows)
    root = 1 - r - LOWER_EDGE_MARGIN / 2 / math.sqrt(spectrum.effective_rows) / dof ** (1 / 6)
    least = spectrum.variances[-1]
    if root > 0 and least * VARIANCE_TOLERANCE < root**2:
        least = max(least, 0) / (1 - r) ** 2
        raise CovarianceContradictedError(least / (1 + 2 * (1 - least) / b))
