"""The most likely mixture, by Fisher's scoring. EM alone takes thousands of steps where atoms overlap.

The parameters are changes in the mixture's own whitening: of the means; of the log shares and log widths of the shifted
atoms; and, if it is free, of the covariance's log.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy

from .._data.algebra import cholesky, eigh, squared_lengths
from .._native.arrays import Array, Indices
from .mixture import LEAST_SHARE, Mixture, Tally
from .points import Points

# These shape the path to the optimum, not the optimum.
FIRST_EM_STEPS = 2
MOST_STEPS = 30
SETTLED_GAIN = 0.05  # in log-likelihood
LONGEST_STEP = 1.0  # in any one parameter
LEAST_DAMPING = 1e-7
# The information is a mean over rows that are drawn from the mixture: at least so many, and so many for each parameter.
LEAST_DRAWS = 1024
DRAWS_PER_PARAMETER = 6


def fitted(mixture: Mixture, points: Points, wanted: float = -math.inf) -> Tally:
    """It gives up once the log-likelihood is not going to reach what is wanted."""
    tally = Tally.of(mixture, points)
    for _ in range(FIRST_EM_STEPS):
        tally = Tally.of(tally.maximised(), points)
    reach = LONGEST_STEP
    known = None
    for taken in range(MOST_STEPS):
        is_fresh = known is None
        known = information(tally, points) if known is None else known
        step, promise = scoring_step(tally, known, reach)
        if promise < SETTLED_GAIN or tally.likelihood + promise * (MOST_STEPS - taken) < wanted:
            if is_fresh:
                break
            known = None
            continue
        trial = Tally.of(moved(tally.mixture, step), points)
        if trial.likelihood < tally.likelihood + promise / 2:  # the ridge is curved, and EM leads back to it
            trial = Tally.of(trial.maximised(), points)
            known = None
        if trial.likelihood > tally.likelihood:
            tally = trial
            reach = min(2 * reach, LONGEST_STEP)
        else:
            reach = np.abs(step).max() / 4
    return tally


def scoring_step(tally: Tally, known: Array, reach: float = LONGEST_STEP) -> tuple[Array, float]:
    """Damped until no parameter moves by more than the reach; and the gain that it promises."""
    gradient = _gradient(tally)
    free = _free(tally.mixture, gradient)
    known = known[np.ix_(free, free)]
    step = np.zeros(len(gradient))
    damping = LEAST_DAMPING
    while True:
        step[free] = _solved(known, damping, gradient[free])
        if not np.abs(step).max() > reach:
            return step, float(gradient @ step - step[free] @ known @ step[free] / 2)
        damping *= 8


def covariance_of_mean(mixture: Mixture, known: Array) -> Array:
    """Of the inliers', in the points' coordinates, from the information."""
    free = _free(mixture, np.zeros(len(known)))
    inverse = _solved(known[np.ix_(free, free)], LEAST_DAMPING, np.eye(len(free), mixture.k))[: mixture.k]
    return mixture.root @ inverse @ mixture.root.T


def parameters(mixture: Mixture) -> int:
    count, k = mixture.means.shape
    return int(count * (k + 2) - 2 + mixture.cov_is_free * (k * (k + 1) // 2 + (mixture.across > 0)))


def moved(mixture: Mixture, step: Array) -> Mixture:
    count, k = mixture.means.shape
    moves, log_shares, log_widths, log_cov = np.split(step, count * k + (count - 1) * np.arange(3))
    shares = np.maximum(mixture.shares * np.exp(np.append(0, log_shares)), LEAST_SHARE)
    means = mixture.means + moves.reshape(count, k) @ mixture.root.T
    widths = np.maximum(mixture.widths * np.exp(np.append(0, log_widths)), 1)
    if mixture.cov_is_free:
        lower = np.zeros((k, k))
        lower[_lower(k)] = log_cov[: k * (k + 1) // 2]
        logs, axes = eigh(lower)
        mixture = mixture.with_cov(axes * np.exp(logs) @ axes.T, math.exp(log_cov[-1] * (mixture.across > 0)))
    return replace(mixture, shares=shares / shares.sum(), means=means, widths=widths)


def _solved(matrix: Array, damping: float, right: Array) -> Array:
    damped = matrix.copy()
    damped.flat[:: len(damped) + 1] += damping * (matrix.diagonal() + 1)
    return np.asarray(scipy.linalg.lapack.dpotrs(cholesky(damped), right, lower=True)[0])


def _free(mixture: Mixture, gradient: Array) -> Indices:
    """The parameters that may move. No atom is narrower than the noise."""
    count, k = mixture.means.shape
    widths = slice(count * (k + 1) - 1, count * (k + 2) - 2)
    free = np.ones(len(gradient), bool)
    free[widths] = (mixture.widths[1:] > 1) | (gradient[widths] > 0)
    return free.nonzero()[0]


@lru_cache(maxsize=64)
def _lower(k: int) -> tuple[Indices, Indices]:
    return np.tril_indices(k)


def _gradient(tally: Tally) -> Array:
    mixture = tally.mixture
    total = tally.counts.sum()
    parts = [
        (tally.pulls / mixture.widths[:, None]).ravel(),
        (tally.counts - total * mixture.shares)[1:],
        (tally.squares / mixture.widths - mixture.dof * tally.counts)[1:] / 2,
    ]
    if mixture.cov_is_free:
        excess = tally.scatter - total * np.eye(mixture.k)
        parts.append((excess - np.diag(excess.diagonal()) / 2)[_lower(mixture.k)])
        parts.append(np.full(int(mixture.across > 0), (tally.squares_across - total * mixture.across) / 2))
    return np.concatenate(parts)


def information(tally: Tally, points: Points) -> Array:
    """Fisher's, as the mean product of the scores of rows that are drawn from the mixture. Its relative error is the
    same in every direction, however little the rows say about that."""
    mixture = tally.mixture
    z, across, precisions, weights = _drawn(mixture, points)
    values = np.vstack([mixture.root @ z + mixture.means[0][:, None], across * math.sqrt(mixture.variance_across)])
    chances = mixture.chances(Points(values.T, None if points.precisions is None else precisions, weights))
    shifts = mixture.shifts
    count, k = shifts.shape
    masses = chances / mixture.widths[:, None] * precisions**2
    squares = squared_lengths(z.T) + across**2 - 2 * shifts @ z + squared_lengths(shifts)[:, None]

    # One array, filled in place: temporaries of its size would cost more than the product.
    scores = np.empty((parameters(mixture), len(weights)))
    by_means, by_shares, by_widths, by_cov = np.split(scores, count * k + (count - 1) * np.arange(3))
    by_means = np.subtract(z, shifts[:, :, None], out=by_means.reshape(count, k, -1))
    by_means *= masses[:, None]
    by_shares[:] = (chances - mixture.shares[:, None])[1:]
    by_widths[:] = (masses * squares - mixture.dof * chances)[1:] / 2
    if mixture.cov_is_free:
        # The sum over atoms of mass (z - s) (z - s)' is z h' + h z' + the sum of mass s s'.
        mass = masses.sum(axis=0)
        half = mass * z / 2 - shifts.T @ masses
        rows, columns = _lower(k)
        products = np.matmul((shifts[:, rows] * shifts[:, columns]).T, masses, out=by_cov[: len(rows)])
        for j, start in enumerate(np.flatnonzero(columns == 0)):
            products[start : start + j + 1] += z[j] * half[: j + 1] + half[j] * z[: j + 1]
        products[rows == columns] = (products[rows == columns] - 1) / 2
        by_cov[len(rows) :] = (mass * across**2 - mixture.across) / 2
    scores *= np.sqrt(weights * tally.counts.sum())
    return scores @ scores.T


def _drawn(mixture: Mixture, points: Points) -> tuple[Array, Array, Array, Array]:
    """In the mixture's whitening: coordinates by rows, lengths across, precisions, and weights that sum to one."""
    size = 2 ** math.ceil(math.log2(max(LEAST_DRAWS, DRAWS_PER_PARAMETER * parameters(mixture))))
    noise, lengths, importance = _noise(mixture.k, mixture.across, size)
    ends = np.cumsum(mixture.shares + 1 / len(mixture.shares)) / 2  # so that a rare atom gets rows too
    atom = np.minimum(ends.searchsorted((np.arange(size) + 0.5) / size), len(ends) - 1)
    weights = importance * (mixture.shares / np.maximum(np.bincount(atom, importance, len(ends)), LEAST_SHARE))[atom]
    precisions = np.ones(size)
    if points.precisions is not None:
        precisions = points.precisions[np.arange(size) * len(points) // size]
    deviations = np.sqrt(mixture.widths)[atom] / precisions
    return mixture.shifts[atom].T + noise * deviations, lengths * deviations, precisions, weights


@lru_cache(maxsize=8)
def _noise(k: int, across: int, size: int) -> tuple[Array, Array, Array]:
    """Fixed draws. They are too wide, and weighted for that, since near shifts show in the tails."""
    rng = np.random.default_rng(0)
    widening = 2 / (k + 1)
    noise = rng.standard_normal((size, k))
    lengths = np.sqrt(rng.chisquare(across, size)) if across else np.zeros(size)
    importance = np.exp(-widening * squared_lengths(noise) / 2)
    return np.ascontiguousarray(noise.T) * math.sqrt(1 + widening), lengths, importance
