import warnings

import numpy as np

import meanshift_fast as msf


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
