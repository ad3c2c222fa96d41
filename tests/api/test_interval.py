import numpy as np
import pytest
from helpers import shifted, standard
from numpy.testing import assert_allclose
from scipy import optimize, stats

import meanshift_fast as msf
from meanshift_fast._univariate.inversion import PSEUDO_COUNT, Histogram, hull
from meanshift_fast.datasets import make_contaminated


def width(X, **options):
    interval = msf.mean_interval(X, **options)
    return (interval.high - interval.low).sum()


@pytest.mark.parametrize(
    ("n", "share", "shift", "bound"),
    [
        (10_000, 0.49, 0.5, 0.49),
        (10_000, 0.49, 50.0, 0.49),
        (3000, 0.3, 1.0, 0.3),
        (3000, 0, 0.0, 0),
        (60, 0.2, 3.0, 0.2),
    ],
)
@pytest.mark.parametrize("cov", [1.0, None])
@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_coverage_with_the_contamination_at_its_bound(n, share, shift, bound, cov):
    draws = 60 if cov else 12
    Z = np.hstack([make_contaminated(n, 1, contamination=share, shift=shift, rng=seed).X for seed in range(draws)])
    interval = msf.mean_interval(Z, cov=cov, max_contamination=bound)
    assert ((interval.low > 0) | (interval.high < 0)).mean() <= 0.05
    assert interval.model_ok.mean() > 0.85


def test_the_hull_is_that_of_a_blind_scan():
    x = make_contaminated(10_000, 1, shift=2.0).X[:, 0]
    edges = np.arange(-5, 5.1, 0.5)
    histogram = Histogram(edges, np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1).astype(float))
    weights = 1 / np.sqrt(histogram.counts + PSEUDO_COUNT)
    atoms = len(x) * weights[:, None] * histogram.shares(np.arange(-11, 11, 0.05), 1.0)

    def distance(mean):
        target = weights * (histogram.counts - 0.51 * len(x) * histogram.shares(np.array([mean]), 1.0)[:, 0])
        return optimize.nnls(np.vstack([atoms, np.full(atoms.shape[1], 1e5)]), np.append(target, 0.49e5))[1]

    kept = [m for m in np.arange(-1, 1, 0.005) if distance(m) ** 2 <= stats.chi2(len(edges)).isf(0.05)]
    low, high = hull(histogram, 1.0, 0.49, 0.05, (-2, 2))
    assert kept[0] - 0.025 < low <= kept[0] and kept[-1] <= high < kept[-1] + 0.025


def test_it_narrows_with_rows_with_a_bound_and_with_a_known_cov():
    X = make_contaminated(1_000_000, 1, shift=2.0).X
    small = width(X[:10_000], cov=1.0)
    assert width(X, cov=1.0) < 0.2 < small < 0.9
    assert width(X[:10_000], cov=1.0, max_contamination=0.32) < 0.85 * small
    assert width(X) < width(X[:10_000]) > small


def test_simultaneous_intervals_use_bonferronis_level():
    X = make_contaminated(5000, 5).X
    assert width(X, cov=1.0, simultaneous=True) == pytest.approx(width(X, cov=1.0, confidence_level=0.99))
    assert width(X, cov=1.0, simultaneous=True) > width(X, cov=1.0)


def test_directions_are_intervals_of_the_projections():
    cov, v = np.array([[2, 1, 0], [1, 3, 0], [0, 0, 1.0]]), np.array([[1, -2, 0.5], [0, 0, 3]])
    X = make_contaminated(5000, 3, cov=cov).X
    along, direct = msf.mean_interval(X, cov=cov, directions=v), msf.mean_interval(X @ v.T, cov=v @ cov @ v.T)
    assert_allclose([along.low, along.high], [direct.low, direct.high])
    assert_allclose(msf.mean_interval(X, cov=cov, directions=v[0]).low, along.low[:1])


def test_a_rejected_model_gives_the_quantile_interval():
    x = np.random.default_rng(0).standard_normal(50_000)
    with pytest.warns(msf.ModelWarning, match="between quantiles"):
        interval = msf.mean_interval(x, cov=4.0)
    assert not interval.model_ok[0]
    assert_allclose([interval.low[0], interval.high[0]], stats.norm.ppf([0.25, 0.75]), atol=0.03)


@pytest.mark.parametrize("cov", [1.0, None])
@pytest.mark.parametrize("step", [0.1, 1.0])
def test_rounded_values_still_fit(step, cov):
    x = np.round(make_contaminated(50_000, 1, mean=0.3).X / step) * step
    interval = msf.mean_interval(x, cov=cov)
    assert interval.low[0] < 0.3 < interval.high[0]


def test_too_few_rows_give_no_bound_and_identical_rows_a_point():
    assert msf.mean_interval([1.0, 2.0, 3.0]).high[0] == np.inf
    interval = msf.mean_interval(np.full(100, 7.0))
    assert interval.low[0] == interval.high[0] == 7


def test_missing_values_are_omitted_column_by_column():
    X = make_contaminated(3000, 3).X
    X[:500, 0] = np.nan
    interval = msf.mean_interval(X, cov=1.0, nan_policy="omit")
    assert interval.low[0] == msf.mean_interval(X[500:, 0], cov=1.0).low[0]
    assert interval.low[1] == msf.mean_interval(X[:, 1], cov=1.0).low[0]
    along = msf.mean_interval(X, cov=1.0, nan_policy="omit", directions=np.eye(3))
    assert_allclose(along.low, interval.low)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize(
    "law", [stats.poisson(5), stats.gamma(5), stats.expon(), stats.gamma(60)], ids=lambda law: law.dist.name
)
@pytest.mark.parametrize(("share", "bound"), [(0, 0.49), (0, 0), (0.2, 0.3)])
def test_it_covers_the_mean_of_skewed_and_counted_noise(law, share, bound):
    Z = shifted(standard(law, (4000, 5)), share, np.full(5, 6.0))
    interval = msf.mean_interval(Z, max_contamination=bound)
    assert (interval.low < 0).all() and (interval.high > 0).all() and (interval.high - interval.low).max() < 2.5


def test_a_shape_that_fits_is_no_fallback_unless_the_gaussian_was_vouched_for():
    x = standard(stats.expon(), 20_000)
    assert msf.mean_interval(x).model_ok[0]
    with pytest.warns(msf.ModelWarning, match="shifted Gaussians"):
        assert not msf.mean_interval(x, noise="gaussian").model_ok[0]


def test_coarsely_rounded_values_give_no_zero_width():
    interval = msf.mean_interval(2 * np.round(np.random.default_rng(0).normal(0.1, 1, 20_000) / 2), cov=1.0)
    assert interval.low[0] < 0.1 < interval.high[0]
