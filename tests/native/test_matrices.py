"""What the kernels make of a covariance, against NumPy's linear algebra."""

import numpy as np
import pytest
from helpers import gaussian
from numpy.testing import assert_allclose, assert_array_equal

from meanshift_fast._native import matrices


def close(actual, desired):
    assert_allclose(actual, desired, atol=1e-9)


def test_central():
    rows = gaussian((20, 4)) + 3
    close(matrices.central(np.tril(rows.T @ rows), rows.mean(axis=0), 20, 19), np.cov(rows.T))


@pytest.mark.parametrize(("rank", "d"), [(0, 0), (0, 6), (2, 6), (6, 6), (70, 90)])
def test_roots(rank, d):
    rows = gaussian((rank, d))
    cov = rows.T @ rows
    root = matrices.square_root(np.tril(cov))
    assert len(root) == rank
    close(root.T @ root, cov)


@pytest.mark.parametrize(("n", "d"), [(9, 1), (30, 5), (3, 5), (200, 70)])
def test_whitening(n, d):
    rows, scaled_by = gaussian((n, d)) * np.geomspace(1e-8, 1e8, d), np.linspace(1, 2, d)
    cov = (rows * scaled_by).T @ (rows * scaled_by)
    inverse_scale, rank, matrix, inverse = matrices.whitening_of(np.tril(cov), scaled_by)
    assert rank == min(n, d)
    close(np.linalg.norm(rows * inverse_scale, axis=0), 1)
    u = rows * inverse_scale @ matrix.T
    close(u.T @ u, np.diag(np.arange(d) < rank))
    close(inverse @ matrix, np.eye(d))
    assert_allclose(np.linalg.norm(inverse, axis=0)[:rank], np.linalg.svd(rows * inverse_scale)[1])


def test_a_column_without_spread_is_left_out_of_the_span():
    inverse_scale, rank, _, inverse = matrices.whitening_of(np.diag([4.0, 0, 1]), np.array([1, 1, matrices.NO_SPREAD]))
    assert_array_equal(inverse_scale, [0.5, matrices.NO_SPREAD, matrices.NO_SPREAD])
    assert_array_equal(np.abs(inverse[:, :rank]), [[1], [0], [0]])


def test_shapes_that_do_not_fit_are_refused():
    for call in (
        lambda: matrices.square_root(np.ones((2, 3))),
        lambda: matrices.central(np.eye(2), np.ones(3), 1, 1),
        lambda: matrices.whitening_of(np.eye(2), np.ones(3)),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
