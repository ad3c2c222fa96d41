"""Whole fits: time, memory and error."""

import tracemalloc
import warnings

import numpy as np

import meanshift_fast as msf
from meanshift_fast.datasets import ADVERSARIES, make_contaminated

from .data import FITS, REGRESSIONS, WIDE, real_tables, responses, rows, wide_rows, with_gaps


def allocated(X, **options):
    tracemalloc.start()
    msf.robust_mean(X, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Fit:
    params = [FITS]
    param_names = ["rows, columns, cov, noise, shift"]
    timeout = 300

    def setup(self, case):
        self.X, self.cov = rows(case), case[2]

    def time_fit(self, case):
        msf.robust_mean(self.X, cov=self.cov)

    def peakmem_fit(self, case):
        msf.robust_mean(self.X, cov=self.cov)

    def track_error(self, case):
        return float(np.linalg.norm(msf.robust_mean(self.X, cov=self.cov).mean))


class RealTables:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.tables = real_tables().values()

    def time_fits(self):
        for X in self.tables:
            msf.robust_mean(X)


class Wide:
    params = [WIDE]
    param_names = ["shape"]
    unit = "inputs"
    timeout = 300

    def track_allocated(self, shape):
        X = wide_rows(shape)
        return allocated(X) / X.nbytes


class Gaps:
    params = [[(2_000, 10), (100_000, 20), (20_000, 200)]]
    param_names = ["shape"]

    def setup(self, shape):
        self.X = with_gaps(make_contaminated(*shape, shift=5.0).X)

    def time_fit(self, shape):
        msf.robust_mean(self.X, nan_policy="omit")

    def peakmem_fit(self, shape):
        msf.robust_mean(self.X, nan_policy="omit")


class Regression:
    params = [[*REGRESSIONS, (10_000_000, 5, 1)]]
    param_names = ["rows, predictors, responses"]

    def setup(self, case):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.X, self.y = responses(*case)

    def time_fit(self, case):
        msf.robust_regression(self.X, self.y)

    def peakmem_fit(self, case):
        msf.robust_regression(self.X, self.y)


class HardInput:
    params = [["point", "many_clusters", "heavy_tailed", "student"], [1.0, None]]
    param_names = ["input", "cov"]

    def setup(self, kind, cov):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.X = make_contaminated(1_000_000, 32, **{"noise" if kind == "student" else "adversary": kind}).X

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
        return allocated(self.X, cov=cov)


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
