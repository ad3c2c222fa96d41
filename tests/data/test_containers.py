"""Masks, frames, files and units of every make."""

import astropy.units as u
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
import zarr
from astropy.table import Table
from astropy.utils.masked import Masked
from helpers import gaussian, shifted
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast._data import rows
from meanshift_fast._univariate import slices

X = shifted(gaussian((900, 3)), 0.2, 12) + 10
HIDDEN = np.where(np.arange(900)[:, None] % 3 > 0, -999.0, X)
MASKS = {
    "numpy": lambda x: np.ma.masked_equal(x, -999),
    "list of rows": lambda x: list(np.ma.masked_equal(x, -999)),
    "astropy": lambda x: Masked(x, mask=x == -999),
    "list of astropy rows": lambda x: list(Masked(x, mask=x == -999)),
    "dask": lambda x: da.ma.masked_equal(da.from_array(x, (400, 3)), -999),
}


@pytest.mark.parametrize("masked", MASKS.values(), ids=MASKS)
def test_masks_of_every_make(masked):
    form = masked(HIDDEN)
    fit, location = msf.robust_mean(form, nan_policy="omit"), msf.robust_location(form)
    assert_allclose(fit.mean, msf.robust_mean(X[::3]).mean)
    assert_allclose(location.mean, msf.robust_location(X[::3]).mean)
    null = msf.empirical_null(form)
    assert_allclose(null.mean, msf.empirical_null(X[::3]).mean)
    for each in (
        fit.inlier_proba(form, nan_policy="omit"),
        location.inlier_proba(form)[:, 0],
        null.pvalues(form)[:, 0],
    ):
        assert_array_equal(np.isnan(each), np.arange(900) % 3 > 0)


FRAME = pd.DataFrame(X, columns=["nnz", "b", "c"]).assign(c=lambda frame: (10 * frame.c).astype(int))
FRAMES = {
    "pyarrow": pa.table,
    "polars": pl.from_pandas,
    "astropy": Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames_of_every_make(make):
    fit, expected, reordered = msf.robust_mean(make(FRAME)), msf.robust_mean(FRAME), make(FRAME[["c", "nnz", "b"]])
    assert_allclose(fit.mean, expected.mean)
    assert_allclose(fit.inlier_proba(reordered), expected.inlier_proba(FRAME), atol=1e-9)
    assert_allclose(msf.robust_location(make(FRAME)).mean, msf.robust_location(FRAME).mean)
    assert_allclose(
        msf.empirical_null(make(FRAME)).pvalues(reordered)[:, 1], msf.empirical_null(FRAME).pvalues(FRAME).nnz
    )
    with pytest.raises(ValueError, match="column 'b'"):
        msf.robust_mean(make(FRAME.assign(b="text")))


def test_a_dask_series_and_chunks_of_unknown_length():
    series = dd.from_pandas(FRAME.b, npartitions=2)
    assert msf.robust_mean(series).mean == pytest.approx(msf.robust_mean(FRAME.b).mean)
    assert_allclose(msf.empirical_null(series).pvalues(series), msf.empirical_null(FRAME.b).pvalues(FRAME.b))


@pytest.mark.parametrize("kind", ["hdf5", "zarr", "xarray"])
def test_files_are_read_in_blocks(kind, tmp_path, monkeypatch):
    data, reads = shifted(gaussian((150_000, 3)), 0.2, 12), []
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        stored = zarr.array(data, chunks=(20_000, 3)) if kind == "zarr" else file.create_dataset("x", data=data)
        read = type(stored).__getitem__
        monkeypatch.setattr(type(stored), "__getitem__", lambda *a, **k: reads.append(out := read(*a, **k)) or out)
        monkeypatch.setattr(rows, "MAX_BLOCK_ROWS", 2**15)
        monkeypatch.setattr(slices, "STORED_VALUES", 2**16)
        form = xr.DataArray(da.from_array(stored, (2**15, 3))) if kind == "xarray" else stored
        fit = msf.robust_mean(form)
        assert_allclose(fit.mean, msf.robust_mean(data).mean, atol=1e-9)
        assert_allclose(fit.inlier_proba(form), fit.inlier_proba(data))
        assert_allclose(msf.mean_interval(form, cov=1.0).low, msf.mean_interval(data, cov=1.0).low)
        assert_array_equal(msf.robust_location(form, axis=1).mean, msf.robust_location(data, axis=1).mean)
    assert 0 < max(map(len, reads)) <= 2**15


def test_a_dask_array_past_the_size_limit_is_refused_before_it_is_computed():
    def fail(block):
        raise AssertionError("computed")

    with pytest.raises(ValueError, match="20000 by 20000"):
        msf.robust_mean(da.zeros((20_000, 20_000)).map_blocks(fail, meta=np.empty((0, 0))))


def test_units_come_back():
    fit, plain = msf.robust_mean(X * u.m, cov=1e4 * u.cm**2), msf.robust_mean(X, cov=1.0)
    assert_allclose(fit.mean.to_value(u.m), plain.mean)
    assert (fit.stderr.unit, fit.cov.unit) == (u.m, u.m**2)
    assert_allclose(fit.inlier_proba(100 * X * u.cm), plain.inlier_proba(X), atol=1e-9)
    assert msf.mean_interval(X[:, 0] * u.m, cov=1 * u.m**2).low.unit == msf.empirical_null(X * u.m).scale.unit == u.m
    assert msf.robust_location([1 * u.m, 101 * u.cm, 1.02 * u.m]).mean.to_value(u.m) == pytest.approx(1.01)
    with pytest.raises(ValueError, match="X is in s"):
        fit.inlier_proba(X * u.s)


@pytest.mark.parametrize("function", [msf.robust_mean, msf.robust_location, msf.empirical_null])
def test_what_is_not_an_array_is_named(function, tmp_path):
    for data, message in (
        (pl.LazyFrame(FRAME), r"lazy frame; pass \w\.collect"),
        ((row for row in X), "is a generator"),
        (tmp_path / "rows.csv", "Path, not an array"),
        ("rows.csv", "is a str"),
    ):
        with pytest.raises(TypeError, match=message):
            function(data)
