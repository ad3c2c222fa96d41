"""Ways to divide whitened rows in two, by EM from many starts at once, of which fewer go on after each heat."""

import numpy as np

from .._data.algebra import TINY, eigh, squared_lengths
from .._data.whitening import Whitening
from .._kernels.arrays import Array
from .._kernels.climbs import Splits

# Rows that serve as starts. With a fifth of the rows shifted, ten of them point the right way.
RANDOM_STARTS = 48
# Starts from columns and from each end of the kurtosis spectrum.
COLUMN_STARTS = 32
EXTREME_STARTS = 2
# A start calls the rows beyond this many standard deviations a group, with log odds of this slope.
FIRST_CUT, FIRST_SLOPE = 0.7, 3.0
# (steps, splits kept) in each heat. All but the last run on a bounded number of rows.
HEATS = ((5, 40), (6, 20), (8, 12), (3, 12))
HEAT_ROWS = 3072
# Splits whose directions have a larger cosine are the same.
SAME_DIRECTION = 0.95
# Keeps the length of a direction above zero.
LEAST = 1e-3


def splits(u: Array, weights: Array, starts: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """(unit directions, the place on each where the two groups are equally likely), most likely split first."""
    some, identity = slice(None, None, -(-len(u) // HEAT_ROWS)), Whitening.identity(u.shape[1])
    shares = weights[some] / weights[some].sum()
    heat_rows = np.asfortranarray(u[some])
    directions, climber = _starts(heat_rows, shares, starts, rng), Splits(heat_rows, shares, identity)
    # A skewed projection has its median on the side away from the minority.
    directions[climber.shares(2 * directions) > 0.5] *= -1
    slopes, offsets = FIRST_SLOPE * directions, np.full(len(directions), -FIRST_SLOPE * FIRST_CUT)
    for heat, (steps, kept) in enumerate(HEATS, 1):
        if heat == len(HEATS) and len(shares) < len(u):
            climber = Splits(u, weights / weights.sum(), identity)
        slopes, offsets, gains = climber.climb(slopes, offsets, steps)
        order = np.argsort(-gains)
        directions = _normalised(slopes[order])
        first_alike = (np.abs(directions @ directions.T) > SAME_DIRECTION).argmax(axis=1)
        order = order[(first_alike == np.arange(len(order))) | ~directions.any(axis=1)][:kept]
        slopes, offsets = slopes[order], offsets[order]
    lengths = np.maximum(np.linalg.norm(slopes, axis=1), LEAST)
    return slopes / lengths[:, None], -offsets / lengths


def _normalised(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(squared_lengths(vectors))[:, None], TINY)


def _starts(u: Array, shares: Array, given: Array, rng: np.random.Generator) -> Array:
    pull = shares * squared_lengths(u)
    axes = eigh(u.T * pull @ u)[1].T
    rows = u[np.searchsorted(np.cumsum(shares[:-1]), rng.random(RANDOM_STARTS))]
    given = given[rng.permutation(len(given))[:COLUMN_STARTS]]
    starts = np.vstack([rows, pull @ u, axes[:EXTREME_STARTS], axes[-EXTREME_STARTS:], given])
    return _normalised(starts)
