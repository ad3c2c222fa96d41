"""The univariate kernel-deconvolution estimator, on linearly binned values.

Dividing the characteristic function by the Gaussian's, up to a frequency T, leaves the distribution of the
shifts, blurred to a width of about 1 / T. Its highest peak is the majority.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from .._data import tables, validate
from .._data.threads import single_blas_thread
from .._data.whitening import Whitening
from .._native.arrays import Array, Block
from .._native.bins import histograms
from .warm_start import START_ROWS, warm_start

# Linear binning adds a variance of STEP² / 6, which moves no symmetric peak.
STEP = 0.05
# Rows more than 12 standard deviations from the centre are left out.
NODES = 481
# T² / log n. Noise grows as exp(T² / 2) / sqrt(n), so it stays bounded below 1.
SHARP_FREQUENCY = 0.85
# The peak is chosen with less noise than it is located, so that a 49% minority does not win.
CHOOSING_FREQUENCY = 0.6
# Gauss-Legendre nodes: enough for the 12 T radians that a phase turns across the window.
FREQUENCIES = 64
# The peak is polished within this distance, less than the blur, of where it was chosen.
POLISH_RADIUS = 0.75
# From the nearest grid point, this reaches rounding error.
NEWTON_STEPS = 3

GRID = (np.arange(NODES) - NODES // 2) * STEP


def bin_projections(block: Block, whitening: Whitening, directions: Array, weights: Array | None = None) -> Array:
    return histograms(block, whitening, directions, weights, STEP, NODES, True)


@cache
def _quadrature() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(FREQUENCIES)
    return (nodes + 1) / 2, weights / 2


def _filtered(mass: Array, frequency: float, effective_rows: float) -> tuple[Array, Array, Any]:
    """Frequencies w, the filter exp(w² / 2) (1 - (w / T)²) dw, and each histogram's transform times it."""
    fractions, weights = _quadrature()
    w = fractions * math.sqrt(max(frequency * math.log(effective_rows), 1))
    response = weights * np.exp(w**2 / 2) * (1 - fractions**2)
    return w, response, mass @ np.exp(1j * np.outer(GRID, w)) * response


def peaks(mass: Array, effective_rows: float) -> tuple[Array, Array]:
    """For each row of bin masses, the estimate and its sandwich variance."""
    mass = mass * (np.abs(GRID) < GRID[-1])  # the end nodes hold everything beyond them
    w, _, transform = _filtered(mass, CHOOSING_FREQUENCY, effective_rows)
    chosen = GRID[(transform @ np.exp(-1j * np.outer(w, GRID))).real.argmax(axis=1)]

    w, response, transform = _filtered(mass, SHARP_FREQUENCY, effective_rows)
    phases = np.exp(-1j * np.outer(w, GRID))
    near = np.abs(GRID - chosen[:, None]) <= POLISH_RADIUS
    t = GRID[np.where(near, (transform @ phases).real, -np.inf).argmax(axis=1)]
    for _ in range(NEWTON_STEPS):
        terms = transform * np.exp(-1j * np.outer(t, w))
        slope = terms.imag @ w
        curvature = np.maximum(terms.real @ w**2, np.finfo(float).eps)
        t = t + np.clip(slope / curvature, -STEP, STEP)
    influence = ((response * w * np.exp(1j * np.outer(t, w))) @ phases).imag / curvature[:, None]
    return t, (mass * influence**2).sum(axis=1) * mass.sum(axis=1) / effective_rows


def deconvolve_mean(x: Any, *, scale: float = 1.0) -> float:
    """The kernel-deconvolution estimate of the majority's mean, for one feature with a known scale.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, 1)
        The values.
    scale : float
        The inliers' standard deviation. It is trusted; `robust_mean` checks it against the data.

    See Also
    --------
    robust_location : The default estimate for one feature, for noise of any shape.

    Notes
    -----
    It is the highest peak of the density with the Gaussian noise divided out, and serves for Fact 2.2 of [1]_.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import meanshift_fast as msf
    >>> x = msf.datasets.make_contaminated(100_000, 1, shift=3.0, mean=5.0).X
    >>> round(msf.deconvolve_mean(x), 1)
    5.0
    """
    table = tables.table(x, "x")
    if table.values.shape[1] != 1:
        raise ValueError(f"x must be one feature, but has shape {table.values.shape}; use robust_mean for several")
    inverse_scale = 1 / validate.number("scale", scale)
    rng = np.random.default_rng(0)
    with single_blas_thread:
        rows = table.rows()
        whitening = warm_start(rows, rows.sample(START_ROWS, rng), Whitening.scaling(np.zeros(1), inverse_scale), rng)
        mass = rows.sum(lambda block: bin_projections(block, whitening, np.ones((1, 1))))
        return float(whitening.point(peaks(mass, rows.n)[0])[0])
