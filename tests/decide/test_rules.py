"""Each rule of the decision, with a case that is right with it and wrong without it."""

import math

import numpy as np
import pytest
from helpers import codes, error, gaussian, quiet_fit, shifted, standard, with_a_tight_group
from scipy import stats

from meanshift_fast._decide import any_shape, given_cov, procedure, trial
from meanshift_fast._native import mixture_score
from meanshift_fast._model import mixture
from meanshift_fast._reduce import columns, pilot
from meanshift_fast._search import divisions, groups, likeness
from meanshift_fast._search import gaussian as gaussian_search
from meanshift_fast.datasets import make_contaminated

RULES = {}


def rule(module, name, without):
    """The decorated function says whether its case comes out right."""
    return lambda is_right: RULES.setdefault(f"{name}: {is_right.__name__}", (module, name, without, is_right))


def nothing(*arguments):
    return ()


def rng(seed=0):
    return np.random.default_rng(seed)


def with_columns(first, n, d, law=None, seed=1):
    return np.c_[first, gaussian((n, d - 1), seed) if law is None else standard(law, (n, d - 1), seed)]


@rule(trial, "_columns_are_gaussian", nothing)
def slightly_skewed_columns_are_not_called_gaussian():
    return quiet_fit(standard(stats.gamma(100), (1500, 60))).noise == "empirical"


@rule(trial, "_no_column_is_shifted", nothing)
def a_column_that_pursuit_misses():
    return abs(quiet_fit(shifted(gaussian((600, 100)), 0.45, 10 * np.eye(100)[0])).mean[0]) < 0.3


@rule(trial, "_clouds_are_not_tails", nothing)
def elliptical_tails_are_no_contamination():
    X = gaussian((1500, 20)) / np.sqrt(rng(1).chisquare(40, (1500, 1)) / 40)
    return quiet_fit(X).contamination < 0.02


@rule(trial, "TAIL_CHANCE", math.inf)
def many_small_groups_that_lean_one_way_are_no_tail():
    return error(quiet_fit(make_contaminated(10_000, 10, adversary="many_clusters").X)) < 0.1


@rule(trial, "TAIL_EVIDENCE", math.inf)
def one_column_of_many_small_groups_does_not_rule_out_the_mixture():
    return error(quiet_fit(make_contaminated(10_000, 12, adversary="many_clusters", shift=5.0, rng=9).X)) < 0.1


@rule(trial, "_lines_agree", nothing)
def one_skewed_direction_is_no_copy():
    turn = np.linalg.qr(gaussian((10, 10), 2))[0]
    return error(quiet_fit(with_columns(standard(stats.gamma(12), 10_000), 10_000, 10) @ turn)) < 0.08


@rule(trial, "_majority", nothing)
def two_equal_groups_are_said_to_be_that():
    return not quiet_fit(
        shifted(gaussian((3000, 4)), 0.5, 40) + 15 * (np.arange(3000) % 2)[:, None] * [1, -1, 0, 0]
    ).model_ok


@rule(trial, "CLEAR_MAJORITY", 0.5)
def a_bare_majority_beside_a_group_of_another_shape():
    X = gaussian((4000, 6))
    X[:1920] = X[:1920] * [1, 3, 0.3, 1, 2, 1] + [7, 0, 0, 0, 0, 0]
    return not quiet_fit(X).model_ok


@rule(given_cov, "prefers_another", lambda *arguments: False)
def a_small_cov_does_not_cut_up_the_majority():
    return error(quiet_fit(make_contaminated(5000, 2, contamination=0, cov=[1.5, 1]).X, cov=1.0)) < 0.05


@rule(trial.Verdict, "is_about_shape", False)
def shifts_along_all_columns_do_not_contradict_a_right_cov():
    X = gaussian((20_000, 32))
    X[np.arange(6000), rng(1).integers(32, size=6000)] += 4
    return error(quiet_fit(X, cov=1.0)) < 0.12


@rule(procedure, "share_with_wild_cells", lambda *arguments: 0.0)
def shifted_cells_leave_no_clean_row():
    return abs(quiet_fit(gaussian((30, 500)) + 100 * (rng(1).random((30, 500)) < 0.05)).mean.mean()) < 0.2


