"""The fence of docs/method.md: a minority, wherever it lies, cannot move an answer far from the inliers' range."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import codes, gaussian, standard
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.layout import sample_indices
from scipy import stats

import meanshift_fast as msf
from meanshift_fast._data.rows import ArrayRows
from meanshift_fast._univariate import selection

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
seeds = st.integers(0, 10_000)
ONE_FEATURE, MANY_COLUMNS = 1.5, 3


def wild(rng, shape):
    size = 10 ** rng.uniform(0, 12)
    return (
        rng.choice([-1, 1])
        * [
            rng.uniform(0, size, shape),
            size ** rng.random(shape),
            size * rng.choice([1, 2, 3], shape),
            size * rng.standard_cauchy(shape),
            np.full(shape, size),
        ][rng.integers(5)]
    )


def ranges_beyond(answer, inliers):
    low, high = np.nanmin(inliers, axis=0), np.nanmax(inliers, axis=0)
    return np.max(np.maximum(low - answer, answer - high) / (high - low))


@settings(max_examples=200)
@given(st.integers(3, 3000), st.booleans(), st.booleans(), seeds)
def test_one_feature_stays_within_its_fence(n, with_errors, rounded, seed):
    rng = np.random.default_rng(seed)
    inliers = np.r_[0, 1, rng.random(n // 2 - 1) ** rng.uniform(0.2, 5)]
    x = rng.permutation(np.r_[inliers, wild(rng, n - len(inliers))])
    errors = 10 ** rng.uniform(-3, 3, n) if with_errors else None
    fit = msf.robust_location(x.round(1) if rounded else x, errors=errors)
    assert ranges_beyond(fit.mean, inliers) <= ONE_FEATURE * (1 + 1e-9)


@settings(max_examples=100)
@given(st.integers(7, 6000), st.integers(2, 6), st.booleans(), st.sampled_from([0, 0.3]), seeds)
def test_each_column_stays_within_its_fence(n, d, with_errors, missing, seed):
    rng = np.random.default_rng(seed)
    inliers = rng.random((n // 2 + 1, d)) ** rng.uniform(0.2, 5)
    outliers = wild(rng, (n - len(inliers), rng.choice([1, d]))) * rng.standard_normal(d)
    gaps = rng.random(outliers.shape) < missing
    inliers[: len(gaps)][gaps & (np.arange(len(gaps)) > 1)[:, None]] = outliers[gaps] = np.nan
    errors = 10 ** rng.uniform(-2, 2, n) if with_errors else None
    fit = msf.robust_mean(rng.permutation(np.r_[inliers, outliers]), errors=errors, nan_policy="omit")
    assert ranges_beyond(fit.mean, inliers) <= MANY_COLUMNS * (1 + 1e-9)


@pytest.mark.parametrize("n", [5000, 2**20 + 1])
@pytest.mark.parametrize("width", [0, 1e6])
def test_outliers_on_every_place_that_is_sampled(n, width):
    x = np.random.default_rng(0).random(n)
    x[sample_indices(n)] = 1e12 + width * gaussian(1024)
    for fit in (msf.robust_location(x), msf.robust_mean(x)):
        assert ranges_beyond(fit.mean, np.array([0.0, 1.0])) <= ONE_FEATURE and not fit.model_ok


def test_the_fence_lies_at_so_many_median_distances_and_is_reported():
    x = stats.gamma(0.2).rvs(20_000, random_state=0)
    median = np.median(x)
    fit = msf.robust_location(x)
    assert fit.mean == pytest.approx(median + ONE_FEATURE * np.sort(np.abs(x - median))[10_000])
    assert "fenced" in codes(fit) and not fit.model_ok


def test_six_are_the_majority_of_eleven_though_five_are_a_pile():
    assert msf.robust_location([0, 0, 0, 0, 0, 1, 29.995, 29.996, 30.008, 30.011, 30.012]).mean < 1


@pytest.mark.parametrize("missing", [0, 0.05, 0.4])
def test_a_smear_beside_skewed_noise_is_found(missing):
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = standard(stats.expon(), (2000, 4), seed)
        X[:600] += rng.uniform(0, 300, (600, 1)) * [0.5, -0.5, 0.1, 0.7]
        X[rng.random(X.shape) < missing] = np.nan
        errors.append(np.abs(msf.robust_mean(X, nan_policy="omit").mean).max())
    assert np.quantile(errors, 0.9) < 0.3 and max(errors) < 1


def test_rows_of_one_cell_lose_their_shifted_ones():
    X = gaussian((3000, 10)) + 6 * (np.arange(3000) < 600)[:, None]
    X[np.arange(10) != np.random.default_rng(1).integers(10, size=(3000, 1))] = np.nan
    assert abs(msf.robust_mean(X, nan_policy="omit").mean.mean()) < 0.1


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, -0.0, 1.0]), min_size=1, max_size=50))
@pytest.mark.parametrize("most_gathered", [0, 100])
def test_selection_in_passes_is_exact(most_gathered, values):
    x = np.array(values)
    with patch.object(selection, "MOST_GATHERED", most_gathered):
        median, distance = selection.median_and_distance(ArrayRows(x[:, None]), lambda block: block[:, 0])
    assert median == pytest.approx(np.median(x), rel=1e-15, abs=1e-320)
    assert distance == np.sort(np.abs(x - median))[len(x) // 2]
