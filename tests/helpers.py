import warnings

import numpy as np

import meanshift_fast as msf

# The checks of scikit-learn that take a weight for a count of repeated rows.
WEIGHTS_AS_COUNTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "only the weights' ratios count" for kind in ("dense", "sparse")
}


def quiet_fit(X, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", msf.ModelWarning)
        return msf.robust_mean(X, **options)


def error(fit, mean=0.0):
    return np.linalg.norm(fit.mean - mean)


def noise(X, outliers):
    """The expected error of the mean of the true inliers."""
    return np.sqrt(X.shape[1] / (~outliers).sum())


def random_covariance(d, seed=0):
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((d, d)))[0]
    return axes * np.geomspace(0.01, 25, d) @ axes.T


def mahalanobis(gap, cov):
    return np.sqrt(gap @ np.linalg.solve(cov, gap))


def geometric_median(X):
    center = np.median(X, axis=0)
    for _ in range(100):
        weights = 1 / np.maximum(np.linalg.norm(X - center, axis=1), 1e-9)
        center = weights @ X / weights.sum()
    return center


def codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def standard(law, size, seed=0):
    """Values of a SciPy distribution, with mean zero and variance one."""
    return (law.rvs(size, random_state=np.random.default_rng(seed)) - law.mean()) / law.std()


def shifted(X, share, shift):
    """With the first rows shifted. For a matrix, a number is a length along the diagonal."""
    X = np.array(X, float)
    X[: round(share * len(X))] += shift / np.sqrt(X.shape[1]) if X.ndim == 2 and np.ndim(shift) == 0 else shift
    return X


def with_a_tight_group(X, share, width=0.01):
    """With the first rows shrunk to this width, and five deviations away."""
    X = np.array(X, float)
    X[: round(share * len(X))] *= width
    return shifted(X, share, 5)


def gaussian(size, seed=0):
    return np.random.default_rng(seed).standard_normal(size)


def huber(x):
    """The default target, from its definition."""
    centre = np.median(x)
    for _ in range(100):
        knee = 3 * np.median(np.abs(x - centre))
        centre += np.clip(x - centre, -knee, knee).mean()
    return centre


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def shifts_by(law, m, d, rng):
    axes = np.eye(d)
    return {
        "point": lambda: np.tile(1.6 / d**0.5, (m, d)),
        "ray": lambda: rng.uniform(1.5, 6, (m, 1)) * axes[0],
        "power tail": lambda: 1.5 * (1 + rng.pareto(1.2, (m, 1))) * axes[0],
        "one column each": lambda: 2.5 * axes[rng.integers(d, size=m)],
        "cloud": lambda: 2.5 * (axes[0] + rng.standard_normal((m, d)) / d**0.5),
        "cells": lambda: (1.5 + rng.exponential(2, (m, d))) * (rng.random((m, d)) < 0.5),
    }[law]()


def gaussian_with(law, n, d, seed):
    """30% of the rows are shifted by the law."""
    rng = np.random.default_rng(seed)
    X, shifted = rng.standard_normal((n, d)), rng.random(n) < 0.3
    X[shifted] += shifts_by(law, shifted.sum(), d, rng)
    return X
