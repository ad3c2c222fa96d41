"""The paper's formulas against their mathematics, and the calibrated pipeline."""

import numpy as np
import pytest
from helpers import error, mahalanobis, noise, quiet_fit, random_covariance
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import meanshift_fast as msf
from meanshift_fast._data.rows import ArrayRows
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._paper import cover, deconvolve
from meanshift_fast._paper.shell import good_event_norm
from meanshift_fast._paper.warm_start import warm_start
from meanshift_fast.datasets import ADVERSARIES, make_contaminated


def spectral(X, **options):
    return msf.robust_mean(X, **{"cov": 1.0, "method": "spectral"} | options)


def equation_1(X, beta):
    n, k = X.shape
    b = beta * np.sqrt(k)
    c, w = 1 + 2 / b, np.exp(-(X**2).sum(axis=1) / b)
    return c ** (k / 2 + 2) / n * (X.T * w @ X - w.sum() * np.eye(k) / c)


@pytest.mark.parametrize("d", [1, 5, 40, 100])
def test_the_moment_is_equation_1(d):
    X = make_contaminated(3000, d).X
    assert_allclose(msf.reweighted_moment(X + 2, beta=2.0, center=2, truncate=False), equation_1(X, 2), atol=1e-12)


@pytest.mark.parametrize("z", [(0, 0), (1, -0.5), (3, 1)])
def test_lemma_2_3_by_quadrature(z):
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    z, beta = np.array(z, float), 3.0
    expectation = sum(
        u * v * msf.reweighted_moment([z + np.array([s, t])], beta=beta, truncate=False)
        for s, u in zip(nodes, weights, strict=True)
        for t, v in zip(nodes, weights, strict=True)
    ) / (2 * np.pi)
    assert_allclose(expectation, np.outer(z, z) * np.exp(-z @ z / (beta * np.sqrt(2) + 2)), atol=1e-8)


@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_the_trace_is_bounded_whatever_the_shifts(adversary):
    b = 1.5 * np.sqrt(16)
    X = make_contaminated(50_000, 16, contamination=0.49, adversary=adversary, shift=np.sqrt(b + 2)).X
    # t exp(-t / (b + 2)) is at most (b + 2) / e, which shifts of this length attain.
    assert np.trace(msf.reweighted_moment(X, beta=1.5)) < 0.49 * (b + 2) / np.e + 0.2


def test_lemma_2_9_the_mean_is_small_where_the_moment_is():
    mean = np.array([0.8, -0.5, 0.3, 0, 0, 0])
    X = make_contaminated(400_000, 6, contamination=0.4, adversary="clusters", mean=mean).X
    values, vectors = np.linalg.eigh(msf.reweighted_moment(X, beta=2.0))
    damping = 0.6 * np.exp(-mean @ mean / (2 * np.sqrt(6) + 2))
    for size in range(1, 7):
        assert damping * np.sum((mean @ vectors[:, :size]) ** 2) <= values[size - 1] + 0.01


def test_truncation_drops_exactly_the_rows_outside_the_good_event():
    X = np.random.default_rng(0).standard_normal((500, 400))
    cut = 400 - 2 * np.sqrt(400 * 4 * np.log(500))
    X[:3] *= np.sqrt(np.array([0, 0.999, 1.001]) * cut / (X[:3] ** 2).sum(axis=1))[:, None]
    assert_allclose(msf.reweighted_moment(X, beta=3.0), equation_1(X[2:], 3) * 498 / 500, atol=1e-10)
    assert stats.chi2(400).cdf(good_event_norm(400, 500)) < 500.0**-4


def test_deconvolution_maximises_its_integral():
    x = make_contaminated(3000, 1, shift=2.5).X[:, 0]
    T = np.sqrt(deconvolve.SHARP_FREQUENCY * np.log(len(x)))

    def negative(t):
        return -integrate.quad(lambda w: np.cos(w * (x - t)).mean() * np.exp(w**2 / 2) * (1 - (w / T) ** 2), 0, T)[0]

    exact = optimize.minimize_scalar(negative, bounds=(-0.5, 0.5), options={"xatol": 1e-7}).x
    assert abs(msf.deconvolve_mean(x) - exact) < 1e-3
    assert_allclose(msf.deconvolve_mean(3 * x + 7, scale=3), 3 * msf.deconvolve_mean(x) + 7)


