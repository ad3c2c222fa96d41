"""The kernels on single columns, against NumPy and SciPy."""

import numpy as np
import pytest
from helpers import gaussian, shifted
from numpy.testing import assert_allclose
from scipy import stats

from meanshift_fast._native.columns import best_cuts, departures, describe_sorted


@pytest.mark.parametrize("n", [2, 7, 100])
def test_describing_sorted_values(n):
    halves = np.sort(gaussian((5, n)).round(1) + 0.05) / 2
    for x, found in zip(halves, describe_sorted(np.c_[halves, [np.inf] * 5, [np.nan] * 5], 0.6).T, strict=True):
        (levels, counts), middle = np.unique(x, return_counts=True), np.median(x)
        gaps = np.diff(levels[counts >= 0.6 * np.sort(counts)[-2:][0]])
        step, distance = gaps.min() if 1 < len(levels) < n else 0, np.sort(np.abs(x - middle))[n // 2]
        assert_allclose(found, [2 * middle, distance, n - len(levels), n, step, np.sum(x != middle)], atol=1e-15)


@pytest.mark.parametrize(("unit", "step"), [(1, 1), (0.7, 8.4)])
def test_a_rare_neighbour_is_a_level_only_among_whole_numbers(unit, step):
    halves = unit * np.repeat([0, 1, 12], [78, 2, 20])[None] / 2
    assert 2 * describe_sorted(halves, 0.25)[4, 0] == pytest.approx(step)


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
