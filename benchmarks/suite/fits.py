"""Whole fits: time, memory and error."""

import tracemalloc
import warnings

import numpy as np

import meanshift_fast as msf
from meanshift_fast.datasets import ADVERSARIES, make_contaminated


class Fit:
    params = [
        [
            (10_000_000, 1, 1.0),
            (1_000_000, 32, 1.0),
            (200_000, 256, 1.0),
            (1_000_000, 32, None),
            (20_000, 32, None),
            (10_000, 10, None),
            (500, 5, None),
            (500, 50_000, None),
        ]
    ]
    param_names = ["rows, columns, cov"]

    def setup(self, case):
        n, d, self.cov = case
        self.X = make_contaminated(n, d).X

    def time_fit(self, case):
        msf.robust_mean(self.X, cov=self.cov)

    def peakmem_fit(self, case):
        msf.robust_mean(self.X, cov=self.cov)

    def track_error(self, case):
        return float(np.linalg.norm(msf.robust_mean(self.X, cov=self.cov).mean))


class HardInput:
    params = [["point", "many_clusters", "heavy_tailed", "student"], [1.0, None]]
    param_names = ["input", "cov"]

    def setup(self, kind, cov):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.X = make_contaminated(1_000_000, 32, adversary="point" if kind == "student" else kind).X
        if kind == "student":
            self.X /= np.sqrt(np.random.default_rng(1).chisquare(3, (len(self.X), 1)) / 3)

    def time_fit(self, kind, cov):
        msf.robust_mean(self.X, cov=cov)


class Scaling:
    params = [[300_000, 3_000_000], [1, 2]]
    param_names = ["rows", "workers"]

    def setup(self, n, workers):
        self.X = make_contaminated(n, 32).X

    def time_fit(self, n, workers):
        msf.robust_mean(self.X, cov=1.0, workers=workers)


class Allocation:
    params = [["float32", "float64"], ["C", "F"], [1.0, None]]
    param_names = ["dtype", "order", "cov"]
    unit = "bytes"

    def setup(self, dtype, order, cov):
        self.X = make_contaminated(1_000_000, 32).X.astype(dtype, order=order)

    def track_allocated(self, dtype, order, cov):
        tracemalloc.start()
        msf.robust_mean(self.X, cov=cov)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak


class Accuracy:
    params = [ADVERSARIES, ["refined", "spectral"], [1.0, None]]
    param_names = ["adversary", "method", "cov"]
    unit = "error / oracle's error"

    def track_error(self, adversary, method, cov):
        X, _, outliers = make_contaminated(20_000, 16, adversary=adversary)
        fit = msf.robust_mean(X, cov=cov, method=method)
        return float(np.linalg.norm(fit.mean) / np.linalg.norm(X[~outliers].mean(axis=0)))


def timeraw_import():
    return "import meanshift_fast", "import scipy.linalg"
