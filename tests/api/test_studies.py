"""Weights, clusters and comparisons: against outside programs, and as rates over many draws."""

from importlib.metadata import distribution

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import gaussian, huber, rms
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._data.survey import drawn_evenly, expected_draws
from meanshift_fast._model.influence import Spread

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
R = np.random.default_rng


def first_of(function, x, **options):
    """The first column's location and standard error, by each function."""
    if function == "regression":
        fit = msf.robust_regression(x[:, 1:], x[:, 0], **options)
        return fit.intercept, fit.intercept_stderr
    fit = getattr(msf, f"robust_{function}")(x, **options)
    return fit.mean[0], fit.stderr[0]


FUNCTIONS = pytest.mark.parametrize("function", ["location", "mean", "regression"])


def test_the_survey_means_of_nhanes():
    table = pd.read_csv(distribution("samplics").locate_file("samplics/datasets/data/nhanes2.csv"))
    units = table.stratid * 2 + table.psuid
    columns = ["zinc", "highbp", "diabetes"]
    fit = msf.robust_location(table[columns], weights=table.finalwgt, cluster=units, target="mean", nan_policy="omit")
    for name in columns:
        has = table[name].notna()
        model = sm.WLS(table[name][has], np.ones(has.sum()), table.finalwgt[has])
        expected = model.fit(cov_type="cluster", cov_kwds={"groups": units[has]})
        assert fit.mean[name] == pytest.approx(expected.params.iloc[0], abs=0.1 * expected.bse.iloc[0])
        assert fit.stderr[name] == pytest.approx(expected.bse.iloc[0], rel=0.05)


@pytest.mark.parametrize("weighted", [False, True])
def test_clustered_errors_are_statsmodels(weighted):
    table = sm.datasets.star98.load_pandas().data
    X, y, key = table[["PERHISP", "PERBLACK"]], table.LOWINC, np.arange(len(table)) // 4
    weights = R(0).uniform(1, 3, len(y)) if weighted else np.ones(len(y))
    expected = sm.WLS(y, sm.add_constant(X), weights).fit(cov_type="cluster", cov_kwds={"groups": key})
    found = msf.robust_regression(X, y, weights=weights, cluster=key, target="mean").to_frame()
    assert_allclose((found.coef.to_numpy() - expected.params) / expected.bse, 0, atol=0.1)
    # Ours allows for the few clusters that hold most of the last predictor's spread.
    assert_allclose(found.stderr[:2], expected.bse[:2], rtol=0.04)
    assert 1 < found.stderr.iloc[2] / expected.bse.iloc[2] < 1.25


def test_the_centring_factor_makes_a_variance_unbiased():
    for shares in (np.full(6, 1 / 6), np.array([0.8, 0.1, 0.05, 0.05])):
        x = gaussian((len(shares), 200_000))
        spread = Spread.of(shares[:, None] * (x - shares @ x), np.broadcast_to(shares[:, None], x.shape))
        assert np.mean(spread.products * spread.widening(0.0) ** 2) == pytest.approx(shares @ shares, rel=0.02)
        assert spread.dof[0] == pytest.approx(max(1 / (shares @ shares) - 1, 1))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=4), st.floats(0, 3), st.integers(0, 99))
def test_a_resample_follows_the_weights_and_repeats_no_row_if_small(sizes, sigma, seed):
    fits = np.repeat(np.arange(len(sizes)), sizes)
    weights = R(seed).lognormal(0, sigma, len(fits))
    expected = expected_draws(weights, fits)
    draws = drawn_evenly(expected, fits)
    assert np.abs(draws - expected).max() < 1
    for k, size in enumerate(sizes):
        own = fits == k
        assert min(size, 5) <= draws[own].sum() <= size and (size > 100 or draws[own].max() == 1)
        assert (np.diff(expected[own][weights[own].argsort()]) >= -1e-9).all()
        assert_allclose(expected_draws(weights[own], fits[own] * 0), expected[own])


@FUNCTIONS
def test_only_ratios_count_and_zero_leaves_a_row_out(function):
    x, weights = gaussian((400, 3)), R(1).lognormal(0, 0.7, 400)
    x[:60, 0] += 9
    more = np.r_[np.full((30, 3), -999.0), x, np.full((2, 3), np.nan)]
    padded = np.r_[np.zeros(30), 1e-200 * weights, 0, 0]
    assert_allclose(first_of(function, more, weights=padded), first_of(function, x, weights=weights), rtol=1e-6)
    assert first_of(function, x, weights=np.full(400, 7.0)) == first_of(function, x)


@FUNCTIONS
def test_the_weights_vote(function):
    x = gaussian((900, 3))
    x[300:, 0] += 20
    assert abs(first_of(function, x, weights=np.where(np.arange(900) < 300, 6, 1))[0]) < 0.2
    assert first_of(function, x)[0] == pytest.approx(20, abs=0.2)


