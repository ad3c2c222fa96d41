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
