"""The default method with a known covariance, and what it does when the model fails."""

import dataclasses
import gc
import pickle
import weakref

import numpy as np
import pytest
from helpers import error, gaussian, gaussian_with, geometric_median, noise, quiet_fit, with_a_tight_group
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast.datasets import ADVERSARIES, make_contaminated

both_covs = pytest.mark.parametrize("cov", [1.0, None])


@both_covs
@pytest.mark.parametrize("shape", [(50, 1), (500, 5), (20_000, 16), (200, 20)])
def test_clean_data_give_the_sample_mean(shape, cov):
    X = np.random.default_rng(1).normal(3, 1, shape)
    fit = msf.robust_mean(X, cov=cov)
    assert_allclose(fit.mean, X.mean(axis=0), atol=0.25 / np.sqrt(len(X)))
    if len(X) > 1000:
        assert_allclose(msf.robust_mean(X, cov=cov, target="mean").mean, X.mean(axis=0), atol=1e-10)
    assert fit.contamination < 1 / len(X) and fit.model_ok and len(fit.subspace) == 0


@pytest.mark.parametrize("method", ["refined", "spectral"])
def test_wide_rows_are_not_too_narrow_for_their_cov(method):
    fits = [msf.robust_mean(np.random.default_rng(i).normal(size=(40, 150)), cov=1.0, method=method) for i in range(12)]
    assert {fit.noise for fit in fits} == {"gaussian"}


@both_covs
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_each_adversary_leaves_little_more_than_the_oracles_error(adversary, cov):
    X, _, outliers = make_contaminated(10_000, 12, adversary=adversary, shift=5.0)
    fit = msf.robust_mean(X, cov=cov)
    assert error(fit) < 2.5 * noise(X, outliers)
    if adversary != "shell" or cov:  # without a covariance, shifts to all sides pass for heavy tails
        assert abs(fit.contamination - 0.3) < (0.01 if adversary in ("point", "near_and_far") else 0.12)


@both_covs
@pytest.mark.parametrize(("share", "shift"), [(0.45, 2.0), (0.49, 8.0), (0.49, 1000.0)])
def test_nearly_half_shifted(share, shift, cov):
    assert error(msf.robust_mean(make_contaminated(100_000, 4, contamination=share, shift=shift).X, cov=cov)) < 0.12


def test_the_error_keeps_falling():
    errors = [
        np.mean([error(msf.robust_mean(make_contaminated(n, 6, adversary="ray", rng=s).X, cov=1.0)) for s in range(3)])
        for n in (2000, 40_000, 800_000)
    ]
    assert errors[0] > 2 * errors[1] > 3 * errors[2]


def test_the_side_of_a_shift_of_one_is_not_guessed():
    """Only the skewness tells on which side the majority is, and in about one draw in sixteen it has the wrong sign."""
    tables = (make_contaminated(4000, 40, shift=1.0, rng=seed).X for seed in range(60))
    ratios = np.array([error(quiet_fit(X, cov=1.0)) / np.linalg.norm(X.mean(axis=0)) for X in tables])
    assert np.mean(ratios**2) < 1.01 and ratios.max() < 1.35


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_counts_in_any_unit_contradict_a_variance_of_zero(unit):
    X = np.random.default_rng(0).poisson(9, (500, 2)) * unit
    fit = quiet_fit(X, cov=[9 * unit**2, 0])
    assert fit.cov_source == "estimated" and "cov_contradicted" in [seen.code for seen in fit.diagnostics]


@both_covs
def test_probabilities_are_calibrated_on_new_rows(cov):
    X, _, outliers = make_contaminated(100_000, 5, shift=2.5)
    proba = msf.robust_mean(X[:50_000], cov=cov).inlier_proba(X[50_000:])
    for low in np.arange(0, 1, 0.2):
        chosen = (proba >= low) & (proba < low + 0.2)
        assert abs(proba[chosen].mean() - (~outliers[50_000:][chosen]).mean()) < 0.03


@both_covs
def test_far_rows_count_as_contamination_and_get_probability_zero(cov):
    X = make_contaminated(10_000, 3, contamination=0.2).X
    X[:1000] += 1e4
    fit = msf.robust_mean(X, cov=cov)
    assert not fit.inlier_proba(X[:1000]).any()
    assert fit.contamination == pytest.approx(0.1 + 0.9 * 0.2, abs=0.015)