@pytest.mark.parametrize("shift", [4.0, 100.0])
def test_a_49_percent_minority_never_wins(shift):
    for seed in range(8):
        X = make_contaminated(100_000, 1, contamination=0.49, shift=shift, rng=seed).X
        assert abs(msf.deconvolve_mean(X)) < 0.15
        assert error(quiet_fit(X, cov=1.0, method="spectral")) < 0.15


@pytest.mark.parametrize("d", [2, 50, 500])
def test_the_warm_start_error_does_not_grow_with_dimension(d):
    X = make_contaminated(4000, d, contamination=0.45, shift=1000.0).X
    assert np.linalg.norm(warm_start(ArrayRows(X), X, Whitening.identity(d), np.random.default_rng(0)).center) < 2


def test_the_majority_is_decided_on_all_rows():
    X, _, outliers = make_contaminated(20_000, 3, contamination=0.49, shift=100.0)
    misleading = np.vstack([X[outliers][:540], X[~outliers][:460]])
    start = warm_start(ArrayRows(X), misleading, Whitening.identity(3), np.random.default_rng(0))
    assert np.linalg.norm(start.center) < 1


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_the_cover_is_one(k):
    directions = cover.full_cover(k)
    probes = np.random.default_rng(0).standard_normal((3000, k))
    cosines = np.abs(probes @ directions.T).max(axis=1) / np.linalg.norm(probes, axis=1)
    assert len(directions) == cover.cover_size(k)
    assert (2 - 2 * cosines).max() <= 0.25


def test_proposition_2_1_the_linear_program_at_most_quadruples_the_error():
    rng = np.random.default_rng(0)
    directions, mean = cover.full_cover(3), rng.standard_normal(3)
    estimates = directions @ mean + rng.choice([-0.1, 0.1], len(directions))
    point = cover.minimax_point(directions, estimates)
    assert np.abs(directions @ point - estimates).max() <= 0.1 + 1e-9
    assert np.linalg.norm(point - mean) <= 0.4


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_noise_seldom_crosses_the_edge():
    shapes = [(2000, 5), (2000, 100), (300, 200), (100, 400)] * 10
    kept = [len(spectral(np.random.default_rng(i).standard_normal(s)).subspace) for i, s in enumerate(shapes)]
    assert np.count_nonzero(kept) <= 1


@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_accuracy(adversary):
    assert error(spectral(make_contaminated(40_000, 16, adversary=adversary, shift=4.0).X)) < 0.2


def test_the_error_falls_as_rows_are_added():
    errors = [
        np.mean([error(spectral(make_contaminated(n, 8, rng=seed).X)) for seed in range(4)])
        for n in (1000, 16_000, 256_000)
    ]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_the_result_describes_the_rounds_and_the_subspace():
    X, _, outliers = make_contaminated(50_000, 12, shift=3.0)
    fit = spectral(X)
    shift = X[outliers].mean(axis=0)
    assert abs(fit.subspace @ shift).item() > 0.99 * np.linalg.norm(shift)
    first = fit.rounds[0]
    assert (first.dimension, first.beta) == (12, pytest.approx(3.0))
    assert first.eigenvalues[0] > first.threshold > first.eigenvalues[1]
    assert_allclose(fit.cov, np.eye(12))
    assert fit.contamination == pytest.approx(1 - fit.inlier_proba(X).mean())


@pytest.mark.parametrize("method", ["spectral", "refined"])
def test_each_form_of_cov(method):
    cov = random_covariance(5)
    X, _, outliers = make_contaminated(20_000, 5, cov=cov)
    fit = msf.robust_mean(X, cov=cov, method=method)
    assert mahalanobis(fit.mean, cov) < 4 * noise(X, outliers)
    assert_allclose(
        msf.robust_mean(X, cov=stats.Covariance.from_precision(np.linalg.inv(cov)), method=method).mean,
        fit.mean,
        atol=1e-3,
    )

    X = make_contaminated(5000, 3, cov=4.0).X
    forms = [4, [4, 4, 4], 4 * np.eye(3), stats.Covariance.from_diagonal([4, 4, 4])]
    assert np.ptp([msf.robust_mean(X, cov=form, method=method).mean for form in forms], axis=0).max() == 0


def test_standard_errors_on_clean_data():
    fits = [spectral(np.random.default_rng(seed).standard_normal((2000, 1 + seed % 2 * 4))) for seed in range(100)]
    assert 0.85 < np.concatenate([fit.mean / fit.stderr for fit in fits]).std() < 1.15