@rule(procedure, "with_leftover_doubt", lambda fit, *arguments: fit)
def a_group_too_weak_to_pay_for_the_search_widens_the_error():
    fits = (quiet_fit(shifted(gaussian((200, 20), seed), 0.2, 3.2 * np.eye(20)[0])) for seed in range(20))
    return np.mean([fit.model_ok and fit.mean[0] > 3 * fit.stderr[0] for fit in fits]) < 0.2


@rule(columns, "WILD_EXCESS", 0)
def heavy_tails_are_not_shifted_cells():
    return "shifted_cells" not in codes(quiet_fit(rng().standard_t(2, (60, 200))))


@rule(gaussian_search, "_sample_suffices", lambda *arguments: True)
def overlapping_groups_need_all_rows():
    return error(quiet_fit(make_contaminated(1_500_000, 16, shift=2.2, contamination=0.2).X, noise="gaussian")) < 0.009


@rule(mixture_score, "OVERLAPPING", 0.0)
def a_few_far_rows_do_not_pay_for_cutting_up_the_majority():
    fits = (quiet_fit(shifted(gaussian((200, 20), seed), 0.05, 7 * np.eye(20)[0])) for seed in range(40))
    return sum(fit.contamination > 0.15 for fit in fits) <= 1


@rule(pilot, "COMPACT", math.inf)
def far_rows_do_not_whiten():
    X = make_contaminated(5000, 4, contamination=0.2).X
    X[:1000] += 1e8 * rng(1).standard_normal((1000, 4))
    return quiet_fit(X).noise == "gaussian" and error(quiet_fit(X)) < 0.1


@rule(divisions, "LEAST_HALF_STEPS", 0.0)
def a_coded_column_is_not_a_shift():
    return abs(quiet_fit(with_columns(rng().random(4000) < 0.3, 4000, 4, stats.laplace())).mean[0] - 0.3) < 0.03


@rule(divisions, "FEW_ROWS_CHARGE", 0.0)
def a_few_rows_show_groups_by_chance():
    return np.mean([quiet_fit(gaussian((25, 5), seed)).contamination > 0.1 for seed in range(80)]) < 0.06


def two_kinds(share, distance, widths, n=4000):
    """Laplace rows, and a group with other widths in the columns across its shift."""
    X = standard(stats.laplace(), (n, len(widths) + 1))
    X[: round(share * n), 1:] *= widths
    return shifted(X, share, distance * np.eye(X.shape[1])[0])


@rule(likeness, "UNLIKENESS", 100.0)
def a_near_group_of_another_shape_is_the_inliers_own():
    return quiet_fit(two_kinds(0.3, 6, [0.1, 0.1, 3])).contamination < 0.02


@rule(likeness, "DISTANCE_POWER", 0.0)
def a_far_group_goes_whatever_it_looks_like():
    return error(quiet_fit(two_kinds(0.3, 50, [0.1, 0.1, 3]))) < 0.08


@rule(groups, "_rest_is_gaussian", nothing)
def gaussian_inliers_have_no_groups_of_their_own():
    return error(quiet_fit(with_a_tight_group(gaussian((3000, 8)), 0.35))) < 0.12


def skewed_rows_keep_a_tight_group(n):
    draws = (with_a_tight_group(standard(stats.gamma(35), (n, 4), seed), 0.35) for seed in range(20))
    return np.mean([quiet_fit(X).contamination < 0.05 for X in draws]) > 0.65


@rule(groups, "GAUSSIAN_WITHIN", trial.SHAPE_EVIDENCE)
def a_slightly_skewed_rest_keeps_its_group():
    return skewed_rows_keep_a_tight_group(600)


@rule(groups, "GAUSSIAN_ROWS", 0)
def a_few_rows_cannot_be_vouched_for():
    return skewed_rows_keep_a_tight_group(150)


@rule(groups, "CLEAR_MAJORITY", 0.5)
def a_bare_gaussian_majority_keeps_its_group():
    return quiet_fit(with_a_tight_group(gaussian((3000, 8)), 0.46)).contamination < 0.05