@both_covs
def test_false_alarms_are_rare(cov):
    cases = [(adversary, d, share) for adversary in ("point", "cloud") for d in (1, 6) for share in (0, 0.1, 0.35)]
    alarms = [
        not quiet_fit(
            make_contaminated(2000, d, contamination=a, adversary=adversary, shift=4.0, rng=i).X, cov=cov
        ).model_ok
        for i, (adversary, d, a) in enumerate(cases * 50)
    ]
    assert np.mean(alarms) < 0.02


@both_covs
@pytest.mark.parametrize(("d", "share", "shift"), [(1, 0, 0.0), (1, 0.3, 2.0), (4, 0.3, 2.5), (4, 0.2, 8.0)])
def test_standard_errors_are_calibrated(d, share, shift, cov):
    samples = (make_contaminated(4000, d, contamination=share, shift=shift, rng=seed).X for seed in range(120 // d))
    scores = np.concatenate(
        [fit.mean / fit.stderr for fit in (quiet_fit(X, cov=cov, noise="gaussian") for X in samples)]
    )
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.25


def test_overlapping_halves_are_not_guessed_between():
    X = make_contaminated(4000, 1, contamination=0.47, shift=1.3).X
    with pytest.warns(msf.ModelWarning):
        fit = msf.robust_mean(X, cov=1.0)
    assert not fit.model_ok
    assert abs(fit.mean[0] - np.median(X)) < 0.03


def test_a_counted_majority_needs_no_binomial_margin():
    fits = [quiet_fit(make_contaminated(100, 3, contamination=0.42, shift=4.5, rng=s).X, cov=1.0) for s in range(20)]
    assert all(fit.model_ok and error(fit) < 0.6 for fit in fits)


def off_model(kind, n, d, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-(3**0.5), 3**0.5, (n, d)) if kind == "uniform" else rng.standard_normal((n, d))
    if kind == "student":
        X /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    X[: n // 6] = X[: n // 6] * {"tight": 0.3, "repeated": 0}.get(kind, 1) + 5 / np.sqrt(d)
    return np.round(X) if kind == "rounded" else X


@both_covs
@pytest.mark.parametrize("d", [1, 10])
@pytest.mark.parametrize("kind", ["uniform", "student", "tight", "repeated", "rounded"])
def test_a_failed_model_does_no_harm(kind, d, cov):
    X = off_model(kind, 5000, d, 0)
    assert error(quiet_fit(X, cov=cov)) < max(0.6 * np.linalg.norm(geometric_median(X)), 0.15)


@both_covs
@pytest.mark.parametrize("share", [0.15, 0.35])
@pytest.mark.parametrize("width", [0.01, 0.1, 0.3])
def test_a_tight_group_beside_gaussian_inliers_goes(width, share, cov):
    for seed in range(4):
        X = with_a_tight_group(gaussian((5000, 16), seed), share, width)
        assert error(quiet_fit(X, cov=cov), X[round(share * 5000) :].mean(axis=0)) < 0.08


def test_the_fields_describe_inliers_that_are_not_gaussian():
    X = off_model("uniform", 100_000, 2, 0)
    fit = msf.robust_mean(X)
    assert fit.contamination == pytest.approx(1 / 6, abs=0.01)
    assert (fit.inlier_proba(X).round() == (np.arange(100_000) >= 16_666)).mean() > 0.99
    assert_allclose(fit.cov, np.eye(2), atol=0.05)
    assert error(fit) < 5 * np.linalg.norm(fit.stderr) < 0.04


@pytest.mark.parametrize("scale", [0.01, 0.7, 1.4, 100])
@pytest.mark.parametrize("d", [1, 8])
def test_a_wrong_cov_is_refitted_or_refused(scale, d):
    X = make_contaminated(10_000, d, contamination=0.15, shift=5.0, cov=scale**2).X
    with pytest.warns(msf.ModelWarning, match=r"contradict cov.*deviation is [\d.]+ times.*estimated instead"):
        fit = msf.robust_mean(X, cov=1.0)
    assert (fit.cov_source, fit.model_ok) == ("estimated", False)
    assert error(fit) < 0.07 * scale
    assert_allclose(fit.cov.diagonal(), scale**2, rtol=0.08)
    with pytest.raises(ValueError, match="contradict cov"):
        msf.robust_mean(X, cov=1.0, refit_cov=False)


@pytest.mark.parametrize(("adversary", "shape", "shift"), [("shell", (5000, 20), 5.0), ("point", (200, 500), 20.0)])
def test_a_right_cov_is_not_contradicted_by_awkward_shifts(adversary, shape, shift):
    for seed in range(12):
        X = make_contaminated(*shape, contamination=0.25, adversary=adversary, shift=shift, rng=seed).X
        assert msf.robust_mean(X, cov=1.0, refit_cov=False).contamination == pytest.approx(0.25, abs=0.15)


@pytest.mark.parametrize("options", [{}, {"cov": 1.0}, {"cov": 1.0, "method": "spectral"}])
@pytest.mark.parametrize("shape", [(5000, 3), (40, 3000)])
def test_the_result_is_frozen_small_and_independent_of_the_data(shape, options):
    X = make_contaminated(*shape, shift=100.0, contamination=0.2).X
    fit, data, probe = msf.robust_mean(X, **options), weakref.ref(X), X[:9].copy()
    stored = pickle.dumps(fit)
    assert len(stored) < X.nbytes / 3
    del X
    gc.collect()
    assert data() is None
    assert_array_equal(pickle.loads(stored).inlier_proba(probe), fit.inlier_proba(probe))
    assert len(repr(fit)) < 200
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.mean = 0


def test_near_groups_without_a_majority_give_an_answer_near_the_median():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(6000) + np.repeat([0, 1.4, 7], [2900, 2700, 400])
    with pytest.warns(msf.ModelWarning):
        fit = msf.robust_mean(x, cov=1.0)
    assert abs(fit.mean[0] - np.median(x)) < 0.12


def test_a_slightly_small_cov_does_not_cut_up_the_majority():
    X, _, outliers = make_contaminated(5000, 16, contamination=0.15, shift=5.0, cov=1.08)
    fit = quiet_fit(X, cov=1.0)
    assert error(fit, X[~outliers].mean(axis=0)) < 0.03 and fit.contamination == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize("options", [{"cov": 1.0}, {"noise": "gaussian"}], ids=str)
def test_shifts_that_grow_with_the_errors_do_not_discredit_the_noise(options):
    for seed in range(4):
        errors = np.random.default_rng(seed).uniform(0.5, 2, 50_000)
        assert (
            error(msf.robust_mean(gaussian_with("ray", 50_000, 3, seed) * errors[:, None], errors=errors, **options))
            < 0.15
        )


def test_a_repeated_column_is_no_sign_of_other_noise():
    for seed in range(4):
        assert abs(msf.robust_mean(gaussian_with("ray", 20_000, 1, seed) * [1, 2], noise="gaussian").mean[0]) < 0.15


def test_cells_in_more_columns_than_there_are_atoms():
    X = gaussian((50_000, 20))
    X[np.arange(15_000), np.arange(15_000) % 20] += 3
    assert error(msf.robust_mean(X, cov=1.0)) < 0.05


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_a_true_scale_stands_beside_a_bare_majority():
    x = gaussian((5000, 40))
    x[:2350] += np.random.default_rng(1).uniform(2, 6, (2350, 40))
    fit = msf.robust_location(x, scale=1.0)
    assert np.median(np.abs(fit.mean)) < 0.3 and fit.model_ok.mean() > 0.85


@pytest.mark.parametrize(
    "options", [{"noise": "gaussian"}, {"cov": np.diag([1, 1, 1, 0.0]) + 0.1 * np.outer(*[[1, 1, 1, 0]] * 2)}]
)
def test_huge_sentinels_in_a_constant_column_overflow_nothing(options):
    for seed in range(20):
        X = np.c_[gaussian((200, 3), seed), 1e30 * (np.random.default_rng(seed).random(200) < 0.02)]
        X[:20, 0] += 4
        assert np.abs(quiet_fit(X, **options).mean[:3]).max() < 0.7
