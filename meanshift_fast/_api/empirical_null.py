"""Efron's empirical null: the distribution of the z-values that are not discoveries."""

import math
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .._data import tables, validate
from .._data.alignment import aligned
from .._data.containers import Held, as_floats, held
from .._data.kinds import is_dask, is_xarray
from .._data.labels import Labels
from .._data.layout import relabelled
from .._data.missing import FAR_AWAY, Policy, checked
from .._data.progress import Progress
from .._data.threads import map_in_order
from .._data.units import converted, of_difference
from .._model.diagnostics import Diagnostics
from .._model.feature import Stated
from .._native.arrays import Array, Labelled
from .._univariate.discoveries import Nulls
from .._univariate.null import fit_nulls
from .._univariate.slices import BLOCK_VALUES, fit_slices
from .many_fits import given_scales, judged, prepare
from .plots import plot_nulls
from .summaries import brief, frame_of


@dataclass(frozen=True, eq=False, repr=False)
class EmpiricalNull:
    """The null of a vector of z-values, or of each column of a matrix.

    Attributes are numbers for a vector, and have an entry for each column of a matrix. Methods take new values as well
    as the fitted ones, return the shape and labels that they were given, and need ``errors`` if the fit had them.

    Attributes
    ----------
    mean, scale, stderr
        The null's mean and standard deviation, and the mean's standard error. With ``errors``, the scale is the factor
        on them. For rounded or counted values, it is the scale before the rounding.
    null_fraction
        The share of values that follow the null.
    noise
        "gaussian", or "empirical" for a learned shape.
    model_ok
        False where the values contradict the null's shape or the given scale, or leave the null in doubt.
    n_samples, n_omitted
        Values used, and values dropped as missing. A column with none has NaN for its null.
    diagnostics : tuple of Diagnostic
        Each thing that any column saw, with the figures of the first column that saw it.
    """

    mean: Labelled
    scale: Labelled
    null_fraction: Labelled
    model_ok: Labelled
    n_samples: Labelled
    n_omitted: Labelled
    stderr: Labelled
    noise: Labelled
    diagnostics: Diagnostics = field(repr=False)
    _nulls: Nulls = field(repr=False)
    _labels: Labels = field(repr=False)
    _policy: Policy = field(repr=False)
    _unit: Any = field(repr=False)
    _weighted: bool = field(repr=False)
    _workers: int = field(repr=False)

    def local_fdr(self, z: Any, *, errors: Any = None) -> Labelled:
        """Each value's probability of being null. It never rises along a tail.

        Its mean over any selection estimates that selection's false discovery rate.
        """
        return self._each_value(z, errors, Nulls.local_fdr)

    def qvalues(self, z: Any, *, errors: Any = None) -> Labelled:
        """Benjamini and Hochberg's adjusted p-values, times the null's share.

        Selecting ``qvalues(z) <= 0.1`` has a false discovery rate of 10%. The p-values are two-sided, unless the fit
        had a ``side``. They are ranked among the fitted values, so a q does not depend on those passed with it.
        """
        return self._each_value(z, errors, Nulls.qvalues)

    def zscores(self, z: Any, *, errors: Any = None) -> Labelled:
        """The values in the null's standard deviations from its mean."""
        return self._each_value(z, errors, Nulls.standardised)

    def pvalues(
        self, z: Any, alternative: Literal["two-sided", "less", "greater"] = "two-sided", *, errors: Any = None
    ) -> Labelled:
        """P-values under the null, with its learned shape if ``noise="auto"``. They allow for its uncertainty."""
        tails: dict[str, Callable[[Array, Array], Array]] = {
            "two-sided": lambda below, above: np.minimum(2 * np.minimum(below, above), 1),
            "less": lambda below, above: below,
            "greater": lambda below, above: above,
        }
        tail = tails[validate.choice("alternative", alternative, tails)]
        return self._each_value(z, errors, lambda null, *given: tail(*null.tails(*given)))

    def plot(self, z: Any, *, errors: Any = None, ax: Any = None) -> Any:
        """Draw the null over the histogram of z, a panel for each column. Returns the Matplotlib figure.

        With ``errors``, the standardised values are drawn. With ``ax``, the first column is drawn there.
        """
        values, own_errors, order, _ = self._columns(z, errors, Policy(True, True))
        panels = {}
        is_ok = np.ravel(self.model_ok)
        for j in np.flatnonzero(~np.isnan(self._nulls.mean)).tolist():
            null = self._nulls[j : j + 1]
            shown = values.T[[order[j]]]
            shown = shown if own_errors is None else null.standardised(shown, own_errors.T[[order[j]]])
            panels[j if self._labels.names is None else self._labels.names[j]] = (
                null,
                shown[np.isfinite(shown)],
                is_ok[j],
            )
        return plot_nulls(panels, self._weighted, ax)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each column's null."""
        names = ("mean", "stderr", "scale", "null_fraction", "n_samples", "model_ok")
        return frame_of({name: getattr(self, name) for name in names}, [self._labels.names])

    def __repr__(self) -> str:
        names = ("mean", "scale", "null_fraction", "model_ok")
        return f"EmpiricalNull({', '.join(f'{name}={brief(getattr(self, name))}' for name in names)})"

    def _columns(self, z: Any, errors: Any, policy: Policy) -> tuple[Array, Array | None, list[int], tuple[int, ...]]:
        """Values and errors as matrices, where each of the fit's columns is in them, and the shape of z."""
        data = held(z, "z")
        d = len(self._nulls.mean)
        loaded = data.values.compute() if is_dask(data.values) else data.values
        values = as_floats(loaded)
        shape = values.shape
        masked = np.ma.getmask(loaded) if np.ma.isMaskedArray(loaded) else False
        values, like = converted(values, data.unit, self._unit, "z"), Held(values, data.columns, None, data.labelled)
        given = validate.same_errors(errors, self._weighted)
        errors = as_floats(aligned(errors, like, of_difference(self._unit), "errors")) if given else None
        one_row = len(shape) == 1 and d > 1
        width = shape[0] if one_row else shape[1] if len(shape) > 1 else 1
        tables.rows_by_features(shape or (1,), "z")
        if width != d:
            raise ValueError(f"z has {width} columns (shape {shape}), where {d} are expected")
        names = Labels.of_index(z) if one_row else Labels(data.columns)
        order = np.arange(d)[self._labels.positions_in(names, "z")].tolist()
        values, errors = checked(np.ma.array(values, mask=masked), errors, policy, (0,) * len(shape))
        return values.reshape(-1, d), None if errors is None else errors.reshape(-1, d), order, shape

    def _each_value(self, z: Any, errors: Any, function: Callable[[Nulls, Array, Array | None], Array]) -> Labelled:
        """The function of each value, in the shape and with the labels of z. Omitted values give NaN."""
        if is_xarray(z) and z.ndim == 2 and z.dims[0] == self._labels.dim:
            return self._each_value(z.T, errors, function).T
        values, own_errors, order, shape = self._columns(z, errors, self._policy)
        result = np.empty(values.shape)
        step = max(BLOCK_VALUES // max(len(values), self._nulls.bins.shape[1], 1), 1)

        def score(start: int) -> None:
            columns = order[start : start + step]
            own = values.T[columns], None if own_errors is None else own_errors.T[columns]
            nulls = self._nulls[start : start + step]
            absent = np.isnan(own[0] if own[1] is None else own[0] + own[1]) | np.isnan(nulls.mean[:, None])
            own[0][np.abs(own[0]) == FAR_AWAY] *= math.inf
            result.T[columns] = np.where(absent, np.nan, function(nulls, *own))

        list(map_in_order(score, range(0, len(order), step), self._workers))
        return relabelled(result.reshape(shape), held(z, "z").labelled)


def empirical_null(
    z: Any,
    *,
    scale: Any = None,
    errors: Any = None,
    noise: Literal["auto", "gaussian"] = "gaussian",
    side: Literal["above", "below"] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    workers: int | None = None,
    progress: bool | None = None,
) -> EmpiricalNull:
    """Estimate the null distribution from z-values or effect sizes of which up to half are shifted.

    Parameters
    ----------
    z : array_like, shape (n,) or (n, d)
        Each column is fitted by itself. An infinite value is a far one, with a p-value of zero.
    scale : float or array_like, optional
        The null's standard deviation, if known. If the data contradict it, it is estimated, with a warning.
    errors : array_like, optional
        Each value's standard error, so that its standard deviation under the null is ``scale * errors``. It broadcasts
        against ``z``.
    noise : {"gaussian", "auto"}
        With "gaussian", as in Efron's null, heavy tails are discoveries. "auto" learns the null's shape, which suits
        log-ratios.
    side : {"above", "below"}, optional
        Where the values that are not null lie. Discoveries are made only there.
    nan_policy : {"raise", "omit"}
        With "omit", each column drops its own missing values, and the result's methods give NaN for them. Masked
        entries are always dropped.
    workers : int, optional
        Threads. The default is every core that the process may use. The answer does not depend on it.
    progress : bool, optional
        Show a progress bar. The default shows one in a terminal or a notebook, once a fit has run for seconds.

    Returns
    -------
    EmpiricalNull

    Warns
    -----
    ModelWarning
        At most once, with the number of columns in doubt.

    See Also
    --------
    robust_location : For the centre alone, along any axis.

    Notes
    -----
    The null is the Gaussian that fits the central values, as Efron's is [1]_. Where near effects have swollen that, and
    the fit of `robust_location` plainly explains them as shifted copies, it is that fit's Gaussian.

    References
    ----------
    .. [1] B. Efron, B. Turnbull and B. Narasimhan, the R package locfdr and its vignette, 2015.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> z = np.random.default_rng(0).normal(0.2, 1.3, 50_000)
    >>> z[:5000] += 5
    >>> null = msf.empirical_null(z)
    >>> print(round(null.mean, 1), round(null.scale, 1), round(null.null_fraction, 1))
    0.2 1.3 0.9
    >>> found = null.qvalues(z) <= 0.1
    >>> print(round(found[5000:].sum() / found.sum(), 2))
    0.1
    """
    gaussian = validate.is_gaussian(noise)
    sign = validate.side(side)
    threads = validate.threads(workers)
    validate.choice("progress", progress, (None, True, False))
    data = held(z, "z").sized()
    policy = Policy(validate.omits(nan_policy), infinite_is_far=True)
    tables.rows_by_features(data.values.shape, "z")
    slices, layout = prepare(data, 0, errors, policy, False)
    scales = given_scales(scale, layout, errors is not None).reshape(slices.shape)
    with closing(Progress(progress, "empirical_null")) as bar:
        answers = fit_slices(slices, scales, Stated(0.0, gaussian, sign), threads, bar, fit_nulls)

    model_ok, diagnostics, warning = judged(answers, layout)
    if warning:
        warnings.warn(warning, stacklevel=2)
    n = answers.fields["n"]
    found = {name: answers.fields[name] for name in Nulls.__annotations__}
    return EmpiricalNull(
        mean=layout.result(found["mean"].copy(), layout.unit),
        scale=layout.result(found["scale"].copy(), layout.spread_unit if errors is None else None),
        null_fraction=layout.result(found["fraction"].copy()),
        model_ok=layout.result(model_ok),
        n_samples=layout.result(n),
        n_omitted=layout.result(slices.length - n),
        stderr=layout.result(found["stderr"], layout.spread_unit),
        noise=layout.result(np.where(n > 0, np.where(found["shaped"], "empirical", "gaussian"), "none")),
        diagnostics=diagnostics,
        _nulls=Nulls(**found)[... if slices.shape else None],
        _labels=Labels(data.columns, layout.dims[1] if layout.dims and slices.shape else None),
        _policy=policy,
        _unit=data.unit,
        _weighted=errors is not None,
        _workers=threads,
    )