def test_three_heavy_values_outvote_five_light_ones():
    fit = msf.robust_location([0, 0.1, -0.1, 50, 50.1, 49.9, 50.2, 50.3], weights=[10, 10, 10, 1, 1, 1, 1, 1])
    assert abs(fit.mean) < 0.01 and np.isfinite(fit.stderr)


def test_weights_undo_a_biased_sample():
    population = R(0).gamma(3, size=200_000)
    chance = 0.2 + stats.rankdata(population) / len(population)
    rows = R(1).choice(len(population), 20_000, p=chance / chance.sum())
    x = population[rows] + 60 * (np.arange(20_000) < 3000)
    for target, truth in (("huber", huber(population)), ("mean", population.mean())):
        fit = msf.robust_location(x, weights=1 / chance[rows], target=target)
        assert abs(fit.mean - truth) < 3 * fit.stderr < 0.06 and fit.contamination == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize(("n", "sigma"), [(30, 1.5), (300, 1), (1000, 3)])
def test_uneven_weights_keep_clean_values_and_are_covered(n, sigma):
    found = []
    for seed in range(400):
        x, weights = gaussian(n, seed), R(seed + 999).lognormal(0, sigma, n)
        fit = msf.robust_location(x, weights=weights)
        covered = abs(fit.mean) < fit.stderr * stats.t.ppf(0.975, fit.dof)
        found.append([fit.mean, np.average(x, weights=weights), covered, fit.outliers(x).mean()])
    ours, plain, covered, flagged = np.transpose(found)
    assert rms(ours) < 1.3 * rms(plain) and covered.mean() > 0.92 and flagged.mean() < 0.01


def test_a_light_rare_level_keeps_its_coefficient():
    level = np.arange(2000) < 6
    y = gaussian(2000) + 3 * level
    fit = msf.robust_regression(level, y, weights=np.where(level, 0.001, 1), target="mean")
    assert fit.coef[0] == pytest.approx(y[level].mean() - y[~level].mean(), abs=0.02)
    assert fit.dof[1] == pytest.approx(5, abs=0.5)


@FUNCTIONS
def test_gaps_errors_and_dask_give_the_same_answer(function):
    x, weights, key = gaussian((3000, 3)), R(1).uniform(0.2, 3, 3000), np.arange(3000) // 7
    x[:500, 0] += 10
    x[R(2).random(x.shape) < 0.03] = np.nan
    options = {"weights": weights, "cluster": key, "nan_policy": "omit"}
    mean, stderr = first_of(function, x, **options)
    assert abs(mean) < 3 * stderr < 0.08
    assert_allclose(first_of(function, da.from_array(x, (700, 3)), **options), (mean, stderr), atol=0.1 * stderr)
    errors = np.full((3000, 1) if function == "location" else 3000, 1e-3)
    assert_allclose(first_of(function, x, errors=errors, **options), (mean, stderr), atol=0.2 * stderr)


def test_groups_and_slices_match_their_own_fits():
    table = pd.DataFrame(gaussian((600, 2)), columns=["a", "b"])
    table = table.assign(w=R(1).lognormal(size=600), g=R(2).choice(list("xyz"), 600), c=np.arange(600) // 5)
    fit = msf.robust_location(table, by="g", weights="w", cluster="c")
    for key, part in table.groupby("g"):
        own = msf.robust_location(part.b, weights=part.w, cluster=part.c)
        assert_allclose([fit.mean.b[key], fit.stderr.b[key], fit.dof.b[key]], [own.mean, own.stderr, own.dof])
    assert list(fit.outliers(table, by="g")) == ["a", "b"]


@FUNCTIONS
def test_clustered_intervals_cover(function):
    key, missed = np.arange(300) // 20, []
    for seed in range(150):
        x = gaussian((300, 2), seed) + gaussian((15, 2), seed + 999)[key] * 0.7
        x[R(seed).random(300) < 0.1, 0] += 12
        mean, stderr = first_of(function, x, cluster=key)
        missed.append(abs(mean) > stats.t.ppf(0.975, 14) * stderr)
    assert 0.005 < np.mean(missed) < 0.1


@FUNCTIONS
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -np.ones(20)}, "negative"),
        ({"weights": np.zeros(20)}, "all weights are zero"),
        ({"weights": np.ones(19)}, "20 values"),
        ({"weights": np.r_[np.nan, np.ones(19)]}, "position 0"),
        ({"cluster": np.zeros(20)}, "fewer than two"),
        ({"cluster": np.r_[np.arange(19), np.nan]}, "position 19"),
    ],
)
def test_bad_weights_and_keys_are_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        first_of(function, gaussian((20, 2)), **options)


