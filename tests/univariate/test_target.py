"""One target, whatever the count; and an error bar that covers it. Each promise is a rate over many draws."""

import numpy as np
import pytest
from helpers import codes, gaussian, huber, shifted, standard
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import meanshift_fast as msf

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
SKEWED = {
    "exponential": stats.expon(),
    "gamma": stats.gamma(0.7),
    "lognormal": stats.lognorm(1),
    "skewed t": stats.nct(4, 2),
    "pareto": stats.lomax(2.5),
}
each_law = pytest.mark.parametrize("law", SKEWED.values(), ids=SKEWED)


@each_law
@pytest.mark.parametrize("n", [60, 400, 20_000])
def test_stderr_covers_hubers_mean_at_any_count(law, n):
    fit = msf.robust_location(standard(law, (n, 200)))
    assert np.mean(np.abs(fit.mean - huber(standard(law, 10**6, 1))) < 1.96 * fit.stderr) > (0.8 if n == 60 else 0.87)


@each_law
def test_stderr_has_the_influence_of_the_scale(law):
    fit = msf.robust_location(standard(law, (5000, 400)))
    assert np.median(fit.stderr) == pytest.approx(fit.mean.std(), rel=0.12)


@each_law
@pytest.mark.parametrize(("target", "of"), [("huber", huber), ("mean", np.mean)])
def test_a_far_group_leaves_the_target_of_the_rest(law, target, of):
    clean = standard(law, (5000, 20))
    x = np.r_[clean, clean[:1000] + 20 * np.ptp(clean, axis=0)]
    fit = msf.robust_location(np.random.default_rng(0).permutation(x), target=target)
    assert np.quantile(np.abs(fit.mean - np.apply_along_axis(of, 0, clean)), 0.8) < 0.005


@each_law
def test_stretching_the_upper_values_seldom_lowers_the_answer(law):
    """The stretched tail may look like a group and go in part, which the error bar then covers."""
    x = standard(law, (2000, 200))
    before = msf.robust_location(x)
    after = msf.robust_location(x + 0.5 * np.maximum(x - np.quantile(x, 0.6), 0))
    assert np.median(after.mean - before.mean) > 0
    assert np.mean(before.mean - after.mean > 2 * np.hypot(before.stderr, after.stderr)) < 0.03


@pytest.mark.parametrize("law", [stats.t(5), stats.laplace(), stats.norm()], ids=lambda law: law.dist.name)
def test_as_a_shift_grows_a_jump_is_within_the_error_bar(law):
    x = np.repeat(standard(law, (5000, 20, 1)), 50, axis=2)
    x[:2000] += np.arange(1.5, 2.5, 0.02)
    fit = msf.robust_location(x)
    jumps = np.abs(np.diff(fit.mean)) / np.maximum(fit.stderr[:, 1:], fit.stderr[:, :-1])
    assert np.mean(jumps.max(axis=1) < 5) >= 0.85


@pytest.mark.parametrize("zeros", [0.1, 0.45, 0.7, 0.98])
@pytest.mark.parametrize("law", [stats.lognorm(1, scale=20), stats.norm(100, 5)], ids=["amounts", "prices"])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_plain_mean_counts_zeros_and_not_bots(zeros, law, decimals):
    rng = np.random.default_rng(0)
    clean = law.rvs((5000, 20), random_state=rng).round(decimals) * (rng.random((5000, 20)) > zeros)
    x = rng.permutation(np.r_[clean, rng.normal(1e6, 1e4, (20, 20))])
    fit = msf.robust_location(x, target="mean")
    stderr = clean.std(axis=0) / 5000**0.5
    assert np.mean(np.abs(fit.mean - clean.mean(axis=0)) < 0.5 * stderr) >= 0.85
    assert np.median(fit.stderr / stderr) == pytest.approx(1, abs=0.2)
    assert np.median(fit.scale / clean.std(axis=0)) == pytest.approx(1, abs=0.01)
    assert np.mean((fit.inlier_proba(x) < 0.5) == (x > 1e5)) > 0.999
    one = msf.robust_mean(x[:, 0], target="mean")
    assert one.mean[0] == fit.mean[0] and np.mean((one.inlier_proba(x[:, 0]) < 0.5) == (x[:, 0] > 1e5)) > 0.999


