"""`outliers`, and nulls on levels. Each promise is a rate over many draws."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import gaussian, quiet_fit, shifted
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._model import tails

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
R = np.random.default_rng
LAWS = [stats.norm(), stats.t(4), stats.gamma(2), stats.uniform(), stats.poisson(3)]
EACH_LAW = pytest.mark.parametrize("law", LAWS, ids=lambda law: law.dist.name)


@pytest.mark.parametrize("law", [stats.expon(scale=0.6), stats.norm()], ids=lambda law: law.dist.name)
def test_exact_knots_give_the_laws_quantiles(law):
    count = 10**6
    knots = law.isf((tails.knot_counts(count) + 0.5) / (count + 1))
    for chance in (0.01, 1e-3, 1e-5, 1e-6):
        assert tails.distance_beyond(knots, count, chance) == pytest.approx(law.isf(chance), rel=0.04)


@EACH_LAW
@pytest.mark.parametrize(("n", "most"), [(12, 4), (100, 2), (3000, 1.2)])
def test_new_values_are_flagged_at_about_the_stated_rate(law, n, most):
    x, new = (law.rvs((size, 400), random_state=size) for size in (n, 500))
    share = msf.robust_location(x).outliers(new, false_alarm=0.01).mean()
    assert share < most * 0.01 and (n < 3000 or law.dist.name == "uniform" or share > 0.002)


@EACH_LAW
@pytest.mark.parametrize("shape", [(300, 4), (2000, 12), (100, 150)])
def test_new_rows_are_flagged_at_about_the_stated_rate(law, shape):
    fits = (quiet_fit(law.rvs(shape, random_state=seed)) for seed in range(8))
    new = law.rvs((2000, shape[1]), random_state=99)
    assert np.mean([fit.outliers(new, false_alarm=0.02).mean() for fit in fits]) < (
        0.1 if shape[1] > shape[0] else 0.04
    )


@EACH_LAW
def test_new_responses_are_flagged_at_about_the_stated_rate(law):
    x = gaussian((1500, 2))
    y = x.sum(axis=1)[:, None] + law.rvs((1500, 100), random_state=1)
    assert msf.robust_regression(x[:500], y[:500]).outliers(x[500:], y[500:], false_alarm=0.02).mean() < 0.03


@pytest.mark.parametrize(
    ("count", "n", "size", "options"),
    [
        (1, 100, 6.5, {}),
        (1, 5000, 5, {}),
        (1, 100, 5, {"noise": "gaussian"}),
        (1, 12, 5, {"scale": 1.0}),
        (3, 10, 20, {}),
        (3, 30, 10, {}),
        (30, 100, 6, {}),
    ],
)
def test_plain_outliers_are_caught_and_do_not_hide_each_other(count, n, size, options):
    x = gaussian((n, 300))
    x[:count] = size + (count > 1) * x[:count]
    assert msf.robust_location(x, **options).outliers(x)[:count].mean() > 0.88


def test_vouched_noise_has_students_bounds():
    fit = msf.robust_location(x := gaussian(15), noise="gaussian", target="mean")
    bound = stats.t.isf(0.005, 14) * x.std(ddof=1) * (1 + 1 / 15) ** 0.5
    assert_array_equal(
        fit.outliers(x.mean() + bound * np.array([-1.01, -0.99, 0.99, 1.01]), false_alarm=0.01), [1, 0, 0, 1]
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 400), st.sampled_from(LAWS), st.floats(0, 20), st.floats(1e-9, 0.9), st.integers(0, 99))
def test_flags_lie_outside_an_interval_and_follow_the_units(n, law, shift, rate, seed):
    x = shifted(law.rvs(n, random_state=seed), 0.2, shift)
    fit, new = msf.robust_location(x), np.linspace(-40, 60, 201) + 0.0137
    flags = fit.outliers(new, false_alarm=rate)
    assert np.count_nonzero(np.diff(flags)) <= 2
    assert np.count_nonzero(flags != msf.robust_location(4 * x).outliers(4 * new, false_alarm=rate)) <= 2
    assert not fit.outliers([np.nan]).any()


def test_groups_windows_and_labels():
    key = pd.Series(np.arange(2000) % 2)
    values = pd.Series(gaussian(2000)) + 50 * key
    values[100::200] += 9
    values[7] = np.nan
    by_group = msf.robust_location(values, by=key, nan_policy="omit").outliers(values[::-1], by=key)
    even = values[::2]
    by_window = msf.rolling_location(even, 101, center=True, min_periods=30).outliers(even)
    for flags in (by_group.sort_index(), by_window):
        assert flags.dtype == bool and flags[list(range(100, 2000, 200))].all() and flags.sum() < 15


def test_rows_with_gaps_and_remote_predictors():
    X = shifted(gaussian((1000, 3)), 0.2, 12)
    X[::5, 1], X[-1] = np.nan, np.nan
    flags = msf.robust_mean(X, nan_policy="omit").outliers(X)
    assert flags[:200].mean() > 0.99 and flags[200:].mean() < 0.01 and not flags[-1]
    fit = msf.robust_regression(x := gaussian(200), x + gaussian(200, 1))
    assert_array_equal(fit.outliers([0, 1e6, 0, np.nan], [0, 1e6, np.nan, 9]), [False, True, False, False])
    with pytest.raises(ValueError, match="false_alarm"):
        fit.outliers(x, x, false_alarm=0)


@pytest.mark.parametrize(("law", "shift"), [(stats.norm(), 2), (stats.norm(), 3.5), (stats.expon(), 2)])
def test_one_model_says_who_is_an_inlier(law, shift):
    x = shifted(law.rvs((3000, 30), random_state=0), 0.2, np.full(30, shift))
    fit = msf.robust_location(x)
    assert_allclose(1 - fit.inlier_proba(x).mean(axis=0), fit.contamination, atol=0.02)
    assert_allclose(quiet_fit(x[:, 0]).inlier_proba(x[:, 0]), fit.inlier_proba(x)[:, 0], atol=1e-5)
    assert_array_equal(quiet_fit(x[:, 0]).outliers(x[:, 0]), fit.outliers(x)[:, 0])


def test_a_stated_side_takes_the_scale_from_the_clean_one():
    x = gaussian((4000, 20)) + R(1).pareto(1.0, (4000, 20))
    assert msf.robust_location(x, side="above").scale.max() < 1.7
    assert_allclose(msf.robust_location(-x, side="below").scale, msf.robust_location(x, side="above").scale, rtol=0.02)


@pytest.mark.parametrize("deviation", [0.3, 0.5, 1, 2, 8])
@pytest.mark.parametrize("centre", [0, 0.4])
def test_a_rounded_null_has_its_scale_and_makes_no_discoveries(deviation, centre):
    z = R(0).normal(centre, deviation, (3000, 200)).round()
    null = msf.empirical_null(z)
    assert np.median(null.scale) == pytest.approx(deviation, rel=0.03)
    assert (null.qvalues(z) <= 0.1).any(axis=0).mean() < 0.13
    level = np.full(200, np.ceil(2 * deviation))
    expected = stats.norm.sf(level[0] - 0.5, centre, deviation)
    assert np.median(null.pvalues(level, "greater")) == pytest.approx(expected, rel=0.15)


def test_a_rounded_null_still_finds_effects():
    z = shifted(gaussian((5000, 20)), 0.1, np.full(20, 4.0)).round()
    found = msf.empirical_null(z).qvalues(z) <= 0.15
    assert found[:500].mean() > 0.8 and found[500:].sum() < 0.15 * found.sum()


def test_plots_mark_flags_and_doubts_in_the_users_axes():
    x = np.arange(400.0)
    y = gaussian(400) + 12 * (x % 100 == 50)
    halves = np.c_[y, gaussian(400, 1) + 30 * (x % 2)]

    def marks(axes, label):
        return next(len(line.get_xdata()) for line in axes.lines if line.get_label() == label)

    for draw, label, count in (
        (lambda ax: msf.robust_location(y).plot(y, ax=ax), "outliers", 4),
        (lambda ax: msf.rolling_location(y, 81, center=True, min_periods=9).plot(y, ax=ax), "outliers", 4),
        (lambda ax: msf.robust_regression(x, y).plot(x, y, ax=ax), "outliers", 4),
        (lambda ax: msf.robust_location(halves).plot(ax=ax), "in doubt", 1),
    ):
        figure, axes = plt.subplots()
        assert draw(axes) is figure and marks(axes, label) == count
    X = np.c_[y, gaussian(400, 1)]
    assert marks(msf.robust_mean(X).plot(X).axes[0], "outliers") == msf.robust_mean(X).outliers(X).sum() >= 4
    plt.close("all")
