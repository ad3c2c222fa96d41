"""The kernels in single precision, in every build that this CPU can run, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from meanshift_fast._data.whitening import Whitening
from meanshift_fast._native.climbs import Index, Splits
from meanshift_fast._native.sheet import Sheet

TILE_ROWS = 256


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


def lengths_of(sheet):
    """This uses the sheet up."""
    return np.sqrt(sum((sheet.take_out(np.zeros(sheet.d)) ** 2 for _ in range(sheet.d)), np.zeros(sheet.n)))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_keeping_scaling_and_taking_out(u):
    rng, sheet = np.random.default_rng(1), sheet_of(u)
    kept = np.arange(len(u)) % 3 != 1
    factors, mirror = rng.uniform(0.5, 2, kept.sum()), unit(rng.standard_normal(u.shape[1])) * 2**0.5
    sheet.keep(kept.view(np.uint8))
    sheet.scale(factors)
    u = u[kept] * factors[:, None]
    u -= np.outer(u @ mirror, mirror)
    close(sheet.take_out(mirror), u[:, -1])
    close(lengths_of(sheet), np.linalg.norm(u[:, :-1], axis=1))


def test_stretching(u):
    sheet, lengths = sheet_of(u), np.linalg.norm(u, axis=1)
    ranks = np.unique([len(u) // 4, len(u) // 2, len(u) - 1])
    targets = np.arange(1.0, len(ranks) + 1) ** 2
    expected = np.interp(lengths, np.r_[0, np.sort(lengths)[ranks]], np.r_[0, targets])
    close(np.array(sheet.stretch(ranks, targets)), np.array([expected, expected / lengths]))
    close(lengths_of(sheet), expected)


def test_rows_of_no_length_are_not_stretched():
    sheet = sheet_of(np.vstack([np.zeros((5, 2)), [[3, 4]]]))
    assert_allclose(sheet.stretch(np.array([1, 3, 5]), np.array([1.0, 2, 10]))[1], [1, 1, 1, 1, 1, 2])


def test_moments(u):
    weights, first, last = np.random.default_rng(1).standard_normal(len(u)), u.shape[1] // 3, u.shape[1] * 3 // 4 + 1
    linear, products = sheet_of(u).moments(weights, first, last)
    close(linear, weights @ u[:, first:last])
    close(products, u[:, first:last].T * weights @ u[:, :last])


def test_values_beyond_single_precision_keep_finite_lengths():
    sheet = Sheet(3, 2)
    sheet.fill(np.array([[3, 4], [1e300, 1e30], [0, -1e60]]), Whitening.identity(2), 0)
    lengths, _ = sheet.stretch(np.array([0, 2]), np.array([1.0, 2]))
    close(lengths, np.array([1, 2, 1 + 0.5**0.5]))
    close(sheet.take_out(np.zeros(2)), np.array([0.8, 2**0.5, -lengths[2]]))


@pytest.mark.parametrize(("q", "every"), [(1, 1), (11, 1), (3, 2)])
def test_the_index_with_its_curvature_and_gradient(u, q, every):
    rng = np.random.default_rng(1)
    (features, slopes), directions = rng.standard_normal((2, 4, 21)), unit(rng.standard_normal((q, u.shape[1])))
    indices, curvatures, gradients = Index(sheet_of(u), features, slopes, 0.25, every).at(directions)
    u = u[np.arange(len(u)) // TILE_ROWS % every == 0]
    nodes = np.round(np.clip(directions @ u.T / 0.25 + 10, 0, 20)).astype(int)
    coefficients = features.T[nodes].mean(axis=1)
    pulls = np.take_along_axis(coefficients @ slopes, nodes, 1)
    close(indices, (coefficients**2).sum(axis=1))
    close(curvatures, (pulls**2).mean(axis=1))
    close(gradients, pulls @ u / len(u))


@pytest.mark.parametrize("q", [1, 13])
def test_a_step_of_em_for_two_groups(u, q):
    rng = np.random.default_rng(1)
    shares, slopes, offsets = rng.dirichlet(np.full(len(u), 9)), rng.normal(0, 3, (q, u.shape[1])), rng.normal(size=q)
    u = u / 2
    splits = Splits(u, shares, Whitening.identity(u.shape[1]))
    close(splits.shares(slopes), special.expit(slopes @ u.T) @ shares)

    chances = special.expit(slopes @ u.T + offsets[:, None])
    share = chances @ shares
    means, others = chances * shares @ u / share[:, None], (1 - chances) * shares @ u / (1 - share[:, None])
    within = 1 - share * (1 - share) * ((means - others) ** 2).sum(axis=1)
    discriminants = (means - others) / within[:, None]
    found_slopes, found_offsets, gains = splits.climb(slopes, offsets, 1)
    close(found_slopes, discriminants)
    close(found_offsets, special.logit(share) - (discriminants * (means + others)).sum(axis=1) / 2)
    entropy = (special.entr(chances) + special.entr(1 - chances)) @ shares
    close(gains, entropy - np.log(within) / 2 - special.entr(share) - special.entr(1 - share))


def test_shapes_that_do_not_fit_are_refused():
    sheet, tables = Sheet(4, 3), np.ones((2, 5))
    for call in (
        lambda: sheet.fill(np.zeros((4, 3)), Whitening.identity(3), 1),
        lambda: sheet.fill(np.zeros((4, 4)), Whitening.identity(4), 0),
        lambda: sheet.keep(np.ones(5, np.uint8)),
        lambda: sheet.scale(np.ones(5)),
        lambda: sheet.take_out(np.ones(2)),
        lambda: sheet.stretch(np.array([4]), np.ones(1)),
        lambda: sheet.stretch(np.array([1, 2]), np.ones(1)),
        lambda: sheet.moments(np.ones(5), 0, 3),
        lambda: sheet.moments(np.ones(4), 0, 4),
        lambda: Index(sheet, tables, tables, 1.0, 1).climb(np.ones((2, 2)), 1),
        lambda: Index(sheet, tables, tables[:1], 1.0, 1),
        lambda: Splits(np.ones((4, 3)), np.ones(4), Whitening.identity(3)).climb(np.ones((2, 2)), np.ones(2), 1),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
