"""Tables with missing cells."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import error, gaussian, quiet_fit, shifted
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated
from meanshift_fast.sklearn import RobustMean

COV = 0.6 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))


def with_gaps(X, share=0.2, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def fit(X, **options):
    return msf.robust_mean(X, nan_policy="omit", **options)


@pytest.mark.parametrize("cov", [None, COV], ids=["estimated", "given"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shift", [0.0, 5.0, 1e6])
def test_the_mean_the_covariance_and_the_share(shift, weighted, cov):
    errors = np.random.default_rng(2).uniform(0.6, 1.4, 5000) if weighted else None
    X = gaussian((5000, 8)) * (1 if errors is None else errors[:, None])
    found = fit(with_gaps(shifted(X, 0.25, shift) @ np.linalg.cholesky(COV).T), cov=cov, errors=errors)
    assert np.abs(found.mean / found.stderr).max() < 3.5 and found.stderr.max() < 0.025
    assert_allclose(found.cov, COV, atol=0.1)
    assert found.contamination == pytest.approx(0.25 * (shift > 0), abs=0.02)


def test_no_row_need_be_complete_and_empty_ones_are_counted():
    X = shifted(gaussian((2000, 6)), 0.2, 9)
    X[np.arange(2000), np.arange(2000) % 6], X[-5:] = np.nan, np.nan
    found = fit(X)
    assert (found.n_samples, found.n_omitted) == (1995, 5) and error(found, np.nanmean(X[400:], axis=0)) < 0.03
    assert_array_equal(np.isnan(found.inlier_proba(X)), np.arange(2000) >= 1995)


@pytest.mark.parametrize("n", [5000, 400_000])
def test_cells_that_are_missing_because_of_another_column_cause_no_bias(n):
    X = np.random.default_rng(0).multivariate_normal([0, 0, 0], 0.8 + 0.2 * np.eye(3), n)
    X[X[:, 0] > 0.3, 1] = np.nan
    found = fit(X)
    assert abs(found.mean[1]) < 3.5 * found.stderr[1] < 0.2 * abs(np.nanmean(X[:, 1]))


def test_standard_errors_cover():
    fits = [fit(with_gaps(make_contaminated(800, 8, shift=6.0, cov=COV, rng=s).X, 0.3, s)) for s in range(25)]
    assert 0.85 < np.sqrt(np.mean([(each.mean / each.stderr) ** 2 for each in fits])) < 1.2


def test_complete_data_get_the_same_bits():
    X = make_contaminated(3000, 4).X
    assert_array_equal(fit(np.r_[X, np.full((1, 4), np.nan)]).mean, msf.robust_mean(X).mean)


@pytest.mark.parametrize("cov", [None, 1.0])
def test_wide_rows(cov):
    X = with_gaps(shifted(gaussian((60, 500)), 0.2, 30))
    assert error(fit(X, cov=cov), np.nanmean(X[12:], axis=0)) < 0.1


def test_a_wrong_cov_is_contradicted():
    with pytest.warns(msf.ModelWarning, match="contradict cov"):
        assert_allclose(fit(with_gaps(3 * gaussian((2000, 4))), cov=1.0).cov, 9 * np.eye(4), atol=1)


def test_every_container_gives_the_same_answer(tmp_path):
    X = with_gaps(make_contaminated(150_000, 8, shift=6.0).X)
    np.save(tmp_path / "rows.npy", X)
    expected = fit(X, workers=1)
    for form in (
        np.ma.masked_invalid(X),
        np.nan_to_num(X, nan=-np.inf, neginf=-np.inf),
        pd.DataFrame(X).convert_dtypes(),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ):
        assert_array_equal(fit(form, workers=2).mean, expected.mean)
    lazy = da.from_array(X, (40_000, 5))
    assert_allclose(fit(lazy).mean, expected.mean, atol=1e-9)
    assert_allclose(expected.inlier_proba(lazy), expected.inlier_proba(X), atol=1e-9)


def test_new_rows_are_scored_on_what_they_have():
    X = shifted(gaussian((4000, 3)), 0.2, np.array([6.0, 0, 0]))
    rows = [[0, np.nan, 0], [6, np.nan, 0], [np.nan, 0, 0], [np.nan, 50, 0]]
    for training in (X, with_gaps(X, 0.1)):
        assert (fit(training).inlier_proba(rows) > 0.5).tolist() == [True, False, True, False]
    model = RobustMean(nan_policy="omit").fit(X)
    assert model.predict(rows).tolist() == [1, -1, 1, -1]
    assert model.mahalanobis([[np.nan, 2, np.nan]])[0] == pytest.approx(4, rel=0.1)
    with pytest.raises(ValueError, match="row 0, column 1"):
        msf.robust_mean(X).inlier_proba(rows)


def test_a_column_with_no_values_spoils_only_itself():
    X = shifted(gaussian((600, 4)), 0.2, 9)
    model = RobustMean(nan_policy="omit").fit(np.c_[X, np.full(600, np.nan)])
    assert_allclose(model.location_, [*X[120:].mean(axis=0), np.nan], atol=0.01)
    assert np.isnan(model.covariance_[4]).all() and np.isfinite(model.covariance_[:4, :4]).all()
    assert model.predict([[0, 0, 0, 0, 99]]) == 1 and np.isfinite(model.score(np.zeros((1, 5))))


def test_columns_that_are_never_seen_together():
    X = gaussian((2000, 3)) + 5
    X[:1000, 0], X[1000:, 1] = np.nan, np.nan
    found = fit(X)
    assert_allclose(found.mean, np.nanmean(X, axis=0), atol=0.01)
    assert_allclose(found.cov, np.eye(3), atol=0.12)


@pytest.mark.parametrize("n", [300, 600_000])
def test_a_column_with_two_values(n):
    X = gaussian((n, 3))
    X[:, 2] = np.nan
    X[[7, 200], 2] = 10, 12
    found = fit(X)
    assert found.mean[2] == pytest.approx(11, abs=0.5) and 0.4 < found.stderr[2] < 2
    assert_allclose(found.mean[:2], X[:, :2].mean(axis=0), atol=0.01)


def test_constant_and_collinear_columns():
    X = gaussian((1000, 2))
    X = np.c_[X, X.sum(axis=1), np.zeros(1000)]
    found = fit(with_gaps(X, 0.1))
    assert_allclose(found.mean, X.mean(axis=0), atol=0.02)
    assert found.contamination < 0.02


@given(arrays.arrays(float, st.tuples(st.integers(2, 25), st.integers(2, 4)), elements=st.floats(-1e9, 1e9)))
def test_any_table_gives_an_answer_for_each_column_that_has_values(X):
    X = np.r_[with_gaps(X, 0.3), X[:1]]
    found = quiet_fit(X, nan_policy="omit")
    assert np.isfinite(found.mean).all() and np.nanmax(np.abs(found.inlier_proba(X) - 0.5)) <= 0.5
