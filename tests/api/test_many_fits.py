"""Groups, windows and pooled scales."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from helpers import gaussian, rms, shifted
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast._native.bins import ordered_by
from meanshift_fast._univariate import slices

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "plate": RNG.choice(["b", "a", "c", None], 900, p=[0.7, 0.2, 0.01, 0.09]),
        "day": RNG.integers(3, size=900),
        "x": RNG.standard_t(4, 900),
        "y": shifted(gaussian(900), 0.2, 8),
    },
    RNG.permutation(900),
)
TIMES = pd.Series(TABLE.x.to_numpy()[:200], pd.to_datetime(np.sort(RNG.integers(600, size=200)), unit="s"), name="x")


def alone(values, **options):
    return msf.robust_location(values, **options).mean


@given(st.lists(st.integers(-1, 5), max_size=40))
def test_the_counting_sort(codes):
    codes = np.array(codes, np.intp)
    order, offsets = ordered_by(codes, 6)
    assert_array_equal(order, np.argsort(codes, kind="stable")[np.sum(codes < 0) :])
    assert_array_equal(np.diff(offsets), np.bincount(codes[codes >= 0], minlength=6))


@pytest.mark.parametrize("block", [300, 2**16])
@pytest.mark.parametrize("keys", [["plate"], ["plate", "day"]])
def test_each_group_gets_its_own_answer_as_in_groupby(keys, block, monkeypatch):
    monkeypatch.setattr(slices, "BLOCK_VALUES", block)
    expected = TABLE.groupby(keys)[["x", "y"]].agg(alone)
    by = [TABLE[key].sort_index() for key in keys]  # matched by label
    pd.testing.assert_frame_equal(msf.robust_location(TABLE[["x", "y"]], by=by).mean, expected, check_exact=True)
    pd.testing.assert_series_equal(msf.robust_location(TABLE.x, by=by).mean, expected.x)
    pd.testing.assert_frame_equal(msf.robust_location(TABLE[[*keys, "x", "y"]], by=keys).mean, expected)
    pd.testing.assert_frame_equal(msf.robust_location(TABLE[["x", "y"]].T, 1, by=by).mean, expected.T)


def test_keys_of_every_make():
    expected = TABLE.groupby("plate").x.agg(alone)
    frame = pl.DataFrame({"plate": TABLE.plate.replace({np.nan: None}).tolist(), "x": TABLE.x.to_numpy()})
    for a, by in (
        (TABLE.x.to_numpy(), TABLE.plate.to_numpy()),
        (TABLE.x.tolist(), TABLE.plate.to_numpy(object).tolist()),
        (TABLE.x, TABLE.plate.astype("category")),
        (frame["x"], frame["plate"]),
        (frame, "plate"),
        (xr.DataArray(TABLE.x.to_numpy(), {"plate": ("row", TABLE.plate.to_numpy())}, ["row"]), "plate"),
    ):
        fit = msf.robust_location(a, by=by)
        assert list(fit.groups) == ["a", "b", "c"] and np.ravel(fit).tolist() == expected.tolist()


def test_errors_scales_and_scores_go_with_their_groups():
    errors, scales = pd.Series(RNG.uniform(1, 2, 900), TABLE.index), pd.Series({2: 0.6, 0: 0.7, 1: 0.8})
    fit = msf.robust_location(TABLE.y, by=TABLE.day, errors=errors, scale=scales)
    chances = fit.inlier_proba(TABLE.y, by=TABLE.day, errors=errors)
    for day, y in TABLE.groupby("day").y:
        own = msf.robust_location(y, errors=errors, scale=scales[day])
        assert fit.mean[day] == own.mean and chances[y.index].equals(own.inlier_proba(y, errors=errors))
    assert_array_equal(np.isnan(fit.inlier_proba([0, 0], by=[1, 7], errors=1)), [False, True])


@pytest.mark.parametrize(
    "options",
    [
        {"window": 30},
        {"window": 30, "center": True},
        {"window": 7, "center": True, "min_periods": 2},
        {"window": 12, "step": 5, "min_periods": 0},
        {"window": 500, "min_periods": 1},
        {"window": "1min"},
        {"window": pd.Timedelta(45, "s"), "center": True, "min_periods": 9},
    ],
    ids=str,
)
def test_windows_are_those_of_pandas(options, monkeypatch):
    monkeypatch.setattr(slices, "WINDOW_RUN", 100)
    series = TIMES.mask(np.arange(200) % 37 == 5)
    expected = series.rolling(**options).apply(lambda values: alone(values, nan_policy="omit"), raw=True)
    found = msf.rolling_location(series, nan_policy="omit", **options).mean
    pd.testing.assert_series_equal(found, expected, atol=0.1 if options["window"] == 500 else 1e-8)


def test_windows_along_any_axis_and_their_scores():
    cube = gaussian((3, 50, 2))
    cube[1, 30, 0] = 40
    fit = msf.rolling_location(xr.DataArray(cube, dims=["a", "t", "b"]), 21, axis="t", center=True)
    assert fit.mean.dims == ("a", "t", "b") and fit.mean[2, 25, 1] == alone(cube[2, 15:36, 1])
    chances = fit.inlier_proba(cube)
    assert chances[1, 30, 0] < 1e-9 and np.nanmean(chances) > 0.94 and np.isnan(chances[:, :10]).all()


def test_windows_do_not_flicker():
    x = gaussian(20_000) + 5 * (RNG.random(20_000) < 0.1)
    means = msf.rolling_location(x, 101).mean[100:]
    assert np.mean(np.abs(np.diff(means)) > 0.15) < 1e-3 and rms(means) < 0.14


@pytest.mark.parametrize("by_level", [False, True])
def test_a_pooled_scale_is_near_the_truth_and_removes_a_trail(by_level):
    level = RNG.lognormal(5, 1, 2000)
    deviation = np.sqrt(25 + level) if by_level else 3
    x = level + deviation * (gaussian((30, 2000)) + 4 * np.outer(np.arange(30) < 7, np.arange(2000) < 300))
    fit = msf.robust_location(x, scale="pooled")
    assert np.median(np.abs(fit.scale / deviation - 1)) < 0.05
    assert rms(((fit.mean - level) / deviation)[:300]) < 0.6 * rms(((alone(x) - level) / deviation)[:300])
    keys = np.tile(np.arange(2000), 30)
    assert_allclose(msf.robust_location(x.ravel(), by=keys, scale="pooled").mean, fit.mean)


def test_unrelated_slices_keep_their_own_scales():
    x = gaussian((10, 500)) * RNG.lognormal(0, 1, 500)
    assert_array_equal(alone(x, scale="pooled"), alone(x))
    assert alone([3.0], scale="pooled") == 3 and alone(np.ones((4, 2)), scale="pooled").tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: msf.robust_location(TABLE.x, by=[1, 2]), r"by has shape \(2,\), but there are 900"),
        (lambda: msf.robust_location(TABLE, by="batch"), r"by names \['batch'\]"),
        (lambda: msf.robust_location(np.ones((2, 2)), None, by=[1, 2]), "by needs one axis"),
        (lambda: msf.robust_location([1, 2, np.nan, 4], by=[1, 0, 0, 1]), "position 2"),
        (lambda: msf.robust_location(TABLE.x, by=TABLE.day).inlier_proba(TABLE.x), "by must be passed"),
        (lambda: msf.robust_location(TABLE.x, scale="shared"), "scale must be"),
        (lambda: msf.rolling_location(TABLE.x, 0), "window must be a positive integer, not 0"),
        (lambda: msf.rolling_location(TABLE.x, "5s"), "index of times"),
        (lambda: msf.rolling_location(TABLE.x, 5, min_periods=6), "min_periods is 6"),
        (lambda: msf.rolling_location(TABLE.x, 5, step=0), "step"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_nothing_gives_nothing():
    assert msf.rolling_location([], 3).mean.shape == msf.robust_location([1.0], by=[np.nan]).mean.shape == (0,)
