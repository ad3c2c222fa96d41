import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated

NAMES, SHUFFLED = ["a", "b", "c"], ["c", "a", "b"]
COV = pd.DataFrame([[1, 0.5, 0], [0.5, 4, 1], [0, 1, 25]], NAMES, NAMES)
FRAME = pd.DataFrame(make_contaminated(3000, 3, shift=5.0, mean=[0, 10, 20], cov=COV).X, range(3000, 0, -1), NAMES)


def test_labels_come_back():
    fit, interval, null = msf.robust_mean(FRAME), msf.mean_interval(FRAME, cov=COV), msf.empirical_null(FRAME)
    moment = msf.reweighted_moment(FRAME, beta=3)
    for labelled in (fit.mean, fit.stderr, fit.cov, fit.cov.T, interval.low, interval.high, null.scale, moment):
        assert list(labelled.index) == NAMES
    assert fit.inlier_proba(FRAME).index.equals(FRAME.index)
    assert null.local_fdr(FRAME).index.equals(FRAME.index)
    assert list(msf.robust_mean(FRAME[["b"]]).mean.index) == ["b"]
    assert msf.empirical_null(FRAME.b).pvalues(FRAME.b).index.equals(FRAME.index)


def test_a_labelled_cov_is_matched_by_label():
    expected = msf.robust_mean(FRAME, cov=COV)
    assert_frame_equal(expected.cov, COV.astype(float))
    assert_series_equal(msf.robust_mean(FRAME, cov=COV.loc[SHUFFLED, NAMES[::-1]]).mean, expected.mean)
    variances = pd.Series(np.diag(COV), NAMES)
    assert_series_equal(msf.mean_interval(FRAME, cov=variances[SHUFFLED]).low, msf.mean_interval(FRAME, cov=COV).low)
    with pytest.raises(ValueError, match=r"labels of cov.*'z'"):
        msf.robust_mean(FRAME, cov=COV.rename(columns={"a": "z"}))


def test_new_rows_are_matched_by_label():
    fit, null = msf.robust_mean(FRAME), msf.empirical_null(FRAME)
    expected = fit.inlier_proba(FRAME)
    assert_series_equal(fit.inlier_proba(FRAME[SHUFFLED]), expected)
    assert_array_equal(fit.inlier_proba(pl.DataFrame({name: FRAME[name].to_numpy() for name in SHUFFLED})), expected)
    assert_allclose(fit.inlier_proba(FRAME.iloc[4][SHUFFLED]), expected.iloc[4])
    assert_frame_equal(null.pvalues(FRAME[SHUFFLED]), null.pvalues(FRAME)[SHUFFLED])
    with pytest.raises(ValueError, match="labels of X"):
        fit.inlier_proba(FRAME.rename(columns={"a": "z"}))


def test_directions_are_matched_and_name_the_result():
    contrasts = pd.DataFrame([[1.0, -1, 0]], ["a - b"], NAMES)
    interval = msf.mean_interval(FRAME, cov=COV, directions=contrasts[SHUFFLED])
    assert interval.low["a - b"] < -10 < interval.high["a - b"]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("end", ["min", "max"])
def test_whole_keys_are_grouped_as_their_ranks_are(dtype, end):
    ranks = np.random.default_rng(0).integers(100, size=3000)
    first = np.iinfo(dtype).min if end == "min" else np.iinfo(dtype).max - 200
    levels = np.array([first + 2 * k for k in range(100)], dtype)
    x = np.random.default_rng(1).normal(ranks)
    fit = msf.robust_location(x, by=levels[ranks])
    assert_array_equal(fit.groups, levels)
    assert_array_equal(fit.mean, msf.robust_location(x, by=ranks.astype(float)).mean)


@pytest.mark.parametrize("dtype", [">i4", ">f8", ">M8[s]"])
def test_keys_of_the_other_byte_order(dtype):
    keys = [np.array([1, 1, 10**6, 10**6], dtype), np.array([0, 1, 0, 1])]
    assert_array_equal(msf.robust_location(pd.Series([1.0, 2, 3, 4]), by=keys).mean, [1, 2, 3, 4])


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_keys_that_have_no_byte_order():
    keys = np.array(list("aabb"), np.dtypes.StringDType())
    assert_array_equal(msf.robust_location([1.0, 1, 3, 3], by=keys).mean, [1, 3])
