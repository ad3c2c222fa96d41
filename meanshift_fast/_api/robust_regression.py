"""``robust_regression`` and its result."""

import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy

from .._data import tables, validate
from .._data.alignment import aligned, matched_rows
from .._data.containers import Held, as_floats, held
from .._data.kinds import is_pandas
from .._data.labels import Labels
from .._data.layout import Layout, relabelled
from .._data.missing import FAR_AWAY
from .._data.progress import Progress
from .._data.rows import BLOCK_VALUES
from .._data.threads import single_blas_thread
from .._data.units import converted, of_difference, per, with_unit
from .._model import settings
from .._model.diagnostics import Diagnostic, Diagnostics, ModelWarning, warning_text
from .._model.feature import Edges, Stated
from .._native.arrays import Array, Labelled, Mask
from .._regression.problem import Problem
from .._regression.procedure import Lines, regress
from .._univariate.answers import Answers
from .many_fits import given_scales, judged
from .optional import require
from .plots import plot_residuals
from .summaries import bare, brief, frame_of


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """The line that the unshifted responses follow. It holds no reference to the data.

    With many responses, each attribute has an entry or a row for each. Labels are those of the frames that came in.

    Attributes
    ----------
    coef, stderr : ndarray, Series or DataFrame, shape (d,) or (responses, d)
        The slopes, and their standard errors, which hold under unequal noise. What the rows do not determine is NaN:
        the slopes of collinear or constant columns, and of a level without rows.
    intercept, intercept_stderr
    scale
        The inliers' root mean square distance from the line. With ``errors``, it is the factor on them.
    contamination
        The estimated share of rows that are shifted, or have a remote predictor.
    n_samples
        Rows used.
    model_ok
        False where the residuals leave the answer in doubt.
    diagnostics : tuple of Diagnostic
        Each thing that any response saw, with the figures of the first that saw it.
    """

    coef: Labelled
    intercept: Labelled
    stderr: Labelled
    intercept_stderr: Labelled
    scale: Labelled
    contamination: Labelled
    n_samples: Labelled
    model_ok: Labelled
    diagnostics: Diagnostics
    _lines: Lines
    _predictors: tables.Table
    _layout: Layout
    _has_intercept: bool
    _weighted: bool

    def predict(self, X: Any) -> Labelled:
        """The line at each row. Labelled columns are matched by name, and a row with a missing value gets NaN.

        Where a coefficient is NaN, this is one of the lines that fit equally well. They agree at the fitted rows.
        """
        values, rows = self._predicted(X)
        if len(self._layout.shape) == 1:
            return relabelled(values[:, 0], rows, self._layout.unit)
        names = self._layout.names[1]
        return relabelled(values, None, self._layout.unit) if rows is None else _frame(rows, values, names)

    def inlier_proba(self, X: Any, y: Any, *, errors: Any = None) -> Labelled:
        """Each response's probability of being unshifted, in the shape of ``y``. The rows may be new ones.

        It is zero where a predictor is remote from those that were fitted.
        """
        data, offsets = self._offsets(X, y, errors)
        order = self._layout.positions(data)[-1] if data.values.ndim == 2 else [0]
        answers = self._lines.answers[order]
        scales, remote = self._read_rows(matched_rows(X, y, "X"))
        edges = Edges(*(answers[name] for name in Edges.__annotations__))
        chances = edges.chance(offsets / scales[:, order] - answers["mean"]) * ~remote[:, order]
        return relabelled(chances.reshape(data.values.shape), data.labelled)

    def to_frame(self, confidence_level: float = 0.95) -> Any:
        """A pandas frame of the coefficients, with standard errors, intervals and two-sided p-values."""
        level, first = validate.number("confidence_level", confidence_level, 0, 1), int(not self._has_intercept)
        coef = _reported(self._lines)[:, first:]
        stderr = self._lines.stderr[:, first:]
        dof = self._lines.dof[:, None]
        reach = stderr * scipy.special.stdtrit(dof, (1 + level) / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            pvalue = 2 * scipy.special.stdtr(dof, -np.abs(coef / stderr))
        table = {"coef": coef, "stderr": stderr, "low": coef - reach, "high": coef + reach, "pvalue": pvalue}
        terms = ["intercept", *self._predictors.column_names][first:]
        if len(self._layout.shape) == 1:
            return frame_of({name: values[0] for name, values in table.items()}, [terms])
        return frame_of(table, [self._layout.names[1], terms])

    def plot(self, X: Any, y: Any, *, errors: Any = None) -> Any:
        """Draw the residuals against the line, with the shifted ones marked; of many responses, the first few.

        Returns the Matplotlib figure.
        """
        data, offsets = self._offsets(X, y, errors)
        order = self._layout.positions(data)[-1] if data.values.ndim == 2 else [0]
        chances = bare(self.inlier_proba(X, y, errors=errors)).reshape(offsets.shape)
        names = data.names[-1] if data.values.ndim == 2 else [""]
        return plot_residuals(self._predicted(matched_rows(X, y, "X"))[0][:, order], offsets, chances, names)

    def _predicted(self, X: Any) -> tuple[Array, Any]:
        """Rows by responses, and a vector with the rows' labels."""
        own, coefs = self._predictors, self._lines.coefs
        table = tables.new_rows(X, own.labels, coefs.shape[1] - 1, unit=own.unit) if coefs.shape[1] > 1 else None
        if table is None:
            return np.tile(coefs.T, (len(X), 1)), None
        with np.errstate(over="ignore", invalid="ignore"):
            values = table.product(coefs[:, 1:].T) + coefs[:, 0]
        one_row = table.is_vector and coefs.shape[1] > 2
        rows = None if one_row else tables.one_per_row(X, len(values), own.labels).labelled
        return values, None if rows is None else rows.rename(None)

    def _read_rows(self, X: Any) -> tuple[Array, Mask]:
        """Rows by responses: the relative scale by which a residual is judged, and whether the row is remote."""
        own = self._predictors
        lines = self._lines
        slopes = lines.scale_slopes
        if not lines.outlines:
            return np.ones((1, len(slopes))), np.zeros((1, len(slopes)), bool)
        values = Held(tables.new_rows(X, own.labels, lines.coefs.shape[1] - 1, unit=own.unit).values).sized().values
        step = max(BLOCK_VALUES // slopes.shape[1], 1)
        scales = np.empty((values.shape[0], len(slopes)))
        remote = np.empty(scales.shape, bool)
        for start in range(0, values.shape[0], step):
            rows = slice(start, start + step)
            block = as_floats(values[rows])
            for index, outline in enumerate(lines.outlines):
                some = lines.outline_index == index
                if some.any():
                    scales[rows, some] = (outline.scales(block, slopes[some]) * outline.leniencies(block)).T
                    remote[rows, some] = outline.remote(block)[:, None]
        return scales, remote

    def _offsets(self, X: Any, y: Any, errors: Any) -> tuple[Held, Array]:
        """The responses, and their residuals over their errors, rows by responses."""
        data, layout, lines = held(y, "y").sized(), self._layout, self._lines
        positions = layout.positions(data)
        order = positions[-1] if len(positions) == 2 else [0]
        values = converted(as_floats(data.values), data.unit, layout.unit, "y").reshape(-1, len(order))
        fitted = self._predicted(matched_rows(X, y, "X"))[0][:, order]
        _same_length(len(fitted), len(values))
        offsets = np.clip(values, -FAR_AWAY, FAR_AWAY) - fitted
        offsets[np.abs(offsets) <= lines.rounding[order] + settings.regressions.rounding * np.abs(fitted)] = 0
        if validate.same_errors(errors, self._weighted):
            like = tables.one_per_row(y, len(values), Labels())
            offsets /= as_floats(aligned(errors, like, layout.spread_unit, "errors"))[:, None]
        return data, offsets

    def __repr__(self) -> str:
        names = ("coef", "intercept", "scale", "contamination", "model_ok")
        return f"Regression({', '.join(f'{name}={brief(getattr(self, name))}' for name in names)})"


def robust_regression(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    target: Literal["huber", "mean"] = "huber",
    errors: Any = None,
    scale: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    side: Literal["above", "below"] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    rng: Any = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Regression:
    """The line that most responses follow, when the others are shifted. Which ones may depend on the predictors.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        The predictors, in any container that `robust_mean` takes. Categories must be coded as dummies.
    y : array_like, shape (n,) or (n, responses)
        Each column is a regression of its own. Labelled rows are matched to those of ``X``.
    fit_intercept : bool
    target : {"huber", "mean"}
        Which line of the unshifted rows. By default it is Huber's, in which no residual counts as larger than three
        times their median size. "mean" is that of least squares, for revenue, counts and rates.
    errors : array_like, shape (n,), optional
        Each row's standard error, so that its standard deviation is ``scale * errors``.
    scale : float or array_like, optional
        The inliers' standard deviation about the line, if known.
    noise, side
        As in `robust_location`, for the residuals.
    nan_policy : {"raise", "omit"}
        "omit" skips a row with a missing predictor or error, and each response's own missing values.
    rng : int, numpy.random.Generator or None
        For the starts. The default is fixed, so the same call gives the same answer.
    workers : int, optional
        Threads. The default is every core that the process may use. The answer does not depend on it.
    progress : bool, optional
        Show a progress bar. The default shows one in a terminal or a notebook, once a fit has run for seconds.

    Returns
    -------
    Regression

    Warns
    -----
    ModelWarning
        At most once, if the residuals leave an answer in doubt.

    See Also
    --------
    robust_location : The same without predictors.

    Notes
    -----
    It starts from an S-estimate [1]_. The fit of `robust_location` then judges the residuals, in units of a scale that
    follows the predictors; the line is fitted to what it keeps; and so on in turn. If nothing is set aside, that is a
    convex problem, and the start does not matter. A row is also set aside if a predictor lies far beyond the range of
    its other values, unless its response is far out too, where the line of the others predicts it. Standard errors are
    the sandwich's, with the HC3 correction.

    References
    ----------
    .. [1] M. Salibian-Barrera and V. Yohai, "A Fast Algorithm for S-Regression Estimates", JCGS 15, 2006.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 10, 20_000)
    >>> y = 5 + 2 * x + rng.normal(size=20_000) + 5 * ((x > 5) & (rng.random(20_000) < 0.35))
    >>> fit = msf.robust_regression(x, y)
    >>> print(round(fit.intercept, 1), fit.coef.round(1), np.polyfit(x, y, 1)[::-1].round(1))
    5.0 [2.] [4.6 2.3]
    """
    stated = Stated(0.0, validate.is_gaussian(noise), validate.side(side), plain_mean=validate.is_plain_mean(target))
    validate.choice("fit_intercept", fit_intercept, (True, False))
    validate.choice("progress", progress, (None, True, False))
    data = held(y := matched_rows(y, X, "y"), "y").sized()
    predictors, responses = tables.table(X, may_be_empty=True), tables.table_of(data, "y")
    predictors = replace(predictors, values=Held(predictors.values).sized().values)
    (n, d), layout = predictors.values.shape, Layout.of(data, (0,), False)
    _same_length(n, responses.values.shape[0])
    if not (d or fit_intercept):
        raise ValueError("X has no columns and there is no intercept, so nothing is left to fit")
    tables.matrix_order(d)
    scales = given_scales(scale, layout, errors is not None).ravel()
    table = predictors.beside(replace(responses, labels=Labels(["y"]) if responses.is_vector else responses.labels))
    table = table if errors is None else table.with_errors(errors, y if data.labelled is not None else X, nan_policy)
    precision = np.finfo(np.float32 if predictors.values.dtype == np.float32 else float).eps
    problem = Problem(d, fit_intercept, errors is not None, float(precision), stated, scales)

    with single_blas_thread, closing(Progress(progress, "robust_regression")) as bar:
        rows = table.rows(nan_policy, workers, bar, optional=problem.responses)
        if rows.n < d + fit_intercept:
            raise ValueError(f"{rows.n} rows are too few for {d + fit_intercept} coefficients")
        lines = regress(rows, problem, validate.generator(rng), bar)

    answers = Answers.of(lines.answers.reshape(layout.result_shape), scales.reshape(layout.result_shape))
    model_ok, diagnostics, warning = judged(answers, layout)
    is_placed, doubts = _doubts_of_place(lines, diagnostics)
    model_ok = model_ok & is_placed.reshape(layout.result_shape)
    if doubts:
        warning = _with_doubts(warning, doubts, is_placed)
    if warning:
        warnings.warn(warning, stacklevel=2)
    names = Labels([X.name] if predictors.is_vector and is_pandas(X) else predictors.labels.names)
    unit = per(layout.spread_unit, of_difference(predictors.unit))
    coefs = _reported(lines)
    return Regression(
        coef=_by_predictor(coefs[:, 1:], names, is_pandas(X), layout, unit),
        intercept=layout.result(coefs[:, 0].copy(), layout.unit),
        stderr=_by_predictor(lines.stderr[:, 1:], names, is_pandas(X), layout, unit),
        intercept_stderr=layout.result(lines.stderr[:, 0].copy(), layout.spread_unit),
        scale=layout.result(lines.scale.copy(), layout.spread_unit if errors is None else None),
        contamination=layout.result(answers.fields["contamination"].copy()),
        n_samples=layout.result(answers.fields["n"].copy()),
        model_ok=layout.result(np.asarray(model_ok)),
        diagnostics=diagnostics + doubts + _notes(lines),
        _lines=lines,
        _predictors=replace(predictors, values=np.empty((0, d))),
        _layout=layout,
        _has_intercept=fit_intercept,
        _weighted=errors is not None,
    )


def _reported(lines: Lines) -> Array:
    return np.where(lines.determined, lines.coefs, np.nan)


def _doubts_of_place(lines: Lines, seen: Diagnostics) -> tuple[Mask, Diagnostics]:
    """The responses that raise none by where their rows were set aside, and the doubts that are not yet seen."""
    rules = settings.regressions
    has_end = ~np.isnan(lines.end_share)
    is_split = ~np.isnan(lines.split_share) & ~has_end
    doubts = []
    if has_end.any():
        doubts.append(Diagnostic("end_set_aside", lines.end_share[has_end][0], rules.end_share))
    if is_split.any() and all(each.code != "no_majority" for each in seen):
        doubts.append(Diagnostic("no_majority", lines.split_share[is_split][0]))
    return ~(has_end | is_split), tuple(doubts)


def _with_doubts(warning: ModelWarning | None, doubts: Diagnostics, is_placed: Mask) -> ModelWarning:
    text = warning_text(doubts, "scale")
    if len(is_placed) > 1:
        text = f"in {np.count_nonzero(~is_placed)} of {len(is_placed)} fits (see model_ok), {text}"
    return ModelWarning(f"{warning} Also, {text}" if warning else text)


def _notes(lines: Lines) -> Diagnostics:
    """With the figure of the first response that has one."""
    undetermined = np.isnan(lines.stderr).sum(axis=1) * (lines.answers["n"] > 0)
    counts = {"remote_rows": lines.remote, "undetermined": undetermined}
    return tuple(Diagnostic(code, each[each > 0][0]) for code, each in counts.items() if each.any())


def _same_length(rows: int, responses: int) -> None:
    if rows != responses:
        raise ValueError(f"X has {rows} rows, but y has {responses}")


def _by_predictor(values: Array, names: Labels, labelled: bool, layout: Layout, unit: Any) -> Labelled:
    """Responses by predictors, or just predictors."""
    if labelled or is_pandas(layout.template):
        frame = require("pandas", "pandas").DataFrame(values, layout.names[-1], names.names, copy=True)
        return frame if layout.result_shape else frame.iloc[0].rename(None)
    return with_unit(values.reshape(*layout.result_shape, values.shape[1]).copy(), unit)


def _frame(rows: Any, values: Array, names: Any) -> Any:
    return require("pandas", "pandas").DataFrame(values, rows.index, names) if is_pandas(rows) else values
