"""Formulas, which formulaic turns into tables."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

INTERCEPT = "Intercept"
ADVICE = '; remove those rows, or pass nan_policy="omit"'


@dataclass(frozen=True)
class Formula:
    """It remembers the levels of factors and the state of transforms, so that new rows are coded alike."""

    predictors: Any  # formulaic's specifications
    responses: Any
    is_numeric: dict[str, bool]  # for each column that they use

    @classmethod
    def fitted(cls, formulaic: Any, text: str, frame: Any, is_used: Any, omit: bool) -> tuple["Formula", Any, Any]:
        """With the predictors and the responses. Rows that are left out have NaN, and no say in the coding."""
        numbered = frame.reset_index(drop=True)
        sides = _sides(formulaic, text, numbered)
        names = [name for name in frame if name in sides.model_spec.required_variables]
        is_used = np.broadcast_to(is_used, len(frame))
        gaps = numbered.loc[is_used, names].isna()
        if gaps.any(axis=None) and not omit:
            raise ValueError(f"the columns {list(gaps.columns[gaps.any()])} have missing values{ADVICE}")
        used = numbered.loc[gaps.index[~gaps.any(axis=1)], names]
        factors = used.select_dtypes("category")
        used = used.assign(**{name: levels.cat.remove_unused_categories() for name, levels in factors.items()})
        if not used.equals(numbered[names]):
            sides = _sides(formulaic, text, used)
        if len(sides.rhs) < len(used) and not omit:
            raise ValueError(f"the terms of {text!r} are undefined in {len(used) - len(sides.rhs)} rows{ADVICE}")
        formula = cls(sides.rhs.model_spec, sides.lhs.model_spec, _are_numeric(used))
        return formula, _predictors(sides.rhs, frame), _responses(sides.lhs, frame)

    @property
    def has_intercept(self) -> bool:
        return INTERCEPT in self.predictors.column_names

    def predictors_of(self, data: Any) -> Any:
        frame = as_frame(data)
        return _predictors(self._coded(self.predictors, frame), frame)

    def responses_of(self, data: Any) -> Any:
        frame = as_frame(data)
        return _responses(self._coded(self.responses, frame), frame)

    def _coded(self, specification: Any, frame: Any) -> Any:
        from formulaic.errors import DataMismatchWarning

        names = sorted(specification.required_variables & set(self.is_numeric))
        if absent := [name for name in names if name not in frame]:
            raise ValueError(f"the formula needs the columns {absent}, which the frame does not have")
        for name, is_numeric in _are_numeric(frame[names]).items():
            if is_numeric != self.is_numeric[name] and frame[name].notna().any():
                raise ValueError(f"column {name!r} held {'categories' if is_numeric else 'numbers'} in the fit")
        with warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)  # it would code an unknown level as the reference
            try:
                return specification.get_model_matrix(frame.reset_index(drop=True))
            except DataMismatchWarning as warning:
                raise ValueError(f"a factor has a level that the fit did not: {str(warning).split('. ')[0]}") from None


def as_frame(data: Any) -> Any:
    import narwhals
    import pandas

    if isinstance(data, pandas.DataFrame):
        return data
    if isinstance(data, dict):
        return pandas.DataFrame(data)
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        return frame.collect().to_pandas()
    if not isinstance(frame, narwhals.DataFrame):
        raise TypeError(f"a formula needs a data frame, not a {type(data).__name__}")
    return frame.to_pandas()


def formula_for(columns: Any, response: Any) -> str:
    """The one that takes all of these columns."""
    terms = [str(name) if str(name).isidentifier() else f"`{name}`" for name in (response or "y", *columns)]
    return f"{terms[0]} ~ {' + '.join(terms[1:])}"


def _sides(formulaic: Any, text: str, frame: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            sides = formulaic.model_matrix(text, frame, context={}, na_action="drop")
    except formulaic.errors.FormulaicError as error:
        raise ValueError(f"the formula {text!r} cannot be used: {error}") from error
    if not hasattr(sides, "lhs") or not hasattr(sides.rhs, "columns"):
        raise ValueError(f'the formula {text!r} must have two sides, as in "y ~ x + C(g)"')
    if sides.lhs.model_spec.factor_contrasts:
        raise ValueError(f"the response of {text!r} holds categories, not numbers")
    return sides


def _are_numeric(frame: Any) -> dict[str, bool]:
    return {name: dtype.kind in "biuf" for name, dtype in frame.dtypes.items()}


def _in_place(matrix: Any, frame: Any) -> Any:
    """A plain frame with the rows of the other."""
    return matrix.astype(float).reindex(range(len(frame))).set_axis(frame.index)


def _predictors(matrix: Any, frame: Any) -> Any:
    return _in_place(matrix, frame).drop(columns=INTERCEPT, errors="ignore")


def _responses(matrix: Any, frame: Any) -> Any:
    return _in_place(matrix, frame).squeeze("columns")
