"""The kernels for one feature, in every build that this CPU can run, against plain NumPy and SciPy."""

import numpy as np
import pytest
from helpers import gaussian, shifted, standard
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from meanshift_fast._native import cells, columns
from meanshift_fast._native.line import Line
from meanshift_fast._model.shapes import FAMILIES, shapes
from meanshift_fast._search.line import Question

SQUASH = 10


def fitted(x, errors=None, **question):
    line, some = Line(shapes()), cells.sample_indices(len(x))
    grid, _ = cells.grid_for(x[some], None if errors is None else errors[some], len(x))
    answer, classes = line.fit_table(grid, cells.tabulate(grid, x, errors), vars(Question(**question)))
    edges, counts, _, expected, _ = classes[0]
    return grid, answer, (edges[:-1], edges[1:], counts, expected), line.explanations()


@pytest.mark.parametrize("n", [1, 2, 15, 16, 17, 100, 129, 700, 1024])
@pytest.mark.parametrize("decimals", [1, 15])
def test_the_sample_is_sorted(n, decimals):
    x = (10 * gaussian(n)).round(decimals)
    assert_array_equal(cells.grid_for(x, None, n)[1][: n - (n == 0)], np.sort(x))


def test_the_grid_is_centred_on_the_shortest_half():
    x = np.sort(shifted(gaussian(501), 0.3, 9))
    first = np.argmin(x[250:] - x[:251])
    grid, _ = cells.grid_for(x, None, len(x))
    assert grid["center"] == x[first + 125]
    assert grid["unit"] == pytest.approx((x[first + 250] - x[first]) / (2 * stats.norm.ppf(0.75)))


