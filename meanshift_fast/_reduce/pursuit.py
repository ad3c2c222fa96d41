"""Projection pursuit: after whitening by the total covariance, shifts show only as departures from the Gaussian.

The index of a direction is the squared length of the mean of some smooth, bounded features of the projection.
They are orthonormal under the Gaussian and orthogonal to 1, t and t². Unlike skewness or kurtosis alone, the
index has no blind share of outliers, and it sees shifts on both sides.
"""

import math
from functools import cache

import numpy as np
import scipy
from scipy.linalg import null_space

from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block
from .._kernels.bins import histograms, table_weighted_sums

# Each direction costs a search of its own. Shifts in further ones still show in the residual and the drift.
MOST_DIRECTIONS = 8
# Projections are binned on this grid, out to six standard deviations.
STEP, NODES = 0.1, 121
# The features are polynomials of this degree in Phi(t / SQUASH): enough to see three groups.
DEGREE = 7
SQUASH = 1.6
# Starts from each end of the kurtosis spectrum, and from the leading principal components.
EXTREME_STARTS = 2
# If those find nothing, so many random starts are tried on so many rows, and halved every few steps.
RANDOM_STARTS = 64
RANDOM_ROWS = 2**14
RANDOM_STEPS = 3
# In more dimensions, no random start lies near enough to any direction to climb to it.
RANDOM_DIMENSIONS = 24
# Steps for the last direction standing.
POLISHING_STEPS = 3
# Newton steps are capped at this angle, since far from a peak they are mostly noise.
LONGEST_STEP = 0.8
# On Gaussian rows, sqrt(n * index) at the best direction found seldom passes NOISE_FLOOR + NOISE_SLOPE * sqrt(d).
NOISE_FLOOR, NOISE_SLOPE = 2.7, 1.65
# So many random starts find this much more in noise.
RANDOM_NOISE = 1.2
# Row lengths are mapped to a Gaussian's through this many quantiles.
LENGTH_KNOTS = 12
# Rows weighted at a time for the starts, which bounds that copy.
STARTS_ROWS = 2**11


