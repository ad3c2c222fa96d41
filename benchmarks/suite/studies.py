"""Comparisons, weights, clusters, formulas and flags."""

import warnings

import pandas as pd

import meanshift_fast as msf

from .data import stack, study


class Study:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.X, self.y, weights, cluster = study()
        self.design = {"weights": weights, "cluster": cluster}
        self.frame = pd.DataFrame({"x": self.X[:, 0], "y": self.y, "g": cluster % 8})
        self.line = msf.robust_regression(self.X, self.y)

    def time_comparison(self):
        msf.compare_groups(self.frame.y, self.frame.g)

    def time_location(self):
        msf.robust_location(self.y, **self.design)

    def time_mean(self):
        msf.robust_mean(self.X, **self.design)

    def time_regression(self):
        msf.robust_regression(self.X, self.y, **self.design)

    def time_formula(self):
        msf.robust_regression("y ~ x + C(g)", self.frame)

    def time_prediction_interval(self):
        self.line.predict_interval(self.X)


class Flags:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.frames, self.rows = stack(25, "near"), study()[0]
        self.location, self.mean = msf.robust_location(self.frames), msf.robust_mean(self.rows)

    def time_stack(self):
        self.location.outliers(self.frames)

    def time_rows(self):
        self.mean.outliers(self.rows)