def test_the_sample_has_one_place_in_each_stratum_and_no_period():
    places = cells.sample_indices(1024 * 64)
    assert_array_equal(places // 64, np.arange(1024))
    assert np.bincount(places % 4).min() > 230


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [31, 777, 20_000])
def test_the_table_holds_each_cells_sums(n, weighted):
    rng = np.random.default_rng(n)
    x, errors = rng.standard_t(1, n), rng.lognormal(0, 1, n) if weighted else None
    grid, _ = cells.grid_for(x[:1024], None if errors is None else errors[:1024], n)
    p = grid["error"] / errors if weighted else np.ones(n)
    z = (x - grid["center"]) / grid["unit"] * p
    cell = np.clip(grid["size"] / 2 + z / (1 + abs(z) / SQUASH) / grid["width"], 0, grid["size"] - 1).astype(int)
    group = np.clip(np.round(grid["per_octave"] * np.log2(p)) + grid["classes"] // 2, 0, grid["classes"] - 1)
    index, length = group.astype(int) * grid["size"] + cell, grid["classes"] * grid["size"]
    expected = np.column_stack([np.bincount(index, w, length) for w in (np.ones(n), p**2, p * z, z**2)])
    assert_allclose(cells.tabulate(grid, x, errors)[: 4 * length].reshape(-1, 4), expected, rtol=1e-11, atol=1e-11)


def test_on_a_lattice_edges_lie_midway_between_its_points():
    x = 0.25 * np.random.default_rng(0).poisson(30, 5000)
    grid, _, (lower, upper, counts, _), _ = fitted(x)
    low, high = (grid["center"] + grid["unit"] * edge for edge in (lower, upper))
    assert grid["step"] == 0.25
    assert_allclose(low / 0.25 % 1, 0.5, atol=1e-9)
    assert_array_equal(counts, ((x > low[:, None]) & (x < high[:, None])).sum(axis=1))


@pytest.mark.parametrize(
    ("x", "step", "spikes"),
    [
        (gaussian(900), 0, []),
        (np.r_[np.zeros(200), gaussian(700)], 0, [0]),
        (np.r_[np.zeros(30), np.full(30, 9.0), np.repeat(gaussian(100), 5)], 0.0, []),
        (np.random.default_rng(0).poisson(0.4, 900), 1, []),
        (shifted(np.random.default_rng(0).poisson(20, 900), 0.3, 13.55), 1, []),
    ],
    ids=["continuous", "padding", "two frequent values", "low counts", "two lattices"],
)
def test_ties_are_read_as_a_lattice_or_as_spikes(x, step, spikes):
    grid, _ = cells.grid_for(np.asarray(x, float), None, len(x))
    assert grid["step"] == pytest.approx(step, abs=1e-3) and grid["spike_values"][: grid["spikes"]] == spikes


def test_a_grid_on_the_wrong_group_is_moved():
    x = shifted(gaussian(4000), 0.49, 1e6)
    grid, ordered = cells.grid_for(x[1400:2424], None, len(x))  # this sample holds more shifted values
    moved = cells.zoomed(grid, cells.tabulate(grid, x, None), ordered)
    assert grid["center"] > 1e5 and abs(moved["center"]) < 0.3 and 0.7 < moved["unit"] < 1.3
    assert cells.zoomed(moved, cells.tabulate(moved, x, None), ordered) is None


def test_the_fit_is_the_maximum_of_the_cells_likelihood():
    x = shifted(gaussian(5000), 0.3, 3)
    _, _, (lower, upper, counts, _), found = fitted(x)
    best, reading = min(found, key=lambda pair: pair[1]["score"])
    scatter = 0.3 * (upper / (SQUASH + abs(upper)) - lower / (SQUASH + abs(lower))) / 2

    def expected(size, place, log_width, other_size, other_place):
        mass = [np.diff(stats.norm.cdf([lower, upper], m, np.exp(log_width)), axis=0)[0] for m in (place, other_place)]
        return size * mass[0], size * mass[0] + other_size * mass[1] + scatter

    def deviance(theta):
        mean = expected(*theta)[1]
        return 2 * np.sum(np.where(counts > 0, counts * np.log(np.maximum(counts, 1) / mean), 0) + mean - counts)

    theta = best["theta"][3:8]
    assert (best["family"], best["parts"], best["converged"]) == (0, 2, True)
    assert best["deviance"] == pytest.approx(deviance(theta), abs=0.02)
    assert optimize.minimize(deviance, theta, method="Nelder-Mead").fun > best["deviance"] - 0.1
    own, total = expected(*theta)
    assert reading["size"] == pytest.approx(counts @ (own / np.maximum(total - scatter, 1e-300)), rel=1e-3)

    steps = np.diag([1, 1e-4, 1e-4, 1, 1e-4])
    slopes = np.array([(expected(*theta + h)[1] - expected(*theta - h)[1]) / (2 * h.sum()) for h in steps])
    assert reading["stderr"] == pytest.approx(np.linalg.inv(slopes / total @ slopes.T)[1, 1] ** 0.5, rel=0.02)


@pytest.mark.parametrize(
    ("law", "family"),
    [
        (stats.t(4), "student"),
        (stats.laplace(), "peaked"),
        (stats.uniform(), "flat"),
        (stats.gamma(3), "gamma"),
        (stats.lognorm(0.6), "lognormal"),
        (stats.beta(2, 4), "beta"),
        (stats.laplace_asymmetric(1.5), "two-piece"),
        (stats.johnsonsu(-1, 1.5), "johnson"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_family_is_recognised_and_gives_its_laws_counts(law, family):
    grid, answer, (lower, upper, _, expected), _ = fitted(standard(law, 50_000))
    low, high = (law.mean() + law.std() * (grid["center"] + grid["unit"] * edge) for edge in (lower, upper))
    with np.errstate(over="ignore"):
        right = 50_000 * (law.cdf(high) - law.cdf(low))
    assert FAMILIES[answer["family"]].name == family
    assert np.abs(expected - right).sum() < 0.02 * 50_000


@pytest.mark.parametrize("n", [1, 2, 5, 16, 29])
def test_a_few_values_give_the_biweight(n):
    x = np.random.default_rng(n).standard_t(2, (50, n))
    median = np.median(x, axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        u = np.nan_to_num((x - median) / (6 * np.median(abs(x - median), axis=1, keepdims=True)))
    weights = np.maximum(1 - u**2, 0) ** 2
    found = Line(shapes()).fit_slices(x, None, np.zeros(50), 0)
    assert_allclose(found["mean"], np.average(x, axis=1, weights=weights), rtol=1e-12, atol=1e-12)


def test_a_few_values_with_a_scale_are_weighted_by_their_chance_and_precision():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.5, 2, (50, 9))
    x = errors * rng.standard_normal((50, 9)) + [8, 0, 0, 0, 0, 0, 0, 0, 0]
    center = np.median(x, axis=1)
    for _ in range(4):
        weights = 1 / (1 + np.exp((((x - center[:, None]) / errors) ** 2 - 2.6**2) / 2)) / errors**2
        center = np.average(x, axis=1, weights=weights)
    assert_allclose(Line(shapes()).fit_slices(x, errors, np.ones(50), 0)["mean"], center, atol=1e-12)


@pytest.mark.parametrize("n", [40, 3000])
def test_slices_are_fitted_as_tables_are_and_skip_their_gaps(n):
    x = shifted(gaussian((n, 3)), 0.2, [5, 5, 5])
    gaps = np.insert(x, [3, 3, n], np.nan, axis=0)
    found = Line(shapes()).fit_slices(gaps.T, None, np.zeros(3), 0)
    assert_allclose(found["mean"], [fitted(column.copy())[1]["mean"] for column in x.T], atol=1e-13)
    assert found["n"].tolist() == [n] * 3


def test_only_explanations_that_lag_are_left_rough():
    x = np.r_[gaussian(2000), np.random.default_rng(1).exponential(3, 900) + 2]
    found = fitted(x)[3]
    assert any(explanation["is_rough"] for explanation, _ in found)
    assert not any(explanation["is_rough"] and reading["size"] for explanation, reading in found)


def test_best_cuts():
    rng = np.random.default_rng(0)
    x = np.sort(shifted(rng.standard_normal((20, 6)), 0.3, [0, 2, 4, 6, 8, 99]).T.copy())
    unimodal, floors = rng.uniform(0.4, 0.9, 20), rng.uniform(0, 0.1, 6)
    gains, places = columns.best_cuts(x, floors, unimodal)
    for row, floor, gain, place in zip(x, floors, gains, places, strict=True):
        w = np.clip(row, row[1], row[-2])
        within = {i: w[:i].var() * i + w[i:].var() * (20 - i) + 20 * floor for i in range(2, 19)}
        ratios = {i: unimodal[i] * 20 * (w.var() + floor) / value for i, value in within.items()}
        best = max(ratios, key=ratios.get)
        assert (gain, place) == pytest.approx((np.log(ratios[best]), row[best - 1 : best + 1].mean()))


@pytest.mark.parametrize("n", [1, 2, 5, 6, 333])
def test_describe_sorted(n):
    x = np.sort(np.random.default_rng(n).gamma(1, size=(40, n)).round(1) * np.resize([1, -1], (40, 1)))
    median, gaps = np.median(x, axis=1), np.diff(x)
    distance = np.sort(np.abs(x - median[:, None]))[:, n // 2]
    finest = np.nan_to_num(np.min(gaps, axis=1, where=gaps > 0, initial=np.inf), posinf=0)
    assert_allclose(columns.describe_sorted(x / 2), [median, distance / 2, finest / 2, (gaps == 0).sum(axis=1)])


def test_values_in_memory_are_fitted_as_their_table_is():
    x = shifted(gaussian(3000), 0.2, 4)
    grid, answer, classes = Line(shapes()).fit_values(x, vars(Question()))
    assert (grid, answer) == fitted(x)[:2]
    assert_array_equal(classes[0][3], fitted(x)[2][3])


def test_departures():
    n = 333
    x = np.random.default_rng(0).gamma(2, size=(4, n))
    skewness = stats.skew(x, axis=1) ** 2 * (n + 1) * (n + 3) / (6 * (n - 2))
    kurtosis = (stats.kurtosis(x, axis=1) + 6 / (n + 1)) ** 2 * (n + 1) ** 2 * (n + 3) * (n + 5)
    assert_allclose(columns.departures(x), skewness + kurtosis / (24 * n * (n - 2) * (n - 3)))
    assert columns.departures(gaussian((20_000, 30))).mean() == pytest.approx(2, rel=0.05)
    assert not columns.departures(np.ones((1, 9))).any() and not columns.departures(gaussian((2, 3))).any()


def test_look_up():
    table, z = gaussian(64), np.r_[np.random.default_rng(1).standard_t(1, 500), 1e100, -1e100]
    places = columns.table_places(64)
    expected = np.interp(z / (1 + abs(z) / SQUASH), places / (1 + abs(places) / SQUASH), table)
    assert_allclose(columns.look_up(z, table), expected, atol=1e-12)


def test_mismatched_shapes_are_refused():
    grid, ordered = cells.grid_for(gaussian(50), None, 50)
    for call in (
        lambda: cells.grid_for(gaussian(2000), None, 2000),
        lambda: cells.tabulate(grid, gaussian(5), np.ones(4)),
        lambda: cells.zoomed(grid, np.zeros(3), ordered),
        lambda: Line(shapes()).fit_table(grid, np.zeros(3), vars(Question())),
        lambda: Line(shapes()).fit_slices(np.zeros((2, 5)), None, np.zeros(3), 0),
        lambda: columns.best_cuts(np.zeros((2, 5)), np.zeros(2), np.zeros(4)),
        lambda: columns.look_up(np.zeros(2), np.zeros(1)),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()
