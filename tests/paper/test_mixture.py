"""The mixture's formulas against their mathematics, and what it does for Gaussian noise with any shifts."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import error, gaussian, gaussian_with, mahalanobis, quiet_fit, random_covariance, rms, shifts_by
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import meanshift_fast as msf
from meanshift_fast._data.batch import Batch
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._model import settings
from meanshift_fast._paper import scoring, spectrum
from meanshift_fast._paper.mixture import Mixture, Tally
from meanshift_fast._paper.points import Points

STATED = [{"cov": 1.0}, {"noise": "gaussian"}]


def random_mixture(rng, k, across, is_free, count=3):
    cov = np.cov(rng.standard_normal((k, 4 * k + 8))).reshape(k, k) if is_free else np.eye(k)
    widths = np.append(1, rng.uniform(1.1, 2, count - 1))
    shares = rng.dirichlet(np.full(count, 9))
    return Mixture(shares, rng.normal(0, 1.5, (count, k)), widths, cov, across, 1 + 0.3 * is_free, is_free)


def drawn(mixture, n, rng, with_errors):
    atom = rng.choice(len(mixture.shares), n, p=mixture.shares)
    precisions = rng.lognormal(0, 0.3, n) if with_errors else None
    deviations = mixture.widths[atom] ** 0.5 / (precisions if with_errors else 1)
    y = mixture.means[atom] + rng.standard_normal((n, mixture.k)) @ mixture.root.T * deviations[:, None]
    across = np.linalg.norm(rng.standard_normal((n, mixture.across)), axis=1) * mixture.variance_across**0.5
    return Points(np.column_stack([y, across * deviations]), precisions, np.ones(n))


def log_likelihood(mixture, points):
    """Up to a constant."""
    squared = 1 if points.precisions is None else points.precisions**2
    logs = []
    for share, mean, width in zip(mixture.shares, mixture.means, mixture.widths, strict=True):
        offsets = points.values[:, :-1] - mean
        lengths = np.einsum("ij,jk,ik->i", offsets, np.linalg.inv(mixture.cov), offsets)
        lengths += points.values[:, -1] ** 2 / mixture.variance_across
        logs.append(np.log(share) - mixture.dof / 2 * np.log(width) - squared * lengths / (2 * width))
    volume = np.linalg.slogdet(mixture.cov)[1] + mixture.across * np.log(mixture.variance_across)
    return points.weights @ (special.logsumexp(logs, axis=0) - volume / 2)


mixtures = st.tuples(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0, 3]), st.booleans(), st.booleans())


@given(mixtures)
def test_the_tally_gives_the_likelihood_and_its_gradient_and_em_raises_it(case):
    seed, k, across, is_free, with_errors = case
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng, k, across, is_free)
    points = drawn(random_mixture(rng, k, across, True), 300, rng, with_errors)
    points = replace(points, weights=rng.random(300))
    tally = Tally.of(mixture, points)
    assert tally.likelihood == pytest.approx(log_likelihood(mixture, points))
    nudges = 1e-5 * np.eye(scoring.parameters(mixture))
    ends = [[log_likelihood(scoring.moved(mixture, sign * h), points) for h in nudges] for sign in (1, -1)]
    assert_allclose(scoring._gradient(tally), np.subtract(*ends) / 2e-5, atol=1e-4)
    assert log_likelihood(tally.maximised(), points) > tally.likelihood


@pytest.mark.parametrize(("k", "across", "is_free", "with_errors"), [(1, 0, False, False), (2, 3, True, True)])
def test_the_information_is_the_variance_of_the_gradient(k, across, is_free, with_errors):
    rng = np.random.default_rng(0)
    mixture = random_mixture(rng, k, across, is_free)
    tallies = [Tally.of(mixture, points := drawn(mixture, 100, rng, with_errors)) for _ in range(3000)]
    measured = np.cov([scoring._gradient(tally) for tally in tallies], rowvar=False)
    units = np.outer(*[measured.diagonal() ** 0.5] * 2)
    assert_allclose(scoring.information(tallies[-1], points) / units, measured / units, atol=0.3)


def test_the_spectrum_is_the_papers_moment():
    X = msf.datasets.make_contaminated(400_000, 4, adversary="clusters", shift=2.0).X
    b, whitening = spectrum.bandwidth(4, len(X)), Whitening.identity(4)
    weights = spectrum.reweighted((X**2).sum(axis=1), 4, b)
    moments = spectrum.Moments.of(spectrum.sums_of(Batch(X), whitening, weights), whitening)
    c = 1 + 2 / b
    published = np.asarray(msf.reweighted_moment(X, beta=b / 2)) / (weights.mean() * np.exp(-4 / b) * c**2)
    central = published - c**2 * np.outer(moments.mean, moments.mean)
    assert_allclose(spectrum.with_given_cov(moments, b).round.eigenvalues, np.linalg.eigvalsh(central)[::-1], atol=1e-9)


LAWS = ["point", "ray", "power tail", "one column each", "cloud", "cells"]


@pytest.mark.parametrize("options", STATED, ids=str)
@pytest.mark.parametrize("law", LAWS)
def test_more_rows_remove_shifts_of_any_law(law, options):
    fits = [msf.robust_mean(gaussian_with(law, 150_000, 6, seed), **options) for seed in range(3)]
    assert rms([error(fit) for fit in fits]) < 0.07  # the inliers' own mean errs by 0.008
    assert all(abs(fit.contamination - 0.3) < 0.04 for fit in fits)
    assert all(np.abs(fit.cov - np.eye(6)).max() < 0.08 for fit in fits)


@pytest.mark.parametrize(("options", "most"), [(STATED[0], 0.07), (STATED[1], 0.2)], ids=str)
def test_stderr_covers_the_bias_that_few_rows_leave(options, most):
    """Without cov, so few rows cannot tell shifts in every column from the noise's own variance."""
    fits = [quiet_fit(gaussian_with(law, 4_000, 6, seed), **options) for law in LAWS for seed in range(10)]
    assert np.mean([error(fit) > 3 * np.linalg.norm(fit.stderr) for fit in fits]) <= most
    assert np.mean([fit.model_ok for fit in fits]) >= 0.9


