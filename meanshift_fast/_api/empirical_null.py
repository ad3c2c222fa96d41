"""Efron's empirical null: the distribution of the z-values that are not discoveries."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import scipy

from .._data import validate
from .._data.labels import Labels, is_pandas
from .._kernels.arrays import Array, Labelled
from .._model.diagnostics import ModelWarning, in_doubt, warning_text
from .._model.line import LineFit
from .._search.line import Question, fit_line, only_column
from .plots import PLOTTED_ROWS, plot_nulls


@dataclass(frozen=True, eq=False)
class EmpiricalNull:
    """The null N(mean, scale²) of a vector of z-values, or of each column of a matrix.

    Attributes
    ----------
    mean, scale, null_fraction : float, ndarray or Series
        Numbers for a vector, and one for each column of a matrix.
    model_ok : bool, ndarray or Series
        False where the values contradict the model; the null then describes their bulk.
    n_samples, n_omitted : int, ndarray or Series
        Values used, and values dropped as missing.
    """

    mean: Labelled
    scale: Labelled
    null_fraction: Labelled
    model_ok: Labelled
    n_samples: Labelled
    n_omitted: Labelled
    _nulls: tuple[LineFit, ...] = field(repr=False)
    _labels: Labels = field(repr=False)
    _nan_policy: str = field(repr=False)

    def local_fdr(self, z: Any) -> Labelled:
        """Each value's probability of being null. The mean of this over any selection estimates its FDR."""
        return self._each_value(z, LineFit.chance)

    def pvalues(self, z: Any, alternative: Literal["two-sided", "less", "greater"] = "two-sided") -> Labelled:
        """P-values under the empirical null."""
        tails: dict[str, Callable[[Array], Array]] = {
            "two-sided": lambda t: 2 * scipy.special.ndtr(-np.abs(t)),
            "less": scipy.special.ndtr,
            "greater": lambda t: scipy.special.ndtr(-t),
        }
        tail = tails[validate.choice("alternative", alternative, tails)]
        return self._each_value(z, lambda null, values: tail((values - null.mean) / null.scale))

    def plot(self, z: Any) -> Any:
        """Draw the null over the histogram of z, a panel for each column. Returns the Matplotlib figure."""
        table = validate.new_rows(z, self._labels, len(self._nulls), "z")
        columns = [table.select(range(j, j + 1)).rows("omit") for j in range(len(self._nulls))]
        samples = [only_column(rows.sample(PLOTTED_ROWS, np.random.default_rng(0))) for rows in columns]
        return plot_nulls(self._nulls, samples, table.column_names)

    def _each_value(self, z: Any, function: Callable[[LineFit, Array], Array]) -> Labelled:
        """The function of each value, in the shape and with the labels of z. Omitted values give NaN."""
        single = np.isscalar(z) or getattr(z, "ndim", None) == 0
        table = validate.new_rows([z] if single else z, self._labels, len(self._nulls), "z")
        if self._nan_policy == "raise":
            table.rows().sum(len)
        values = np.asarray(table.values, dtype=float)
        result = np.full(values.shape, np.nan)
        for null, column, out in zip(self._nulls, values.T, result.T, strict=True):
            present = np.isfinite(column)
            out[present] = function(null, column[present])
        if single:
            return float(result[0, 0])
        if len(self._nulls) > 1:  # back from the fit's order of columns to z's
            given = Labels.of_index(z) if table.is_vector else Labels.of_columns(z)
            result = result[:, given.positions_in(self._labels, "z")]
        shaped = result.reshape(np.shape(z))
        return Labels.of_index(z).attach(shaped, Labels.of_columns(z)) if is_pandas(z) else shaped


def empirical_null(z: Any, *, scale: Any = None, nan_policy: Literal["raise", "omit"] = "raise") -> EmpiricalNull:
    """Estimate the null distribution from z-values of which up to half are shifted.

    Each column of a matrix is fitted by itself, so this is also the tool for data in which cells, not whole
    rows, are shifted.

    Parameters
    ----------
    z : array_like, shape (n,) or (n, d)
    scale : float or array_like, optional
        The null's standard deviation, if known. If the data contradict it, it is estimated, with a warning.
    nan_policy : {"raise", "omit"}
        With "omit", each column drops its own missing values, and the result's methods give NaN for them.

    Returns
    -------
    EmpiricalNull

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> z = np.random.default_rng(0).normal(0.2, 1.3, 50_000)
    >>> z[:5000] += 5
    >>> null = msf.empirical_null(z)
    >>> print(round(null.mean, 1), round(null.scale, 1), round(null.null_fraction, 2))
    0.2 1.3 0.9
    """
    table = validate.table(z, "z")
    d = table.values.shape[1]
    scales = None if scale is None else validate.scales(scale, table.labels, d)
    nulls, records = [], []
    for j in range(d):
        rows = table.select(range(j, j + 1)).rows(nan_policy)
        null = fit_line(rows, only_column, Question(0.0 if scales is None else scales[j], validate.noise("gaussian")))
        nulls.append(null)
        records.append((null.mean, null.scale, 1 - null.contamination, not in_doubt(null.diagnostics), rows.n, rows.n_omitted))
    doubts = [(name, null) for name, null in zip(table.column_names, nulls, strict=True) if in_doubt(null.diagnostics)]
    if doubts:
        name, null = doubts[0]
        where = "" if table.is_vector else f"in {len(doubts)} of {d} columns, first in column {name!r}: "
        warnings.warn(where + warning_text(null.diagnostics, null.returned), ModelWarning, stacklevel=2)

    mean, deviations, fraction, model_ok, used, omitted = (
        np.array(values).item() if table.is_vector else table.labels.attach(np.array(values))
        for values in zip(*records, strict=True)
    )
    return EmpiricalNull(mean, deviations, fraction, model_ok, used, omitted, tuple(nulls), table.labels, nan_policy)
