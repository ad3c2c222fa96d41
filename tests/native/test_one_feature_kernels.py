"""The steps of the fit to one feature, against the formulas of docs/method.md in NumPy."""

import numpy as np
import pytest
from helpers import gaussian, shifted, standard
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from meanshift_fast._data.partition import Partition
from meanshift_fast._model import settings
from meanshift_fast._model.feature import Stated
from meanshift_fast._multivariate.sides import side_sums
from meanshift_fast._native.bins import interpolated
from meanshift_fast._univariate.curves import curve_at
from meanshift_fast._univariate.feature import fit_each, fit_values, fitter
from meanshift_fast._univariate.rates import local_rates, q_values, student_tail

RULES = settings.one_feature
STEPS = np.r_[0, np.cumsum(2.0 ** (np.arange(192) // 12))]
NODES = np.r_[-STEPS[:0:-1], STEPS]


def grid_of(x, errors=None):
    return fitter().fit([(x, vars(Stated()))], errors)[0][2]


@pytest.mark.parametrize("n", [*range(3, 36), 63, 64, 65, 129, 1000, 1024])
def test_the_grid_lies_on_a_soft_shortest_half(n):
    x = standard(stats.gamma(3), n)
    low, high = np.sort(x)[: n - n // 2], np.sort(x)[n // 2 :]
    grid, shortest = grid_of(x), np.min(high - low)
    assert grid["center"] == pytest.approx(np.average((low + high) / 2, weights=(high - low) ** -RULES.shortness_power))
    assert grid["reach"] * grid["spacing"] == pytest.approx(shortest / 2)
    spread = shortest / 2 / special.ndtri(0.75) * (1 + RULES.few_values_stretch / n)
    joining = np.lib.stride_tricks.sliding_window_view(np.diff(np.sort(x)), n // 2).max(axis=1).min()
    assert grid["split"] == pytest.approx(joining / shortest)
    assert grid["spread"] * grid["spacing"] == pytest.approx(max(spread, RULES.least_spread * joining))


@pytest.mark.parametrize("weighted", [False, True])
def test_values_are_shared_linearly_between_nodes(weighted):
    x, errors = np.random.default_rng(0).standard_cauchy(700), np.linspace(0.5, 4, 700) if weighted else None
    grid = grid_of(x, errors)
    p = grid["error"] / errors if weighted else np.ones(700)
    t = np.clip((x - grid["center"]) / grid["spacing"] * p, NODES[0], NODES[-1])
    shares = np.array([np.interp(t, NODES, one) for one in np.eye(len(NODES))])
    found = fitter().histogram_of(grid, x, errors)[:-4].reshape(12, -1, 4).sum(axis=0)[:-1]
    assert_allclose(found, shares @ np.array([t**0, p**2, p * t, t**2]).T, rtol=1e-9, atol=1e-9)
    table = np.random.default_rng(1).random(50)
    assert_allclose(interpolated(t, table, NODES[172]), np.interp(t, NODES[172:222], table))


@pytest.mark.parametrize(("skew", "tail"), [(0, 1), (0.3, 1), (-0.5, 0.2), (0.1, 4)])
def test_the_family_of_shapes(skew, tail):
    z = np.linspace(-1.9, 1.9, 33)
    y = np.log1p(skew * z) / skew if skew else z
    assert_allclose(curve_at(z, skew, tail), np.exp(-((1 + y**2 / 2) ** tail - 1) / tail), rtol=1e-4)


def test_a_gaussian_and_its_copy_get_the_most_likely_fit_and_its_posterior(monkeypatch):
    monkeypatch.setattr(RULES, "temperature", 0.1)
    x = shifted(gaussian(50_000), 0.25, 2.5)

    def parts(theta, t):
        return np.array([1 - theta[0], theta[0]])[:, None] * stats.norm.pdf(t, theta[1:3, None], theta[3])

    best = optimize.minimize(lambda theta: -np.log(parts(theta, x).sum(axis=0)).mean(), [0.25, 0, 2.5, 1], tol=1e-9).x
    fit, t = fit_values(x), np.linspace(-1, 4, 21)
    assert (fit.contamination, fit.mean, fit.scale) == pytest.approx(best[[0, 1, 3]], abs=0.006)
    assert_allclose(fit.chance(t), parts(best, t)[0] / parts(best, t).sum(axis=0), atol=0.015)


def test_a_cut_begins_and_ends_where_the_gap_ramp_says():
    x = stats.uniform.ppf((np.arange(400) + 0.5) / 400)
    spread = 0.5 / 2 / special.ndtri(0.75)

    def kept(gap):
        return 401 * (1 - fit_values(np.r_[x, 1 + gap], None, Stated(search=np.inf)).contamination) - 400

    # The unit is spread + growth * distance, so the ramp's statistic is a logarithm.
    ends = (spread / RULES.gap_growth[0] + 0.5) * np.expm1(RULES.gap_growth[0] * np.array(RULES.gap))
    assert kept(ends[0] * 0.9) == pytest.approx(1) and 0.2 < kept(ends.mean() + spread / 8) < 0.8
    assert kept(ends[1] * 1.25) == pytest.approx(0, abs=1e-9)


def assorted_slices(rng, count=150, longest=1500):
    """Rows of many lengths and kinds, padded with NaN."""
    rows = np.full((count, longest), np.nan)
    for row, n in zip(rows, np.geomspace(1, longest, count).astype(int)[rng.permutation(count)], strict=True):
        noise = [rng.standard_normal(n), rng.poisson(3, n), rng.standard_cauchy(n), rng.gamma(3, 1, n), np.zeros(n)]
        row[:n] = noise[rng.integers(5)] + (rng.random(n) < 0.25) * rng.choice(rng.choice([3, -5, 9, 1e6], 2), n)
    return rows


@pytest.mark.parametrize("stated", [Stated(), Stated(side=1), Stated(gaussian=True), Stated(plain_mean=True)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_slice_has_the_same_bits_in_any_company(stated, weighted):
    rng = np.random.default_rng(0)
    values, whole = assorted_slices(rng), Partition.whole(1500)
    errors, scales = rng.lognormal(0, 1, values.shape), rng.choice([0, 0, 1, 0.2], (len(values), 1))

    def fit(rows):
        return fitter().fit_ranges(values[rows], errors[rows] if weighted else None, whole, scales[rows], vars(stated))

    together, alone = fit(slice(None)), np.concatenate([fit(slice(j, j + 1)) for j in range(len(values))])
    for name in together.dtype.names:
        assert_array_equal(together[name], alone[name], name)


def test_features_that_are_fitted_together_are_described_as_alone():
    features = [(shifted(gaussian(400, k), 0.02 * k, 2 + k), Stated(k % 2, search=k)) for k in range(20)]
    for found, (values, stated) in zip(fit_each(features, None), features, strict=True):
        alone = fit_values(values, None, stated)
        assert (found.mean, found.evidence[:5]) == (alone.mean, alone.evidence[:5])
        assert_array_equal(found.histogram.kept, alone.histogram.kept)


@pytest.mark.parametrize("n", [10**6, 10**8])
def test_single_precision_serves_any_count(n):
    values = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    values = np.r_[values, values[1::3] + 2]
    found = fitter().fit_in_passes(
        n,
        lambda indices: (values[indices * len(values) // n], None),
        lambda grid: fitter().histogram_of(grid, values, None) * n / len(values),
        None,
        vars(Stated()),
    )[0]
    assert (found["mean"], found["contamination"]) == pytest.approx((0, 0.25), abs=0.002)


@pytest.mark.parametrize("dof", [1.5, 11, 12, 50, 1e5, np.inf])
def test_students_tails(dof):
    t = np.r_[np.linspace(0, 12, 50), np.inf]
    assert_allclose(
        student_tail(-2 * t[None], np.full(1, 2.0), np.full(1, dof, float))[0], stats.t.sf(t, dof), rtol=1e-5
    )


def test_the_rates_are_benjamini_and_hochbergs_and_grenanders():
    p = np.sort(np.random.default_rng(0).beta(0.4, 1, (3, 200)))
    seen, expected = np.tile(np.arange(1.0, 201), (3, 1)), np.array([200.0, 150, 100])
    q = stats.false_discovery_control(p, axis=1) * expected[:, None] / 200
    peaked = np.ascontiguousarray(np.c_[p[:, ::3], np.delete(p, np.s_[::3], axis=1)[:, ::-1]])
    assert_allclose(q_values(peaked, np.ones((3, 200)), expected, p), q)
    nulls = expected[:, None] * np.diff(p, prepend=0)
    density = [optimize.isotonic_regression(1 / each, weights=each, increasing=False).x for each in nulls]
    assert_allclose(local_rates(p, seen, expected, p), 1 / np.maximum(density, 1))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_sums_on_each_side_of_a_line(weighted):
    rng = np.random.default_rng(0)
    x, kept, p = rng.normal(3, 4, 300), rng.uniform(-1, 2, 300).clip(0, 1), rng.uniform(0.5, 2, 300) ** weighted
    offsets = (x - 3) / 2
    shares = np.array([kept, (1 - kept) * (offsets > 0), (1 - kept) * (offsets <= 0)])
    means = shares @ (p**2 * offsets) / (shares @ p**2)
    residuals = np.abs(offsets - means[:, None]) * p
    pulls = shares @ (offsets * p) * (0, 1, 1)
    sums, squares = side_sums(x, p if weighted else None, kept, 3, 2)
    assert_allclose(sums, [shares.sum(axis=1), shares @ p**2, means, (shares * residuals).sum(axis=1), pulls])
    assert squares == pytest.approx(kept @ residuals[0] ** 2)


def test_shapes_that_do_not_fit_are_refused():
    values, stated = np.ones((2, 5)), vars(Stated())
    for call in (
        lambda: fitter().fit([(np.ones(3), stated)], np.ones(2)),
        lambda: fitter().fit([(np.ones(0), stated)], None),
        lambda: fitter().fit_ranges(values, None, Partition.whole(6), np.zeros((2, 1)), stated),
        lambda: fitter().fit_ranges(values, values[:1], Partition.whole(5), np.zeros((2, 1)), stated),
        lambda: fitter().fit_ranges(values, None, Partition.whole(5), np.zeros((1, 1)), stated),
        lambda: q_values(values, values[:1], np.ones(2), values),
        lambda: side_sums(values[0], None, np.ones(4), 0, 1),
        lambda: fitter().configure(vars(RULES) | {"sample_size": 10**6}),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
