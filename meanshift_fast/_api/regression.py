"""The result of ``robust_regression``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import tables, validate
from .._data.alignment import aligned, matched_rows
from .._data.containers import Held, as_floats, held
from .._data.formulas import Formula, as_frame
from .._data.kinds import is_pandas
from .._data.layout import Layout, relabelled
from .._data.names import by_name, only
from .._data.rows import BLOCK_VALUES
from .._model.diagnostics import Diagnostics
from .._model.tails import Tails
from .._native.arrays import Array, Labelled, Mask
from .._regression.lines import Judged, Lines
from .optional import require
from .plots import plot_residuals
from .summaries import brief, frame_of, student_pvalues, student_reaches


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
    _formula: Formula | None

    @property
    def cov(self) -> Labelled:
        """The covariance of the intercept, if there is one, and the slopes. It has the terms of `to_frame`.

        A contrast c has the standard error ``sqrt(c @ cov @ c)``. Many responses add a first axis, or an index level.
        """
        first = int(not self._has_intercept)
        cov = self._lines.coefficient_cov()[:, first:, first:]
        if not is_pandas(self.coef):
            return cov.reshape(*self._layout.result_shape, *cov.shape[1:])
        return self._by_term({j: cov[..., j] for j in range(cov.shape[2])}).set_axis(self._terms, axis=1)

    @property
    def dof(self) -> Labelled:
        """The degrees of freedom of each term of `cov`. A contrast has about the least of its terms'."""
        dof = self._lines.dof[:, int(not self._has_intercept) :].copy()
        return self._by_term({"dof": dof}).dof if is_pandas(self.coef) else dof.reshape(*self._layout.result_shape, -1)

    def predict(self, X: Any) -> Labelled:
        """The line at each row. Labelled columns are matched by name, and a row with a missing value gets NaN.

        Where a coefficient is NaN, this is one of the lines that fit equally well. They agree at the fitted rows.
        """
        X = self._coded(X)
        return self._by_row(np.concatenate([self._lines.fitted(block) for _, block in self._blocks(X)]), X)

    def predict_interval(self, X: Any, confidence_level: float = 0.95, *, errors: Any = None) -> tuple[Any, Any]:
        """The bounds (low, high) within which a new, unshifted response lies with this chance.

        They follow the skew and tails of the residuals, the scale at that row, and the doubt about the line.
        ``errors`` are those of the new rows, and are needed if the fit had them.
        """
        level = validate.number("confidence_level", confidence_level, 0, 1)
        lines = self._lines
        errors = self._named(X, errors)
        X = self._coded(X)
        fitted, doubt, scales = np.concatenate(
            [
                [lines.fitted(block), lines.fitted_stderr(block), lines.relative_scales(block)[0]]
                for _, block in self._blocks(X)
            ],
            axis=1,
        )
        scales *= self._errors(errors, X, len(fitted))[:, None]
        below, above = (_tails(lines).quantiles((1 - level) / 2) * lines.answers["scale"][:, None]).T
        line_reach = student_reaches(doubt, np.fmax.reduce(lines.dof, axis=1), level)
        centre = fitted + scales * lines.answers["mean"]
        low = centre - np.hypot(scales * below, line_reach)
        high = centre + np.hypot(scales * above, line_reach)
        return self._by_row(low, X), self._by_row(high, X)

    def inlier_proba(self, X: Any, y: Any = None, *, errors: Any = None) -> Labelled:
        """Each response's probability of being unshifted, in the shape of ``y``. The rows may be new ones.

        It is zero where a predictor is remote from those that were fitted. After a formula, the frame is enough.
        """
        data, _, (chances,) = self._read(X, y, errors, lambda _, judged: [judged.chances])
        return relabelled(chances.reshape(data.values.shape), data.labelled)

    def outliers(self, X: Any, y: Any = None, *, errors: Any = None, false_alarm: float = 0.001) -> Labelled:
        """True for each response that lies in a clear shifted group, or further from the line than an inlier goes with
        the chance ``false_alarm``; and for a row with a remote predictor. A missing response is False."""
        data, _, (flags,) = self._read(X, y, errors, _flags(validate.false_alarm(false_alarm)))
        return relabelled(flags.reshape(data.values.shape), data.labelled)

    def to_frame(self, confidence_level: float = 0.95) -> Any:
        """A pandas frame of the coefficients, with standard errors, intervals and two-sided p-values."""
        first = int(not self._has_intercept)
        lines = self._lines
        coef, stderr, dof = (each[:, first:] for each in (reported(lines), lines.stderr, lines.dof))
        reach = student_reaches(stderr, dof, confidence_level)
        table = {"coef": coef, "stderr": stderr, "low": coef - reach, "high": coef + reach}
        return self._by_term(table | {"pvalue": student_pvalues(coef, stderr, dof)})

    def plot(self, X: Any, y: Any = None, *, errors: Any = None, false_alarm: float = 0.001, ax: Any = None) -> Any:
        """Draw the residuals against the line, with the outliers marked; of many responses, the first few.

        Returns the Matplotlib figure. With ``ax``, the first response is drawn there.
        """
        flags = _flags(validate.false_alarm(false_alarm))

        def drawn(lines: Lines, judged: Judged) -> list[Any]:
            return [judged.fitted, judged.offsets, *flags(lines, judged)]

        data, order, arrays = self._read(X, y, errors, drawn)
        names = data.names[-1] if data.values.ndim == 2 else [""]
        return plot_residuals(arrays[0], arrays[1], arrays[2], names, np.ravel(self.model_ok)[order], ax)

    @property
    def _terms(self) -> list[Any]:
        return ["intercept", *self._predictors.column_names][int(not self._has_intercept) :]

    def _by_term(self, table: dict[Any, Array]) -> Any:
        if len(self._layout.shape) == 1:
            return frame_of({name: values[0] for name, values in table.items()}, [self._terms])
        return frame_of(table, [self._layout.names[1], self._terms])

    def _coded(self, X: Any) -> Any:
        """Just the predictors."""
        if self._formula is not None:
            return self._formula.predictors_of(X)
        return only(X, self._predictors.labels.names)

    def _named(self, X: Any, errors: Any) -> Any:
        return by_name(X if self._formula is None else as_frame(X), errors=errors)[1]

    def _blocks(self, X: Any) -> Iterator[tuple[slice, Array]]:
        own = self._predictors
        count, size = self._lines.coefs.shape
        if size == 1:
            yield slice(0, len(X)), np.empty((len(X), 0))
            return
        values = Held(tables.new_rows(X, own.labels, size - 1, unit=own.unit).values).sized().values
        step = max(BLOCK_VALUES // (size + count), 1)
        for start in range(0, values.shape[0], step):
            rows = slice(start, min(start + step, values.shape[0]))
            yield rows, as_floats(values[rows])

    def _by_row(self, values: Array, X: Any) -> Labelled:
        """From rows by responses."""
        is_one_row = np.ndim(X) == 1 and self._lines.coefs.shape[1] > 2
        rows = None if is_one_row else tables.one_per_row(X, len(values), self._predictors.labels).labelled
        if len(self._layout.shape) == 1:
            return relabelled(values[:, 0], None if rows is None else rows.rename(None), self._layout.unit)
        if rows is not None and is_pandas(rows):
            return require("pandas", "pandas").DataFrame(values, rows.index, self._layout.names[1])
        return relabelled(values, None, self._layout.unit)

    def _errors(self, errors: Any, like: Any, count: int) -> Array:
        if not validate.same_errors(errors, self._weighted):
            return np.ones(count)
        rows = tables.one_per_row(like, count, self._predictors.labels)
        own = as_floats(aligned(errors, rows, self._layout.spread_unit, "errors"))
        return np.where(own > 0, own, np.nan)

    def _read(
        self, X: Any, y: Any, errors: Any, wanted: Callable[[Lines, Judged], list[Any]]
    ) -> tuple[Held, Any, list[Any]]:
        """The responses; which of the fit's they are; and what is wanted of them, as rows by responses."""
        if y is None and self._formula is None:
            raise TypeError("y is needed, since the fit had no formula")
        if y is None and self._formula is not None:
            y = self._formula.responses_of(X)
        errors = self._named(X, errors)
        X = self._coded(X)
        data = held(y, "y").sized()
        positions = self._layout.positions(data)
        order = positions[-1] if len(positions) == 2 else [0]
        lines = self._lines[order]
        responses = as_floats(data.in_units(self._layout.column_units, self._layout.unit, "y")).reshape(-1, len(order))
        errors = self._errors(errors, X if data.labelled is None else y, len(responses))
        parts = []
        count = 0
        for rows, block in self._blocks(matched_rows(X, y, "X")):
            count = rows.stop
            if count <= len(responses):
                parts.append(wanted(lines, lines.judged(block, responses[rows], errors[rows])))
        same_length(count, len(responses))
        return data, order, [np.concatenate(each) for each in zip(*parts, strict=True)]

    def __repr__(self) -> str:
        names = ("coef", "intercept", "scale", "contamination", "model_ok")
        return f"Regression({', '.join(f'{name}={brief(getattr(self, name))}' for name in names)})"


def reported(lines: Lines) -> Array:
    return np.where(lines.determined, lines.coefs, np.nan)


def same_length(rows: int, responses: int) -> None:
    if rows != responses:
        raise ValueError(f"X has {rows} rows, but y has {responses}")


def _units(lines: Lines) -> Array:
    return np.where(lines.answers["scale"] > 0, lines.answers["scale"], 1)


def _tails(lines: Lines) -> Tails:
    return Tails.of(lines.answers, _units(lines))


def _flags(false_alarm: float) -> Callable[[Lines, Judged], list[Mask]]:
    def flags(lines: Lines, judged: Judged) -> list[Mask]:
        below, above = (_tails(lines).bounds(false_alarm) * _units(lines)[:, None]).T
        return [(judged.scaled < -below) | (judged.scaled > above) | (judged.is_remote & ~np.isnan(judged.scaled))]

    return flags
