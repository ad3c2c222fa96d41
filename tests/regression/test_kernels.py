"""The regression's kernels, against plain NumPy."""

import numpy as np
import pytest
from helpers import gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._model import settings
from meanshift_fast._native import simd
from meanshift_fast._regression.design import Design
from meanshift_fast._regression.outline import beyond_the_kept, outline, ranks
from meanshift_fast._regression.weights import RULE, Weigher


@pytest.fixture(params=simd.supported())
def build(request):
    before = simd.instruction_set()
    simd.select(request.param)
    yield
    simd.select(before)


@pytest.mark.parametrize(("n", "p"), [(37, 3), (600, 40), (300, 100), (300, 150)])
def test_the_sums_of_scores(n, p, build):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(p, n))
    precisions = rng.uniform(0.5, 2, n)
    scales = rng.lognormal(0, 0.7, n)
    coef = rng.normal(size=p)
    y = coef @ columns + 3 * rng.normal(size=n)
    y[0] = np.nan
    gram = 4 * p * np.eye(p) + 1
    places = np.arange(-8.0, 9)
    table = np.clip(2 - np.abs(places) / 4, 0, 1)
    rule = np.zeros(1, RULE)
    rule[["center", "factor", "first", "length"]] = (0.1, 2, places[0], len(places))
    rule[["median", "scaled_median", "knee", "mean_slope", "mean_square"]] = (0.8, 0.7, 3, 0.9, 1.1)
    rule["kept"][0, : len(table)] = table
    found = Weigher(Design(columns, precisions), np.ones(len(y)), vars(settings.regressions)).sums(
        y, scales, coef, rule, gram, 0
    )

    a = (columns * precisions)[:, 1:]
    r = ((y - coef @ columns) * precisions)[1:]
    s = scales[1:]

    def chance(offset):
        return np.interp(2 * (r / s - 0.1) + offset, places, table)

    c = chance(0)
    clipped = np.clip(r, -2.4, 2.4)
    slopes = c * (clipped == r) + (c > 0) * clipped * 2 * (chance(0.5) - chance(-0.5)) / s
    leverages = c * (a * np.linalg.solve(gram, a)).sum(axis=0)
    modelled = np.minimum(3 * leverages, 1)
    inside = np.minimum(2.4 / (1.86 * 0.7 * s), 1)
    own = (c * clipped / np.maximum(1 - leverages, 1e-6)) ** 2
    variances = (1 - modelled) * own + modelled * c * 1.1 * (inside * s) ** 2
    slopes += np.maximum(modelled, 1 - inside) * (c * inside * 0.9 - slopes)
    below = np.clip(0.5 + (0.8 - np.abs(r)) / 0.16, 0, 1)

    assert_allclose(found[: 2 * p], np.r_[a @ (c * clipped), a @ (c * clipped * (clipped != r))], atol=1e-9)
    doubts = (1.001 - c) * np.abs(c * clipped)
    assert_allclose(np.r_[found[2 * p : 3 * p], found[-1]], np.r_[a @ doubts, doubts.sum()], atol=1e-9)
    matrices = [np.tril(a * weights @ a.T) for weights in (c * inside, variances, slopes)]
    assert_allclose(np.tril(found[3 * p : -6].reshape(3, p, p)), matrices, atol=1e-7)
    assert_allclose(found[-6:-1], [c.sum(), c @ below, c @ ((below > 0) & (below < 1)) / 0.2, c @ r**2, c @ s**2])


def test_the_outline_of_a_column():
    x = np.random.default_rng(0).lognormal(size=(1, 1001))
    median, width, reach, farthest, knots = outline(x, 30, 6, 2048)
    distances = np.abs(x[0] - np.median(x))
    assert_allclose(np.r_[median, farthest], [np.median(x), distances.max()])
    assert_allclose(width, np.median(distances), rtol=0.01)
    assert_allclose(reach, np.ptp(x) * 6 ** (1003 / 1000))
    assert_allclose(knots[0, [0, 4, 8]], np.quantile(x, [0, 0.5, 1]))
    scores = stats.norm.ppf(np.searchsorted(np.sort(x[0]), knots[0, 1:-1]) / 1001)
    assert_allclose(np.diff(scores), np.diff(scores).mean(), rtol=0.1)


@pytest.mark.parametrize(
    ("values", "remote"),
    [
        (np.r_[np.linspace(0, 1, 5000), -9999], 1),
        (np.r_[np.linspace(0, 1, 5000), np.full(900, -9999), 1e6, 1e200], 902),
        (np.r_[np.arange(100) % 2, -450], 1),
        (np.r_[np.linspace(0, 1, 100), np.full(10, 9), np.full(10, -9)], 20),
        (np.r_[np.linspace(0, 1, 100), np.linspace(9, 10, 20)], 0),
        (np.r_[np.zeros(5000), 1], 0),
        (np.r_[np.zeros(5000), np.linspace(1000, 1001, 20)], 0),
        (np.tile([0, 1, 100], 10), 0),
        (10.0 ** np.arange(9), 0),
    ],
)
def test_what_is_remote(values, remote):
    values = np.random.default_rng(0).permutation(values).astype(float)
    median, _, reach, *_ = outline(values[None], 30, 6, 2048)
    assert np.count_nonzero(np.abs(values - median) > reach) == remote


def test_ranks_interpolate_between_the_knots():
    knots = np.sort(gaussian((2, 9)))
    values = 2 * gaussian((50, 2), 1)
    expected = np.array([np.interp(values[:, j], knots[j], np.linspace(-0.5, 0.5, 9)) for j in range(2)])
    found = ranks(values, knots)
    assert_allclose(found[::2], expected, atol=1e-12)
    assert_array_equal(found[1::2], np.abs(found[::2]))


@pytest.mark.parametrize("seed", range(5))
def test_what_is_set_aside_beyond_the_kept(seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(30, size=(3, 40)).astype(float)
    aside, kept = rng.integers(3, size=(6, 40)) == np.array([0, 1])[:, None, None]
    expected = [
        max(max((x[out] < x[stays].min()).sum(), (x[out] > x[stays].max()).sum()) for x in columns)
        for out, stays in zip(aside, kept, strict=True)
    ]
    assert_array_equal(beyond_the_kept(columns, aside, kept), expected)


def test_the_scale_follows_the_predictor_that_matters():
    X = gaussian((10_000, 4))
    deviations = np.exp(0.5 * X[:, 2])
    lines = msf.robust_regression(X, np.c_[deviations, np.ones(10_000)] * gaussian((10_000, 2), 1))._lines
    scales = lines.outlines[0].scales(X, lines.scale_slopes)
    assert np.std(np.log(scales[0] / deviations)) < 0.06
    assert np.std(np.log(scales[1])) < 0.02


def test_shapes_that_do_not_fit_are_refused():
    weigher = Weigher(Design(np.ones((2, 5)), np.ones(5)), np.ones(5), vars(settings.regressions))
    with pytest.raises(ValueError, match="do not fit"):
        weigher.sums(np.ones(4), np.ones(5), np.ones(2), np.zeros(1, RULE), None, 0)
    with pytest.raises(ValueError, match="does not fit"):
        weigher.sums(np.ones(5), np.ones(5), np.ones(2), np.zeros(1, RULE), np.eye(3), 0)
    with pytest.raises(ValueError, match="do not fit"):
        ranks(np.ones((5, 2)), np.ones((1, 9)))
