"""Shifted copies in many columns, whatever the shape of the rest."""

import numpy as np
import pytest
from helpers import error, gaussian, geometric_median, mahalanobis, quiet_fit, shifted, standard
from numpy.testing import assert_allclose
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._model import settings
from meanshift_fast._multivariate.sample import thinned
from meanshift_fast.datasets import NOISES, make_contaminated


@pytest.mark.parametrize("noise", NOISES[1:])
@pytest.mark.parametrize("cov", [None, 1.0])
def test_clean_rows_keep_their_mean_and_a_right_cov(noise, cov):
    X = make_contaminated(10_000, 5, contamination=0, noise=noise).X
    fit = msf.robust_mean(X, cov=cov, target="mean")
    assert error(fit, X.mean(axis=0)) < 0.01 and fit.contamination < 0.002
    assert fit.cov_source == ("given" if cov else "estimated")


@pytest.mark.parametrize("noise", NOISES[1:])
@pytest.mark.parametrize(("shift", "cov"), [(3.0, None), (3.0, 1.0), (6.0, None), (1e3, None), (1e4, None)])
def test_a_copy_is_removed(noise, shift, cov):
    fit = quiet_fit(make_contaminated(10_000, 8, shift=shift, noise=noise).X, cov=cov)
    assert error(fit) < 0.1 and fit.contamination == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("adversary", ["clusters", "two_sided", "near_and_far"])
def test_several_copies_are_removed(adversary):
    fit = quiet_fit(make_contaminated(10_000, 8, adversary=adversary, shift=7.0, noise="laplace").X)
    assert error(fit) < 0.08 and fit.contamination == pytest.approx(0.3, abs=0.01)


def test_a_wrong_cov_is_still_contradicted():
    with pytest.warns(msf.ModelWarning, match="contradict cov"):
        fit = msf.robust_mean(make_contaminated(5000, 4, shift=6.0, noise="gamma", cov=[1, 1, 1, 2]).X, cov=1.0)
    assert fit.cov.diagonal() == pytest.approx([1, 1, 1, 2], rel=0.1)


def test_the_gaussian_is_checked_even_when_vouched_for():
    with pytest.warns(msf.ModelWarning, match="not Gaussian"):
        assert error(msf.robust_mean(standard(stats.expon(), (5000, 3)), noise="gaussian", target="mean")) < 0.06


def test_the_main_group_is_fitted_on_all_rows():
    X = make_contaminated(400_000, 6, shift=3.5, noise="laplace").X
    fit = msf.robust_mean(X)
    assert fit.noise == "empirical" and error(fit) < 0.025 and fit.contamination == pytest.approx(0.3, abs=0.001)


@pytest.mark.parametrize("shape", [(25, 5), (200, 20), (499, 100), (500, 100), (2000, 100), (50, 1000)])
@pytest.mark.parametrize("cov", [None, 1.0])
def test_what_a_histogram_shows_is_not_missed(shape, cov):
    X = shifted(gaussian(shape), 0.32, 10 * np.eye(shape[1])[0])
    assert abs(quiet_fit(X, cov=cov).mean[0]) < 4 / np.sqrt(shape[0])


@pytest.mark.parametrize("shape", [(25, 5), (50, 10), (200, 20), (50, 300)])
def test_searched_noise_is_not_taken_for_a_group(shape):
    assert np.mean([quiet_fit(gaussian(shape, seed)).contamination > 0.1 for seed in range(60)]) <= 0.1


def test_a_stuck_sensor_goes():
    X = gaussian((3000, 3))
    X[:1200, 0] = -12
    fit = msf.robust_mean(X)
    assert error(fit) < 0.08 and fit.contamination == pytest.approx(0.4, abs=0.002)


def test_a_rounded_sum_of_columns_is_no_outlier():
    for decimals in (1, 2, 3):
        X = gaussian((200, 2))
        assert msf.robust_mean(np.c_[X, X.sum(axis=1)].round(decimals)).contamination < 0.03


