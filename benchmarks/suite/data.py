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
# Frames in a stack of two million values, and its kind.
STACKS = [(frames, kind) for frames in (10, 25, 48, 100, 1000) for kind in ("far", "near", "counts")]
# The share of the values that each kind shifts, and by how much.
SHIFTS = {"far": (0.02, 100), "near": (0.1, 5), "counts": (0.1, 12)}
# Rows, predictors and responses.
REGRESSIONS = [(1_000, 5, 1), (100_000, 10, 1), (1_000_000, 20, 1), (10_000, 300, 1), (80, 2, 20_000)]
WIDE = [(20_000, 1_000), (50, 1_000_000)]


def rows(case):
    n, d, _, noise, shift = case
    return make_contaminated(n, d, noise=noise, shift=shift).X


def wide_rows(shape):
    return make_contaminated(*shape, contamination=0.2, shift=50.0).X.astype(np.float32)


def values(shape, kind):
    rng, (share, shift) = np.random.default_rng(0), SHIFTS[kind]
    noise = rng.poisson(3.0, shape) if kind == "counts" else rng.standard_normal(shape)
    return (noise + shift * (rng.random(shape) < share)).astype(np.float32)


def stack(frames, kind):
    return values((frames, 2_000_000 // frames), kind)


def ragged():
    """Two million values, and their keys: about 100,000 groups of 1 to 130."""
    return values(2_000_000, "near"), np.random.default_rng(1).geometric(1 / 20_000, 2_000_000)


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def responses(n, d, count):
    """(X, y), with a quarter of the responses shifted by four."""
    rng = np.random.default_rng(0)
    X, shape = rng.standard_normal((n, d)), (n, count)
    return X, np.squeeze(X.sum(axis=1, keepdims=True) + rng.standard_normal(shape) + 4 * (rng.random(shape) < 0.25))


def study():
    """(X, y, weights, clusters)."""
    rng = np.random.default_rng(1)
    return *responses(200_000, 5, 1), rng.lognormal(0, 0.5, 200_000), rng.integers(2_000, size=200_000)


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
