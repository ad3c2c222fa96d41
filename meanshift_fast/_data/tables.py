"""Tables of rows by features, and the arguments that go with their columns. Nothing here changes what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import eigvalsh

from .._native.arrays import Array, Block
from .alignment import aligned
from .containers import Held, as_floats, held, lazy_index_of
from .kinds import is_dask, is_pandas, is_xarray
from .labels import Labels
from .missing import Policy, checked_errors
from .progress import Progress
from .rows import NONE_OPTIONAL, ArrayRows, SideBySide, Stored
from .survey import Survey
from .threads import single_blas_thread
from .units import converted, of_difference
from .validate import omits, threads

if TYPE_CHECKING:
    from .dask_rows import DaskRows


# The largest square matrix that a fit will form: 2 GiB, and minutes for its eigenvectors.
MAX_MATRIX_ORDER = 2**14
# Asymmetry and negative eigenvalues up to this, relative to the variances, are rounding (float32's included).
COVARIANCE_ROUNDING = 1e-6


@dataclass(frozen=True)
class Table:
    """Real values, rows by features, in a NumPy array, a Dask array or a file."""

    values: Any
    labels: Labels
    is_vector: bool
    unit: Any = None

    @cached_property
    def column_names(self) -> Sequence[object]:
        return range(self.values.shape[1]) if self.labels.names is None else list(self.labels.names)

    def select(self, columns: Sequence[int]) -> "Table":
        which = slice(columns.start, columns.stop) if isinstance(columns, range) else columns  # a slice copies nothing
        names = self.column_names
        return Table(self.values[:, which], Labels([names[j] for j in columns]), False, self.unit)

    def with_errors(self, errors: Any, like: Any, nan_policy: str) -> "Table":
        """With each row's standard error as a last column, and NaN for those that are to be omitted."""
        values = Held(self.values).sized().values
        column = aligned(errors, one_per_row(like, values.shape[0], self.labels), of_difference(self.unit), "errors")
        if is_dask(column) and is_dask(values):
            from .dask_rows import lazily_checked_errors

            column = lazily_checked_errors(column, Policy(omits(nan_policy)))
        else:
            column = checked_errors(column, Policy(omits(nan_policy)), (0,))
        return replace(self, values=values).beside(Table(column[:, None], Labels(["errors"]), True), self.unit)

    def survey(self, weights: Any, cluster: Any, like: Any, nan_policy: str) -> Survey | None:
        if weights is None and cluster is None:
            return None
        rows = one_per_row(like, Held(self.values).sized().values.shape[0], self.labels)
        return Survey.of(weights, cluster, rows, (0,), omits(nan_policy))

    def beside(self, other: "Table", unit: Any = None) -> "Table":
        """With the other's columns last, and by default in its unit."""
        names = Labels([*self.column_names, *other.column_names])
        unit = other.unit if unit is None else unit
        if not (is_dask(self.values) or is_dask(other.values)):
            return Table(SideBySide(self.values, other.values), names, self.is_vector, unit)
        from .dask_rows import side_by_side

        return Table(side_by_side(self.values, other.values), names, self.is_vector, unit)

    def rows(
        self,
        nan_policy: str = "raise",
        workers: int | None = None,
        progress: Progress | None = None,
        optional: slice = NONE_OPTIONAL,
    ) -> "ArrayRows | DaskRows":
        """With "omit", a row may lack all but one of its optional cells."""
        omit = omits(nan_policy)
        workers = threads(workers)
        rows: ArrayRows | DaskRows
        if not is_dask(self.values):
            rows = ArrayRows(self.values, workers, progress)
            if omit:
                rows.omit_missing(optional)
            else:
                rows.refuse_missing(self.column_names)
        else:
            from . import dask_rows

            rows = dask_rows.DaskRows(self.values, self.column_names, omit, progress or Progress(), optional)
        if rows.n == 0:
            raise ValueError(f"no rows are left once missing values are omitted, in {list(self.column_names)[:10]}")
        return rows

    def each_row(self, function: Callable[[Block], Array], nan_policy: str, optional: slice) -> Array:
        """One number for each row, and NaN for the rows omitted."""
        with single_blas_thread:
            rows = self.rows(nan_policy, optional=optional)
            results = rows.each(function)
        if not rows.n_omitted:
            return results
        complete = rows.completeness()
        spread = np.full(len(complete), np.nan)
        spread[complete] = results
        return spread


def one_per_row(like: Any, n: int, columns: Labels) -> Held:
    """Stands for a vector with the labels of the rows."""
    if is_xarray(like) and like.ndim == 2:
        like = like.isel({columns.dim if columns.dim in like.dims else like.dims[1]: 0}, drop=True)
    like = like.iloc[:, 0] if is_pandas(like) and like.ndim == 2 else like
    labelled = like if is_pandas(like) or is_xarray(like) else None
    return Held(np.broadcast_to(False, n), labelled=labelled, lazy_index=lazy_index_of(like))


def rows_by_features(shape: tuple[int, ...], argument: str) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"{argument} has {len(shape)} dimensions (shape {shape}); reshape it to rows by features")
    if 0 in shape:
        raise ValueError(f"{argument} has no {'columns' if shape[0] else 'rows'} (shape {shape})")


