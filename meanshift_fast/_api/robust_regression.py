"""``robust_regression``."""

import warnings
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from .._data import tables, validate
from .._data.alignment import matched_rows
from .._data.containers import Held, NotNumbers, held
from .._data.formulas import Formula, as_frame, formula_for
from .._data.kinds import is_pandas
from .._data.labels import Labels
from .._data.layout import Layout
from .._data.names import by_name
from .._data.progress import Progress
from .._data.resample import column_of, resampled
from .._data.rows import Rows
from .._data.survey import Survey
from .._data.threads import single_blas_thread
from .._data.units import of_difference, per, with_unit
from .._model import settings
from .._model.diagnostics import Diagnostic, Diagnostics, ModelWarning, warning_text
from .._model.feature import Stated
from .._native.arrays import Array, Labelled, Mask
from .._regression.lines import Lines
from .._regression.problem import Problem
from .._regression.procedure import regress
from .._regression.surveyed import least_draws, surveyed_lines
from .._univariate.answers import Answers
from .many_fits import given_scales, judged
from .optional import require
from .regression import Regression, reported, same_length


def robust_regression(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    target: Literal["huber", "mean"] = "huber",
    errors: Any = None,
    weights: Any = None,
    cluster: Any = None,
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
    X : array_like, shape (n, d) or (n,); or str
        The predictors, in any container that `robust_mean` takes. Or a formula of formulaic, such as
        ``"np.log(y) ~ x + C(g)"``, which codes categories. The result's methods then take frames.
    y : array_like, shape (n,) or (n, responses); or a frame
        Each column is a regression of its own. Labelled rows are matched to those of ``X``. After a formula, this is
        the frame that it speaks of.
    fit_intercept : bool
    target : {"huber", "mean"}
        Which line of the unshifted rows. By default it is Huber's, in which no residual counts as larger than three
        times their median size. "mean" is that of least squares, for revenue, counts and rates.
    errors : array_like, shape (n,), optional
        Each row's standard error, so that its standard deviation is ``scale * errors``.
    weights, cluster : array_like, shape (n,), optional
        Each row's sampling weight, and the key of its cluster, as in `robust_location`. They and ``errors`` may be the
        names of columns.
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
    the sandwich's, with the HC3 correction; with ``cluster``, they sum the influences of each cluster's rows.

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
    formula = None
    if isinstance(X, str):
        if not fit_intercept:
            raise ValueError('with a formula, write "- 1" in it instead of passing fit_intercept=False')
        formulaic = require("formulaic", "formulas")
        frame = as_frame(y)
        _, errors, weights, cluster = by_name(frame, errors=errors, weights=weights, cluster=cluster)
        omit = validate.omits(nan_policy)
        drawn = Survey.of(weights, cluster, tables.one_per_row(frame, len(frame), Labels()), (0,), omit)
        formula, X, y = Formula.fitted(formulaic, X, frame, True if drawn is None else drawn.weights > 0, omit)
        fit_intercept = formula.has_intercept
    else:
        X, errors, weights, cluster = by_name(X, errors=errors, weights=weights, cluster=cluster)
    data = held(y := matched_rows(y, X, "y"), "y").sized()
    predictors = _predictors(X, y)
    responses = tables.table_of(data, "y")
    predictors = replace(predictors, values=Held(predictors.values).sized().values)
    n, d = predictors.values.shape
    layout = Layout.of(data, (0,), False)
    same_length(n, responses.values.shape[0])
    if not (d or fit_intercept):
        raise ValueError("X has no columns and there is no intercept, so nothing is left to fit")
    tables.matrix_order(d)
    scales = given_scales(scale, layout, errors is not None).ravel()
    table = predictors.beside(replace(responses, labels=Labels(["y"]) if responses.is_vector else responses.labels))
    like = X if data.labelled is None else y
    survey = table.survey(weights, cluster, like, nan_policy)
    table = table if errors is None else table.with_errors(errors, like, nan_policy)
    precision = np.finfo(np.float32 if predictors.values.dtype == np.float32 else float).eps
    problem = Problem(d, fit_intercept, errors is not None, float(precision), stated, scales)

    with single_blas_thread, closing(Progress(progress, "robust_regression")) as bar:
        optional = problem.responses
        rows_of = partial(tables.Table.rows, nan_policy=nan_policy, workers=workers, progress=bar, optional=optional)
        if survey is None:
            rows: Rows = rows_of(table)
        else:
            least = least_draws(predictors, survey.weights > 0) if survey.is_weighted else 0.0
            # Drawn along a predictor, the resample is the same for a response in any company.
            draws = survey.draws(column_of(predictors if d else responses, 0), least)
            rows, surveyed = resampled(table, survey, draws, rows_of)
        if rows.n < d + fit_intercept:
            raise ValueError(f"{rows.n} rows are too few for {d + fit_intercept} coefficients")
        lines = regress(rows, problem, validate.generator(rng), bar)
        if survey is not None:
            lines = surveyed_lines(lines, problem, surveyed)

    answers = Answers.of(lines.answers.reshape(layout.result_shape), scales.reshape(layout.result_shape))
    model_ok, diagnostics, warning = judged(answers, layout)
    is_placed, doubts = _doubts_of_place(lines, diagnostics)
    model_ok = model_ok & is_placed.reshape(layout.result_shape)
    if doubts:
        warning = _with_doubts(warning, doubts, is_placed)
    if warning:
        warnings.warn(warning, stacklevel=2)
    names = predictors.labels
    if predictors.is_vector and is_pandas(X):
        names = Labels([X.name])
        predictors = predictors if X.name is None else replace(predictors, labels=names)
    unit = per(layout.spread_unit, of_difference(predictors.unit))
    coefs = reported(lines)
    stderr = lines.stderr
    return Regression(
        coef=_by_predictor(coefs[:, 1:], names, is_pandas(X), layout, unit),
        intercept=layout.result(coefs[:, 0].copy(), layout.unit),
        stderr=_by_predictor(stderr[:, 1:], names, is_pandas(X), layout, unit),
        intercept_stderr=layout.result(stderr[:, 0].copy(), layout.spread_unit),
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
        _formula=formula,
    )


def _predictors(X: Any, y: Any) -> tables.Table:
    try:
        return tables.table(X, may_be_empty=True)
    except NotNumbers as error:
        if not (error.kind == "str" and hasattr(X, "columns")):
            raise
        formula = formula_for(X.columns, getattr(y, "name", None))
        raise ValueError(
            f"{error.where} holds text. A formula codes it as categories: robust_regression({formula!r}, frame)"
        ) from None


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


def _by_predictor(values: Array, names: Labels, labelled: bool, layout: Layout, unit: Any) -> Labelled:
    """Responses by predictors, or just predictors."""
    if labelled or is_pandas(layout.template):
        frame = require("pandas", "pandas").DataFrame(values, layout.names[-1], names.names, copy=True)
        return frame if layout.result_shape else frame.iloc[0].rename(None)
    return with_unit(values.reshape(*layout.result_shape, values.shape[1]).copy(), unit)