def test_shifted_cells_are_named_and_robust_location_is_pointed_to():
    X = gaussian((30, 2000)) + 100 * (np.random.default_rng(1).random((30, 2000)) < 0.05)
    with pytest.warns(msf.ModelWarning, match="no majority of rows is clean.*robust_location"):
        assert abs(msf.robust_mean(X).mean.mean()) < 0.1


def natural_groups(n=3000, d=8, seed=0):
    """Five groups, each with a covariance of its own."""
    rng = np.random.default_rng(seed)
    roots = rng.standard_normal((5, d, d)) * np.geomspace(0.05, 0.7, d)[:, None]
    group = rng.choice(5, n, p=[0.35, 0.25, 0.2, 0.1, 0.1])
    return 2 * rng.standard_normal((5, d))[group] + np.einsum("ni,nij->nj", rng.standard_normal((n, d)), roots[group])


def test_most_tables_keep_their_own_groups():
    """One that lies far from all the others is a shifted group by any test, and goes."""
    fits = [quiet_fit(natural_groups(seed=seed)) for seed in range(40)]
    assert np.mean([fit.contamination < 0.1 for fit in fits]) >= 0.75
    assert np.mean([fit.contamination < 0.1 or not fit.model_ok for fit in fits]) >= 0.8


def test_tables_of_overlapping_groups_keep_them_or_warn():
    rng = np.random.default_rng(0)
    lost = []
    for _ in range(60):
        count, d = rng.integers(4, 9), rng.integers(3, 12)
        centres = rng.standard_normal((count, d)) * rng.uniform(3, 6) / (2 * d) ** 0.5
        fit = quiet_fit(centres[rng.integers(count, size=2000)] + rng.standard_normal((2000, d)))
        lost.append(fit.contamination > 0.1 and fit.model_ok)
    assert np.mean(lost) < 0.17


def test_a_copy_of_groups_mostly_goes_and_is_never_much_worse_than_the_mean():
    X = natural_groups()
    step = np.linalg.cholesky(np.cov(X.T)) @ np.full(8, 6 / np.sqrt(8))
    rows = shifted(X, 0.2, step)
    fits = [quiet_fit(np.random.default_rng(seed).permutation(rows), rng=seed) for seed in range(12)]
    errors = [mahalanobis(fit.mean - X[600:].mean(axis=0), np.cov(X.T)) for fit in fits]
    assert np.quantile(errors, 0.75) < 0.6 and max(errors) < 1.3  # the plain mean's is 1.2
    assert np.mean([fit.inlier_proba(rows[:600]) < 0.5 for fit in fits]) > 0.7


def test_wide_rows_keep_their_topics_and_lose_a_shifted_copy():
    rng = np.random.default_rng(0)
    topic = rng.integers(4, size=400)
    scales = rng.lognormal(0, 0.8, (4, 500))[topic] / np.sqrt(np.arange(1, 501))
    X = 0.15 * rng.standard_normal((4, 500))[topic] + scales * rng.standard_normal((400, 500))
    assert quiet_fit(X).contamination < 0.03
    rows, right = shifted(X, 0.15, 12), X[60:].mean(axis=0)
    assert error(quiet_fit(rows), right) < 0.25 * np.linalg.norm(geometric_median(rows) - right)


def test_lopsided_tails_that_follow_no_shape_give_a_soft_mean():
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, (4000, 5))
    X[:400] += rng.pareto(1.2, (400, 1)) * rng.uniform(0, 4, (400, 5))
    assert error(quiet_fit(X)) < 0.3 * np.linalg.norm(X.mean(axis=0))


def test_lopsided_tails_of_the_inliers_leave_the_answer_between_their_median_and_mean():
    X = standard(stats.lognorm(0.7), (20_000, 3))
    fit = msf.robust_mean(X)
    assert ((np.median(X, axis=0) < fit.mean) & (fit.mean < X.mean(axis=0))).all() and fit.contamination < 0.002


