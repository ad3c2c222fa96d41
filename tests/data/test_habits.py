"""Keys, windows, durations and units, against the libraries that define them."""

import astropy.units as u
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.nddata import StdDevUncertainty, VarianceUncertainty
from astropy.table import Column, QTable
from helpers import gaussian
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import meanshift_fast as msf

pytestmark = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
R = np.random.default_rng
TIMES = pd.Timestamp("2024") + pd.to_timedelta(R(0).integers(600, size=120), "s")
FRAME = pd.DataFrame({"x": gaussian(120), 7: np.arange(120) % 3}, pd.Index(TIMES, name="time"))


def alone(values):
    return msf.robust_location(np.asarray(values)).mean if len(values) else np.nan


@pytest.mark.parametrize(
    "by",
    [
        pd.cut(FRAME.x.to_numpy(), 3),
        pd.Categorical(np.where(FRAME[7] == 0, "b", "a"), ["c", "b", "a"]),
        pd.array(["a", None, "b"] * 40, "string"),
        pd.array([2**60 + 1, None, 2**60 + 2] * 40, "Int64"),
        7,
        "time",
        pd.Grouper(freq="10s"),
        [7, pd.Grouper(freq="5min")],
        lambda time: time.minute,
    ],
    ids=range(9),
)
def test_groups_are_those_of_pandas(by):
    expected = FRAME.groupby(by, observed=True).x.apply(alone)
    found = msf.robust_location(FRAME, by=by).mean.x
    assert found.index.tolist() == expected.index.tolist()
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("make", [list, pa.array, pl.Series, lambda keys: np.array(keys, object)])
def test_long_whole_keys_with_a_gap_stay_apart(make):
    fit = msf.robust_location([1.0, 2, 3, 4], by=make([2**60 + 1, 2**60 + 2, None, 2**60 + 2]))
    assert fit.groups.tolist() == [2**60 + 1, 2**60 + 2] and fit.mean.tolist() == pytest.approx([1, 3])


def test_keys_in_an_arrow_table_and_in_a_list():
    assert_allclose(msf.robust_location(pa.table({"x": [1.0, 5, 1], "k": list("aba")}), by="k").mean, [[1], [5]])
    assert_allclose(msf.robust_location([1.0, 5, 9], by=["a", "b", pd.NA]).mean, [1, 5])


def test_an_xarray_key_must_cover_its_own_dimension():
    square = xr.DataArray(np.tile([0.0, 0, 9, 9], (4, 1)), {"x": range(4), "site": ("x", list("aabb"))}, ("time", "x"))
    assert msf.robust_location(square, "x", by=square.site[::-1]).mean.sel(site="b").min() == 9
    with pytest.raises(ValueError, match="lie along 'time'"):
        msf.robust_location(square, "time", by="site")
    with pytest.raises(ValueError, match="labels of by"):
        msf.robust_location(square, "x", by=square.site[:3])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([1, 4, 7, "1s", "20s", "45s"]),
    st.booleans(),
    st.sampled_from([None, "left", "both", "neither"]),
    st.sampled_from(["rising", "falling", "seconds", "period", "arrow"]),
    st.booleans(),
)
def test_windows_hold_the_values_of_pandas(window, center, closed, index, has_groups):
    series = FRAME.x.sort_index(ascending=index != "falling")
    times = series.index
    forms = {
        "seconds": times.as_unit("s"),
        "period": times.to_period("s"),
        "arrow": times.astype("timestamp[us][pyarrow]"),
    }
    series.index = forms.get(index, times)
    keys = np.where(np.arange(120) % 11, np.arange(120) % 2, np.nan) if has_groups else np.zeros(120)
    options = {"center": center, "closed": closed, "min_periods": 1}
    expected = np.full(120, np.nan)
    for key in (0, 1):
        expected[keys == key] = series[keys == key].rolling(window, **options).apply(alone, raw=True)
    found = msf.rolling_location(series, window, by=keys if has_groups else None, **options)
    assert found.mean.index.equals(series.index)
    assert_allclose(found.mean, expected, atol=1e-6)


