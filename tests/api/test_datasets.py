import numpy as np
import pytest
from helpers import random_covariance
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from meanshift_fast.datasets import ADVERSARIES, NOISES, make_contaminated


@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_inliers_have_the_stated_law_and_outliers_do_not(adversary):
    cov = random_covariance(3)
    X, mean, outliers = make_contaminated(40_000, 3, adversary=adversary, mean=[1, 2, 3], cov=cov)
    u = np.linalg.solve(np.linalg.cholesky(cov), (X - mean).T).T
    assert outliers.sum() == 12_000
    assert_allclose(u[~outliers].T @ u[~outliers] / 28_000, np.eye(3), atol=0.04)
    assert (u[outliers] ** 2).sum(axis=1).mean() > 3 + 0.95 * 9
    assert_array_equal(X, make_contaminated(40_000, 3, adversary=adversary, mean=[1, 2, 3], cov=cov).X)


@pytest.mark.parametrize("options", [{"contamination": 0.5}, {"adversary": "x"}, {"n_samples": 0}, {"mean": [1, 2]}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_contaminated(**options)


@pytest.mark.parametrize("noise", [*NOISES, stats.beta(2, 5)], ids=[*NOISES, "scipy"])
def test_every_noise_has_the_mean_and_covariance_asked_for(noise):
    X = make_contaminated(200_000, 2, contamination=0, noise=noise, mean=3.0, cov=4.0).X
    assert np.abs(X.mean(axis=0) - 3).max() < 0.02 and np.abs(np.cov(X.T) - 4 * np.eye(2)).max() < 0.1
    assert (stats.normaltest(X[:, 0]).pvalue > 1e-4) == (noise == "gaussian")
