"""The kernels in single precision, in every build that this CPU can run, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from meanshift_fast._data.whitening import Whitening
from meanshift_fast._multivariate.splits import climb
from meanshift_fast._native.sheet import Sheet


@pytest.fixture(params=[(3, 1), (33, 2), (256, 9), (1000, 21)], ids=str)
def u(request):
    return np.random.default_rng(0).standard_normal(request.param)


def sheet_of(u):
    """Filled in two blocks, so that one starts within a tile."""
    sheet, cut = Sheet(*u.shape), len(u) // 3
    norms = [
        sheet.fill(block, Whitening.identity(u.shape[1]), start) for block, start in ((u[:cut], 0), (u[cut:], cut))
    ]
    assert_allclose(np.concatenate(norms), (u**2).sum(axis=1), rtol=1e-13)
    return sheet


def close(actual, desired):
    assert_allclose(actual, desired, rtol=1e-4, atol=2e-5 * np.abs(desired).max(initial=1))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_moments(u):
    weights, first, last = np.random.default_rng(1).standard_normal(len(u)), u.shape[1] // 3, u.shape[1] * 3 // 4 + 1
    linear, products = sheet_of(u).moments(weights, first, last)
    close(linear, weights @ u[:, first:last])
    close(products, u[:, first:last].T * weights @ u[:, :last])


def test_scaling(u):
    sheet, factors = sheet_of(u), np.random.default_rng(1).uniform(0.5, 2, len(u))
    sheet.scale(factors)
    close(sheet.moments(np.ones(len(u)), 0, u.shape[1])[1], u.T * factors**2 @ u)


def test_values_beyond_single_precision_keep_finite_squares():
    sheet = Sheet(3, 2)
    sheet.fill(np.array([[3, 4], [1e300, 1e30], [0, -1e60]]), Whitening.identity(2), 0)
    close(sheet.moments(np.array([1.0, 0, 0]), 0, 2)[1], np.outer([3, 4], [3, 4]))


@pytest.mark.parametrize("q", [1, 13])
def test_a_step_of_em_for_three_groups(q):
    rng = np.random.default_rng(1)
    u, weights = rng.standard_normal((700, 6)) * 1.2, rng.dirichlet(np.full(700, 9))
    directions, odds = unit(rng.standard_normal((q, 6))), np.tile([-2.0, -2, 1.5, -2], (q, 1))
    sheet = Sheet(700, 7)
    sheet.fill(u, Whitening.identity(6), 0)
    sheet.weigh(weights)
    for direction, turned, found, gain in zip(directions, *climb(sheet, directions, odds, 1), strict=True):
        t = u @ direction
        chances = special.softmax([-2 * t - 2, 0 * t, 1.5 * t - 2], axis=0)
        shares, center = chances @ weights, weights @ t
        means, total = chances * t @ weights / shares, weights @ (t - center) ** 2
        within = total - shares @ (means - center) ** 2
        slopes = (means[::2] - means[1]) / within
        offsets = np.log(shares[::2] / shares[1]) - slopes * (means[::2] + means[1]) / 2
        close(turned, unit((chances[2] - chances[0]) * weights @ u))
        close(found, np.column_stack([slopes, offsets]).ravel())
        entropy = special.entr(chances).sum(axis=0) @ weights
        assert gain == pytest.approx(entropy - special.entr(shares).sum() - np.log(within / total) / 2, abs=1e-4)


def test_shapes_that_do_not_fit_are_refused():
    sheet = Sheet(4, 3)
    for call in (
        lambda: sheet.fill(np.zeros((4, 3)), Whitening.identity(3), 1),
        lambda: sheet.fill(np.zeros((4, 4)), Whitening.identity(4), 0),
        lambda: sheet.weigh(np.ones(5)),
        lambda: sheet.scale(np.ones(5)),
        lambda: sheet.moments(np.ones(5), 0, 3),
        lambda: sheet.moments(np.ones(4), 0, 4),
        lambda: climb(sheet, np.ones((2, 3)), np.ones((2, 4)), 1),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
