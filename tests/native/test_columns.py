"""The kernels on single columns, against NumPy and SciPy."""

import numpy as np
import pytest
from helpers import gaussian, shifted
from numpy.testing import assert_allclose
from reference.layout import levels, shortest_half
from scipy import stats

from meanshift_fast._multivariate.sorted_columns import describe_sorted
from meanshift_fast._native.columns import best_cuts, departures
from meanshift_fast._univariate.feature import fitter


@pytest.mark.parametrize("n", [2, 7, 100])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_describing_sorted_values(n, decimals):
    ordered = np.sort(gaussian((20, n)).round(decimals) * 0.7)
    described = describe_sorted(np.c_[ordered, [np.inf] * 20, [np.nan] * 20], fitter(), 0, False)
    for x, found in zip(ordered, described.T, strict=True):
        median = np.median(x)
        distance = np.sort(np.abs(x - median))[n // 2]
        ties = n - len(set(x))
        step, off_median = (levels(shortest_half(x), True), np.mean(x != median)) if ties else (0, 0)
        unit = max(distance, step * (distance == 0 or np.isclose(step, [1, 0.1, 0.01]).any()))
        assert_allclose(
            found, [median, distance, step, off_median, ties, n, found[6], median, median, unit], atol=1e-15
        )


@pytest.mark.parametrize(("unit", "step"), [(1, 1), (0.01, 0.01), (0.7, 8.4)])
def test_a_rare_neighbour_is_a_level_only_if_it_is_a_last_digit_off(unit, step):
    values = unit * np.repeat([0.0, 1, 12], [695, 5, 300])[None]
    assert describe_sorted(values, fitter(), 0, False)[2, 0] == pytest.approx(step)


def test_a_samples_bounds_hold_for_all_rows():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, (200, 20_000)) + 30 * (rng.random((200, 20_000)) < rng.uniform(0, 0.5, (200, 1)))
    low, high, distance = describe_sorted(np.sort(x[:, :1000]), fitter(), 5, False)[7:]
    median = np.median(x, axis=1)
    assert np.all((low <= median) & (median <= high) & (distance <= np.median(np.abs(x - median[:, None]), axis=1)))
    assert np.median(distance) > 0.1


def test_departures_are_squared_skewness_and_kurtosis_in_standard_errors():
    x = gaussian((4, 50_000)) ** 2
    assert_allclose(departures(x), stats.jarque_bera(x, axis=1).statistic, rtol=1e-3)
    assert departures(gaussian((20_000, 12))).mean() == pytest.approx(2, abs=0.1)
    assert departures(np.ones((1, 9))) == 0


def test_the_best_cut_lies_in_the_gap_and_gains_the_log_ratio_of_variances():
    x = np.sort(shifted(gaussian(400), 0.3, 20))
    gain, place = best_cuts(x[None], np.zeros(1), np.ones(400))
    x = x.clip(x[9], x[-10])
    assert place[0] == pytest.approx(x[279:281].mean())
    assert gain[0] == pytest.approx(np.log(x.var() / (0.7 * x[:280].var() + 0.3 * x[280:].var())))


@pytest.mark.parametrize("ones", [30, 400])
def test_the_copy_of_a_dummy_does_not_shorten_its_step(ones):
    values = np.sort(np.repeat([0, 0.3, 1, 1.3], [800 - ones, 200 - ones // 4, ones, ones // 4]))
    assert describe_sorted(values[None], fitter(), 0, False)[2, 0] == 1
