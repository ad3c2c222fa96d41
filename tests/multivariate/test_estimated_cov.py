"""The covariance estimated together with the mean."""

import numpy as np
import pytest
from helpers import error, mahalanobis, noise, quiet_fit, random_covariance
from numpy.testing import assert_allclose

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated


@pytest.mark.parametrize("method", ["refined", "spectral"])
@pytest.mark.parametrize(("adversary", "share"), [("point", 0.21), ("point", 0.47), ("two_sided", 0.3), ("cloud", 0.3)])
def test_mean_and_covariance_after_any_linear_map(adversary, share, method):
    # Kurtosis vanishes at the first share, skewness nearly at the second, and both nearly for two-sided shifts.
    cov = random_covariance(8)
    X, _, outliers = make_contaminated(20_000, 8, contamination=share, adversary=adversary, cov=cov)
    fit = quiet_fit(X, method=method)
    assert fit.cov_source == "estimated"
    assert mahalanobis(fit.mean, cov) < 6 * noise(X, outliers)
    assert_allclose(np.linalg.eigvals(np.linalg.solve(cov, fit.cov)).real, 1, atol=0.16)


def test_the_covariance_of_clean_data_is_the_unbiased_one():
    X = make_contaminated(20_000, 4, contamination=0, cov=random_covariance(4)).X
    assert_allclose(msf.robust_mean(X, target="mean").cov, np.cov(X.T), rtol=1e-6)
    assert_allclose(np.linalg.eigvals(np.linalg.solve(np.cov(X.T), msf.robust_mean(X).cov)).real, 1, atol=0.005)


def test_a_weak_and_rare_shift_is_found_in_many_rows():
    """In most draws. The sample that is searched barely shows a shift of 1.6."""
    draws = (make_contaminated(300_000, 16, contamination=0.05, shift=2.0, rng=seed) for seed in range(5))
    assert np.median([error(quiet_fit(X, noise="gaussian")) / noise(X, outliers) for X, _, outliers in draws]) < 3


@pytest.mark.parametrize("shape", [(60, 10), (200, 20)])
def test_pursued_noise_is_not_taken_for_a_shift(shape):
    fits = [quiet_fit(np.random.default_rng(seed).standard_normal(shape)) for seed in range(40)]
    assert np.mean([fit.contamination > 0.05 for fit in fits]) <= 0.05


@pytest.mark.parametrize(
    ("n", "d", "source"),
    [
        (20, 1, "estimated"),
        (47, 2, "estimated"),
        (20, 6, "regularised"),
        (60, 30, "regularised"),
        (31, 30, "regularised"),
    ],
)
def test_small_data(n, d, source):
    ratios = []
    for seed in range(10):
        X, _, outliers = make_contaminated(n, d, contamination=0.2, shift=15.0, rng=seed)
        fit = quiet_fit(X)
        ratios.append(error(fit) / noise(X, outliers))
        assert fit.cov_source == source
        assert np.linalg.eigvalsh(fit.cov).min() > 0
    assert np.mean(ratios) < 1.25


def test_embeddings():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 400)) / np.sqrt(np.arange(1, 401)) @ np.linalg.qr(rng.standard_normal((400, 400)))[0]
    inliers = X[60:].copy()
    X[:60] += 7 / 20
    fit = msf.robust_mean(X)
    assert error(fit) < 1.1 * np.linalg.norm(inliers.mean(axis=0))
    assert_allclose(fit.cov.diagonal(), inliers.var(axis=0, ddof=1), rtol=0.02)
    assert_allclose(np.linalg.eigvalsh(fit.cov)[-1], np.linalg.eigvalsh(np.cov(inliers.T))[-1], rtol=0.15)
    assert_allclose(fit.stderr, inliers.std(axis=0) / np.sqrt(240), rtol=0.15)
    assert error(msf.robust_mean(X, cov=fit.cov, refit_cov=False), fit.mean) < 0.03
    assert fit.inlier_proba(X[:60]).max() < 0.5 < fit.inlier_proba(inliers).min()


def test_a_group_beside_heavy_tails_is_set_aside():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 30)) / np.sqrt(rng.chisquare(3, (8000, 1)) / 3)
    X[:2000] = rng.standard_normal((2000, 30)) + 1
    assert error(quiet_fit(X)) < 0.2


@pytest.mark.parametrize("cov", [None, 1.0])
@pytest.mark.parametrize("shape", [(5000, 1), (5000, 16), (100, 300)])
@pytest.mark.parametrize("distance", [0, 1.5, 6])
def test_padding_rows_are_set_aside_wherever_they_lie(distance, shape, cov):
    X = np.random.default_rng(0).normal(distance / np.sqrt(shape[1]), 1, shape).astype(np.float32)
    padded = len(X) // 5
    X[:padded] = 0
    fit = msf.robust_mean(X, cov=cov)
    # In one column, a pile that far out is cut off at a thin valley, and the last few inliers go with it.
    slack = 10 if (distance, shape[1]) == (6, 1) else 1
    assert error(fit, X[padded:].mean(axis=0)) < 0.05 * slack * np.linalg.norm(fit.stderr)
    assert fit.contamination == pytest.approx(0.2, abs=1e-3 * slack) and not fit.inlier_proba(X[:padded]).any()
    assert fit.cov.diagonal().mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("d", [2, 6])
def test_the_subspace_is_the_shifts_direction_in_the_users_units(d):
    X, _, outliers = make_contaminated(20_000, d, shift=4.0, cov=random_covariance(d))
    shift = X[outliers].mean(axis=0)
    assert abs(msf.robust_mean(X).subspace @ shift).item() > 0.999 * np.linalg.norm(shift)


@pytest.mark.parametrize("seed", [2, 4])
def test_skewed_inliers_are_not_cut_down_to_their_mode(seed):
    X, _, outliers = make_contaminated(10_000, 10, contamination=0.15, shift=5.0, rng=seed)
    X[~outliers] = (np.random.default_rng(seed + 6).gamma(4, size=(8500, 10)) - 4) / 2
    assert error(quiet_fit(X)) < 0.2