@pytest.mark.parametrize("tiers", [(9.99, 19.99), (10, 20), (5, 12)])
@pytest.mark.parametrize("n", [20, 1000, 5000])
def test_the_plain_mean_counts_every_price(tiers, n):
    x = np.random.default_rng(0).choice([0, *tiers], (n, 50), p=[0.8, 0.15, 0.05])
    assert_allclose(msf.robust_location(x, target="mean").mean, x.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("sentinel", [99_999, -999])
@pytest.mark.parametrize("law", [stats.bernoulli(0.1), stats.poisson(0.3)], ids=lambda law: law.dist.name)
def test_the_plain_mean_loses_sentinels_that_outnumber_the_events(sentinel, law):
    clean = law.rvs((850, 50), random_state=0)
    fit = msf.robust_location(np.r_[clean, np.full((150, 50), sentinel)], target="mean")
    assert_allclose(fit.mean, clean.mean(axis=0), atol=0.005)


def test_counts_with_errors_keep_their_levels():
    rng = np.random.default_rng(0)
    counts, errors = rng.poisson(0.3, (1000, 25)), rng.uniform(0.5, 2, (1000, 25))
    fit = msf.robust_location(counts, errors=errors, target="mean")
    assert np.quantile(np.abs(fit.mean - np.average(counts, 0, errors**-2)) / fit.stderr, 0.9) < 0.3


def revenue_table(seed, buyers):
    rng = np.random.default_rng(seed)
    return np.c_[(rng.random(1000) < buyers) * rng.lognormal(3, 1, 1000), rng.standard_normal((1000, 3))]


@pytest.mark.parametrize("buyers", [0.1, 0.3, 0.45, 0.6])
def test_revenue_beside_other_columns_gets_its_plain_mean(buyers):
    tables = [revenue_table(seed, buyers) for seed in range(20)]
    scores = [(msf.robust_mean(X, target="mean").mean[0] - X[:, 0].mean()) / stats.sem(X[:, 0]) for X in tables]
    assert np.quantile(np.abs(scores), 0.8) < 0.5


@pytest.mark.parametrize("shift", [0, -99_999, 9999])
def test_revenue_under_the_default_target_is_zero_with_a_warning(shift):
    for seed in range(10):
        X = revenue_table(seed, 0.3)
        X[:150, 0] += shift
        fit = msf.robust_mean(X)
        assert abs(fit.mean[0]) < 20 and "sparse_columns" in codes(fit)


def test_a_round_reading_is_no_step():
    whole = np.repeat([699, 700, 701, 728, 729, 730], [30, 100, 30, 10, 20, 10])
    assert msf.robust_location(whole / 100).mean == pytest.approx(7)
    assert msf.robust_mean(np.c_[whole / 100, gaussian(200)]).mean[0] == pytest.approx(7, abs=0.002)


@pytest.mark.parametrize("n", [76, 1000])
def test_two_equal_groups_in_one_column_are_no_majority(n):
    tables = (gaussian((n, 3), seed) + 30 * np.outer(np.arange(n) % 2, [1, 0, 0]) for seed in range(10))
    assert not any(msf.robust_mean(X).model_ok for X in tables)


def test_the_plain_mean_of_one_price_and_zeros():
    x = np.repeat([0, 9.99], [90, 10])
    fit = msf.robust_location(x, target="mean")
    assert (fit.mean, fit.contamination) == pytest.approx((x.mean(), 0)) and fit.stderr == pytest.approx(
        stats.sem(x), rel=0.05
    )
    assert fit.model_ok and fit.inlier_proba(x).min() > 0.5


@pytest.mark.parametrize("zeros", [0.3, 0.7])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_table_of_amounts_gets_its_plain_means(zeros, missing):
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        clean = rng.lognormal([3, 1, 5], [1, 0.7, 0.05], (4000, 3)) * (rng.random((4000, 3)) > zeros)
        clean[rng.random(clean.shape) < missing] = np.nan
        X = rng.permutation(np.r_[clean, rng.normal(1e6, 1e4, (200, 3))])
        fit = msf.robust_mean(X, target="mean", nan_policy="omit")
        scores.append((fit.mean - np.nanmean(clean, axis=0)) / stats.sem(clean, nan_policy="omit"))
    assert np.quantile(np.abs(scores), 0.85) < 0.5


@pytest.mark.parametrize("law", [stats.expon(), stats.lognorm(0.7)], ids=lambda law: law.dist.name)
def test_a_tables_target_does_not_depend_on_the_count(law):
    target = msf.robust_mean(standard(law, (400_000, 3), 99)).mean
    for n in (200, 5000):
        fits = [msf.robust_mean(standard(law, (n, 3), seed)) for seed in range(40)]
        assert np.mean([np.abs(fit.mean - target) < 1.96 * fit.stderr for fit in fits]) > 0.87


@pytest.mark.parametrize("law", [stats.gamma(4), stats.t(5)], ids=lambda law: law.dist.name)
def test_rays_go_beside_noise_of_any_shape(law):
    x = shifted(standard(law, (3000, 60)), 0.25, 3 + np.random.default_rng(1).exponential(6, (750, 60)))
    assert np.quantile(np.abs(msf.robust_location(x).mean), 0.9) < 0.15


@pytest.mark.parametrize("width", [1.0, 1.5])
def test_a_long_tail_is_no_cloud_however_many_the_values(width):
    x = np.floor(np.random.default_rng(0).lognormal(2.8, width, (45_000, 40)))
    assert np.mean(msf.robust_location(x).contamination > 0.03) < 0.1


def test_windows_and_groups_take_the_target():
    x = standard(stats.expon(), 3000)
    assert_allclose(
        msf.robust_location(x, by=np.arange(3000) // 1000, target="mean").mean, x.reshape(3, -1).mean(axis=1)
    )
    assert_allclose(msf.rolling_location(x, 1000, step=999, target="mean").mean[1], x[:1000].mean())


@pytest.mark.parametrize("call", [msf.robust_mean, msf.robust_location, lambda x, **k: msf.rolling_location(x, 2, **k)])
def test_an_unknown_target_is_refused(call):
    with pytest.raises(ValueError, match="target must be one of 'huber', 'mean', not 'median'"):
        call([1.0, 2, 3], target="median")


@given(st.lists(st.integers(0, 30), min_size=2, max_size=5), st.sampled_from([10, 100, 1000]), st.booleans())
def test_decimal_readings_are_treated_as_whole_ones(counts, divisor, as_table):
    whole = 700 + np.repeat(np.arange(len(counts)), np.add(counts, 1))
    whole = np.c_[whole, whole[::-1], gaussian(len(whole))] if as_table else whole
    assert_allclose(msf.robust_mean(whole / divisor).mean * divisor, msf.robust_mean(whole).mean, atol=1e-4)


@pytest.mark.parametrize("apart", [5, 8, 30])
def test_two_equal_groups_are_no_majority(apart):
    fit = msf.robust_location(
        np.random.default_rng(0).permutation(shifted(gaussian((3000, 60)), 0.5, np.full(60, apart)))
    )
    assert fit.model_ok.mean() < 0.05 and "no_majority" in codes(fit)
