import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import error
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast._data.dask_rows import DaskRows
from meanshift_fast._univariate import slices
from meanshift_fast.datasets import make_contaminated

CHUNKS = ((36_000, 7, 0, 60_000, 23_993), (4, 2))


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local, Client(local):
        yield


@pytest.fixture(scope="module")
def X():
    X, _, outliers = make_contaminated(120_000, 6)
    return X[np.argsort(~outliers)]  # the first chunk holds all the outliers


@pytest.mark.parametrize(
    ("options", "most_passes"), [({"cov": 1.0}, 5), ({"cov": 1.0, "method": "spectral"}, 5), ({}, 9)]
)
def test_it_matches_the_fit_in_memory_without_gathering_the_rows(X, options, most_passes, monkeypatch):
    passes, fold = [], DaskRows.fold
    monkeypatch.setattr(DaskRows, "fold", lambda *args: passes.append(1) or fold(*args))
    monkeypatch.delattr(DaskRows, "whole")
    remote, local = msf.robust_mean(da.from_array(X, CHUNKS), **options), msf.robust_mean(X, **options)
    assert_allclose(remote.mean, local.mean, atol=1e-6)
    assert_allclose(remote.cov, local.cov, atol=1e-6)
    assert error(remote) < 0.03 and len(passes) <= most_passes


def test_missing_values(X):
    X = X.copy()
    X[36_000:36_020, 5], X[36_010:36_020] = np.nan, np.nan
    with pytest.raises(ValueError, match="row 36000, column 5"):
        msf.robust_mean(da.from_array(X, CHUNKS))
    remote = msf.robust_mean(da.from_array(X, CHUNKS), cov=1.0, nan_policy="omit")
    assert remote.n_omitted == 10
    assert_allclose(remote.mean, msf.robust_mean(X, cov=1.0, nan_policy="omit").mean, atol=1e-6)


def test_chunks_of_unknown_length(X):
    lazy = da.from_array(X, (50_000, 6))
    kept = X[X[:, 0] < 2.5]
    assert 0.5 < len(kept) / len(X) < 0.999
    assert_allclose(
        msf.robust_mean(lazy[lazy[:, 0] < 2.5], cov=1.0).mean, msf.robust_mean(kept, cov=1.0).mean, atol=1e-6
    )


def test_the_other_functions(X):
    lazy = da.from_array(X[:, :2], 50_000)
    for function in (
        lambda Y: msf.reweighted_moment(Y, beta=3.0),
        lambda Y: msf.mean_interval(Y, cov=1.0).low,
        lambda Y: msf.empirical_null(Y[:, 0]).mean,
        lambda Y: msf.deconvolve_mean(Y[:, 0]),
        msf.robust_mean(X[:, :2]).inlier_proba,
    ):
        assert_allclose(function(lazy), function(X[:, :2]), atol=1e-4)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
@pytest.mark.parametrize("chunks", [(40, 7, 30), (13, 20, 30)], ids=["whole slices", "cut slices"])
def test_slices_are_fitted_on_the_workers(chunks, monkeypatch):
    rng = np.random.default_rng(0)
    cube, errors = np.ma.masked_greater(rng.standard_t(3, (40, 20, 30)), 5), rng.uniform(1, 2, (40, 1, 1))
    scale = rng.uniform(0.8, 1.2, (20, 30))
    local = msf.robust_location(cube, errors=errors, scale=scale)
    monkeypatch.setattr(slices, "fitter", None)  # this process can fit no slice; the workers are others
    remote = msf.robust_location(da.from_array(cube, chunks), errors=errors, scale=scale)
    for name in ("mean", "stderr", "n_samples", "model_ok"):
        assert_array_equal(getattr(remote, name), getattr(local, name))
    cube.data[25, 18, 4], cube.mask[25, 18, 4] = np.nan, False
    with pytest.raises(ValueError, match=r"position \(25, 18, 4\)"):
        msf.robust_location(da.from_array(cube, chunks))


def test_long_slices_and_errors_stay_in_their_chunks(X, monkeypatch):
    errors = np.random.default_rng(0).uniform(1, 2, len(X))
    X, lazy_errors = X * errors[:, None], da.from_array(errors, 50_000)
    monkeypatch.setattr(slices, "LONGEST_IN_ONE_CALL", 1000)
    monkeypatch.delattr(DaskRows, "whole")
    with warnings.catch_warnings(action="ignore", category=msf.ModelWarning):
        for function, data in ((msf.robust_location, X[:, 0]), (msf.empirical_null, X[:, 0]), (msf.robust_mean, X)):
            remote = function(da.from_array(data, CHUNKS[: data.ndim]), errors=lazy_errors)
            assert_allclose(remote.mean, function(data, errors=errors).mean, atol=1e-6)


@pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
def test_groups_and_windows_are_fitted_on_the_workers(X, monkeypatch):
    frame = pd.DataFrame({"key": np.arange(6000) % 37, "x": X[::20, 0], "y": X[::20, 1]})
    groups, windows = msf.robust_location(frame, by="key"), msf.rolling_location(X[::20], 15, center=True)
    monkeypatch.setattr(slices, "fitter", None)  # this process can fit no slice; the workers are others
    monkeypatch.setattr(slices, "STORED_VALUES", 2**16)
    pd.testing.assert_frame_equal(msf.robust_location(dd.from_pandas(frame, 3), by="key").mean, groups.mean)
    assert_array_equal(msf.rolling_location(da.from_array(X[::20], (2500, 4)), 15, center=True).mean, windows.mean)
