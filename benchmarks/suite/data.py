"""The inputs that the asv suite and the manual's tables share."""

import numpy as np
from sklearn import datasets

from meanshift_fast.datasets import make_contaminated

# Rows, columns, cov, noise, and the shift of 30% of the rows.
FITS = [
    (10_000_000, 1, None, "gaussian", 3.0),
    (1_000_000, 32, 1.0, "gaussian", 3.0),
    (1_000_000, 32, None, "gaussian", 3.0),
    (1_000_000, 32, None, "student", 3.0),
    (100_000, 256, None, "gaussian", 6.0),
    (20_000, 1_000, None, "gaussian", 10.0),
    (100_000, 10, None, "gaussian", 3.0),
    (20_000, 32, None, "gaussian", 3.0),
    (10_000, 10, None, "gaussian", 3.0),
    (10_000, 10, None, "gamma", 5.0),
    (500, 5, None, "gaussian", 3.0),
]
# The shape, the share of values that are shifted and by how much, and the share that are missing.
STACKS = [
    ((25, 512, 512), 0.02, 100, 0.0),
    ((100, 256, 256), 0.02, 100, 0.0),
    ((100, 64, 64), 0.1, 5, 0.0),
    ((10_000, 200), 0.1, 5, 0.3),
]
WIDE = [(20_000, 1_000), (50, 1_000_000)]


def rows(case):
    n, d, _, noise, shift = case
    return make_contaminated(n, d, noise=noise, shift=shift).X


def wide_rows(shape):
    return make_contaminated(*shape, contamination=0.2, shift=50.0).X.astype(np.float32)


def stack(shape, share, shift, missing):
    """(values with equal errors, values with unequal ones, those errors)."""
    rng = np.random.default_rng(0)
    noise, shifts, errors = rng.standard_normal(shape), shift * (rng.random(shape) < share), rng.uniform(0.5, 2, shape)
    noise[rng.random(shape) < missing] = np.nan
    return tuple(each.astype(np.float32) for each in (noise + shifts, noise * errors + shifts, errors))


def real_tables():
    """Tables that come with scikit-learn, less their nearly constant columns. Of one with classes, a single class."""
    cancer, wine, iris = datasets.load_breast_cancer(), datasets.load_wine(), datasets.load_iris()
    digits = datasets.load_digits().data
    return {
        "breast cancer, benign": cancer.data[cancer.target == 1],
        "diabetes": datasets.load_diabetes(scaled=False).data,
        "digits": digits[:, digits.std(axis=0) > 2],
        "wine, cultivar 2": wine.data[wine.target == 1],
        "iris, versicolor": iris.data[iris.target == 1],
    }


def with_copies(X, shift, seed):
    """(X with 20% of the rows shifted by this Mahalanobis distance, the others' mean, a root of the covariance)."""
    rng, root = np.random.default_rng(seed), np.linalg.cholesky(np.cov(X.T))
    direction, moved = rng.standard_normal(X.shape[1]), rng.permutation(len(X)) < 0.2 * len(X) * (shift > 0)
    step = root @ direction * shift / np.linalg.norm(direction)
    return X + np.outer(moved, step), X[~moved].mean(axis=0), root
