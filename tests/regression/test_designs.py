"""Ordinary designs: the line is Huber's or that of least squares, and its standard errors hold."""

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast.sklearn import RobustRegressor

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")


def line(fit):
    return np.r_[fit.intercept, fit.coef]


def codes(fit):
    return {diagnostic.code: diagnostic.statistic for diagnostic in fit.diagnostics}


def hubers_line(X, y):
    """With the knee at three median distances. The median skips as many residuals as a line can make zero."""
    A = sm.add_constant(X)

    def median_distance(_, residuals):
        return np.sort(np.abs(residuals))[sum(A.shape) // 2]

    return sm.RLM(y, A, M=sm.robust.norms.HuberT(3)).fit(scale_est=median_distance, conv="coefs", tol=1e-10).params


def share_uncovered(fit, truth, level=0.95):
    table = fit.to_frame(level)
    table = table[table.index.get_level_values(-1) == 0]
    return np.mean(~((table.low <= truth) & (truth <= table.high)))


@pytest.mark.parametrize(("n", "d"), [(300, 2), (3000, 40), (60_000, 3)])
@pytest.mark.parametrize("noise", ["skewed", "unequal", "censored"])
def test_if_nothing_is_set_aside_it_is_hubers_line_whatever_the_seed(noise, n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    y = {
        "skewed": X[:, 0] + rng.gamma(6, size=n),
        "unequal": X[:, 0] + rng.normal(size=n) * (1 + 3 * (X[:, 1] > 0.3)),
        "censored": np.maximum(0.5 + X[:, 0] + rng.normal(size=n), 0),
    }[noise]
    expected = hubers_line(X, y)
    for seed in range(3):
        fit = msf.robust_regression(X, y, rng=seed)
        assert fit.contamination < 1e-3
        assert np.abs((line(fit) - expected) / np.r_[fit.intercept_stderr, fit.stderr]).max() < 0.1


@pytest.mark.parametrize("n", [2000, 60_000])
def test_the_mean_line_is_least_squares_on_the_unshifted_rows(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, n)
    y = rng.poisson(0.1 + 0.3 * x)
    out = np.arange(n) < n // 10
    fit = msf.robust_regression(x, y + 500 * out, target="mean")
    expected = sm.OLS(y[~out], sm.add_constant(x[~out])).fit(cov_type="HC3")
    assert_allclose(line(fit), expected.params, atol=0.1 * expected.bse[1])
    assert_allclose([fit.intercept_stderr, *fit.stderr], expected.bse, rtol=0.02)
    assert_allclose(RobustRegressor(target="mean").fit(x[:, None], y + 500 * out).coef_, fit.coef)


def test_the_mean_line_keeps_a_majority_of_zeros_and_a_smooth_tail():
    rng = np.random.default_rng(0)
    treated = np.arange(10_000) % 2
    revenue = rng.lognormal(3, 0.7, 10_000) * (rng.random(10_000) < 0.2 + 0.1 * treated)
    fit = msf.robust_regression(treated, revenue + 1e6 * (np.arange(10_000) < 200), target="mean")
    assert_allclose(line(fit), np.polyfit(treated[200:], revenue[200:], 1)[::-1], atol=0.5 * fit.stderr[0])


def test_an_unknown_target_is_refused():
    with pytest.raises(ValueError, match="target"):
        msf.robust_regression([1, 2, 3], [1, 2, 3], target="median")


def test_a_predictor_that_is_mostly_zero_keeps_its_slope_beside_shifts():
    rng = np.random.default_rng(0)
    x = (rng.random(1000) < 0.2) * rng.gamma(2, size=1000)
    fit = msf.robust_regression(x, x[:, None] + rng.normal(size=(1000, 200)) + 8 * (rng.random((1000, 200)) < 0.2))
    assert np.abs(fit.coef - 1).max() < 0.15
    assert share_uncovered(fit, 1) < 0.1


@pytest.mark.parametrize("n", [30, 40_000])
def test_a_sentinel_in_a_predictor_is_set_aside_however_flat_the_line(n):
    x = gaussian(n)
    Y = 0.1 * x[:, None] + gaussian((n, 3), 1)
    expected = msf.robust_regression(x[1:], Y[1:])
    x[0] = -9999
    fit = msf.robust_regression(x, Y)
    assert np.abs((fit.coef - expected.coef) / expected.stderr).max() < 0.1
    assert_allclose(fit.stderr, expected.stderr, rtol=0.05)
    assert codes(fit)["remote_rows"] == 1
    assert_array_equal(fit.inlier_proba(x, Y)[0], 0)
    assert_array_equal(fit.n_samples, n)


@pytest.mark.parametrize("floor", [-0.2, 0.3, 1.0])
def test_responses_at_a_floor_keep_a_slope(floor):
    x = gaussian(600)
    Y = np.maximum(0.7 * x[:, None] + gaussian((600, 50), 1), floor)
    ratios = msf.robust_regression(x, Y).coef[:, 0] / np.polyfit(x, Y, 1)[0]
    assert 0.5 < ratios.min() <= ratios.max() < 1.1


@pytest.mark.parametrize("value", [0, 5.1])
def test_a_constant_response_beside_far_values_is_flat_and_in_doubt(value):
    fit = msf.robust_regression(gaussian((200, 2)), value + (np.arange(200) < 50) * (100 + gaussian(200, 1)))
    assert_allclose([*line(fit), fit.contamination], [value, 0, 0, 0.25], atol=1e-9)
    assert "identical_rows" in codes(fit) and not fit.model_ok


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_rare_level_without_an_effect_is_seldom_significant(rows):
    X = np.c_[np.arange(200) < rows, gaussian(200)]
    fit = msf.robust_regression(X, gaussian((200, 1500), 1))
    assert 0.02 < share_uncovered(fit, 0) < 0.075
    assert share_uncovered(fit, 0, 0.999) < 0.006


@pytest.mark.parametrize(("n", "d"), [(6, 1), (12, 5), (20, 4), (50, 20)])
def test_few_rows_without_an_effect_are_seldom_significant(n, d):
    assert share_uncovered(msf.robust_regression(gaussian((n, d)), gaussian((n, 1500), 1)), 0) < 0.085


@pytest.mark.parametrize("ratio", [4, 100])
def test_a_noisy_group_stays_and_is_covered(ratio):
    noisy = np.arange(600) < 200
    Y = gaussian((600, 300)) * np.where(noisy, ratio, 1)[:, None]
    fit = msf.robust_regression(noisy, Y)
    assert np.mean(fit.inlier_proba(noisy, Y) < 0.5) < 0.002
    assert 0.02 < share_uncovered(fit, 0) < 0.09


def test_a_shift_is_judged_by_the_noise_where_it_lies():
    noisy = np.arange(2000) % 2
    out = np.arange(2000) < 200
    y = gaussian(2000) * (1 + 9 * noisy) + 10 * out * (1 - noisy)
    flagged = msf.robust_regression(noisy, y).inlier_proba(noisy, y) < 0.5
    assert np.mean(flagged != (out & (noisy == 0))) < 0.003


def test_a_dilution_series_is_covered():
    x = 10.0 ** (np.arange(30) % 5)
    fit = msf.robust_regression(x, 2 * x[:, None] * (1 + 0.05 * gaussian((30, 400))))
    assert np.mean(np.abs(fit.coef - 2) < 3 * fit.stderr) > 0.85


@pytest.mark.parametrize(("levels", "shift", "spread"), [(2, 30, 0.01), (10, 12, 1), (10, 9999, 0)])
def test_no_level_follows_its_minority(levels, shift, spread):
    rng = np.random.default_rng(0)
    level = np.arange(50 * levels) % levels
    X = np.c_[rng.normal(size=len(level)), level[:, None] == np.arange(1, levels)]
    out = (np.arange(len(level)) < 20 * levels)[:, None] & (rng.random((levels, 60)) < 0.5)[level]
    noise = rng.normal(size=out.shape)
    fit = msf.robust_regression(X, X[:, :1] + np.where(out, shift + spread * noise, noise))
    assert np.abs(fit.predict(X) - X[:, :1]).max() < 2


def test_a_level_that_the_sample_misses_is_fitted_to_its_majority():
    n = 300_000
    X = np.c_[gaussian(n), np.arange(n) < 7]
    y = X @ [1, 50] + gaussian(n, 1) + 1000 * (np.arange(n) < 2)
    fit = msf.robust_regression(X, y)
    assert fit.coef[1] == pytest.approx(np.mean((y - X[:, 0])[2:7]), abs=0.1)
    assert fit.stderr[1] == pytest.approx(5**-0.5, rel=0.3)


@pytest.mark.parametrize("n", [100, 40_000])
def test_a_column_of_ones_leaves_the_constant_to_the_intercept(n):
    x = gaussian(n) + 3
    y = 5 + 2 * x + gaussian(n, 1)
    expected = msf.robust_regression(x, y)
    fit = msf.robust_regression(sm.add_constant(x), y)
    assert_allclose(line(fit), [expected.intercept, np.nan, expected.coef[0]], atol=0.1 * expected.stderr[0])
    assert codes(fit)["undetermined"] == 1
    fit = msf.robust_regression(sm.add_constant(x), y, fit_intercept=False)
    assert_allclose(fit.coef, line(expected), atol=0.3 * expected.stderr[0])


def test_what_the_rows_do_not_determine_is_nan():
    level = np.arange(90) % 3
    X = np.c_[gaussian(90) + 100, level[:, None] == np.arange(3)]
    y = X[:, 0] + level + 0.1 * gaussian(90, 1)
    every_level = msf.robust_regression(X, y)
    assert np.isnan(line(every_level)).tolist() == [True, False, True, True, True]
    assert_allclose(every_level.predict(X), msf.robust_regression(X[:, :3], y).predict(X[:, :3]), atol=1e-3)
    model = RobustRegressor().fit(X, y)
    assert_allclose(X @ model.coef_ + model.intercept_, every_level.predict(X))

    twice = msf.robust_regression(np.c_[X[:, :2], 3 * X[:, 0]], y)
    assert np.isnan(line(twice)).tolist() == [False, True, False, True]

    Y = np.where(level[:, None] == [3, 0, 2], np.nan, y[:, None])
    gaps = msf.robust_regression(X[:, :3], Y, nan_policy="omit")
    assert np.isnan(gaps.coef).tolist() == [[False, False, False], [False, True, False], [False, True, True]]
    assert np.isnan(gaps.intercept).tolist() == [False, False, True]
    assert_array_equal(np.isnan(gaps.stderr), np.isnan(gaps.coef))

    saturated = msf.robust_regression([0, 1], [1, 3])
    assert_allclose(line(saturated), [1, 2])
    assert saturated.to_frame().pvalue.isna().all() and "undetermined" in codes(saturated)


def test_a_clock_as_the_response_keeps_its_noise():
    x = np.arange(1000.0)
    fit = msf.robust_regression(x, 1.7e9 + 0.08 * x + 1e-3 * gaussian(1000))
    assert fit.scale == pytest.approx(1e-3, rel=0.1)
    assert fit.stderr[0] == pytest.approx(1e-3 / x.std() / 1000**0.5, rel=0.15)


@given(st.integers(0, 99), st.floats(-100, 100))
def test_a_line_that_is_added_to_the_responses_is_added_to_the_fit(seed, slope):
    X = gaussian((200, 2), seed)
    y = gaussian(200, seed + 100) + 12 * (np.arange(200) < 30)
    before = msf.robust_regression(X, y)
    after = msf.robust_regression(X, slope * X[:, 0] - y)
    assert_allclose(line(after), [0, slope, 0] - line(before), atol=0.03)


@given(st.integers(0, 99), st.floats(2, 300), st.integers(1, 35))
def test_a_minority_of_wild_responses_cannot_take_the_line_away(seed, exponent, count):
    X = gaussian((100, 3), seed)
    y = gaussian(100, seed + 100)
    y[:count] = 10**exponent * gaussian(count, seed + 200)
    assert np.abs(line(msf.robust_regression(X, y))).max() < 2


@pytest.mark.parametrize("n", [300, 40_000])
def test_the_mean_line_keeps_purchases_of_one_price_and_an_exact_line_stays_exact(n):
    x = gaussian(n)
    some = np.arange(n) < n // 4
    purchases = some * (100 + gaussian(n, 1))
    assert_allclose(
        line(msf.robust_regression(x, purchases, target="mean")), np.polyfit(x, purchases, 1)[::-1], atol=0.01
    )
    fit = msf.robust_regression(x, 1 + 2 * x + purchases, target="mean")
    assert_allclose([*line(fit), fit.scale, fit.contamination], [1, 2, 0, 0.25], atol=1e-9)


@pytest.mark.parametrize("n", [300, 40_000])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e-290), (1, 1e290), (1e-200, 1), (1e290, 1)])
def test_units_of_any_size(x_unit, y_unit, n):
    x = gaussian(n)
    y = x + gaussian(n, 1) + 9 * (np.arange(n) < n // 5)
    expected = msf.robust_regression(x, y)
    fit = msf.robust_regression(x * x_unit, y * y_unit)
    assert_allclose(np.r_[fit.coef, fit.stderr] * x_unit / y_unit, np.r_[expected.coef, expected.stderr], rtol=1e-4)
    assert fit.scale / y_unit == pytest.approx(expected.scale, rel=1e-4)


def test_one_row_without_an_error_leaves_the_others_their_say():
    x = gaussian(300)
    errors = np.r_[1e-12, np.ones(299)]
    fit = msf.robust_regression(x, x + errors * gaussian(300, 1), errors=errors)
    assert abs(fit.coef[0] - 1) < 3 * fit.stderr[0] < 0.25


def test_standard_errors_allow_for_doubt_about_near_shifts():
    X = gaussian((200, 2))
    Y = np.random.default_rng(1).gamma(4, 0.5, (200, 500)) - 2
    clean = msf.robust_regression(X[50:], Y[50:])
    fit = msf.robust_regression(X, Y + 4 * (np.arange(200) < 50)[:, None])
    assert np.mean(np.abs(fit.intercept - clean.intercept.mean()) > 1.96 * fit.intercept_stderr) < 0.12


def purchases(control, treated, count=200):
    rng = np.random.default_rng(0)
    arm = np.arange(400) % 2
    buys = rng.random((400, count)) < np.where(arm, treated, control)[:, None]
    return arm, buys * (10 + rng.normal(size=buys.shape))


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.4, 0.6), (0.7, 0.8)])
def test_the_mean_line_counts_zeros_whether_or_not_they_are_the_majority(shares):
    arm, Y = purchases(*shares)
    fit = msf.robust_regression(arm, Y, target="mean")
    assert_allclose(fit.coef[:, 0], np.polyfit(arm, Y, 1)[0], atol=1e-6)
    assert fit.model_ok.all()


