"""Simulated data with a known mean."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._data import tables, validate
from ._data.labels import Labels
from ._native.arrays import Array, Mask

__all__ = ["ADVERSARIES", "NOISES", "Contaminated", "make_contaminated"]


class Contaminated(NamedTuple):
    """Rows, the inliers' true mean, and the mask of shifted rows."""

    X: Array
    mean: Array
    outliers: Mask


def _units(rng: np.random.Generator, count: int, d: int) -> Array:
    vectors = rng.standard_normal((count, d))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _groups(rng: np.random.Generator, m: int, d: int, count: int) -> Array:
    return _units(rng, count, d)[rng.integers(count, size=m)]


# Each gives m shifts in d dimensions, for a shift size of one.
_SHIFTS: dict[str, Callable[[np.random.Generator, int, int], Array]] = {
    "point": lambda rng, m, d: _groups(rng, m, d, 1),
    "two_sided": lambda rng, m, d: _units(rng, 1, d) * rng.choice([1, 1, -1], (m, 1)),
    "ray": lambda rng, m, d: _units(rng, 1, d) * rng.uniform(0.5, 1.5, (m, 1)),
    "clusters": lambda rng, m, d: _groups(rng, m, d, 4),
    "many_clusters": lambda rng, m, d: _groups(rng, m, d, 40),
    "cloud": lambda rng, m, d: _units(rng, 1, d) + rng.normal(0, d**-0.5, (m, d)),
    "shell": _units,
    "near_and_far": lambda rng, m, d: _units(rng, 1, d) * rng.choice([1, 100], (m, 1)),
    "heavy_tailed": lambda rng, m, d: (_units(rng, 1, d) + _units(rng, m, d) / 2) * (1 + rng.pareto(1, (m, 1))),
}

ADVERSARIES = tuple(_SHIFTS)

# Each gives n rows in d dimensions, with mean zero and identity covariance.
_NOISES: dict[str, Callable[[np.random.Generator, int, int], Array]] = {
    "gaussian": lambda rng, n, d: rng.standard_normal((n, d)),
    "student": lambda rng, n, d: rng.standard_normal((n, d)) / np.sqrt(rng.chisquare(5, (n, 1)) / 3),
    "laplace": lambda rng, n, d: rng.laplace(0, 0.5**0.5, (n, d)),
    "uniform": lambda rng, n, d: rng.uniform(-(3**0.5), 3**0.5, (n, d)),
    "gamma": lambda rng, n, d: rng.gamma(4, 0.5, (n, d)) - 2,
    "poisson": lambda rng, n, d: (rng.poisson(9, (n, d)) - 9) / 3,
}

NOISES = tuple(_NOISES)


def _noise(noise: Any, rng: np.random.Generator, n: int, d: int) -> Array:
    if not hasattr(noise, "rvs"):
        return _NOISES[validate.choice("noise", noise, NOISES)](rng, n, d)
    deviation = validate.number("the standard deviation of noise", float(noise.std()))
    return np.asarray((noise.rvs((n, d), random_state=rng) - noise.mean()) / deviation)


def make_contaminated(
    n_samples: int = 10_000,
    n_features: int = 10,
    *,
    contamination: float = 0.3,
    adversary: str = "point",
    shift: float = 3.0,
    noise: Any = "gaussian",
    mean: Any = 0.0,
    cov: Any = 1.0,
    rng: Any = 0,
) -> Contaminated:
    """Noisy rows, of which a share is shifted.

    Parameters
    ----------
    n_samples, n_features : int
    contamination : float
        The share of rows that are shifted, below 1/2. They are placed at random.
    adversary : str
        How the shifts are chosen, in random directions:

        - "point": all the same;
        - "two_sided": two thirds one way, and one third the opposite way;
        - "ray": one direction, with lengths from 0.5 to 1.5 times ``shift``;
        - "clusters", "many_clusters": 4 or 40 groups;
        - "cloud": a common shift, plus Gaussian scatter of the same length;
        - "shell": every row in a direction of its own;
        - "near_and_far": one direction, with half of the rows 100 times as far;
        - "heavy_tailed": a cone, with Pareto lengths.
    shift : float
        The length of a shift, in standard deviations.
    noise : str or frozen scipy.stats distribution
        The shape of the noise, which is scaled to mean zero and variance one. "student" is elliptical, with 5 degrees
        of freedom. With "gaussian", "laplace", "uniform", "gamma" (skewness 1), "poisson" (mean 9) or a distribution,
        the columns are independent.
    mean : float or array_like
    cov : float or array_like
        The inliers' mean, and their variance, variances or covariance matrix.
    rng : int, numpy.random.Generator or None

    Returns
    -------
    Contaminated
        A named tuple ``(X, mean, outliers)``.

    See Also
    --------
    meanshift_fast.robust_mean : Recovers the mean.

    Examples
    --------
    >>> from meanshift_fast.datasets import make_contaminated
    >>> X, mean, outliers = make_contaminated(1000, 4, adversary="cloud")
    >>> X.shape, int(outliers.sum())
    ((1000, 4), 300)
    """
    n = validate.count("n_samples", n_samples)
    d = validate.count("n_features", n_features)
    share = validate.number("contamination", contamination, 0, 0.5, may_equal_low=True)
    shifts = _SHIFTS[validate.choice("adversary", adversary, ADVERSARIES)]
    size = validate.number("shift", shift, may_equal_low=True)
    center = tables.vector(mean, "mean", Labels(), d)
    spread = tables.covariance(cov, Labels(), d)
    generator = validate.generator(rng)

    X = _noise(noise, generator, n, d)
    outliers = generator.permutation(n) < round(share * n)
    X[outliers] += size * shifts(generator, int(outliers.sum()), d)
    if spread.ndim == 1:
        X *= np.sqrt(spread)
    else:
        values, vectors = np.linalg.eigh(spread)
        X = X @ (vectors * np.sqrt(np.maximum(values, 0))).T
    X += center
    return Contaminated(X, center, outliers)
