import numpy as np
import pandas as pd
import pytest
import scipy
from helpers import WEIGHTS_AS_COUNTS
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import meanshift_fast as msf
from meanshift_fast.datasets import NOISES, make_contaminated
from meanshift_fast.sklearn import RobustMean, RobustRegressor


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_check_estimator():
    results = check_estimator(RobustMean(), on_skip=None, expected_failed_checks=WEIGHTS_AS_COUNTS)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_in_a_pipeline():
    X, _, outliers = make_contaminated(3000, 4, shift=9.0, cov=[1, 10, 100, 1000])
    flagged = make_pipeline(StandardScaler(), RobustMean()).fit(X).predict(X) < 0
    assert flagged[outliers].all() and flagged[~outliers].mean() < 0.002


@pytest.mark.parametrize("shape", [(2000, 4), (60, 90)])
def test_it_has_the_attributes_of_a_covariance_estimator(shape):
    X = make_contaminated(*shape, shift=30.0, cov=np.eye(shape[1]) + 0.3).X
    model = RobustMean().fit(X)
    reference = EmpiricalCovariance().fit(X)
    reference.location_, reference.precision_ = model.location_, np.linalg.inv(model.covariance_)
    assert_array_equal(model.location_, msf.robust_mean(X).mean)
    assert_allclose(model.precision_, reference.precision_, atol=1e-8)
    assert_allclose(model.mahalanobis(X), reference.mahalanobis(X))
    assert_array_equal(model.dist_, model.mahalanobis(X))
    assert_array_equal(model.support_, model.predict(X) == 1)
    assert_array_equal(model.decision_function(X) >= 0, ~model.estimate_.outliers(X))


def test_labels_and_missing_values():
    frame = pd.DataFrame(make_contaminated(2000, 2, cov=[1, 100]).X, columns=["a", "b"])
    frame.iloc[3, 1] = np.nan
    model = RobustMean(cov=pd.Series({"b": 100, "a": 1}), nan_policy="omit", refit_cov=False).fit(frame)
    assert model.dist_[3] == pytest.approx((frame.a[3] - model.location_[0]) ** 2)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="row 3, column 'b'"):
        RobustMean().fit(frame)
    with pytest.raises(ValueError, match="column 'b'"):
        RobustMean().fit(frame.assign(b="text"))


def test_scores_rank_rows_near_and_far():
    for X in (
        make_contaminated(2000, 3, contamination=share, noise=noise).X for share in (0, 0.2) for noise in NOISES[:3]
    ):
        model, away = RobustMean().fit(X), -X.mean(axis=0) / np.linalg.norm(X.mean(axis=0))
        rows = np.outer([1, 2, 4, 8, 200, 1000], away)
        assert (np.diff(model.score_samples(rows)) < 0).all() and model.predict(rows[[0, 1, 4]]).tolist() == [1, 1, -1]
    assert RobustMean().fit(make_contaminated(2000, 3, contamination=0).X).predict([[8, 0, 0]]) == -1


def test_model_selection_and_the_rest_of_the_interface():
    X, _, outliers = make_contaminated(900, 3, contamination=0.1, shift=9.0)
    model = RobustMean(contamination=0.25).fit(X)
    reference = EmpiricalCovariance().fit(X)
    reference.location_, reference.covariance_, reference.precision_ = (
        model.location_,
        model.covariance_,
        model.precision_,
    )
    assert model.score(X) == pytest.approx(reference.score(X))
    assert model.error_norm(np.eye(3), "spectral") == reference.error_norm(np.eye(3), "spectral")
    assert np.mean(model.predict(X) == -1) == pytest.approx(0.25, abs=0.002) and model.support_.mean() > 0.89
    search = GridSearchCV(RobustMean(), {"contamination": [0.01, 0.1, 0.4]}).fit(X, np.where(outliers, -1, 1))
    assert search.best_params_ == {"contamination": 0.1} and np.isfinite(cross_val_score(RobustMean(), X)).all()
    with pytest.raises(ValueError, match="contamination"):
        RobustMean(contamination=0.7).fit(X)


def test_distances_match_columns_by_label():
    frame = pd.DataFrame(make_contaminated(1000, 3, contamination=0, mean=[0, 10, 20]).X)
    model = RobustMean().fit(frame)
    assert_allclose(model.mahalanobis(frame[[2, 1, 0]]), model.dist_)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("shape", [(400, 40), (3000, 4)])
def test_few_new_clean_rows_are_flagged_whatever_the_noise(shape, noise):
    old, new = (make_contaminated(*shape, contamination=0, noise=noise, rng=seed).X for seed in (0, 1))
    model = RobustMean().fit(old)
    assert np.mean(model.predict(new) < 0) < 0.01
    assert_array_equal(model.predict(new) < 0, model.estimate_.outliers(new))


def test_sample_weight_comes_third_and_rows_pair_by_position():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400)})
    y = pd.Series(2 * frame.x.to_numpy() + rng.normal(size=400), rng.permutation(400))
    weights = rng.uniform(1, 5, 400)
    expected = msf.robust_regression(frame.x.to_numpy(), y.to_numpy(), weights=weights).coef
    assert_allclose(RobustRegressor().fit(frame, y, pd.Series(weights, y.index)).coef_, expected)
    assert_array_equal(RobustMean().fit(frame, None, weights).location_, msf.robust_mean(frame, weights=weights).mean)


def test_a_masked_response_is_neither_inlier_nor_outlier():
    x = np.arange(100.0)[:, None]
    y = np.ma.masked_array(np.where(x[:, 0] < 60, -999, 2 * x[:, 0] + np.sin(x[:, 0])), x[:, 0] < 60)
    model = RobustRegressor(nan_policy="omit").fit(x, y)
    assert model.coef_[0] == pytest.approx(2, abs=0.05) and not model.outliers_.any()
    assert_array_equal(model.inlier_mask_, ~y.mask)
    assert model.score(x, y) > 0.99


def test_sparse_dummies_are_made_dense_up_to_a_size():
    levels = np.arange(300)[:, None] % 9
    model = make_pipeline(OneHotEncoder(), RobustRegressor()).fit(levels, levels[:, 0] + 0.1 * np.sin(np.arange(300)))
    assert model.predict([[4]]) == pytest.approx(4, abs=0.05)
    with pytest.raises(ValueError, match="not made dense"):
        RobustMean().fit(scipy.sparse.csr_array((2**14, 2**14)))
