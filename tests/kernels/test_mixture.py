"""The mixture's kernels, in every build that this CPU can run, against SciPy's densities and plain NumPy."""

import numpy as np
import pytest
from helpers import part
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special, stats

from meanshift_fast._native.information import Information
from meanshift_fast._native.mixture_starts import proposals
from meanshift_fast._model.mixture import CLOSE, EXACT, Effort, Mixture, Points, Problem
from meanshift_fast._search.growth import search, simplified


def close(actual, desired):
    assert_allclose(actual, desired, rtol=1e-11, atol=1e-10)


def mixture_case(k, p, n=333):
    rng = np.random.default_rng(k + p)
    y = rng.standard_normal((k, n)) * np.where(np.arange(n) % 5, 1, 2) + 2 * (np.arange(n) % 3 == 0)
    points = Points(y, rng.gamma(p / 2, 2, n) * np.where(np.arange(n) % 5, 1, 3), rng.uniform(1, 3, n), p)
    cov, wide = np.eye(k) + 0.2, 3 * np.eye(k) + 0.5
    parts = [part(0.6, 1, np.zeros(k), cov), part(0.25, 1, np.full(k, 1.5), cov), part(0.15, 2.5, np.ones(k) / 2, wide)]
    parts[2][2] = 1.3 if p else 1
    return points, Mixture(np.array(parts), np.array([0, 0, 1], np.uint8))


def log_joint(points, mixture):
    """By SciPy's densities, with the terms that the kernel leaves out removed in the same way."""
    k, p, rows = points.k, points.p, []
    for w, scale, shape, mean, cov in zip(
        mixture.weights, mixture.scales, mixture.shapes, mixture.means, mixture.covs, strict=True
    ):
        value = np.full(len(points), np.log(w))
        if k:
            value += stats.multivariate_normal(mean, cov).logpdf(points.y.T) + k / 2 * np.log(2 * np.pi)
        if p:
            value += stats.chi2(shape * p, scale=scale / shape).logpdf(points.residual)
            value -= stats.chi2(p).logpdf(points.residual) + points.residual / 2
        rows.append(value)
    return np.array(rows)


@pytest.mark.parametrize(("k", "p"), [(0, 6), (1, 0), (1, 3), (3, 0), (6, 40)])
def test_mixture_posteriors(k, p):
    points, mixture = mixture_case(k, p)
    masses, log_density = mixture.posteriors(points)
    joint = log_joint(points, mixture)
    close(log_density, special.logsumexp(joint, axis=0))
    close(masses, special.softmax(joint, axis=0) * points.count)


def numerical_scores(points, mixture, free):
    """Of the means, the weights, and each covariance and scale that is estimated, by central differences."""
    k, steps = points.k, []

    def step():
        steps.append(Mixture(np.zeros_like(mixture.parameters), mixture.kinds))
        return steps[-1]

    for j, a in np.ndindex(3, k):
        step().means[j, a] = 1
    for j in 1, 2:
        step().weights[[0, j]] = -1, 1
    for together in [[2]] + [[0, 1]] * free:
        if points.p:
            step().scales[together] = 1
        for a, b in zip(*np.triu_indices(k), strict=True):
            covs = step().covs
            covs[together, a, b] = covs[together, b, a] = 1

    def log_density(change):
        return special.logsumexp(log_joint(points, Mixture(mixture.parameters + change, mixture.kinds)), axis=0)

    return (
        np.array([log_density(1e-5 * each.parameters) - log_density(-1e-5 * each.parameters) for each in steps]) / 2e-5
    )


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("k", "p"), [(0, 6), (1, 0), (1, 3), (3, 20)])
def test_the_information_about_the_mean(k, p, free):
    mixture, rng, m = mixture_case(k, p)[1], np.random.default_rng(0), 256
    normals, gammas = rng.standard_normal((k, m)), rng.standard_gamma(p / 2 * mixture.shapes[:, None], (3, m))
    information = Information(mixture.packed(), p, free)
    for j in range(3):
        information.add(j, normals, gammas[j])
    along, across = information.of_the_mean()

    y = np.hstack(mixture.means[..., None] + np.linalg.cholesky(mixture.covs) @ normals)
    mass = np.repeat(mixture.weights / m, m)
    points = Points(y, np.ravel(gammas * (2 * mixture.scales / mixture.shapes)[:, None]), mass, p)
    scores = numerical_scores(points, mixture, free)
    assert_allclose(along, np.linalg.pinv(scores * mass @ scores.T)[:k, :k], rtol=1e-3)

    chances, centred = special.softmax(log_joint(points, mixture), axis=0), y - mixture.means[0][:, None]
    shifts = centred - mixture.covs[0] @ scores[: 3 * k].reshape(3, k, 3 * m).sum(axis=0)
    regressors = np.vstack([np.ones(3 * m), shifts] + [centred] * free)
    intercept = np.linalg.inv(regressors * mass * (1 / mixture.scales @ chances) @ regressors.T)[0, 0]
    own_noise = mass @ (chances[0] ** 2 * (points.residual / p if p else 1)) / mixture.weights[0] ** 2
    assert_allclose(across, max(intercept, own_noise), rtol=1e-4)


