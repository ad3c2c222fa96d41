"""Ways to divide whitened rows in two, by EM for two groups with one covariance, from many starts at once.

For rows with mean zero and covariance I, groups with shares 1 - s and s whose means differ by g have covariance
I - s (1 - s) g g'. So the discriminant is along g itself, and a step is two thin matrix products.
"""

import numpy as np
import scipy

from .._kernels.arrays import Array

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
# Keeps a share, and the variance within the groups, above zero.
LEAST = 1e-3


def splits(u: Array, weights: Array, starts: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """(unit directions, the place on each where the two groups are equally likely), most likely split first."""
    some = slice(None, None, -(-len(u) // HEAT_ROWS))
    u, shares = u.astype(np.float32), (weights / weights.sum()).astype(np.float32)
    directions = _starts(u[some], shares[some] / shares[some].sum(), starts, rng)
    # A skewed projection has its median on the side away from the minority.
    directions *= np.where(np.tanh(directions @ u[some].T) @ shares[some] > 0, -1, 1)[:, None].astype(np.float32)
    slopes = FIRST_SLOPE * directions
    offsets = np.full_like(slopes[:, 0], -FIRST_SLOPE * FIRST_CUT)
    for heat, (steps, kept) in enumerate(HEATS):
        rows = slice(None) if heat == len(HEATS) - 1 else some
        slopes, offsets, gains = _climb(u[rows], shares[rows] / shares[rows].sum(), slopes, offsets, steps)
        order = np.argsort(-gains)
        directions = _normalised(slopes[order])
        order = order[~np.tril(np.abs(directions @ directions.T) > SAME_DIRECTION, -1).any(axis=1)][:kept]
        slopes, offsets = slopes[order], offsets[order]
    lengths = np.maximum(np.linalg.norm(slopes, axis=1), LEAST).astype(float)
    return slopes / lengths[:, None], -offsets / lengths


def _normalised(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)


def _starts(u: Array, shares: Array, given: Array, rng: np.random.Generator) -> Array:
    pull = shares * np.einsum("ij,ij->i", u, u)
    axes = np.linalg.eigh(u.T * pull @ u)[1].T
    rows = u[np.searchsorted(np.cumsum(shares[:-1]), rng.random(RANDOM_STARTS))]
    given = given[rng.permutation(len(given))[:COLUMN_STARTS]]
    starts = np.vstack([rows, pull @ u, axes[:EXTREME_STARTS], axes[-EXTREME_STARTS:], given])
    return _normalised(starts).astype(np.float32)


def _climb(u: Array, shares: Array, slopes: Array, offsets: Array, steps: int) -> tuple[Array, Array, Array]:
    """EM steps on the log odds slopes . u + offsets. Also returns each split's gain in log-likelihood for each row."""
    center = shares @ u
    design = np.vstack([(u - center).T, np.ones(len(u), np.float32)])
    weighted = np.ascontiguousarray((design * shares).T)
    halves = np.column_stack([slopes, offsets + slopes @ center]) / 2
    for _ in range(steps):
        # The group's posterior is (1 + tanh(log odds / 2)) / 2.
        signs = np.tanh(halves @ design)
        sums = signs @ weighted / 2
        share = np.clip(sums[:, -1] + 0.5, LEAST, 1 - LEAST)
        gaps = sums[:, :-1] / (share * (1 - share))[:, None]
        within = np.maximum(1 - np.einsum("ij,ij->i", gaps, sums[:, :-1]), LEAST)
        slopes = gaps / within[:, None]
        offsets = np.log(share / (1 - share)) - np.einsum("ij,ij->i", slopes, gaps) * (0.5 - share)
        halves = np.column_stack([slopes, offsets]) / 2
    doubt = np.maximum((1 - np.abs(signs)) / 2, np.float32(1e-7))
    entropy = -(doubt * np.log(doubt) + (1 - doubt) * np.log(1 - doubt)) @ shares
    gains = entropy - np.log(within) / 2 - scipy.special.entr(share) - scipy.special.entr(1 - share)
    return slopes, offsets - slopes @ center, gains