def test_thinning_keeps_rows_in_proportion_to_their_chances():
    chances = np.random.default_rng(0).random(10_000) ** 2
    kept = np.bincount(thinned(chances), minlength=10_000)
    for low in np.arange(0, 1, 0.1):
        chosen = (chances >= low) & (chances < low + 0.1)
        assert abs(kept[chosen].sum() - chances[chosen].sum()) <= 1


@pytest.mark.parametrize("seed", range(40))
def test_identical_rows_that_outnumber_the_rest_once_a_group_is_gone(seed):
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(rng.integers(12, 30), 4))
    X[: len(X) * 2 // 5] = X[0]
    X[-(len(X) // 3) :] += 10 ** rng.uniform(1, 3)
    fit = quiet_fit(X)
    assert np.abs(fit.mean).max() <= np.abs(X).max() and fit.inlier_proba(X).any()
    assert fit.contamination < 0.5 or not fit.model_ok


def test_a_column_that_is_constant_in_the_majority_alone_does_not_overflow():
    X = shifted(gaussian((200, 5)), 0.15, 6 * np.eye(5)[0])
    X[:110, 1] = -12
    assert np.isfinite(quiet_fit(X).stderr).all()


@pytest.mark.parametrize("cov", [None, 1.0])
def test_the_sampled_axis_leaves_no_bias(cov, monkeypatch):
    monkeypatch.setattr(settings.many_columns, "sample_rows", (128, 8192))
    X = shifted(gaussian((400_000, 16)), 0.3, 2.5)
    fit = msf.robust_mean(X, cov=cov)
    assert np.linalg.norm(fit.mean) < 1.8 * np.sqrt(16 / 280_000) and np.abs(fit.mean / fit.stderr).max() < 3.5


def test_a_few_wide_rows_with_wild_cells_of_their_own_all_stay():
    rng = np.random.default_rng(0)
    X = rng.choice([-1, 1], (20, 3000)) * rng.lognormal(0, 2, (20, 3000))
    assert quiet_fit(X).contamination < 0.01
    X[:3] += 1e9
    assert_allclose(quiet_fit(X).inlier_proba(X), np.arange(20) >= 3, atol=0.01)


@pytest.mark.parametrize("shape", [(100_000, 10), (30_000, 32)])
def test_a_cone_of_shifts_with_a_power_tail_goes_without_cov(shape):
    tables = (make_contaminated(*shape, adversary="heavy_tailed", rng=seed).X for seed in (1, 2))
    assert max(error(msf.robust_mean(X)) for X in tables) < 0.25


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize(("rate", "d"), [(0.1, 2), (0.1, 6), (0.1, 10), (0.02, 10), (0.02, 50)])
def test_the_zeros_of_sparse_counts_are_no_padding_and_their_ones_no_outliers(rate, d, share):
    X = np.random.default_rng(0).poisson(rate, (5000, d))
    fit = quiet_fit(shifted(X, share, 12 * np.eye(d)[0]))
    assert fit.mean.mean() == pytest.approx(rate, rel=0.1) and abs(fit.contamination - share) < 0.02


def test_one_wild_cell_in_a_constant_table_is_no_level():
    X = np.zeros((100, 2))
    X[0, 0] = 1e6
    assert not quiet_fit(X).mean.any()


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_of_yes_and_no_columns_goes_though_it_lies_between_their_levels(seed):
    rng = np.random.default_rng(seed)
    X = shifted(rng.random((3000, 12)) < 0.5, 0.2, 1.5 * rng.standard_normal(12))
    assert np.abs(quiet_fit(X).mean - 0.5).max() < 0.05


@pytest.mark.parametrize(
    "shares", [[0.05, 0.05, 0.15, 0.3, 0.45], stats.poisson.pmf(np.arange(14), 1)], ids=["ratings", "counts"]
)
def test_independent_columns_on_levels_keep_their_rows(shares):
    tables = (np.random.default_rng(seed).choice(len(shares), (3000, 3), p=shares) for seed in range(30))
    assert np.mean([quiet_fit(X).contamination for X in tables]) < 0.02