@cache
def _features() -> tuple[Array, Array]:
    """The features and their derivatives on the grid, each nodes by features."""
    t = (np.arange(NODES) - NODES // 2) * STEP
    root = np.exp(-(t**2) / 4)
    root /= np.linalg.norm(root)
    raw = np.polynomial.legendre.legvander(2 * scipy.special.ndtr(t / SQUASH) - 1, DEGREE)
    orthonormal = np.linalg.qr(raw * root[:, None])[0]
    moments = np.vander(t, 3).T * root @ orthonormal
    features = orthonormal @ null_space(moments) / root[:, None]
    return features, np.gradient(features, STEP, axis=0)


def pursue(u: Block, hints: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Orthonormal directions, as rows, along which the whitened rows u are not Gaussian; and the rows along the first.

    The rows are used up: each direction found is taken out of them in place.
    """
    n, d = u.shape
    found, remaining, along_first = np.empty((0, d)), np.eye(d), np.empty(0)
    while len(remaining) > 1 and len(found) < MOST_DIRECTIONS:
        factors = _gaussian_length_factors(u).astype(u.dtype)[:, None]
        u *= factors
        threshold = (NOISE_FLOOR + NOISE_SLOPE * math.sqrt(len(remaining))) ** 2 / n
        if len(remaining) == 2:  # the mixture can afford to take two whole, but their lines must be the telling ones
            threshold = 0
        direction, index = _climb(u, np.vstack([_cumulant_starts(u), hints @ remaining.T]), 1)
        if index < threshold and not len(found) and d <= RANDOM_DIMENSIONS:
            subset = u[:: math.ceil(n / RANDOM_ROWS)]
            start, _ = _climb(subset, rng.standard_normal((RANDOM_STARTS, len(remaining))), RANDOM_STEPS)
            direction, index = _climb(u, start[None], 1)
            threshold *= RANDOM_NOISE
        if index < threshold:
            break
        u /= factors
        along = u @ direction.astype(u.dtype)
        found, along_first = np.vstack([found, direction @ remaining]), along_first if len(found) else along
        # Householder's reflection takes the direction to the last axis, which is then dropped.
        mirror = direction + np.eye(1, len(direction), len(direction) - 1)[0] * math.copysign(1, direction[-1])
        mirror *= math.sqrt(2) / np.linalg.norm(mirror)
        remaining = remaining[:-1] - np.outer(mirror[:-1], mirror @ remaining)
        pull, u = u @ mirror.astype(u.dtype), u[:, :-1]
        for column, weight in zip(u.T, mirror.astype(u.dtype), strict=False):
            column -= weight * pull
    if len(remaining) == 1:
        return np.vstack([found, remaining]), (along_first if len(found) else u[:, 0]).astype(float)
    return found, along_first.astype(float)


def _gaussian_length_factors(x: Array) -> Array:
    """Factors that give the rows chi-square lengths. Tails that are heavy all round then favour no direction."""
    n, d = x.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    knots = min(LENGTH_KNOTS, max(n // 50, 2))
    levels = scipy.special.ndtr(np.linspace(-1, 1, knots) * math.sqrt(scipy.special.chdtri(1, min(20 / n, 0.5))))
    observed = np.sort(lengths)[np.append((levels * (n - 1)).round().astype(int), n - 1)]
    expected = np.sqrt(scipy.special.chdtri(d, np.append(1 - levels, 0.5 / n)))
    mapped = np.interp(lengths, np.insert(observed, 0, 0), np.insert(expected, 0, 0))
    return np.divide(mapped, lengths, out=np.ones(n), where=mapped > 0)


def _cumulant_starts(x: Block) -> Array:
    """The direction of skewness, and both ends of the spectrum of kurtosis."""
    d = x.shape[1]
    excess, fourth = np.einsum("ij,ij->i", x, x) - (d + 2), np.zeros((d, d), x.dtype)
    for start in range(0, len(x), STARTS_ROWS):
        some = slice(start, start + STARTS_ROWS)
        fourth += x[some].T * (excess[some] - 2) @ x[some]
    vectors = np.linalg.eigh(fourth)[1].T
    return np.vstack([excess @ x, vectors[:EXTREME_STARTS], vectors[-EXTREME_STARTS:]], dtype=float)


def _climb(x: Array, starts: Array, steps_per_halving: int) -> tuple[Array, float]:
    """The best direction reached by Newton steps from the starts, and its index. The weaker half drops out in turn."""
    n, whitening, (features, slopes) = len(x), Whitening.identity(x.shape[1]), _features()
    lengths = np.linalg.norm(starts, axis=1, keepdims=True)
    trial = np.ascontiguousarray((starts / np.maximum(lengths, np.finfo(float).tiny))[lengths[:, 0] > 0])
    best, indices, steps = trial.copy(), np.zeros(len(trial)), np.zeros_like(trial)
    halvings = math.ceil(math.log2(len(trial)))
    for turn in range(1, halvings * steps_per_halving + POLISHING_STEPS + 1):
        shares = histograms(x, whitening, trial, None, STEP, NODES, False) / n
        coefficients = shares @ features
        index = np.einsum("ij,ij->i", coefficients, coefficients)
        # With g the fitted log density ratio, the gradient is E[g'(t) x], and the curvature about E[g'(t)²].
        tables = coefficients @ slopes.T
        gradient = table_weighted_sums(x, whitening, trial, tables, STEP) / n
        gradient -= trial * np.einsum("ij,ij->i", gradient, trial)[:, None]
        curvature = np.einsum("ij,ij->i", shares, tables**2)
        newton = gradient / (np.maximum(curvature, np.linalg.norm(gradient, axis=1) / LONGEST_STEP)[:, None] + 1e-300)
        better = (index > indices)[:, None]
        best, steps = np.where(better, trial, best), np.where(better, newton, steps / 2)
        indices = np.maximum(index, indices)
        if turn % steps_per_halving == 0:
            order = np.argsort(-indices)[: (len(best) + 1) // 2]
            best, steps, indices = best[order], steps[order], indices[order]
        trial = best + steps
        trial /= np.linalg.norm(trial, axis=1, keepdims=True)
    return best[indices.argmax()], float(indices.max())