def table(data: Any, argument: str = "X", may_be_empty: bool = False) -> Table:
    """``may_be_empty`` allows it to have no columns."""
    return table_of(held(data, argument), argument, may_be_empty)


def table_of(given: Held, argument: str, may_be_empty: bool = False) -> Table:
    values = given.values
    shape = given.values.shape
    data = given.labelled
    rows_by_features(shape[:1] if may_be_empty and shape[1:] == (0,) else shape, argument)
    if np.ma.isMaskedArray(values):
        values = as_floats(values)
    elif not (isinstance(values, np.ndarray) or is_dask(values)):
        values = Stored(values)
    labels = Labels(given.columns, data.dims[1] if is_xarray(data) and len(shape) == 2 else None, given.column_units)
    return Table(values[:, None] if len(shape) == 1 else values, labels, len(shape) == 1, given.unit)


def new_rows(data: Any, labels: Labels, d: int, argument: str = "X", unit: Any = None) -> Table:
    """Rows to score against a fit, with their columns in the fit's order. A vector of d > 1 values is one row."""
    data = data.transpose(..., labels.dim) if is_xarray(data) and labels.dim in data.dims else data
    own = held(data, argument)
    given = table_of(replace(own, values=own.in_units(labels.units, unit, argument)), argument)
    values = given.values
    names = given.labels
    if given.is_vector:
        values, names = (as_floats(values).T, Labels.of_index(data)) if d > 1 else (values, Labels())
    if values.shape[1] != d:
        raise ValueError(f"{argument} has {values.shape[1]} columns, where {d} are expected")
    return Table(values[:, labels.positions_in(names, argument)], labels, given.is_vector, unit)


def _finite_array(value: Any, argument: str, unit: Any = None) -> Array:
    given = held(np.nan if isinstance(value, str) else value, argument)
    values = converted(as_floats(given.values), given.unit, unit, argument)
    if not np.isfinite(values).all():
        raise ValueError(f"{argument} must hold finite real numbers, not {value!r}")
    return values.copy()


def vector(value: Any, argument: str, labels: Labels, d: int, unit: Any = None) -> Array:
    """One number for each column, from a number or a vector."""
    values = _finite_array(value, argument, unit)
    if values.shape not in ((), (d,)):
        raise ValueError(f"{argument} must be a number or {d} numbers, but has shape {values.shape}")
    return np.broadcast_to(values, d)[labels.positions_in(Labels.of_index(value), argument)].copy()


def directions(value: Any, labels: Labels, d: int) -> Array:
    values = _finite_array(new_rows(value, labels, d, "directions").values, "directions")
    if not values.any(axis=1).all():
        raise ValueError(f"row {values.any(axis=1).argmin()} of directions is zero")
    return np.ascontiguousarray(values)


def covariance(cov: Any, labels: Labels, d: int, unit: Any = None) -> Array:
    """A vector of variances or, if it has entries off the diagonal, a symmetric positive semidefinite matrix."""
    if hasattr(cov, "whiten"):  # scipy.stats.Covariance
        cov = cov.covariance
    values = _finite_array(cov, "cov", unit := of_difference(unit, 2))
    if values.shape not in ((), (d,), (d, d)):
        raise ValueError(f"cov must be a number, {d} variances or a {d} by {d} matrix, but has shape {values.shape}")
    if values.ndim == 2:
        across = Labels(held(cov, "cov").columns)
        order = across if labels.names is None else labels
        down = Labels.of_index(cov) if is_pandas(cov) or is_xarray(cov) else across
        values = values[order.positions_in(down, "cov")][:, order.positions_in(across, "cov")]
    variances = values.diagonal().copy() if values.ndim == 2 else vector(cov, "cov", labels, d, unit)
    if variances.min() < 0:
        raise ValueError(f"cov has a negative variance, and so a negative eigenvalue: {variances.min():g}")
    if values.ndim < 2 or np.count_nonzero(values) == np.count_nonzero(variances):
        return variances

    deviations = np.sqrt(np.where(variances > 0, variances, variances.max() or 1))
    correlation = values / deviations / deviations[:, None]
    asymmetry = np.abs(correlation - correlation.T)
    if asymmetry.max() > COVARIANCE_ROUNDING:
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(f"cov is not symmetric: entry ({i}, {j}) is {values[i, j]:g} and its mirror {values[j, i]:g}")
    matrix_order(d)
    spectrum = eigvalsh(correlation)
    if spectrum[0] < -COVARIANCE_ROUNDING * spectrum[-1]:
        raise ValueError(f"cov has a negative eigenvalue: {eigvalsh(values)[0]:g}")
    return (values + values.T) / 2


def matrix_order(order: int) -> None:
    if order > MAX_MATRIX_ORDER:
        raise ValueError(
            f"this needs a {order} by {order} matrix of {8 * order**2 / 2**30:.1f} GiB, and the limit is "
            f"{MAX_MATRIX_ORDER} by {MAX_MATRIX_ORDER}; use fewer columns"
        )
