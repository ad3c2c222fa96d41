import numpy as np
from helpers import gaussian, shifted
from numpy.testing import assert_allclose

from meanshift_fast._data.whitening import Whitening
from meanshift_fast._native.sheet import Sheet
from meanshift_fast._reduce import pursuit


def test_the_pursuit_features_are_orthonormal_and_blind_to_mean_and_variance():
    features = pursuit._features()[0].T
    t = (np.arange(pursuit.NODES) - pursuit.NODES // 2) * pursuit.STEP
    density = np.exp(-(t**2) / 2) / np.exp(-(t**2) / 2).sum()
    assert_allclose(features.T * density @ features, np.eye(features.shape[1]), atol=1e-9)
    assert_allclose(np.vander(t, 3).T * density @ features, 0, atol=1e-9)


def test_directions_are_found_one_after_another_and_are_orthonormal():
    X = gaussian((20_000, 7))
    X[:, 2], X[:, 5] = shifted(X[:, 2], 0.3, 5), shifted(X[::-1, 5], 0.2, 4)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    sheet = Sheet(*X.shape)
    sheet.fill(X, Whitening.identity(7), 0)
    basis, along_first = pursuit.pursue(sheet, np.eye(2, 7), 1, np.random.default_rng(0))
    assert_allclose(basis @ basis.T, np.eye(2), atol=1e-12)
    assert_allclose(basis.T @ basis, np.diag([0, 0, 1, 0, 0, 1, 0]), atol=0.03)
    assert_allclose(along_first, X @ basis[0], atol=1e-4)
