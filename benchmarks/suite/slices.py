"""Stacks, groups and windows, on one core."""

import warnings

import numpy as np

import meanshift_fast as msf

from .data import STACKS, ragged, stack, values


class Stack:
    params = [STACKS]
    param_names = ["frames, kind"]

    def setup(self, case):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.values = stack(*case)

    def time_location(self, case):
        msf.robust_location(self.values, workers=1)


class Options:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.values = values((100, 5_000), "near")
        self.errors = np.random.default_rng(1).lognormal(0, 0.3, self.values.shape)

    def time_errors(self):
        msf.robust_location(self.values, errors=self.errors, workers=1)

    def time_pooled(self):
        msf.robust_location(self.values, scale="pooled", workers=1)

    def time_empirical_null(self):
        msf.empirical_null(self.values, workers=1)


class Discoveries:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.values = values((100, 5_000), "near")
        self.null = msf.empirical_null(self.values, workers=1)

    def time_qvalues(self):
        self.null.qvalues(self.values)


class Partitions:
    def setup(self):
        warnings.simplefilter("ignore", msf.ModelWarning)
        self.values, self.keys = ragged()

    def time_groups(self):
        msf.robust_location(self.values, by=self.keys, workers=1)

    def peakmem_groups(self):
        msf.robust_location(self.values, by=self.keys, workers=1)

    def time_windows(self):
        msf.rolling_location(self.values[:200_000], 101, workers=1)

    def time_long_windows(self):
        msf.rolling_location(self.values[:200_000], 5_001, workers=1)

    def time_windows_within_groups(self):
        msf.rolling_location(self.values[:200_000], 101, by=self.keys[:200_000] % 50, workers=1)