@rule(groups, "DOUBTFUL", 1.0)
def a_group_that_may_be_a_copy_gives_the_median():
    return any(
        "doubtful_group" in codes(fit) and abs(fit.mean[0] - np.median(X[:, 0])) < 0.01
        for X in (two_kinds(0.3, 6, [width, 1, 1]) for width in (1.8, 2.0, 2.3, 2.6))
        for fit in [quiet_fit(X)]
    )


@rule(groups, "VALLEY", 2.0)
def a_plateau_beside_the_bulk_is_not_a_copy():
    first = np.r_[gaussian(2000), rng(2).uniform(0, 9, 1400) + gaussian(1400, 3)]
    return quiet_fit(with_columns(first, 3400, 5, stats.expon())).contamination < 0.02


@rule(groups, "_rest_is_lumpy", lambda *arguments: False)
def among_columns_that_fit_no_shape_a_lump_is_one_more():
    comb = (rng(2).integers(9, size=10_000) ** 1.5 + 0.3 * rng(3).random(10_000)) * rng(4).choice([-1, 1], 10_000)
    X = np.c_[shifted(gaussian(10_000), 0.25, 3.0), comb, standard(stats.expon(), (10_000, 2), 5)]
    return abs(quiet_fit(X).mean[0] - 0.7) < 0.1


@rule(groups, "PLAINLY_FAR", 0.0)
def among_many_groups_distance_is_no_reason_to_go():
    X = 0.5 * gaussian((3000, 12)) + 2 * gaussian((7, 12), 1)[rng(2).integers(7, size=3000)]
    return quiet_fit(X).contamination < 0.05


@rule(groups, "LINES_TRIED", 0)
def groups_need_more_than_the_principal_axis():
    X = standard(stats.laplace(), (4000, 6)) @ np.linalg.cholesky(0.2 * np.eye(6) + 0.8).T
    return error(quiet_fit(shifted(X, 0.2, np.array([2.0, -2, 2, -2, 2, -2])))) < 0.12


@rule(any_shape, "NEGLIGIBLE_OVERLAP", 1.0)
def all_rows_make_up_for_an_axis_found_on_a_sample():
    return error(quiet_fit(make_contaminated(500_000, 32, noise="student").X)) < 0.018


@rule(any_shape, "KNEE", 1e30)
def diffuse_outliers_pull_less():
    X = rng().standard_t(4, (4000, 5))
    X[:400] += rng(1).exponential(4, (400, 1)) * rng(2).uniform(0, 2, (400, 5))
    return error(quiet_fit(X)) < 0.45


@rule(any_shape, "HARMLESS_PULL", -1.0)
def a_small_pull_leaves_the_plain_mean():
    X = standard(stats.laplace(), (3000, 3))
    return error(quiet_fit(X), X.mean(axis=0)) < 1e-10


@rule(any_shape, "TAIL_AGREEMENT", -1.0)
def tails_that_follow_a_shape_count_in_full():
    return error(quiet_fit(standard(stats.lognorm(0.7), (20_000, 3)))) < 0.04


@pytest.mark.parametrize("name", RULES)
def test_the_rule_is_needed(name, monkeypatch):
    module, attribute, without, is_right = RULES[name]
    assert is_right(), "wrong with the rule"
    monkeypatch.setattr(module, attribute, without)
    assert not is_right(), "right without the rule"


def test_a_spent_budget_and_a_fit_that_stops_short_are_reported(monkeypatch):
    monkeypatch.setattr(mixture, "LEAST_WORK", 5e4)
    monkeypatch.setattr(mixture, "WORK_PER_VALUE", 0)
    fit = quiet_fit(make_contaminated(5000, 4, shift=3.0).X, cov=1.0)
    spent = fit.diagnostics[codes(fit).index("budget_spent")]
    assert spent.statistic > spent.threshold == 5e4 and "not_converged" in codes(fit) and fit.model_ok


def test_a_failed_lapack_call_is_counted():
    points = mixture.Points(gaussian((2, 50)), np.zeros(50), np.ones(50), 0)
    problem = mixture.Problem(points, 0.5, True, np.diag([9.0, -1]))  # a bound that is not positive definite
    fitted = gaussian_search.Gaussian(None, None, None, problem, problem.single(), None, None)
    assert problem.budget.lapack_failures > 0 and "lapack_failed" in [seen.code for seen in fitted.effort()]