def test_the_mean_line_sets_aside_a_pile_of_sentinels():
    x = gaussian(400)
    Y = np.where(np.arange(400)[:, None] < 80, -9999, x[:, None] + gaussian((400, 50), 1))
    assert_allclose(msf.robust_regression(x, Y, target="mean").contamination, 0.2, atol=0.02)


def test_arms_that_keep_different_halves_are_in_doubt():
    fit = msf.robust_regression(*purchases(0.5, 0.5))
    assert np.mean(fit.model_ok & (np.abs(fit.coef[:, 0]) > 2)) < 0.01
    assert "no_majority" in codes(fit)


@pytest.mark.parametrize("split", [0, 3])
def test_one_level_without_a_majority_is_in_doubt(split):
    level = np.arange(500) % 5
    Y = gaussian((500, 100)) + 20 * ((level == split) & (np.arange(500) < 240))[:, None]
    with pytest.warns(msf.ModelWarning, match="clear majority"):
        fit = msf.robust_regression(level[:, None] == np.arange(1, 5), Y)
    assert np.mean(fit.model_ok) < 0.03


@pytest.mark.parametrize("fills", [[999], [-999] * 10, [999] * 15, [-999] * 10 + [-9999] * 10])
def test_codes_for_a_missing_age_do_not_flatten_the_line(fills):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        age = rng.normal(45, 12, 300)
        y = 0.03 * age + rng.normal(size=300)
        age[: len(fills)] = fills
        fit = msf.robust_regression(age, y)
        assert codes(fit)["remote_rows"] == len(fills)
        assert fit.coef[0] == pytest.approx(0.03, abs=0.02)


