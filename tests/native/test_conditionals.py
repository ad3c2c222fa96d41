"""The law of missing cells, against the textbook's partition of the covariance."""

import numpy as np
import pytest
from helpers import gaussian, random_covariance
from numpy.testing import assert_allclose

from meanshift_fast._native.conditionals import Conditionals


@pytest.mark.parametrize(("d", "share"), [(1, 0.5), (6, 0.3), (9, 0.9), (80, 0.9)])
def test_means_draws_and_covariances(d, share):
    rng, cov, x = np.random.default_rng(d), random_covariance(d), gaussian((30, d))
    missing, center, units = rng.random(x.shape) < share, rng.normal(size=d), rng.uniform(1, 3, d)
    direction, weights, noise = rng.normal(size=d), rng.random((2, 30)), rng.normal(size=missing.sum())
    z, covs, draws = (x - center) / units, np.zeros((30, d, d)), np.zeros(x.shape)
    for i, (m, own) in enumerate(zip(missing, np.split(noise, missing.sum(axis=1).cumsum()), strict=False)):
        slopes = cov[np.ix_(m, ~m)] @ np.linalg.inv(cov[np.ix_(~m, ~m)])
        z[i, m], covs[i][np.ix_(m, m)] = slopes @ z[i, ~m], cov[np.ix_(m, m)] - slopes @ cov[np.ix_(~m, m)]
        draws[i, m] = np.linalg.solve(np.linalg.cholesky(np.linalg.inv(covs[i][np.ix_(m, m)])).T, own)
    law, gappy = Conditionals(missing, np.linalg.inv(cov)), np.where(missing, np.nan, x)
    assert_allclose(law.filled(gappy, center, 1 / units, units, None), center + units * z, atol=1e-8)
    assert_allclose(law.filled(gappy, center, 1 / units, units, noise), center + units * (z + draws), atol=1e-8)
    assert_allclose(law.variances(direction), covs @ direction @ direction, atol=1e-8)
    assert_allclose(law.covariance_sums(weights), np.tensordot(weights, covs, 1), atol=1e-8)


def test_shapes_that_do_not_fit_are_refused():
    missing, ones = np.eye(3, dtype=bool), np.ones(3)
    law = Conditionals(missing, np.eye(3))
    for call in (
        lambda: Conditionals(missing, np.eye(2)),
        lambda: law.filled(np.ones((2, 3)), ones, ones, ones, None),
        lambda: law.filled(np.ones((3, 3)), ones, ones, ones, np.ones(2)),
        lambda: law.variances(np.ones(2)),
        lambda: law.covariance_sums(np.ones((1, 4))),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
