"""Algorithm 1 as published."""

import numpy as np
import pytest
from helpers import error
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._data.rows import ArrayRows
from meanshift_fast._paper import tails
from meanshift_fast._paper.schedule import lepskii_choice, rows_to_resolve
from meanshift_fast.datasets import make_contaminated

# Small enough constants that d = 24 passes through both phases.
BOTH_PHASES = {"phase1_dimension": 0.005, "phase1_threshold": 4.0, "phase2_threshold": 0.1, "phase1_rows": 50.0}


def paper(X, *args, **constants):
    return msf.robust_mean(X, cov=1.0, method="spectral", schedule=msf.PaperSchedule(*args, **constants))


@pytest.fixture(scope="module")
def clusters():
    return make_contaminated(200_000, 24, adversary="clusters", contamination=0.4, shift=3.0).X


def test_both_phases_run_with_the_published_formulas(clusters):
    fit = paper(clusters, 0.6, **BOTH_PHASES)
    first, second = fit.rounds[:2]
    assert (first.dimension, first.beta) == (24, pytest.approx(np.sqrt(np.log(24))))
    assert first.threshold == pytest.approx(4 * (0.6 / np.log(24)) ** 2)
    assert second.dimension == (first.eigenvalues > first.threshold).sum() < 24
    assert (second.beta, second.threshold) == (0.6, pytest.approx(0.1 * 0.6 / np.sqrt(second.dimension)))
    assert error(fit) < 0.6 * np.linalg.norm(clusters.mean(axis=0))


def test_each_round_takes_fresh_rows(clusters, monkeypatch):
    taken, take = [], ArrayRows.take
    monkeypatch.setattr(ArrayRows, "take", lambda rows, indices: taken.append(indices) or take(rows, indices))
    rounds = paper(clusters, 0.6, **BOTH_PHASES).rounds
    used = np.concatenate(taken[-len(rounds) - 1 :])
    assert len(np.unique(used)) == len(used) > 30_000


def test_the_full_cover_recovers_a_mean():
    assert error(paper(make_contaminated(200_000, 4, mean=5.0).X, 0.5), 5.0) < 0.15


def test_too_few_rows_are_refused_with_the_number_needed():
    needed = 100 * 2 + 100 * 2**4
    with pytest.raises(ValueError, match=f"at least {needed} rows, and there are 1000"):
        paper(make_contaminated(1000, 2).X, 0.5)
    with pytest.raises(ValueError, match=r"at least 1\.\d+e\+\d+ rows"):
        paper(make_contaminated(1000, 2).X, 0.01)


def test_too_large_a_cover_is_refused_with_its_size():
    with pytest.raises(ValueError, match="needs 256 directions"):
        paper(make_contaminated(5000, 4).X, 0.5, max_cover=100)


def test_lepskii_takes_the_first_estimate_that_agrees_with_all_later_ones():
    log_radii = np.log([0.1, 1, 10, 100])
    assert lepskii_choice(np.array([[0.0], [1.0], [9.0], [-90.0]]), log_radii) == 0
    assert lepskii_choice(np.array([[5.0], [1.0], [9.0], [-90.0]]), log_radii) == 1
    assert lepskii_choice(np.array([[0.0], [0.0], [0.0], [105.0]]), log_radii) == 2
    assert lepskii_choice(np.array([[0.0], [1e100]]), [0.0, 1e6]) == 0


@pytest.mark.parametrize("bound", [None, 0.497])
def test_contamination_nearer_to_one_half(bound):
    X = make_contaminated(400_000, 2, contamination=0.495, shift=50.0).X
    assert error(paper(X, 0.5, bound)) < 0.1


@pytest.mark.parametrize("constants", [{"epsilon": 0}, {"max_contamination": 0.5}, {"phase2_rows": -1}])
def test_constants_are_checked(constants):
    with pytest.raises(ValueError, match=next(iter(constants))):
        msf.PaperSchedule(**{"epsilon": 0.5} | constants)


def test_the_default_constants_reach_epsilon_or_name_the_rows_needed():
    X = np.random.default_rng(0).standard_normal((600_000, 32), np.float32)
    X[:180_000, 0] += 2
    with pytest.raises(ValueError, match=r"at least \d+ rows, and there are 200000"):
        paper(X[::3], 0.5)
    fit = paper(X, 0.5)
    assert error(fit) < 0.25 and abs(fit.subspace[0, 0]) > 0.9


def test_the_published_threshold_discards_a_real_shift_and_says_so():
    X = make_contaminated(200_000, 32, shift=2.0).X
    with pytest.warns(msf.ModelWarning, match="dropped a direction"):
        fit = msf.robust_mean(X, cov=1.0, method="spectral", schedule=msf.PaperSchedule.published(0.5))
    assert fit.rounds[0].threshold == pytest.approx(36 * 0.5 / np.sqrt(32)) and len(fit.subspace) == 0


@pytest.mark.parametrize(("k", "beta"), [(8, 0.5), (30, 2.0)])
def test_noise_reaches_the_threshold_at_the_rows_computed(k, beta):
    X = np.random.default_rng(0).standard_normal((rows_to_resolve(k, beta, 0.1), k))
    assert 0.06 < np.linalg.eigvalsh(msf.reweighted_moment(X, beta=beta))[-1] < 0.13


def test_a_schedule_is_never_ignored():
    schedule = msf.PaperSchedule(0.5)
    with pytest.raises(ValueError, match="needs at least"):
        msf.robust_mean(np.random.default_rng(0).standard_normal((30, 40)), method="spectral", schedule=schedule)
    with pytest.raises(ValueError, match="schedule cannot run"):
        msf.robust_mean(np.ones((9000, 2)), method="spectral", schedule=schedule)
    X = make_contaminated(100_000, 3, noise="uniform").X
    with pytest.warns(msf.ModelWarning, match="not Gaussian"):
        msf.robust_mean(X, method="spectral", schedule=schedule)


@pytest.mark.parametrize("method", ["refined", "spectral"])
def test_wide_clean_rows_with_the_right_cov_all_stay(method):
    X = np.random.default_rng(0).standard_normal((50, 200_000))
    fit = msf.robust_mean(X, cov=1.0, method=method)
    assert fit.contamination == 0 and fit.inlier_proba(X).all()
    assert error(fit, X.mean(axis=0)) < (1e-6 if method == "refined" else 0.1 * error(fit))


@pytest.mark.parametrize("dof", [1, 7])
def test_far_is_a_quantile_of_chi_square(dof):
    assert tails.far_distance(dof, 500) == pytest.approx(stats.chi2(dof).isf(tails.FAR_PROBABILITY / 500))