def test_all_rows_show_a_shift_that_the_sample_does_not():
    X = gaussian((1_000_000, 8))
    X[:300_000] += 8**-0.5
    assert error(msf.robust_mean(X, cov=1.0)) < 0.03


@pytest.mark.parametrize("is_given", [True, False])
def test_the_rows_may_be_correlated_have_errors_and_a_dependent_column(is_given):
    rng, cov = np.random.default_rng(0), random_covariance(5)
    errors = rng.lognormal(0, 0.3, 60_000)
    X = rng.standard_normal((60_000, 5)) * errors[:, None]
    X[:18_000] += shifts_by("ray", 18_000, 5, rng)
    lift = np.linalg.cholesky(cov).T @ np.c_[np.eye(5), np.ones(5)]
    fit = msf.robust_mean(X @ lift + 7, errors=errors, **({"cov": lift.T @ lift} if is_given else STATED[1]))
    assert mahalanobis(fit.mean[:5] - 7, cov) < 0.06
    assert fit.mean[5] - 7 == pytest.approx((fit.mean[:5] - 7).sum(), abs=1e-6)


@pytest.mark.parametrize("options", STATED, ids=str)
def test_the_mixture_has_the_same_bits_for_any_workers(options):
    X = gaussian_with("ray", 300_000, 4, 0)
    one, three = (msf.robust_mean(X, workers=workers, **options) for workers in (1, 3))
    assert_array_equal([one.mean, one.stderr], [three.mean, three.stderr])


def test_rows_that_are_not_gathered_still_count(monkeypatch):
    monkeypatch.setattr(settings.mixtures, "gathered_values", 8_000)
    errors = [error(msf.robust_mean(gaussian_with("point", 200_000, 2, seed), cov=1.0)) for seed in range(6)]
    assert rms(errors) < 0.02  # the 2,000 that are gathered would give 0.1


@pytest.mark.parametrize("n", [5_000, 200_000])
def test_a_cov_that_is_a_little_small_is_not_patched_with_shifts(n):
    fits = [quiet_fit(gaussian((n, 5), seed) * [1.08, 1, 1, 1, 1], cov=1.0) for seed in range(20)]
    assert np.mean([error(fit) > 3 * (5 / n) ** 0.5 for fit in fits]) <= 0.1


@pytest.mark.parametrize("law", [stats.t(5), stats.gamma(3), stats.uniform()], ids=lambda law: law.dist.name)
@pytest.mark.parametrize("options", STATED, ids=str)
def test_noise_that_is_not_gaussian_does_no_harm(law, options):
    errors = []
    for seed in range(4):
        X = (law.rvs((20_000, 5), random_state=seed) - law.mean()) / law.std()
        X[:4_000, 0] += 5
        errors.append([error(quiet_fit(X, **options)), np.linalg.norm(np.median(X, axis=0))])
    assert np.all(np.less(*np.transpose(errors)))
