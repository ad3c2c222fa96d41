import pickle

import astropy.units as u
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import WEIGHTS_AS_COUNTS, gaussian, rms, shifted, standard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import meanshift_fast as msf
from meanshift_fast.sklearn import RobustRegressor

tolerant = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
loses_an_end = pytest.mark.filterwarnings("ignore:every row over an end:meanshift_fast.ModelWarning")


def line(fit):
    return np.r_[fit.intercept, fit.coef]


def least_squares(X, y):
    return np.linalg.lstsq(np.c_[np.ones(len(y)), X], y, rcond=None)[0]


def problem(kind, n=3000, seed=0):
    """The true line is 1 + X @ [2, -3, 4]."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.standard_normal((n, 2)), rng.random(n) < 0.4]
    out = rng.random(n) < {"clean": 0, "one end": 0.4 * (X[:, 0] > 0), "one level": 0.35 * X[:, 2]}.get(kind, 0.25)
    X[out, 0] += 6 * (kind == "leverage")
    return X, 1 + X @ [2, -3, 4] + rng.standard_normal(n) + out * (-10 if kind == "leverage" else 4.5), out


@pytest.mark.parametrize("n", [3000, 100_000])
@pytest.mark.parametrize(
    "kind", ["clean", "random", "one end", "one level", pytest.param("leverage", marks=loses_an_end)]
)
def test_it_is_near_the_fit_that_knows_the_outliers(kind, n):
    X, y, out = problem(kind, n)
    fit = msf.robust_regression(X, y)
    assert_allclose(
        line(fit), least_squares(X[~out], y[~out]), atol=1.5 / n**0.5 + 0.06 * (kind in ("one end", "one level"))
    )
    assert fit.contamination == pytest.approx(out.mean(), abs=0.02) and fit.scale == pytest.approx(1, abs=0.05)
    assert np.mean((fit.inlier_proba(X, y) < 0.5) != out) < 0.02


def test_good_leverage_points_stay():
    x = np.r_[gaussian(100), 30, 31, 32]
    fit = msf.robust_regression(x, y := 2 * x + gaussian(103, 1))
    assert fit.inlier_proba(x, y)[-3:].min() > 0.5 and fit.stderr[0] < 0.04


@tolerant
@pytest.mark.parametrize("noise", ["skewed", "unequal", "shifted"])
def test_standard_errors_cover(noise):
    X = gaussian((400, 2), 1)
    Y = standard(stats.gamma(4), (400, 500)) if noise == "skewed" else gaussian((400, 500))
    fit = msf.robust_regression(
        X,
        Y * np.exp(0.4 * X[:, :1])
        if noise == "unequal"
        else shifted(Y, 0.25 * (noise == "shifted"), np.full(500, 5.0)),
    )
    target = msf.robust_location(Y.ravel()).mean * (noise == "skewed")  # Huber's mean of the noise
    scores = np.c_[(fit.intercept - target) / fit.intercept_stderr, fit.coef / fit.stderr]
    assert_allclose(np.mean(np.abs(scores) < 1.96, axis=0), 0.95, atol=0.035)


@pytest.mark.parametrize("n", [1, 5, 800, 50_000])
def test_with_no_predictors_it_is_robust_location(n):
    y, errors = shifted(gaussian(n), 0.2, 6) + 3, np.linspace(1, 2, n)
    for options in ({}, {"errors": errors}, {"side": "above", "scale": 1.0}):
        fit, other = msf.robust_regression(np.empty((n, 0)), y, **options), msf.robust_location(y, **options)
        assert (fit.intercept, fit.intercept_stderr, fit.scale) == pytest.approx(
            (other.mean, other.stderr, other.scale)
        )


@pytest.mark.parametrize("n", [400, 200_000])
def test_a_rare_level_and_collinear_columns(n):
    X = np.c_[gaussian(n), np.arange(n) < 6]
    y = X @ [2, 9] + gaussian(n, 1)
    fit = msf.robust_regression(X, y)
    assert_allclose(fit.coef, least_squares(X, y)[1:], atol=0.3)
    twice = np.c_[X, 3 * X[:, 0], np.full(n, 7)]
    assert_allclose(msf.robust_regression(twice, y).predict(twice), fit.predict(X), atol=0.05)


def test_an_exact_fit_and_a_polynomial():
    x = np.arange(30.0)
    fit = msf.robust_regression(x, y := 1 + 2 * x + 50 * (x % 5 == 0))
    assert_allclose(line(fit), [1, 2], atol=1e-9)
    assert_array_equal(fit.inlier_proba(x, y), x % 5 != 0)
    powers = (2000 + np.linspace(0, 20, 300))[:, None] ** np.arange(1, 4)
    curve = (powers[:, 0] - 2008) ** 3 / 50
    assert rms(msf.robust_regression(powers, curve + gaussian(300)).predict(powers) - curve) < 0.25


def test_errors_and_no_intercept():
    x, errors = gaussian(2000) + 3, np.random.default_rng(1).lognormal(-4, 0.7, 2000)
    y = 2 * x + errors * gaussian(2000, 2) + (np.arange(2000) < 400)
    fit = msf.robust_regression(x, y, errors=errors, fit_intercept=False)
    assert fit.intercept == 0 and abs(fit.coef[0] - 2) < 3 * fit.stderr[0] < 4e-4
    assert fit.scale == pytest.approx(1, abs=0.06) and (fit.inlier_proba(x, y, errors=errors) < 0.5).sum() < 405


@tolerant
@pytest.mark.parametrize("n", [80, 40_000])
def test_each_of_many_responses_gets_its_own_fit_and_omits_its_own_gaps(n):
    X, Y = gaussian((n, 2)), gaussian((n, 5), 1)
    Y[::3, 1], Y[:, 2], X[0, 0] = np.nan, np.nan, np.nan
    fit = msf.robust_regression(X, Y, nan_policy="omit", workers=2)
    assert fit.n_samples.tolist() == [n - 1, n - len(Y[::3]), 0, n - 1, n - 1] and np.isnan(fit.coef[2]).all()
    for k in (1, 4):
        own = msf.robust_regression(X, Y[:, k], nan_policy="omit")
        assert_allclose(fit.coef[k], own.coef, atol=own.stderr.max() * (0.5 if k == 1 else 0.05))


def test_files_chunks_and_workers_give_the_same_answer(tmp_path):
    X, y, _ = problem("random", 300_000)
    np.save(tmp_path / "X.npy", X)
    expected = line(msf.robust_regression(X, y, workers=1))
    assert_array_equal(line(msf.robust_regression(np.load(tmp_path / "X.npy", mmap_mode="r"), y, workers=3)), expected)
    lazy = da.from_array(X, (70_000, 2))
    assert_allclose(line(fit := msf.robust_regression(lazy, da.from_array(y, 50_000))), expected, atol=1e-8)
    assert_allclose(fit.predict(lazy), fit.predict(X))


def test_labels_units_and_results():
    X, y, _ = problem("random", 500)
    frame, series = pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(y, name="y")
    fit = pickle.loads(pickle.dumps(msf.robust_regression(frame, series[::-1])))
    assert fit.coef.to_dict() == dict(zip("abc", msf.robust_regression(X, y).coef, strict=True))
    pd.testing.assert_series_equal(fit.predict(frame[["c", "a", "b"]]), fit.predict(frame))
    pd.testing.assert_series_equal(fit.inlier_proba(frame, series[::-1])[::-1], fit.inlier_proba(frame, series))
    table = fit.to_frame()
    assert table.index.tolist() == ["intercept", "a", "b", "c"] and (table.pvalue < 1e-9).all()
    assert_allclose(table.high - table.coef, 1.96 * table.stderr, rtol=0.01)
    assert len(repr(fit)) < 150 and len(fit.plot(frame, series).axes) == 1
    plt.close()
    many = msf.robust_regression(frame, pd.DataFrame({"y": y, "z": -y}))
    assert many.coef.loc["z", "a"] == many.to_frame().coef["z", "a"] and list(many.predict(frame)) == ["y", "z"]
    with_units = msf.robust_regression(X * u.s, y * u.m)
    assert with_units.coef.unit == u.m / u.s
    assert_allclose(with_units.predict(X * 1000 * u.ms), with_units.predict(X * u.s))


@tolerant
@given(st.floats(-1e3, 1e3), st.floats(-20, 20), st.integers(0, 99))
def test_the_line_follows_origin_and_units(origin, exponent, seed):
    X, y, _ = problem("random", 300, seed)
    before, after = (
        msf.robust_regression(X, y),
        msf.robust_regression(X * [1e-6, 1e6, 1] + 5, (y + origin) * 10**exponent),
    )
    assert_allclose(after.predict(X * [1e-6, 1e6, 1] + 5) / 10**exponent - origin, before.predict(X), atol=0.02)


@tolerant
@given(arrays.arrays(float, st.tuples(st.integers(4, 30), st.integers(2, 4)), elements=st.floats(-1e9, 1e9)))
def test_any_table_gives_a_finite_line(table):
    fit = msf.robust_regression(table[:, 1:], table[:, 0])
    assert (
        np.isfinite(fit.predict(table[:, 1:])).all() and np.isfinite(fit.inlier_proba(table[:, 1:], table[:, 0])).all()
    )


def test_wild_values_have_no_say():
    X, y, _ = problem("clean", 500)
    expected = least_squares(X[3:], y[3:])
    y[0], X[1, 0], X[2, 1] = 1e300, -9999, 1e200
    assert_allclose(line(msf.robust_regression(X, y)), expected, atol=0.05)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((5, 2)), np.ones(4), "X has 5 rows, but y has 4"),
        (np.ones((2, 3)), np.ones(2), "2 rows are too few for 4 coefficients"),
        (pd.DataFrame({"dose": [1, 2, 3], "batch": list("abc")}), [1, 2, 3], "column 'batch' of X"),
        ([1, 2, 3], [1, np.nan, 3], "row 1, column 'y'"),
        (pd.Series([1, 2, 3]), pd.Series([1, 2, 3], list("abc")), "labels of y"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        msf.robust_regression(X, y)


@tolerant
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_scikit_learn_regressor():
    results = check_estimator(RobustRegressor(), expected_failed_checks=WEIGHTS_AS_COUNTS)
    assert all(result["status"] != "failed" for result in results)
    X, y, out = problem("leverage")
    assert_array_equal(RobustRegressor().fit(X, y).outliers_[out], True)


@pytest.mark.parametrize("n", [1000, 30_000])
@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("law", [stats.bernoulli, stats.poisson])
def test_responses_on_a_few_levels_get_the_effect_on_their_mean(law, share, n):
    treated = np.arange(n) % 2
    y = law.rvs(0.15 + 0.2 * treated, random_state=0)
    fit = msf.robust_regression(treated, y + 20 * (np.arange(n) < share * n))
    clean = slice(round(share * n), None)
    assert_allclose([fit.coef[0], fit.intercept], np.polyfit(treated[clean], y[clean], 1), atol=0.025)
    assert fit.contamination == pytest.approx(share, abs=0.01) and fit.stderr[0] > 0.5 / n**0.5


def test_an_exact_line_through_levels_stays_exact():
    x = np.arange(200) % 10
    fit = msf.robust_regression(x, 2 * x + 1 + 5 * (np.arange(200) < 40))
    assert_allclose([fit.intercept, fit.coef[0], fit.contamination], [1, 2, 0.2], atol=1e-9)


def test_standard_errors_hold_where_one_level_has_three_times_the_noise():
    level = np.arange(3000) < 1200
    fit = msf.robust_regression(level, np.random.default_rng(0).normal(0, 1 + 2 * level, (300, 3000)).T)
    assert np.mean(np.abs(fit.coef) > 1.96 * fit.stderr) < 0.09


@loses_an_end
@pytest.mark.parametrize("n", [300, 50_000])
@pytest.mark.parametrize("fill", [-9999, 1e10, 9.97e36, 1e200])
@pytest.mark.parametrize("columns", [slice(None), slice(1)])
def test_the_line_does_not_pass_through_rows_of_sentinels(columns, fill, n):
    X = gaussian((n, 4))
    table = np.c_[X, X.sum(axis=1) + gaussian(n, 1)]
    table[: n // 6, columns] = fill
    assert_allclose(msf.robust_regression(table[:, :4], table[:, 4]).coef, 1, atol=4 / n**0.5)


@loses_an_end
def test_sentinels_that_happen_to_lie_on_the_line_do_not_drown_the_other_rows():
    X = gaussian((300, 4))
    table = np.c_[X, X @ [1, -1, 2, -1] + gaussian(300, 1)]
    table[:50] = 9.97e36
    assert_allclose(msf.robust_regression(table[:, :4], table[:, 4]).coef, [1, -1, 2, -1], atol=0.2)
