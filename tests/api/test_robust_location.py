import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.stats import biweight_location
from helpers import codes, gaussian, rms, shifted
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast._data.slices import _boxes, blocks
from meanshift_fast._univariate import slices

tolerant = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")
CUBE = np.round(100 + 10 * shifted(gaussian((40, 6, 35)), 0.1, np.full((6, 35), 9.0)))
FIELDS = ("mean", "scale", "stderr", "contamination", "n_samples", "model_ok")


def assert_same(one, other, **tolerance):
    for name in FIELDS:
        assert_allclose(np.asarray(getattr(one, name), float), np.asarray(getattr(other, name), float), **tolerance)


@tolerant
@pytest.mark.parametrize(("n", "factor"), [(5, 1.0001), (29, 1.0001), (30, 1.1), (100, 0.45), (300, 0.25)])
def test_it_matches_the_biweight_with_few_values_and_beats_it_with_many(n, factor):
    x = shifted(gaussian((n, 400)), 0.25, np.full(400, 4.0))
    assert rms(msf.robust_location(x).mean) < factor * rms(biweight_location(x, axis=0))


@tolerant
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 1), None, ()], ids=str)
def test_each_slice_is_fitted_as_a_vector_in_the_shape_of_the_median(axis, keepdims):
    fit = msf.robust_location(CUBE, axis, keepdims=keepdims)
    axes = range(3) if axis is None else sorted(np.atleast_1d(axis).astype(int) % 3)
    rows = np.moveaxis(CUBE, axes, range(3 - len(axes), 3)).reshape(np.size(fit.mean), -1)
    assert {np.shape(getattr(fit, name)) for name in (*FIELDS, "noise")} == {CUBE.sum(axis, keepdims=keepdims).shape}
    assert_array_equal(np.ravel(fit.mean)[:50], [msf.robust_location(row).mean for row in rows[:50]])
    assert fit.inlier_proba(CUBE).shape == CUBE.shape


@tolerant
@pytest.mark.parametrize("n", [1, 7, 50, 5000, slices.LONGEST_IN_ONE_CALL + 7])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_agrees_with_robust_mean_and_gives_plain_numbers(n, weighted):
    errors = np.random.default_rng(1).lognormal(0, 0.5, n) if weighted else None
    x = shifted(gaussian(n) * (1 if errors is None else errors), 0.2, 5)
    fit, other = msf.robust_location(x, errors=errors), msf.robust_mean(x, errors=errors)
    assert [type(getattr(fit, name)) for name in FIELDS] == [float] * 4 + [int, bool]
    assert (fit.mean, fit.contamination) == pytest.approx((other.mean[0], other.contamination), abs=1e-10)


@tolerant
@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">i2"),
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(np.longdouble),
        np.asfortranarray,
        lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
        np.ndarray.tolist,
        list,
    ],
)
def test_any_layout_gives_the_same_bits_and_is_not_changed(form):
    data = form(CUBE)
    assert_same(msf.robust_location(data), msf.robust_location(CUBE), rtol=0)
    assert_array_equal(data, CUBE)


@tolerant
def test_any_workers_and_blocks_give_the_same_bits_from_a_memory_map(tmp_path, monkeypatch):
    np.save(tmp_path / "cube.npy", CUBE)
    expected = msf.robust_location(CUBE, workers=1)
    monkeypatch.setattr(slices, "BLOCK_VALUES", 500)
    for workers in (1, 3):
        found = msf.robust_location(np.load(tmp_path / "cube.npy", mmap_mode="r"), workers=workers)
        assert_same(found, expected, rtol=0)
        assert found.diagnostics == expected.diagnostics or codes(found) == codes(expected)


@tolerant
@pytest.mark.parametrize("axis", [None, (0, 2)])
def test_long_slices_are_read_in_blocks(axis, monkeypatch):
    cube = np.ma.masked_greater(shifted(gaussian((90, 3, 2000)), 0.2, np.full((3, 2000), 6.0)), 7)
    expected = msf.robust_location(cube, axis)
    monkeypatch.setattr(slices, "LONGEST_IN_ONE_CALL", 1000)
    assert_same(msf.robust_location(cube, axis), expected, atol=1e-9)


@given(arrays.array_shapes(max_dims=4, max_side=5), st.integers(1, 40), st.data())
def test_blocks_and_boxes_cover_an_array_in_order(shape, most, data):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    pieces = [numbers[index].ravel() for index in blocks(shape, most)]
    assert np.concatenate(pieces).tolist() == numbers.ravel().tolist() and max(map(len, pieces)) <= most
    start = data.draw(st.integers(0, numbers.size - 1))
    stop = data.draw(st.integers(start + 1, numbers.size))
    assert np.concatenate([numbers[box].ravel() for box in _boxes(shape, start, stop)]).tolist() == [
        *range(start, stop)
    ]


@tolerant
@given(arrays.arrays(float, st.integers(1, 90), elements=st.floats(-1e300, 1e300) | st.integers(-3, 3)), st.booleans())
def test_any_values_give_an_answer_among_them(x, known):
    fit = msf.robust_location(x, scale=1.0 if known else None)
    slack = np.ptp(x / 4) * 2 + 1
    assert x.min() - slack <= fit.mean <= x.max() + slack and 0 <= fit.contamination <= 1
    assert ((fit.inlier_proba(x) >= 0) & (fit.inlier_proba(x) <= 1)).all()


