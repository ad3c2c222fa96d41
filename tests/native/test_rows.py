"""The kernels on rows, in every build that this CPU can run, against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import meanshift_fast as msf
from meanshift_fast._data.batch import Batch
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._native import bins, simd, sums
from meanshift_fast._paper import atoms
from meanshift_fast._paper.points import Subspace

LAYOUTS = {
    "c": lambda x: x,
    "fortran": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "float32 fortran": lambda x: np.asfortranarray(x, np.float32),
    "reversed": lambda x: x[::-1, ::-1],
    "strided": lambda x: np.repeat(np.repeat(x, 2, axis=0), 3, axis=1)[::2, ::3],
}


@pytest.fixture(
    params=[
        (1, 1, False),
        (17, 3, True),
        (256, 8, False),
        (601, 13, True),
        (300, 70, False),
        (40, 110, True),
    ],
    ids=str,
)
def shape(request):
    return request.param


@pytest.fixture(params=LAYOUTS)
def case(request, shape):
    """(block, whitening, the whitened rows by NumPy, rng)."""
    n, d, rotated = shape
    rng = np.random.default_rng(n)
    block = LAYOUTS[request.param](rng.normal(1, 2, (n, d)))
    matrix = rng.standard_normal((d, d)) / np.sqrt(d) if rotated else None
    whitening = Whitening(rng.standard_normal(d), rng.uniform(0.3, 1, d), d, d, matrix)
    u = (block.astype(float) - whitening.center) * whitening.inverse_scale
    return block, whitening, u @ matrix.T if rotated else u, rng


def close(actual, desired):
    assert_allclose(actual, desired, rtol=1e-11, atol=1e-10)


def test_the_build_is_reported(build):
    assert msf.instruction_set() == build


@pytest.mark.parametrize("k", [0, 2, 5])
def test_project(case, k):
    block, whitening, u, rng = case
    basis = np.ascontiguousarray(np.linalg.qr(rng.standard_normal((u.shape[1], k)))[0].T)
    norms = (u**2).sum(axis=1)
    y, found = sums.project(block, whitening, basis)
    close(y, basis @ u.T)
    close(found, norms)
    close(whitening.whiten(block), u)
    close(whitening.factorised().squared_norms(block), norms)


@pytest.mark.parametrize("triangular", [False, True])
@pytest.mark.parametrize("k", [0, 1, 4])
def test_points(case, k, triangular):
    block, whitening, u, rng = case
    basis, norms = np.linalg.qr(rng.standard_normal((u.shape[1], k)))[0].T, (u**2).sum(axis=1)
    points = Subspace(whitening.factorised() if triangular else whitening, basis).points(Batch(block))
    assert_allclose(points.values[:, :-1], u @ basis.T, atol=1e-5)
    assert_allclose(points.values[:, -1] ** 2, norms - ((u @ basis.T) ** 2).sum(axis=1), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("with_errors", [False, True])
@pytest.mark.parametrize(("n", "k", "count"), [(1, 1, 1), (300, 1, 2), (601, 5, 9)])
def test_atoms(n, k, count, with_errors):
    rng = np.random.default_rng(n)
    block, weights, factors = rng.normal(0, 3, (n, k + 1)), rng.random(n), rng.random(count)
    slopes, means = rng.standard_normal((count, k + 4)), rng.standard_normal((count, k))
    p = rng.lognormal(0, 0.3, n) if with_errors else np.ones(n)
    z, across = block.T[:k], block.T[k]
    terms = np.vstack([p**2 * z, (p * across) ** 2, p**2 * (block**2).sum(axis=1), p**2, np.ones(n)])
    chances = special.softmax(slopes @ terms, axis=0)
    arguments = block, Whitening.identity(k + 1), slopes, p if with_errors else None
    close(atoms.chances(*arguments), chances)
    logs, first, second = atoms.sums(*arguments, weights, factors)
    close(logs, weights @ special.logsumexp(slopes @ terms, axis=0))
    close(first, chances * weights @ terms.T)
    close(second, np.tril(z * (factors @ chances * weights) @ terms[:k].T))
    for found, mean, own in zip(atoms.moments(*arguments, weights, means), means, chances, strict=True):
        offsets = p * (z - mean[:, None])
        v = np.vstack([offsets, (offsets**2).sum(axis=0) + terms[k], np.ones(n)])
        close(found, np.tril(v * own * weights @ v.T))


def test_products_too_wide_for_our_own_loops_go_to_blas():
    rng, d = np.random.default_rng(0), 1030
    block, matrix, weights = (
        rng.standard_normal((20, d)),
        np.triu(rng.standard_normal((d, d))) / 30,
        rng.random((5, 20)),
    )
    u = block @ matrix.T
    for is_upper in (False, True):
        whitening = Whitening(np.zeros(d), np.ones(d), d, d, matrix, is_upper=is_upper)
        first, second = sums.weighted_sums(block, whitening, weights, True)
        close(first, weights @ u)
        close(second, np.tril(u.T * weights[0] @ u))


def test_very_wide_rows_are_projected_a_slab_at_a_time():
    rng = np.random.default_rng(0)
    block, basis, center = rng.standard_normal((3, 140_000)), rng.standard_normal((2, 140_000)), rng.random(140_000)
    y, norms = sums.project(block, Whitening.scaling(center, 0.5), basis)
    close(y, basis @ (block - center).T / 2)
    close(norms, ((block - center) ** 2).sum(axis=1) / 4)


def test_strides_that_are_not_whole_values_are_refused():
    block = np.zeros(8, [("x", "f8"), ("flag", "i4")])["x"].reshape(4, 2)
    with pytest.raises(ValueError, match="strides"):
        sums.project(block, Whitening.identity(2), None)


def test_reweighted_sums(case):
    block, whitening, u, _ = case
    norms = (u**2).sum(axis=1)
    low, high = np.quantile(norms, [0.1, 0.9]) * [0.99, 1.01]
    w = np.exp(1.5 - norms / 30) * (norms >= low) * (norms <= high)
    expected = w.sum(), w @ w, w @ u, np.tril(u.T * w @ u)
    for actual, desired in zip(
        sums.reweighted_sums(block, whitening, 1 / 30, 1.5, low, high, True), expected, strict=True
    ):
        close(actual, desired)


@pytest.mark.parametrize("q", [1, 6])
def test_weighted_sums(case, q):
    block, whitening, u, rng = case
    weights = rng.random((q, len(u)))
    first, second = sums.weighted_sums(block, whitening, weights, True)
    close(first, weights @ u)
    close(second, np.tril(u.T * weights[0] @ u))


@pytest.mark.parametrize("q", [None, 2, 7])
def test_histograms(case, q):
    block, whitening, u, rng = case
    directions = None if q is None else rng.standard_normal((q, u.shape[1]))
    weights = rng.random(len(u))
    position = np.clip((u.T if q is None else directions @ u.T) / 0.25 + 10, 0, 20)
    distance = np.abs(position[:, None] - np.arange(21)[:, None])
    close(bins.histograms(block, whitening, directions, weights, 0.25, 21, True), np.maximum(1 - distance, 0) @ weights)
    close(bins.histograms(block, whitening, directions, None, 0.25, 21, False), (distance < 0.5).sum(axis=2))


def test_exp_is_accurate_over_its_whole_range():
    one, whitening = np.zeros((1, 1)), Whitening.identity(1)
    arguments = np.concatenate([np.linspace(-349, 708, 700), [0, 1e-300, -1e-17]])
    found = [sums.reweighted_sums(one, whitening, 1.0, x, 0, np.inf, False)[0] for x in arguments]
    assert_allclose(found, np.exp(arguments), rtol=2e-15)


def test_huge_rows_get_no_weight_and_no_nan():
    block = np.array([[1.0, 2.0], [1e300, -1e300], [1.7e308, 0], [40, 0]])
    whitening = Whitening.of_covariance(np.array([-1e-3, 0]), np.array([[1e-6, 5e-4], [5e-4, 1]]))
    u = whitening.whiten(block[:1])[0]
    total, _, first, second = sums.reweighted_sums(block, whitening, 1e-6, 0, 0, np.inf, True)
    close(total, np.exp(-1e-6 * u @ u))
    assert_allclose(first, total * u)
    assert_allclose(second, total * np.tril(np.outer(u, u)))


def test_an_empty_block_adds_nothing():
    total, _, first, second = sums.reweighted_sums(np.empty((0, 3)), Whitening.identity(3), 1, 0, 0, np.inf, True)
    assert total == 0 and not first.any() and not second.any()


def test_mismatched_shapes_are_refused():
    block, whitening = np.zeros((4, 3)), Whitening.identity(3)
    for call in (
        lambda: sums.project(block, Whitening.identity(2), None),
        lambda: sums.project(block, whitening, np.ones((1, 2))),
        lambda: sums.weighted_sums(block, whitening, np.ones((1, 5)), False),
        lambda: bins.histograms(block, whitening, None, np.ones(3), 1.0, 5, True),
        lambda: atoms.chances(block, whitening, np.ones((1, 2)), None),
    ):
        with pytest.raises(ValueError, match="not fit"):
            call()


def test_the_environment_chooses_the_build(build):
    code = "import meanshift_fast as m; print(m.instruction_set())"
    environment = os.environ | {"MEANSHIFT_FAST_SIMD": build}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == build
    with pytest.raises(ValueError, match="sse1"):
        simd.select("sse1")