def test_missing_and_masked_weights_leave_a_value_out():
    x, weights = np.r_[99, gaussian(40)], np.r_[np.nan, R(0).uniform(1, 2, 40)]
    expected = msf.robust_location(x[1:], weights=weights[1:]).mean
    assert msf.robust_location(x, weights=weights, nan_policy="omit").mean == expected
    assert msf.robust_location(x, weights=np.ma.masked_invalid(weights)).mean == expected


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.t(3), stats.expon(), stats.poisson(2)], ids=lambda law: law.dist.name
)
@pytest.mark.parametrize("n", [5, 20, 300])
@pytest.mark.parametrize("target", ["huber", "mean"])
def test_a_comparison_keeps_its_level(law, n, target):
    found = msf.compare_groups(law.rvs((2 * n, 2000), random_state=0), np.arange(2 * n) % 2, target=target)
    assert np.mean(found.pvalue < 0.05) < 0.075


def test_shifts_in_one_arm_are_no_difference():
    x, arm = R(0).gamma(4, size=(1000, 500)), np.arange(1000) >= 500
    x[-75:] += 25
    found = msf.compare_groups(x, arm)
    assert np.mean(found.pvalue < 0.05) < 0.08 < np.mean(stats.ttest_ind(x[arm], x[~arm], trim=0.2).pvalue < 0.05)
    assert found.contamination.mean() == pytest.approx(0.15, abs=0.01) and found.reference_contamination.mean() < 0.01


def test_the_plain_mean_gives_welchs_and_the_paired_test():
    first = gaussian((30, 300)) * 3
    second = first + gaussian((30, 300), 1) + 0.4
    both, arm = np.r_[first, second], np.repeat([0, 1], 30)
    apart = msf.compare_groups(both, arm, target="mean").pvalue[0]
    paired = msf.compare_groups(both, arm, target="mean", cluster=np.tile(np.arange(30), 2)).pvalue[0]
    assert np.median(np.abs(apart - stats.ttest_ind(first, second, equal_var=False).pvalue)) < 0.01
    assert np.median(np.abs(np.log(paired / stats.ttest_rel(first, second).pvalue))) < 0.15


def test_a_comparison_is_labelled():
    arm = pd.Series(R(0).choice(["control", "a", "b"], 3000), name="arm")
    frame = pd.DataFrame({"u": gaussian(3000) + (arm == "a"), "v": gaussian(3000, 1), "arm": arm})
    found = msf.compare_groups(frame, "arm", reference="control")
    assert_allclose(found.difference, [[1, 0], [0, 0]], atol=0.15)
    assert_array_equal(found.difference, found.groups.mean.loc[["a", "b"]] - found.groups.mean.loc["control"])
    assert found.to_frame().index.tolist() == [("a", "u"), ("a", "v"), ("b", "u"), ("b", "v")]
    figure, axes = plt.subplots()
    assert found.plot(ax=axes) is figure and "control" in axes.get_title() and "control" in repr(found)
    plt.close(figure)


def test_comparisons_that_cannot_be_made():
    x = gaussian(10)
    for by, options, message in (
        (np.zeros(10), {}, "at least two"),
        (gaussian(10, 1), {}, "another key for each value"),
        (np.arange(10) % 2, {"reference": 7}, "not among the keys"),
        (np.arange(10) % 2, {"weights": np.arange(10) % 2}, "no values that count"),
    ):
        with pytest.raises(ValueError, match=message):
            msf.compare_groups(x, by, **options)
    lone = msf.compare_groups(x, np.arange(10) == 9)
    assert np.isnan(lone.stderr) and not lone.model_ok


@pytest.mark.parametrize("fit", [msf.robust_location, msf.robust_mean])
def test_with_nothing_set_aside_the_weighted_plain_mean_is_exact(fit):
    assert_allclose(fit([1.0, 2, 3, 4, 5], weights=[5, 4, 3, 2, 1], target="mean").mean, 7 / 3, rtol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_clusters_leave_the_mean_where_it_is(seed):
    x = np.random.default_rng(seed).gamma(2, size=12)
    assert_allclose(msf.robust_location(x, cluster=np.arange(12) % 4).mean, msf.robust_location(x).mean, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("target", ["huber", "mean"])
def test_a_response_gets_its_own_line_in_any_company(weighted, target):
    rng = np.random.default_rng(0)
    x = gaussian(200)
    Y = x[:, None] + gaussian((200, 40), 1) + 4 * (rng.random((200, 40)) < 0.25)
    Y[:, 3] = 2 * x
    Y[:, 5] = np.round(Y[:, 5])
    options = {"weights": rng.uniform(0.5, 3, 200) if weighted else None, "target": target}
    alone = [msf.robust_regression(x, y, **options).intercept for y in Y.T]
    assert_allclose(msf.robust_regression(x, Y, **options).intercept, alone, atol=1e-9)
