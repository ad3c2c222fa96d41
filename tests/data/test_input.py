"""Each kind of input, in every public function."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from helpers import error, quiet_fit
from numpy.testing import assert_allclose, assert_array_equal

import meanshift_fast as msf
from meanshift_fast.datasets import make_contaminated

DATA = make_contaminated(1500, 3, shift=6.0, contamination=0.25)
WHOLE = np.round(10 * DATA.X)
with warnings.catch_warnings(action="ignore"):
    FIT, NULL = msf.robust_mean(WHOLE), msf.empirical_null(WHOLE)

# Each takes rows whose inliers have standard deviation ``unit``.
LOCATIONS = {
    "estimated": lambda X, unit=10, **o: msf.robust_mean(X, **o).mean,
    "given": lambda X, unit=10, **o: msf.robust_mean(X, cov=np.square(unit), **o).mean,
    "spectral": lambda X, unit=10, **o: msf.robust_mean(X, cov=np.square(unit), method="spectral", **o).mean,
    "interval": lambda X, unit=10, **o: msf.mean_interval(X, cov=np.square(unit), **o).low,
    "null": lambda X, unit=10, **o: msf.empirical_null(X, **o).mean,
}
FUNCTIONS = LOCATIONS | {
    "moment": lambda X: msf.reweighted_moment(X, beta=300.0),
    "proba": FIT.inlier_proba,
    "fdr": NULL.local_fdr,
    "pvalues": NULL.pvalues,
}
each_location = pytest.mark.parametrize("function", LOCATIONS.values(), ids=LOCATIONS)
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
each_fit = pytest.mark.parametrize(
    "options", [{}, {"cov": 1.0}, {"method": "spectral"}, {"cov": 1.0, "method": "spectral"}], ids=str
)
tolerant = pytest.mark.filterwarnings("ignore::meanshift_fast.ModelWarning")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    copy = np.empty(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    copy[:] = X
    return copy


CONTAINERS = {
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int16": lambda X: X.astype(np.int16),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=0)[::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "lists": np.ndarray.tolist,
    "decimals": lambda X: np.vectorize(decimal.Decimal)(X),
    "unmasked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "mixed": lambda X: pd.DataFrame(X).astype(dict(enumerate(["Float32", "int32", "object"][: X[0].size]))),
    "polars": lambda X: pl.DataFrame(X).cast({"column_0": pl.Int32}),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_answer_for_float64(container):
    for function in FUNCTIONS.values():
        assert_allclose(np.asarray(function(container(WHOLE))), function(WHOLE), rtol=1e-12)
    assert msf.deconvolve_mean(container(WHOLE[:, :1]), scale=10) == msf.deconvolve_mean(WHOLE[:, 0], scale=10)


@tolerant
@each_function
def test_booleans(function):
    assert_array_equal(function(WHOLE > 0), function((WHOLE > 0).astype(float)))


@each_function
def test_the_input_is_not_changed(function):
    X = WHOLE.copy()
    function(X)
    assert_array_equal(X, WHOLE)


@each_fit
@pytest.mark.parametrize("order", ["sorted", "outliers first", "outliers last"])
def test_row_order(order, options):
    X, _, outliers = make_contaminated(150_000, 3, contamination=0.45, shift=6.0)
    key = {"sorted": X[:, 0], "outliers first": ~outliers, "outliers last": outliers}[order]
    assert error(msf.robust_mean(X[np.argsort(key)], **options)) < 0.03


@each_location
@pytest.mark.parametrize(("unit", "origin"), [(1e-100, 0), (1e100, 0), (1, 1e9), (np.array([1e-9, 1, 1e12]), 0)])
def test_units_and_origin(function, unit, origin):
    assert_allclose((function(DATA.X * unit + origin, unit) - origin) / unit, function(DATA.X, 1), atol=1e-3)


@pytest.mark.parametrize(("unit", "origin"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_units_in_the_building_blocks(unit, origin):
    x = DATA.X[:, 0]
    assert (msf.deconvolve_mean(x * unit + origin, scale=unit) - origin) / unit == pytest.approx(
        msf.deconvolve_mean(x), abs=1e-5
    )
    assert_allclose(
        msf.reweighted_moment(x + origin, beta=3, center=origin), msf.reweighted_moment(x, beta=3), atol=1e-6
    )


@pytest.mark.parametrize("value", [1e300, -1.7e308, -9999])
@pytest.mark.parametrize("cells", [np.s_[:20], np.s_[:20, 1]], ids=["rows", "cells"])
def test_huge_values_and_sentinels(value, cells):
    X = WHOLE.copy()
    X[cells] = value
    for function in LOCATIONS.values():
        assert_allclose(function(X), function(WHOLE[20:]), atol=1)
    assert not FIT.inlier_proba(X)[:20].any()
    assert_allclose(FUNCTIONS["moment"](X) * 1500, FUNCTIONS["moment"](WHOLE[20:]) * 1480)
    assert msf.deconvolve_mean(X[:, 1], scale=10) == pytest.approx(
        msf.deconvolve_mean(WHOLE[20:, 1], scale=10), abs=0.05
    )


@each_fit
@pytest.mark.parametrize("shape", [(900, 400), (100, 2000)])
def test_padding_rows_at_the_centre_and_huge_rows_in_wide_data(shape, options):
    X = np.random.default_rng(0).standard_normal(shape)
    padded = np.vstack([X, np.zeros((2, shape[1])), X.mean(axis=0), np.full(shape[1], 1e300)])
    plain = msf.robust_mean(X, **options)
    assert error(msf.robust_mean(padded, **options), plain.mean) < 0.1 * error(plain)


def with_gap(kind):
    if kind == "masked":
        return np.ma.masked_where(np.add.outer(np.arange(1500) * 3, np.arange(3)) == 22, WHOLE.astype(int))
    X = WHOLE.copy()
    X[7, 1] = np.inf if kind == "inf" else np.nan
    if kind == "None":
        return np.where(np.isnan(X), None, X).tolist()
    return {
        "NA": pd.DataFrame(X).astype("Int64") if kind == "NA" else 0,
        "null": pl.DataFrame(X, nan_to_null=True),
    }.get(kind, X)


@pytest.mark.parametrize("kind", ["nan", "inf", "masked", "None", "NA", "null"])
def test_missing_values(kind):
    X = with_gap(kind)
    for name, function in FUNCTIONS.items():
        if name in ("null", "fdr", "pvalues") and kind in (
            "inf",
            "masked",
        ):  # an infinite z is far, and a masked one gone
            continue
        with pytest.raises(ValueError, match=r"row 7, column (1|'column_1')"):
            function(X)
    fit = msf.robust_mean(X, nan_policy="omit")
    assert (fit.n_samples, fit.n_omitted) == (1500, 0)
    assert_array_equal(fit.mean, msf.robust_mean(with_gap("nan"), nan_policy="omit").mean)
    assert msf.robust_mean(X, nan_policy="omit", method="spectral").n_omitted == 1
    assert np.isfinite(fit.inlier_proba(X)).all()


def test_missing_values_in_later_blocks():
    X = make_contaminated(400_000, 2).X
    X[130_000:270_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 130000, column 1"):
        msf.robust_mean(X)
    with pytest.raises(ValueError, match="row 130000, column 0"):
        msf.deconvolve_mean(X[:, 1])
    assert error(msf.robust_mean(X, nan_policy="omit")) < 0.02
    with pytest.raises(ValueError, match="no rows are left"):
        msf.robust_mean(X[130_000:130_009, 1], nan_policy="omit")


@pytest.mark.parametrize("wild_share", [0, 0.05])  # with shifted cells, the answer needs no row beyond the sample
def test_a_missing_value_is_found_whether_or_not_its_row_is_sampled(wild_share):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40_000, 64)) + 100 * (rng.random((40_000, 64)) < wild_share)
    for row in range(39_990, 39_996):
        X[row - 1, 3], X[row, 3] = 0, np.inf
        with pytest.raises(ValueError, match=f"row {row}, column 3"):
            msf.robust_mean(X)


BAD = {
    "column 'b'.*str": pd.DataFrame({"a": [1.0, 2], "b": ["1", "2"], "c": [1, 2]}),
    "column 'when'.*date": pd.DataFrame({"a": [1.0, 2], "when": pd.to_datetime(["2020", "2021"])}),
    "column 'day'.*date": pl.DataFrame({"a": [1.0], "day": [datetime.date(2020, 1, 1)]}),
    "column 1.*str": [[1, "x", 2], [2, "y", 3]],
    "complex.*imaginary": WHOLE + 1j,
    "sparse.*toarray": scipy.sparse.csr_array(WHOLE),
    "3 dimensions.*reshape": np.zeros((4, 3, 2)),
    "no rows": np.empty((0, 3)),
    "no columns": np.empty((3, 0)),
    "not rectangular": [[1, 2, 3], [1]],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_data_are_refused_with_the_cause(message):
    for function in [*FUNCTIONS.values(), msf.deconvolve_mean]:
        with pytest.raises((TypeError, ValueError), match=message):
            function(BAD[message])


@pytest.mark.parametrize("method", ["refined", "spectral"])
def test_constant_duplicated_and_collinear_columns(method):
    X = make_contaminated(5000, 3, shift=5.0).X
    expand = np.array([[1, 0, 0, 1, 0, 2], [0, 1, 0, 0, 0, -3], [0, 0, 1, 0, 0, 0.5]])
    wide = X @ expand + [0, 0, 0, 0, 4.2, 0]
    fit = msf.robust_mean(wide, method=method)
    assert_allclose(fit.mean, fit.mean[:3] @ expand + [0, 0, 0, 0, 4.2, 0], atol=1e-12)
    assert np.linalg.norm(fit.mean[:3]) < 0.15 and fit.stderr[4] == 0
    assert np.linalg.matrix_rank(fit.cov) == 3
    wide[:30, 5] += 1  # rows off the span are outliers
    again = msf.robust_mean(wide, cov=fit.cov, method=method, refit_cov=False)
    assert error(again, fit.mean) < 0.05 and not again.inlier_proba(wide[:30]).any()
    assert msf.mean_interval(wide[:, 4], cov=0.0).high[0] == 4.2


@each_fit
@pytest.mark.parametrize("others", [0, 49])
def test_a_majority_of_identical_rows(others, options):
    X = np.vstack([np.random.default_rng(0).normal(3, 1, (others, 2)), np.tile([0.1, 0.7], (51, 1))])
    with pytest.warns(msf.ModelWarning, match="identical, so the spread cannot be estimated"):
        fit = msf.robust_mean(X, **options)
    assert_array_equal(fit.mean, [0.1, 0.7])
    assert_array_equal(fit.inlier_proba(X), np.arange(len(X)) >= others)
    assert_array_equal(msf.robust_mean(X, cov=fit.cov).mean, [0.1, 0.7])


def test_one_row():
    with pytest.warns(msf.ModelWarning, match="only one row"):
        assert_array_equal(msf.robust_mean([[1, 2]]).mean, [1, 2])
    with pytest.warns(msf.ModelWarning, match="only one row"):
        assert msf.empirical_null([3.0]).mean == 3
    fit = msf.robust_mean([[1, 2]], cov=4.0)
    assert fit.mean.tolist() == [1, 2] and fit.stderr.tolist() == [2, 2]
    assert msf.deconvolve_mean([3.0]) == pytest.approx(3)


@pytest.mark.parametrize("d", [1, 5])
@pytest.mark.parametrize("deviation", [0.8, 2.0])
def test_rounding_does_not_collapse_the_variance(d, deviation):
    X, _, outliers = make_contaminated(20_000, d, shift=6.0, mean=0.3, cov=deviation**2)
    X = np.round(X)
    fit = msf.robust_mean(X)
    assert error(fit, X[~outliers].mean(axis=0)) < 0.02 * deviation
    assert_allclose(fit.cov.diagonal(), X[~outliers].var(axis=0), rtol=0.03)


def test_repeated_rows_count_by_multiplicity():
    X = np.random.default_rng(0).standard_normal((400, 2))
    repeated = np.repeat(X, 1 + np.arange(400) % 2, axis=0)
    assert_allclose(msf.robust_mean(repeated).mean, repeated.mean(axis=0), atol=0.005)


@each_fit
@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("gap", [15.0, 1e6])
def test_no_majority(groups, gap, options):
    X = np.random.default_rng(0).standard_normal((3000, 2)) + gap * (np.arange(3000) % groups)[:, None]
    with pytest.warns(msf.ModelWarning):
        fit = msf.robust_mean(X, **options)
    assert np.isfinite(fit.mean).all() and not fit.model_ok


@tolerant
@each_fit
@pytest.mark.parametrize(
    "X",
    [
        [[0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]],
        [1.0, 2.0],
        [-9999, -9999, -9999, 0.1, 0.5, -0.3],
        np.repeat([[2e-9], [3e-9], [5e8]], [45, 6, 49], axis=0),
        np.random.default_rng(0).standard_normal((20, 30)) * 1e-200,
        np.random.default_rng(0).random((100, 8)) < 0.1,
    ],
    ids=["sparse", "two", "half sentinel", "three values", "tiny", "boolean"],
)
def test_degenerate_data_give_a_usable_result(X, options):
    fit = msf.robust_mean(X, **options)
    assert (np.min(X, axis=0) - 0.1 <= fit.mean).all() and (fit.mean <= np.max(X, axis=0) + 0.1).all()
    assert np.isfinite(fit.stderr).all() and np.isfinite(fit.inlier_proba(X)).all()
    assert np.isfinite(quiet_fit(X, cov=fit.cov).mean).all()


@pytest.mark.parametrize(
    ("cov", "message"),
    [
        ([1, 2], r"cov.*shape \(2,\)"),
        ([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]], "cov is not symmetric"),
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], "cov has a negative eigenvalue: -1"),
        (-2, "cov has a negative variance.*-2"),
        (np.nan, "cov must hold finite"),
        ("big", "cov must hold finite.*big"),
    ],
)
@pytest.mark.parametrize("function", [msf.robust_mean, msf.mean_interval])
def test_bad_cov(function, cov, message):
    with pytest.raises(ValueError, match=message):
        function(WHOLE, cov=cov)


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (msf.robust_mean, "method", "fast"),
        (msf.robust_mean, "nan_policy", "propagate"),
        (msf.robust_mean, "workers", 0),
        (msf.robust_mean, "rng", "seed"),
        (msf.robust_mean, "progress", "yes"),
        (msf.robust_mean, "refit_cov", "no"),
        (msf.robust_mean, "schedule", msf.PaperSchedule(0.5)),
        (msf.mean_interval, "confidence_level", 95),
        (msf.mean_interval, "max_contamination", 0.5),
        (msf.empirical_null, "scale", -1),
        (msf.reweighted_moment, "beta", 0),
        (msf.deconvolve_mean, "scale", np.inf),
    ],
)
def test_bad_options_are_named_with_their_value(function, name, value):
    with pytest.raises(ValueError) as caught:
        function(WHOLE[:, 0], **{name: value})
    assert name in str(caught.value) and repr(value) in str(caught.value)


def test_bad_directions_and_new_rows():
    with pytest.raises(ValueError, match="row 1 of directions is zero"):
        msf.mean_interval(WHOLE, directions=[[1, 0, 0], [0, 0, 0]])
    with pytest.raises(ValueError, match="2 columns, where 3"):
        FIT.inlier_proba(WHOLE[:, :2])


def test_too_large_a_matrix_is_refused_at_once_and_wide_data_need_none():
    huge = np.broadcast_to(0.0, (100_000, 100_000))
    for call in (msf.robust_mean, FUNCTIONS["moment"]):
        with pytest.raises(ValueError, match=r"100000 by 100000 matrix of 74\.5 GiB"):
            call(huge)
    X, _, outliers = make_contaminated(60, 40_000, contamination=0.2, shift=80.0)
    for cov in (1.0, None):
        fit = msf.robust_mean(X, cov=cov)
        assert error(fit, X[~outliers].mean(axis=0)) < 0.3
        assert_array_equal(fit.inlier_proba(X) < 0.5, outliers)
        with pytest.raises(ValueError, match="40000 by 40000"):
            _ = fit.cov