@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(2), stats.poisson(3)], ids=lambda law: law.dist.name)
@pytest.mark.parametrize("window", [101, 1001])
@pytest.mark.parametrize("with_errors", [False, True])
def test_a_long_window_is_near_its_own_fit(law, window, with_errors):
    x = law.rvs(5000, random_state=0) + 15.0 * (R(1).random(5000) < 0.1) + 40 * (np.arange(5000) > 3000)
    x[R(2).random(5000) < 0.05] = np.nan
    errors = R(3).uniform(100, 200, 5000) if with_errors else None
    found = msf.rolling_location(x, window, errors=errors, min_periods=9, nan_policy="omit")
    own_errors = None if errors is None else sliding_window_view(errors, window)
    own = msf.robust_location(sliding_window_view(x, window), 1, errors=own_errors, nan_policy="omit")
    apart = np.abs(found.mean[window - 1 :] - own.mean) / own.stderr
    assert np.median(apart) < 0.05 and np.quantile(apart, 0.9) < 0.4 and apart.max() < 4
    assert_array_equal(found.n_samples[window - 1 :], own.n_samples)


@pytest.mark.parametrize("options", [{}, {"scale": "pooled"}], ids=str)
def test_a_trailing_window_ignores_later_values_and_other_columns(options):
    x = gaussian(9000) * np.where(np.arange(9000) < 6000, 1, 5)
    whole = msf.rolling_location(x, 150, **options)
    assert_array_equal(whole.mean[:5000], msf.rolling_location(x[:5000], 150, **options).mean)
    assert_array_equal(msf.rolling_location(np.c_[x, -x], 150).mean[:, 0], msf.rolling_location(x, 150).mean)


def test_a_skipped_value_is_judged_by_label_in_a_window_that_holds_it():
    series = pd.Series(gaussian(100) + 100 * (np.arange(100) > 50), np.arange(100) * 2)
    fit = msf.rolling_location(series, 10, step=10, min_periods=1)
    chances = fit.inlier_proba(series[::-1]).sort_index()
    assert chances.iloc[51:61].mean() > 0.8 and chances.iloc[91:].isna().all()


def test_durations_come_back_as_durations():
    seconds = pd.Series(20 + gaussian(200) + 50 * (np.arange(200) < 30))
    spans = pd.to_timedelta(seconds, "s")
    plain, fit = msf.robust_location(seconds), msf.robust_location(spans)
    assert pd.Timedelta(fit.mean).total_seconds() == pytest.approx(plain.mean, abs=1e-5)
    assert pd.Timedelta(fit.stderr).total_seconds() == pytest.approx(plain.stderr, abs=1e-5)
    assert_array_equal(fit.outliers(spans.dt.as_unit("ms")), plain.outliers(seconds))
    given = msf.robust_location(spans.to_numpy(), scale=pd.Timedelta("1s"))
    assert given.scale == np.timedelta64(1, "s")
    for result in (
        msf.rolling_location(spans, 5).mean,
        msf.robust_mean(spans.to_frame()).mean,
        msf.compare_groups(spans, seconds.index % 2).difference,
        msf.robust_regression(seconds.index.to_series(), spans).predict(seconds),
    ):
        assert result.dtype.kind == "m"


def test_each_column_is_converted_to_its_own_unit():
    x = gaussian((200, 2)) + np.array([100, 0])
    km, metres = (QTable({"a": (x[:, 0] * u.km).to(unit), "b": x[:, 1] * u.s}) for unit in (u.km, u.m))
    line = msf.robust_regression(km, x.sum(axis=1) + gaussian(200, 1))
    for function in (line.predict, msf.robust_mean(km).inlier_proba, msf.robust_location(km).inlier_proba):
        assert_allclose(function(metres), function(km), atol=1e-6)
    with pytest.raises(ValueError, match="column 'a' is in kg"):
        line.predict(QTable({"a": [1] * u.kg, "b": [1] * u.s}))