def test_draws_that_do_not_fit_are_refused():
    information = Information(mixture_case(2, 3)[1].packed(), 3, True)
    for j, k, m in (3, 2, 128), (0, 1, 128), (0, 2, 100):
        with pytest.raises(ValueError, match="not fit"):
            information.add(j, np.zeros((k, m)), np.ones(m))


@pytest.mark.parametrize(("n", "count"), [(10, 1), (1e6, 3)])
def test_the_directions_of_the_shifts(n, count):
    mixture = mixture_case(3, 5)[1]
    gaps, cov = mixture.means - mixture.means[0], mixture.covs[0]
    added = gaps.T * mixture.weights @ gaps + (mixture.covs - cov).T @ mixture.weights
    values, directions = linalg.eigvalsh(added, cov)[::-1], mixture.packed().shift_directions(n)
    duals = np.linalg.solve(cov, directions.T)
    close(directions @ duals, np.eye(count))
    close(added @ duals, directions.T * values[:count])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("k", "p"), [(1, 0), (1, 20), (3, 20)])
def test_mixture_fit_is_a_stationary_point_within_its_constraints(k, p, free):
    points, start = mixture_case(k, p, 3000)
    problem = Problem(points, 0.3, free, 1e-6 * np.eye(k))
    fitted = problem.fit(start, EXACT)
    joint = log_joint(points, fitted)
    assert_allclose(fitted.log_likelihood, special.logsumexp(joint, axis=0) @ points.count, rtol=1e-11)
    assert fitted.log_likelihood > problem.fit(start, Effort(0, 1)).log_likelihood

    masses = special.softmax(joint, axis=0) * points.count
    assert_allclose(fitted.weights, masses.sum(axis=1) / points.total, atol=1e-4)
    assert_allclose(fitted.means, masses @ points.y.T / masses.sum(axis=1, keepdims=True), atol=1e-3)
    assert np.linalg.eigvalsh(fitted.covs[2] - fitted.covs[0]).min() > -1e-9
    assert_array_equal(fitted.covs[1], fitted.covs[0])
    pooled = sum(masses[j].sum() * np.cov(points.y, aweights=masses[j], ddof=0) for j in (0, 1)) / masses[:2].sum()
    assert_allclose(fitted.covs[0], pooled if free else start.covs[0], atol=1e-3)


def test_the_majority_keeps_its_least_weight():
    points, start = mixture_case(1, 0, 3000)
    fitted = Problem(points, 0.9, False, np.zeros((1, 1))).fit(start, EXACT)
    assert fitted.weights[0] == 0.9 > fitted.share
    assert_allclose(fitted.weights.sum(), 1)


def mahalanobis(mixture):
    gaps = mixture.means - mixture.means[0]
    return np.sqrt(np.einsum("ij,ji->i", gaps, np.linalg.solve(mixture.covs[0], gaps.T)))


