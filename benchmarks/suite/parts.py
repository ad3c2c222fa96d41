"""The reweighted moment, deconvolution and intervals."""

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated


class Moment:
    params = [[(2_000_000, 8), (1_000_000, 32), (200_000, 256)]]
    param_names = ["shape"]

    def setup(self, shape):
        self.X = make_contaminated(*shape).X

    def time_moment(self, shape):
        msf.reweighted_moment(self.X, beta=3.0)

    def peakmem_moment(self, shape):
        msf.reweighted_moment(self.X, beta=3.0)


class OneFeature:
    params = [[10_000, 1_000_000], [1.0, None]]
    param_names = ["rows", "cov"]

    def setup(self, n, cov):
        self.x = make_contaminated(n, 1, shift=2.0).X
        msf.mean_interval(self.x[:1000], cov=1.0)  # loads scipy.optimize

    def time_interval(self, n, cov):
        msf.mean_interval(self.x, cov=cov)

    def track_interval_width(self, n, cov):
        interval = msf.mean_interval(self.x, cov=cov)
        return float(interval.high[0] - interval.low[0])

    def time_empirical_null(self, n, cov):
        msf.empirical_null(self.x, scale=cov)


class Deconvolution:
    def setup(self):
        self.x = make_contaminated(10_000_000, 1).X

    def time_deconvolve(self):
        msf.deconvolve_mean(self.x)