def test_errors_are_spreads_in_any_unit():
    x, units = gaussian(300), pint.UnitRegistry()
    expected = msf.robust_location(x, errors=np.full(300, 2.0)).scale
    for values, errors in (
        (units.Quantity(x + 300, "K"), units.Quantity(np.full(300, 2.0), "degC")),
        (units.Quantity(x, "dB"), units.Quantity(np.full(300, 2.0), "dB")),
        (x * u.m, StdDevUncertainty(np.full(300, 200.0), unit="cm")),
        (x, VarianceUncertainty(np.full(300, 4.0))),
        (Column(x, unit="ELECTRONS/S"), 2.0),
    ):
        assert msf.robust_location(values, errors=errors).scale == pytest.approx(expected)


def test_other_labels_are_refused():
    table = pd.DataFrame({"x": gaussian(60), "y": gaussian(60, 1), "e": 1.0})
    lazy = dd.from_pandas(table, 3)
    turned = lazy.sort_values("y")
    for call in (
        lambda: msf.robust_regression(lazy[["x"]], turned.y),
        lambda: msf.robust_location(lazy.x, errors=turned.e),
        lambda: msf.robust_regression(table[["x"]], turned.y),
        lambda: msf.robust_regression(table.x, table.y).predict(pd.DataFrame({"z": [1.0]})),
    ):
        with pytest.raises(ValueError, match="labels"):
            call()


def test_pandas_companions_follow_a_dask_frames_rows():
    table = pd.DataFrame({"x": gaussian(90), "g": np.arange(90) // 30, "e": R(0).uniform(1, 9, 90)})
    lazy, turned = dd.from_pandas(table, 3), table[::-1]
    assert msf.robust_regression(lazy[["x"]], 3 * turned.x).coef == pytest.approx(3)
    for name, column in (("by", "g"), ("weights", "e"), ("errors", "e"), ("cluster", "g")):
        found = msf.robust_location(lazy.x, **{name: turned[column]})
        assert_allclose(found.stderr, msf.robust_location(table.x, **{name: table[column]}).stderr)


def test_columns_that_meet_in_a_slice_share_a_unit():
    lengths = [1000.0, 1001, 999] * u.m
    assert u.allclose(msf.robust_location(QTable({"a": lengths, "b": lengths.to("km")}), 1).mean, lengths)
    with pytest.raises(ValueError, match="column 'b' is in s"):
        msf.robust_location(QTable({"a": lengths, "b": [1, 2, 3] * u.s}), None)


def test_further_kinds_of_key_and_duration():
    pairs = pd.MultiIndex.from_arrays([[0, 0, 1], list("aab")])
    assert msf.robust_location(pd.Series([1.0, 1, 5]), by=pairs).mean.to_dict() == {(0, "a"): 1, (1, "b"): 5}
    days = pd.date_range("2024", periods=60)
    assert_allclose(
        msf.robust_location(xr.DataArray(days.month * 1.0, {"time": days}), "time", by="time.month").mean, [1, 2]
    )
    assert msf.robust_location([pd.Timedelta(2, "s").to_pytimedelta()] * 3).mean == np.timedelta64(2, "s")


def test_a_pooled_panel_learns_only_from_earlier_times():
    times, key = pd.date_range("2020", periods=300, freq="h"), np.repeat([0, 1], 300)
    calm = pd.Series(gaussian(600), times.append(times))
    wild = calm * np.where((key == 0) & (calm.index >= times[200]), 30, 1)
    first, second = (msf.rolling_location(each, "20h", by=key, scale="pooled") for each in (calm, wild))
    assert_array_equal(first.mean[300:500], second.mean[300:500])
    assert not first.outliers(calm, by=key).all()


def test_a_short_window_on_a_wandering_series_has_its_own_fit():
    x = gaussian(3000).cumsum()
    own = msf.robust_location(sliding_window_view(x, 100), 1)
    apart = np.abs(msf.rolling_location(x, 100).mean[99:] - own.mean) / own.stderr
    assert np.mean(apart > 0) < 0.1 and np.mean(apart > 1) < 0.002
