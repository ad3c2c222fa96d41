"""Every container, in every function that reads values."""

import astropy.units as u
import dask.array as da
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Column, MaskedColumn, QTable, Table
from helpers import gaussian, shifted
from numpy.testing import assert_allclose

import meanshift_fast as msf
from meanshift_fast._api.summaries import bare
from meanshift_fast.sklearn import RobustMean

UNITS = pint.UnitRegistry()
ROWS = shifted(gaussian((300, 3)), 0.2, 15) + np.array([0, 100, 200])
NAMES = ["a", "b", "c"]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
ARRAY = xr.DataArray(ROWS, {"t": range(300), "c": NAMES}, ["t", "c"])


def indexed(frame):
    table = Table.from_pandas(frame)
    table.add_index("a")
    return table


NAMED = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "indexed table": indexed,
    "quantities": lambda frame: QTable({name: frame[name].to_numpy() * u.m for name in frame}),
    "fits": lambda frame: fits.table_to_hdu(Table.from_pandas(frame)).data,
    "records": lambda frame: frame.to_records(index=False),
    "dask frame": lambda frame: dd.from_pandas(frame, 2),
    "xarray": lambda frame: xr.DataArray(frame.to_numpy(), {"c": list(frame)}, ["t", "c"]),
}
UNNAMED = {
    "astropy": lambda frame: frame.to_numpy() * u.m,
    "pint": lambda frame: frame.to_numpy() * UNITS.m,
    "ccd": lambda frame: CCDData(frame.to_numpy(), unit="adu"),
    "dask": lambda frame: da.from_array(frame.to_numpy(), 100),
}
FUNCTIONS = {
    "mean": lambda X: msf.robust_mean(X).mean,
    "mean, scored": lambda X: msf.robust_mean(X).inlier_proba(X),
    "location": lambda X: msf.robust_location(X).stderr,
    "location, scored": lambda X: msf.robust_location(X).inlier_proba(X),
    "groups": lambda X: msf.robust_location(X, by=np.arange(300) % 2).mean,
    "windows": lambda X: msf.rolling_location(X, 20, step=50).mean,
    "null": lambda X: msf.empirical_null(X).qvalues(X),
    "interval": lambda X: msf.mean_interval(X).low,
    "regression": lambda X: msf.robust_regression(X, gaussian(300, 1)).predict(X),
    "responses": lambda X: msf.robust_regression(gaussian(300, 1), X).coef,
}
RESULTS = {
    "mean": msf.robust_mean,
    "location": msf.robust_location,
    "null": msf.empirical_null,
    "interval": msf.mean_interval,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize("make", (NAMED | UNNAMED).values(), ids=NAMED | UNNAMED)
def test_each_container_gives_the_arrays_answer(make, function):
    assert_allclose(bare(function(make(FRAME))), function(ROWS), atol=1e-9)


@pytest.mark.parametrize("make", NAMED.values(), ids=NAMED)
def test_new_values_and_errors_are_matched_by_name(make):
    own, turned = make(FRAME), make(FRAME[["c", "a", "b"]])
    assert_allclose(bare(msf.robust_mean(own).inlier_proba(turned)), msf.robust_mean(ROWS).inlier_proba(ROWS))
    for function, score in ((msf.robust_location, "inlier_proba"), (msf.empirical_null, "pvalues")):
        assert_allclose(bare(getattr(function(own), score)(turned)), getattr(function(ROWS), score)(ROWS)[:, [2, 0, 1]])
    errors = FRAME * 0 + [1, 2, 4]
    found = msf.robust_location(own, errors=make(errors[["c", "a", "b"]])).scale
    assert_allclose(bare(found), msf.robust_location(ROWS, errors=errors.to_numpy()).scale)


def test_xarrays_are_matched_by_dimension_name():
    errors = xr.DataArray(np.linspace(1, 2, 300), {"t": range(300)}, "t")
    for function, score in ((msf.robust_location, "inlier_proba"), (msf.empirical_null, "pvalues")):
        scored = getattr(function(ARRAY, errors=errors[::-1]), score)
        xr.testing.assert_allclose(scored(ARRAY.T, errors=errors[::-1]), scored(ARRAY, errors=errors).T)
    fit = msf.robust_mean(ARRAY, errors=errors[::-1])
    assert_allclose(fit.mean, msf.robust_mean(ROWS, errors=errors.values).mean)
    assert_allclose(fit.inlier_proba(ARRAY.T, errors=errors[::-1]), fit.inlier_proba(ROWS, errors=errors.values))


def test_units_convert_by_their_own_rules():
    x = ROWS[:, 1]
    plain = msf.robust_location(x)
    assert msf.robust_location(x * u.m, errors=Column(np.full(300, 100.0), unit="cm")).scale == plain.scale
    frames = msf.robust_location([CCDData(x, unit="Jy"), CCDData(x * 1e3, unit="mJy")], axis=None)
    assert frames.mean.to_value("Jy") == pytest.approx(plain.mean, abs=0.02)
    magnitudes = msf.robust_location(x / 10 * u.ABmag, scale=0.1 * u.mag)
    assert magnitudes.stderr.unit == u.mag
    assert_allclose(magnitudes.inlier_proba((x / 10 * u.ABmag).to(u.Jy)), magnitudes.inlier_proba(x / 10), atol=1e-6)
    celsius = msf.robust_location(UNITS.Quantity(x, "degC"))
    assert (celsius.mean.units, celsius.stderr.units) == (UNITS.degC, UNITS.delta_degC)
    assert_allclose(celsius.inlier_proba(UNITS.Quantity(x + 273.15, "K")), plain.inlier_proba(x), atol=1e-6)
    with pytest.raises(ValueError, match="complex"):
        msf.robust_location((x + 1j) * u.m)


def test_masks_of_every_make():
    x, mask = ROWS[:, 1] + 50 * (np.arange(300) >= 180), np.arange(300) >= 180
    lazy = da.ma.masked_array(da.from_array(x), mask)
    for form in (
        [lazy],
        MaskedColumn(x, mask=mask),
        Table([MaskedColumn(x, mask=mask)]),
        CCDData(x, mask=mask, unit=""),
    ):
        assert float(msf.robust_location(form, axis=None)) == msf.robust_location(x[:180]).mean


def test_errors_from_a_dask_frame():
    frame = dd.from_pandas(FRAME.assign(e=np.linspace(1, 2, 300)), 2)
    for function in (msf.robust_location, msf.robust_mean, msf.empirical_null):
        assert_allclose(
            function(frame.b, errors=frame.e).mean, function(ROWS[:, 1], errors=np.linspace(1, 2, 300)).mean
        )


def test_sample_weights_and_a_series_in_scikit_learn():
    model = RobustMean().fit(FRAME.b)
    assert model.n_features_in_ == 1
    assert model.score(FRAME.b, sample_weight=np.arange(300) >= 60) == pytest.approx(model.score(FRAME.b[60:]))
    assert model.score(FRAME.b, np.ones(300), np.arange(300) < 60) == 0


@pytest.mark.parametrize("function", RESULTS.values(), ids=RESULTS)
@pytest.mark.parametrize("data", [FRAME, ROWS * u.m, FRAME.b], ids=["frame", "quantity", "series"])
def test_each_result_is_a_table_a_plot_and_a_line(data, function):
    result = function(data)
    assert result.to_frame().index.tolist() == (NAMES if data is FRAME else [0, 1, 2] if data.ndim == 2 else [0])
    assert "\n" not in repr(result) and len(repr(result)) < 200
    assert (result.plot() if function is msf.mean_interval else result.plot(data)).axes[0].has_data()
    plt.close("all")


def test_a_location_stands_in_for_a_median():
    assert_allclose(FRAME.b.rolling(50).apply(msf.robust_location), msf.rolling_location(FRAME.b, 50))
    assert np.asarray(msf.robust_location(ARRAY)).shape == (3,)
    groups = msf.robust_location(ROWS, by=np.array(["p", "q"] * 150))
    assert groups.to_frame().index[4] == ("q", 1) and groups.plot().axes[0].has_data()
    assert msf.rolling_location(FRAME.b, 50).plot(FRAME.b).axes[0].has_data()
    plt.close("all")


def test_a_warning_names_the_column():
    with pytest.warns(msf.ModelWarning, match="In 'b', no group holds a clear majority.*fit each by itself"):
        msf.robust_location(FRAME.assign(b=gaussian(300) + 30 * (np.arange(300) % 2)))
