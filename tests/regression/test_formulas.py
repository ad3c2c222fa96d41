"""Formulas, the coefficients' covariance, and intervals for predictions."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanshift_fast as msf

R = np.random.default_rng


@pytest.fixture
def table():
    frame = pd.DataFrame({"x": R(0).uniform(1, 5, 600), "g": R(1).choice(list("abc"), 600)}, R(2).permutation(600))
    return frame.assign(y=np.log(frame.x) + (frame.g == "b") + 0.3 * gaussian(600, 3), w=R(4).uniform(1, 2, 600))


def test_a_formula_gives_least_squares_and_its_covariance(table):
    fit = pickle.loads(pickle.dumps(msf.robust_regression("y ~ g + np.log(x)", table, target="mean")))
    expected = smf.ols("y ~ g + np.log(x)", table).fit(cov_type="HC3")
    assert list(fit.cov) == list(fit.dof.index) == ["intercept", "g[T.b]", "g[T.c]", "np.log(x)"]
    assert_allclose(fit.to_frame().coef, expected.params, atol=1e-3)
    assert_allclose(fit.cov, expected.cov_params(), rtol=0.05, atol=2e-5)
    assert_allclose(np.diag(fit.cov) ** 0.5, fit.to_frame().stderr)
    pd.testing.assert_series_equal(fit.predict(table[:1]), expected.predict(table[:1]), atol=1e-3)
    assert fit.inlier_proba(table).index.equals(table.index) and fit.outliers(table).mean() < 0.01


def test_frames_of_every_make_and_named_columns(table):
    coded = pd.get_dummies(table[["x", "g"]], drop_first=True)
    expected = msf.robust_regression(coded, table.y, weights=table.w, cluster=table.g).coef
    for frame in (table, pl.from_pandas(table), pl.from_pandas(table).lazy(), table.to_dict("list")):
        assert_allclose(msf.robust_regression("y ~ x + g", frame, weights="w", cluster="g").coef, expected)
    lazy = dd.from_pandas(table, 2, sort=False)
    assert_allclose(msf.robust_regression("y ~ x", lazy).coef, msf.robust_regression(table.x, table.y).coef)
    assert msf.robust_regression("y ~ g - 1", table).intercept == 0


def test_rows_that_are_left_out_have_no_say_in_the_coding(table):
    expected = msf.robust_regression("y ~ center(x) + g", table[table.g != "a"]).to_frame()
    for frame, options in (
        (table.astype({"g": "category"})[table.g != "a"], {}),
        (table.assign(x=table.x.where(table.g != "a")), {"nan_policy": "omit"}),
        (table, {"weights": table.g != "a"}),
    ):
        found = msf.robust_regression("y ~ center(x) + g", frame, **options).to_frame()
        assert_allclose(found[["coef", "stderr"]], expected[["coef", "stderr"]], rtol=0.02)


def test_what_a_formula_cannot_do_is_named(table):
    fit = msf.robust_regression("y ~ x + g", table)
    assert_array_equal(fit.predict(pd.DataFrame({"x": [1, 1], "g": ["a", None]})).isna(), [False, True])
    for call, message in (
        (lambda: msf.robust_regression(table[["x", "g"]], table.y), r"'y ~ x \+ g'"),
        (lambda: msf.robust_regression("y ~ z", table), "z"),
        (lambda: msf.robust_regression("x + g", table), "two sides"),
        (lambda: msf.robust_regression("g ~ x", table), "categories"),
        (lambda: msf.robust_regression("y ~ np.log(x - 2)", table), "undefined"),
        (lambda: msf.robust_regression("y ~ x", table.assign(x=table.x.shift())), r"\['x'\] have missing"),
        (lambda: msf.robust_regression("y ~ x", table, fit_intercept=False), "- 1"),
        (lambda: fit.predict(table.assign(g="d")), "level"),
        (lambda: fit.predict(table.assign(g=1)), "held categories"),
        (lambda: fit.predict(table[["x"]]), r"\['g'\]"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("law", [stats.norm(), stats.t(4), stats.gamma(2)], ids=lambda law: law.dist.name)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_prediction_interval_covers_new_unshifted_responses(law, weighted):
    x = R(0).uniform(0, 4, 2500)
    y = (3 * x)[:, None] + (1 + x / 2)[:, None] * (law.rvs((2500, 60), random_state=1) - law.mean())
    y[:50] += 100
    fit = msf.robust_regression(x[:500], y[:500], weights=R(2).lognormal(size=500) if weighted else None)
    low, high = fit.predict_interval(x[500:], 0.9)
    is_inside = (low < y[500:]) & (y[500:] < high)
    for part in (x[500:] < 2, x[500:] > 2):
        assert is_inside[part].mean() == pytest.approx(0.9, abs=0.05)


def test_an_interval_widens_with_distance_and_with_errors():
    t = 1.7e9 + np.arange(50.0)
    fit = msf.robust_regression(t, gaussian(50), noise="gaussian", target="mean", errors=np.ones(50))
    low, high = fit.predict_interval(t[25] + np.array([0, 0, 5000]), errors=[1, 10, 1])
    assert_allclose((high - low) / 2, np.array([fit.scale, 10 * fit.scale, 5000 * fit.stderr[0]]) * 2.02, rtol=0.05)


def test_many_responses_have_a_covariance_each():
    X, Y = gaussian((80, 2)), gaussian((80, 3), 1)
    assert_allclose(msf.robust_regression(X, Y).cov[1], msf.robust_regression(X, Y[:, 1]).cov, rtol=1e-5)
    assert msf.robust_regression(pd.DataFrame(X), pd.DataFrame(Y), fit_intercept=False).cov.shape == (6, 2)