@pytest.mark.parametrize("free", [False, True])
def test_the_score_is_the_penalised_deviance(free):
    points, start = mixture_case(3, 20, 3000)
    problem = Problem(points, 0.3, free, 1e-6 * np.eye(3))
    fitted, n = problem.fit(start, CLOSE), points.total
    close(fitted.distances, mahalanobis(fitted))
    penalty, log_prior = 4 * np.log(n) + (4 + 7) * 5, 0
    if free:
        penalty = (penalty + 3 * 20 * len(set(fitted.distances[1:] < 4))) * n / (n - 3 - 3)
        log_prior = 20 * np.log(fitted.weights[0] / (fitted.weights @ np.exp(-(fitted.distances**2) / 2)))
    close(problem.score(fitted), penalty - 2 * (fitted.log_likelihood + log_prior))


def groups(centres, sizes, free):
    rng = np.random.default_rng(0)
    y = (np.repeat(centres, sizes, axis=0) + rng.standard_normal((sum(sizes), len(centres[0])))).T.copy()
    return Problem(Points(y, rng.chisquare(4, sum(sizes)), np.ones(sum(sizes)), 4), 0.5, free, 1e-6 * np.eye(len(y)))


def test_the_starts_follow_their_definitions():
    problem = groups([[0, 0], [12, 6], [0, -7], [-12, 6]], [1400, 200, 200, 200], True)
    points, cov = problem.points, np.array([[1, 0.2], [0.2, 1.2]])
    parts = [part(0.9, 1, np.zeros(2), cov), part(0.1, 1, np.zeros(2), cov + np.diag([8, 0]))]
    mixture = Mixture(np.array(parts), np.array([0, 1], np.uint8))
    starts, misfit = proposals(problem.optimiser, mixture.packed(), np.random.default_rng(0), 12)
    cloud, copy, wide, together, halves, narrow_halves, *splits = map(Mixture.of, starts)

    worst = np.argsort(mixture.posteriors(points)[1])[:100]
    close(cloud.weights, [0.9 * 0.95, 0.1 * 0.95, 0.05])
    close(cloud.means[2], points.y[:, worst].mean(axis=1))
    close(cloud.covs[2], np.cov(points.y[:, worst], ddof=0) + cov)
    close(cloud.scales[2], points.residual[worst].mean() / 4)

    assert misfit > 10 and list(copy.kinds) == [0, 1, 0] and list(wide.kinds) == list(halves.kinds) == [0, 1, 1]
    close(wide.covs[2], 2 * copy.covs[2])
    for centre in ([12, 6], [0, -7], [-12, 6]):
        assert np.linalg.norm(together.means - centre, axis=1).min() < 0.5
    close(np.abs(halves.means[1:]), [[2, 0], [2, 0]])
    assert not narrow_halves.kinds.any() and [len(split) for split in splits] == [3, 4]
    for divided in (halves, *splits):  # dividing a part keeps the mixture's second moment
        moments = [
            np.einsum("j,jab->ab", m.weights, m.covs) + m.means.T * m.weights @ m.means for m in (divided, mixture)
        ]
        close(*moments)


@pytest.mark.parametrize("free", [False, True])
def test_the_search_finds_each_group_and_no_more(free):
    centres = np.array([[0, 0, 0], [6, 0, 0], [0, -5, 2]])
    found = search(groups(centres, [1200, 500, 300], free), np.random.default_rng(0))
    assert not found.kinds.any()
    assert_allclose(found.means[np.argsort(-found.weights)], centres, atol=0.2)


def test_simplifying_drops_a_needless_part_and_narrows_a_needless_cloud():
    problem, cov = groups([[0, 0], [6, 0]], [1400, 600], False), np.eye(2)
    parts = [part(0.6, 1, np.zeros(2), cov), part(0.1, 1, np.full(2, 0.2), cov), part(0.3, 1, [6, 0], 2 * cov)]
    start = problem.fit(Mixture(np.array(parts), np.array([0, 0, 1], np.uint8)), CLOSE)
    assert list(simplified(problem, start).kinds) == [0, 0]


def test_mixtures_that_do_not_fit_are_refused():
    points, mixture = mixture_case(3, 2)
    for wrong in (
        mixture_case(2, 2)[1],
        Mixture(mixture.parameters, mixture.kinds[:2]),
        Mixture(np.repeat(mixture.parameters, 6, axis=0), np.repeat(mixture.kinds, 6)),
    ):
        with pytest.raises(ValueError, match="not fit"):
            wrong.posteriors(points)