@tolerant
def test_masks_and_gaps():
    x = gaussian((60, 3))
    x[:9, 0], x[:, 1] = np.nan, np.nan
    with pytest.raises(ValueError, match="row 0, column 0"):
        msf.robust_location(x)
    with pytest.raises(ValueError, match=r"position \(0, 0, 0\)"):
        msf.robust_location(x[None])
    fit = msf.robust_location(np.ma.masked_invalid(x))
    assert_same(fit, msf.robust_location(x, nan_policy="omit"), rtol=0)
    assert fit.n_samples.tolist() == [51, 0, 60] and fit.model_ok.tolist() == [True, False, True]
    assert_array_equal(fit.mean, [msf.robust_location(x[9:, 0]).mean, np.nan, msf.robust_location(x[:, 2]).mean])
    assert_array_equal(np.isnan(fit.inlier_proba(x)), np.isnan(x))
    assert msf.robust_location(np.empty((0, 2))).n_samples.tolist() == [0, 0]
    assert msf.robust_location(np.empty((5, 0))).mean.shape == (0,)


def test_one_warning_counts_the_slices_in_doubt_and_short_ones_are_not():
    x = gaussian((200, 5))
    x[:100, 2:4] += 30
    with pytest.warns(msf.ModelWarning, match=r"2 of 5 fits are in doubt.* In 2, no group") as caught:
        fit = msf.robust_location(x)
    assert len(caught) == 1 and fit.model_ok.tolist() == [True, True, False, False, True]
    assert msf.robust_location([[1.0, 5], [1, 6], [2, 7]]).model_ok.all() and msf.robust_location([3.0]).model_ok


@pytest.mark.parametrize("n", [9, 300])
@tolerant
def test_the_rejection_mask(n):
    x = gaussian((n, 40))
    x[0], x[1] = 30, -12
    fit = pickle.loads(pickle.dumps(msf.robust_location(x, scale=1.0)))
    rejected = fit.inlier_proba(x) < 0.5
    assert rejected[:2].all() and rejected[2:].mean() < 0.02
    assert fit.inlier_proba(np.zeros((1, 40))).min() > 0.5
    with pytest.raises(ValueError, match=r"a has shape \(9, 39\)"):
        fit.inlier_proba(np.zeros((9, 39)))


def test_the_mask_follows_an_overlapping_copy():
    x = shifted(gaussian(50_000), 0.3, 3)
    grid = np.linspace(0, 3, 7)
    assert_allclose(msf.robust_location(x).inlier_proba(grid), 1 / (1 + 3 / 7 * np.exp(3 * grid - 4.5)), atol=0.03)


@tolerant
def test_pandas_labels_and_transform():
    frame = pd.DataFrame(gaussian((50, 3)) * [1, 2, 3] + [0, 10, 20], range(50, 0, -1), ["a", "b", "c"])
    scale = pd.Series({"c": 3, "a": 1, "b": 2})
    fit = msf.robust_location(frame, scale=scale)
    assert fit.scale.to_dict() == {"a": 1, "b": 2, "c": 3} and list(fit.noise.index) == ["a", "b", "c"]
    assert msf.robust_location(frame, "columns").mean.index.equals(frame.index)
    pd.testing.assert_frame_equal(fit.inlier_proba(frame[["c", "a", "b"]]), fit.inlier_proba(frame)[["c", "a", "b"]])
    long = frame.melt()
    centred = long.groupby("variable").value.transform(lambda s: s - msf.robust_location(s).mean)
    assert centred.groupby(long.variable).mean().abs().max() < 0.3
    for function in (msf.robust_location, msf.robust_mean):
        assert_allclose(frame.b - function(frame.b).mean, frame.b - frame.b.mean(), atol=0.3)


@tolerant
def test_xarray_coordinates_and_astropy_units():
    cube = xr.DataArray(CUBE, {"t": range(40), "y": list("abcdef")}, ["t", "y", "x"])
    fit = msf.robust_location(cube, "t", scale=xr.DataArray([10.0] * 6, {"y": list("fedcba")}))
    assert fit.mean.dims == ("y", "x") and fit.mean.y.values.tolist() == list("abcdef")
    assert fit.inlier_proba(cube).coords.equals(cube.coords)
    assert msf.robust_location(cube, ("t", "x"), keepdims=True).mean.shape == (1, 6, 1)

    with_unit = msf.robust_location(CUBE * u.m, scale=1000 * u.cm)
    assert_array_equal(with_unit.mean, fit.mean.values * u.m)
    assert with_unit.stderr.unit == u.m and not hasattr(with_unit.contamination, "unit")
    assert_allclose(with_unit.inlier_proba(100 * CUBE * u.cm), fit.inlier_proba(cube), atol=1e-9)
    with pytest.raises(ValueError, match="scale is in s"):
        msf.robust_location(CUBE * u.m, scale=1 * u.s)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": 3}, r"axis.*\(40, 6, 35\), not 3"),
        ({"axis": "time"}, "axis.*'time'"),
        ({"axis": 1.0}, "axis.*1.0"),
        ({"axis": (0, -3)}, "axis twice"),
        ({"scale": np.ones(6)}, r"scale has shape \(6,\), which does not broadcast to \(6, 35\)"),
        ({"scale": 0}, "scale must be positive"),
        ({"errors": np.ones(3)}, r"errors has shape \(3,\)"),
        ({"noise": "laplace"}, "noise must be one of"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        msf.robust_location(CUBE, **options)


def test_progress(capsys):
    msf.robust_location(gaussian((5, 9)), progress=True)
    assert "robust_location" in capsys.readouterr().err