def test_a_far_dose_on_the_line_comes_back():
    dose = np.repeat([0, 1, 2, 5, 1000], 4)
    fit = msf.robust_regression(dose, 2 * dose[:, None] + gaussian((20, 300)))
    assert np.mean(np.abs(fit.coef - 2) < 0.005) > 0.96


@pytest.mark.parametrize("n", [100, 40_000])
def test_each_response_takes_remote_rows_back_by_itself(n):
    x = gaussian(n)
    far = np.arange(n) < n // 50
    X = np.where(far, 1000, x)
    Y = 2 * np.c_[X, x] + gaussian((n, 2), 1)
    fit = msf.robust_regression(X, Y)
    assert_allclose(fit.coef[:, 0], 2, atol=4 / n**0.5)
    assert fit.stderr[0, 0] < 0.1 * fit.stderr[1, 0]
    assert_allclose(fit.inlier_proba(X, Y)[far].mean(axis=0), [1, 0], atol=0.01)


def test_many_remote_rows_that_stay_out_are_in_doubt():
    x = gaussian(300)
    fit = msf.robust_regression(x + 1e6 * (np.arange(300) < 90), x + gaussian(300, 1))
    assert codes(fit)["end_set_aside"] == pytest.approx(0.3, abs=0.01)
    assert not fit.model_ok


