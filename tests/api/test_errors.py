"""Values and rows with their own standard errors."""

import numpy as np
import pandas as pd
import pytest
from helpers import gaussian, quiet_fit, shifted
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf

tolerant = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")


def some_errors(size, spread=0.7):
    return np.random.default_rng(1).lognormal(0, spread, size)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("spread", [0.5, 2.0])
def test_clean_values_give_the_inverse_variance_mean(spread):
    errors = some_errors(2000, spread)
    x = 3 + 1.5 * errors * gaussian(2000)
    fit = msf.robust_location(x, errors=errors, target="mean")
    stderr = 1.5 / np.sqrt(np.sum(errors**-2))
    assert fit.mean == pytest.approx(np.average(x, weights=errors**-2), abs=0.3 * stderr)
    assert (fit.scale, fit.stderr) == pytest.approx((1.5, stderr), rel=0.06)


@tolerant
@pytest.mark.parametrize(
    ("n", "scale", "factor"), [(12, 1.0, 1.7), (100, 1.0, 1.2), (1000, None, 1.2), (20_000, 1.0, 1.4)]
)
def test_shifts_are_removed_near_the_oracles_error(n, scale, factor):
    draws = 200 if n <= 1000 else 20
    errors = some_errors((n, draws))
    x, m = shifted(errors * gaussian((n, draws)), 0.25, np.full(draws, 4.0)), n // 4
    oracle = np.average(x[m:], weights=errors[m:] ** -2, axis=0)
    assert rms(msf.robust_location(x, errors=errors, scale=scale).mean) < factor * rms(oracle)


@pytest.mark.parametrize("n", [9, 200])
@pytest.mark.parametrize("d", [1, 3])
def test_a_few_very_precise_outliers_do_not_outvote_the_majority(n, d):
    X, errors = gaussian((4 * n if d > 1 else n, d)), np.ones(4 * n if d > 1 else n)
    X[:3], errors[:3] = 5 + 1e-3 * X[:3], 1e-3
    assert np.abs(quiet_fit(X, errors=errors).mean).max() < 3.5 / np.sqrt(len(X) - 3)


@tolerant
def test_equal_errors_only_scale_the_scale():
    x = shifted(gaussian(500), 0.2, 5)
    plain, weighted = msf.robust_location(x), msf.robust_location(x, errors=4.0)
    assert (weighted.mean, 4 * weighted.scale, weighted.stderr) == pytest.approx(
        (plain.mean, plain.scale, plain.stderr)
    )


@pytest.mark.parametrize("cov", [None, 2.0])
@pytest.mark.parametrize("shift", [0, 4, 100])
def test_rows_with_errors(cov, shift):
    errors = some_errors(6000)
    X = 7 + shifted(2**0.5 * errors[:, None] * gaussian((6000, 5)), 0.3, shift * 2**0.5)
    fit, inliers = msf.robust_mean(X, errors=errors, cov=cov), slice(1800 if shift else 0, None)
    stderr = np.sqrt(2 / np.sum(errors[inliers] ** -2))
    assert np.linalg.norm(fit.mean - np.average(X[inliers], axis=0, weights=errors[inliers] ** -2)) < 1.5 * stderr
    assert_allclose(fit.stderr, stderr, rtol=0.2)
    assert_allclose(fit.cov, 2 * np.eye(5), atol=0.25)
    assert fit.contamination == pytest.approx(0.3 * (shift > 0), abs=0.02)
    assert fit.inlier_proba(X, errors=errors).mean() == pytest.approx(1 - fit.contamination, abs=0.002)
    assert fit.inlier_proba(np.full((2, 5), 2.0), errors=[0.1, 5]).round().tolist() == [0, 1]


FUNCTIONS = [msf.robust_location, msf.robust_mean, msf.empirical_null]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
def test_bad_errors_are_refused_with_their_position_or_omitted(function, bad):
    x, errors = gaussian(200), np.ones(200)
    errors[17] = bad
    with pytest.raises(ValueError, match=r"errors must be positive.*position 17"):
        function(x, errors=errors)
    fit = function(x, errors=errors, nan_policy="omit")
    assert fit.n_samples == 199 and fit.mean == pytest.approx(function(np.delete(x, 17)).mean)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_labelled_errors_are_matched_by_label(function):
    errors = pd.Series(some_errors(300))
    x = errors * gaussian(300)
    assert_array_equal(function(x, errors=errors[::-1]).mean, function(x, errors=errors.to_numpy()).mean)
    with pytest.raises(ValueError, match="labels of errors"):
        function(x, errors=errors.rename(lambda i: i + 1))


def test_methods_need_errors_just_when_the_fit_had_them():
    x = gaussian(200)
    for function, method in zip(FUNCTIONS, ("inlier_proba", "inlier_proba", "local_fdr"), strict=True):
        with pytest.raises(ValueError, match="had errors"):
            getattr(function(x, errors=1.0), method)(x)
        with pytest.raises(ValueError, match="had no errors"):
            getattr(function(x), method)(x, errors=1.0)
    with pytest.raises(ValueError, match="errors need"):
        msf.robust_mean(x, errors=1.0, method="spectral")


def test_discoveries_hold_their_rate():
    errors, real = some_errors(40_000, 0.5), np.arange(40_000) < 4000
    x = 0.5 + errors * gaussian(40_000) + real * np.random.default_rng(2).choice([-4, 4], 40_000)
    null = msf.empirical_null(x, errors=errors)
    found = null.qvalues(x, errors=errors) <= 0.05
    assert 0.03 < (~real[found]).mean() < 0.065 and found[real].mean() > 0.7
    assert_allclose(null.zscores(x, errors=errors), (x - null.mean) / null.scale / errors)
    assert np.mean(null.pvalues(x, errors=errors)[~real] < 0.05) == pytest.approx(0.05, abs=0.005)
