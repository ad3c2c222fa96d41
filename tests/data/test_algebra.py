"""The thin calls to LAPACK, each against its definition."""

import numpy as np
import pytest
from helpers import gaussian
from numpy.testing import assert_allclose

from meanshift_fast._data import algebra


def close(actual, desired):
    assert_allclose(actual, desired, atol=1e-10)


@pytest.mark.parametrize("k", [0, 1, 7])
def test_factors_of_a_covariance(k):
    rows = gaussian((20, k))
    cov = rows.T @ rows
    values, vectors = algebra.eigh(np.tril(cov))
    close(vectors * values @ vectors.T, cov)
    close(algebra.symmetric(np.tril(cov)), cov)
    close(algebra.cholesky(cov), np.linalg.cholesky(cov))
    close(algebra.inverse_of_lower(algebra.cholesky(cov)) @ algebra.cholesky(cov), np.eye(k))


@pytest.mark.parametrize("k", [1, 3, 5])
def test_orthonormal_rows(k):
    rows = gaussian((k, 5))
    close(algebra.orthonormalised(rows), np.linalg.qr(rows.T)[0].T)


def test_a_failure_is_raised():
    with pytest.raises(np.linalg.LinAlgError, match="potrf"):
        algebra.cholesky(-np.eye(2))
