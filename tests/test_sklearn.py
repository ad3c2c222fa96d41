import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated
from meanshift_fast.sklearn import RobustMean


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_check_estimator():
    results = check_estimator(RobustMean(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_in_a_pipeline():
    X, _, outliers = make_contaminated(3000, 4, shift=9.0, cov=[1, 10, 100, 1000])
    assert_array_equal(make_pipeline(StandardScaler(), RobustMean()).fit(X).predict(X), np.where(outliers, -1, 1))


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
    assert_array_equal(model.decision_function(X), model.estimate_.inlier_proba(X) - 0.5)


def test_labels_and_missing_values():
    frame = pd.DataFrame(make_contaminated(2000, 2, cov=[1, 100]).X, columns=["a", "b"])
    frame.iloc[3, 1] = np.nan
    model = RobustMean(cov=pd.Series({"b": 100, "a": 1}), nan_policy="omit", refit_cov=False).fit(frame)
    assert model.predict(frame)[3] == -1 and np.isnan(model.dist_[3])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="row 3, column 'b'"):
        RobustMean().fit(frame)
    with pytest.raises(ValueError, match="column 'b'"):
        RobustMean().fit(frame.assign(b="text"))