def test_a_rare_noisy_level_is_significant_no_more_often_than_under_hc3():
    rare = np.arange(200) < 5
    fit = msf.robust_regression(rare, gaussian((200, 2000)) * (1 + 2 * rare)[:, None])
    assert share_uncovered(fit, 0) < 0.11
    assert share_uncovered(fit, 0, 0.999) < 0.035


def test_a_line_that_gives_up_the_end_of_a_curve_is_in_doubt():
    dose = np.repeat(12.5 / 2 ** np.arange(8), 22)
    fit = msf.robust_regression(dose, (2.4 * dose / (4 + dose))[:, None] + 0.03 * gaussian((176, 100)))
    lost_the_top = fit.inlier_proba([12.5], np.full((1, 100), 1.82))[0] < 0.5
    assert lost_the_top.mean() > 0.5
    assert not fit.model_ok[lost_the_top].any()
    assert "end_set_aside" in codes(fit)


def test_shifts_at_random_rows_raise_no_doubt_about_where_they_lie():
    X = np.c_[gaussian((100, 2)), np.arange(100) % 2]
    fit = msf.robust_regression(X, gaussian((100, 500), 1) + 20 * (np.random.default_rng(2).random((100, 500)) < 0.15))
    assert np.mean(~fit.model_ok) < 0.03


@pytest.mark.parametrize("offset", [0, 100])
def test_columns_that_are_collinear_in_single_precision_are_nan(offset):
    X = gaussian((300, 4)) + offset
    fit = msf.robust_regression(np.c_[X, X[:, :3].sum(axis=1)].astype("f4"), X[:, 0] + gaussian(300, 1))
    assert np.isnan(fit.coef).tolist() == [True, True, True, False, True]
