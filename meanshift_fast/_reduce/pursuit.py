"""Projection pursuit: after whitening by the total covariance, shifts show only as departures from the Gaussian.

The index of a direction is the squared length of the mean of some smooth, bounded features of the projection.
They are orthonormal under the Gaussian and orthogonal to 1, t and t². Unlike skewness or kurtosis alone, the
index has no blind share of outliers, and it sees shifts on both sides.
"""

import math
from functools import cache, lru_cache

import numpy as np
import scipy
from scipy.linalg import null_space

from .._data.algebra import eigh
from .._data.threads import map_in_order
from .._kernels.arrays import Array, Indices
from .._kernels.climbs import Index
from .._kernels.sheet import Sheet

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
# On Gaussian rows, sqrt(n * index) at the best direction found seldom passes NOISE_FLOOR + NOISE_SLOPE * sqrt(d).
NOISE_FLOOR, NOISE_SLOPE = 2.7, 1.65
# So many random starts find this much more in noise.
RANDOM_NOISE = 1.2
# Row lengths are mapped to a Gaussian's through this many quantiles.
LENGTH_KNOTS = 12
# The workers share the starts' matrix in strips of so many rows, each of which takes a pass.
STRIP = 64


@cache
def _features() -> tuple[Array, Array]:
    """The features and their derivatives on the grid, each features by nodes."""
    t = (np.arange(NODES) - NODES // 2) * STEP
    root = np.exp(-(t**2) / 4)
    root /= np.linalg.norm(root)
    raw = np.polynomial.legendre.legvander(2 * scipy.special.ndtr(t / SQUASH) - 1, DEGREE)
    orthonormal = np.linalg.qr(raw * root[:, None])[0]
    moments = np.vander(t, 3).T * root @ orthonormal
    features = orthonormal @ null_space(moments) / root[:, None]
    return features.T.copy(), np.gradient(features, STEP, axis=0).T.copy()


def pursue(u: Sheet, hints: Array, workers: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Orthonormal directions, as rows, along which the whitened rows u are not Gaussian; and the rows along the first.

    The rows are used up: each direction found is taken out of them in place.
    """
    n, d = u.n, u.d
    found: list[Array] = []
    mirrors: list[Array] = []
    along_first = np.empty(0)
    while u.d and len(found) < MOST_DIRECTIONS + (u.d == 1):
        direction = np.ones(1)
        if u.d > 1:
            # Rows get chi-square lengths, so that tails which are heavy all round favour no direction.
            lengths, factors = u.stretch(*_length_knots(n, u.d))
            starts = np.concatenate([_cumulant_starts(u, lengths, workers), hints])
            direction, index = _index(u).climb(starts, 1)
            # The mixture can afford to take two whole, but their lines must be the telling ones.
            threshold = (NOISE_FLOOR + NOISE_SLOPE * math.sqrt(u.d)) ** 2 / n if u.d > 2 else 0
            if index < threshold and not found and d <= RANDOM_DIMENSIONS:
                some = _index(u, math.ceil(n / RANDOM_ROWS))
                start, _ = some.climb(rng.standard_normal((RANDOM_STARTS, d)), RANDOM_STEPS)
                direction, index = _index(u).climb(start[None], 1)
                threshold *= RANDOM_NOISE
            if index < threshold:
                break
            u.scale(1 / factors)
        # Householder's reflection takes the direction to the last axis, or to its opposite, which is then dropped.
        sign, mirror = math.copysign(1, direction[-1]), direction.copy()
        mirror[-1] += sign
        mirror *= math.sqrt(2 / (mirror @ mirror))
        along = u.take_out(mirror)
        along_first = along_first if found else -sign * along
        for earlier in reversed(mirrors):
            direction = np.append(direction, 0) - (direction @ earlier[:-1]) * earlier
        found.append(direction)
        mirrors.append(mirror)
        hints = hints[:, :-1] - (hints @ mirror)[:, None] * mirror[:-1]
    return np.array(found).reshape(-1, d), along_first


def _index(u: Sheet, every: int = 1) -> Index:
    return Index(u, *_features(), STEP, every)


@lru_cache(maxsize=4 * MOST_DIRECTIONS)
def _length_knots(n: int, d: int) -> tuple[Indices, Array]:
    """Ranks among n lengths, and a Gaussian's lengths there."""
    knots = min(LENGTH_KNOTS, max(n // 50, 2))
    levels = scipy.special.ndtr(np.linspace(-1, 1, knots) * math.sqrt(scipy.special.chdtri(1, min(20 / n, 0.5))))
    ranks = np.append((levels * (n - 1)).round(), n - 1).astype(np.intp)
    return ranks, np.sqrt(scipy.special.chdtri(d, np.append(1 - levels, 0.5 / n)))


def _cumulant_starts(u: Sheet, lengths: Array, workers: int) -> Array:
    """The direction of skewness, and both ends of the spectrum of kurtosis."""
    excess, third, fourth = lengths**2 - (u.d + 4), np.empty(u.d), np.zeros((u.d, u.d), np.float32)

    def fill(first: int) -> None:
        last = min(first + STRIP, u.d)
        third[first:last], fourth[first:last, :last] = u.moments(excess, first, last)

    list(map_in_order(fill, range(0, u.d, STRIP), workers))
    vectors = eigh(fourth)[1].T
    return np.concatenate([third[None], vectors[:EXTREME_STARTS], vectors[-EXTREME_STARTS:]])
