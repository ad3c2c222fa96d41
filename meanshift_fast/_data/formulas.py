"""Formulas, which formulaic turns into tables."""

import warnings
from dataclasses import dataclass
from typing import Any

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Formula:
    """It remembers the levels of factors and the state of transforms, so that new rows are coded alike."""

    predictors: Any  # formulaic's specifications
    responses: Any

    @classmethod
    def fitted(cls, formulaic: Any, text: str, data: Any, omit: bool) -> tuple["Formula", Any, Any]:
        """With the predictors and the responses. A row that is omitted has NaN throughout."""
        frame = as_frame(data)
        try:
            sides = formulaic.model_matrix(text, frame.reset_index(drop=True), context={}, na_action="drop")
        except formulaic.errors.FormulaicError as error:
            raise ValueError(f"the formula {text!r} cannot be used: {error}") from error
        if not hasattr(sides, "lhs") or isinstance(sides.rhs, tuple):
            raise ValueError(f'the formula {text!r} must have one response side and one other, as in "y ~ x + C(g)"')
        formula = cls(sides.rhs.model_spec, sides.lhs.model_spec)
        if formula.responses.factor_contrasts:
            raise ValueError(f"the response of {text!r} holds categories, not numbers")
        if len(sides.rhs) < len(frame) and not omit:
            gaps = frame[[name for name in frame if name in sides.model_spec.required_variables]].isna().any()
            raise ValueError(
                f"the formula's terms are missing in {len(frame) - len(sides.rhs)} rows, with gaps in the columns "
                f'{list(gaps.index[gaps])}; remove them, or pass nan_policy="omit"'
            )
        return formula, _predictors(sides.rhs, frame), _responses(sides.lhs, frame)

    @property
    def has_intercept(self) -> bool:
        return INTERCEPT in self.predictors.column_names

    def predictors_of(self, data: Any) -> Any:
        frame = as_frame(data)
        return _predictors(_coded(self.predictors, frame), frame)

    def responses_of(self, data: Any) -> Any:
        frame = as_frame(data)
        return _responses(_coded(self.responses, frame), frame)


def as_frame(data: Any) -> Any:
    import narwhals
    import pandas

    if isinstance(data, pandas.DataFrame):
        return data
    if isinstance(data, dict):
        return pandas.DataFrame(data)
    if not hasattr(data, "columns"):
        raise TypeError(f"a formula needs a data frame, not a {type(data).__name__}")
    return narwhals.from_native(data, eager_only=True).to_pandas()


def formula_for(columns: Any, response: Any) -> str:
    """The one that takes all of these columns."""
    terms = [str(name) if str(name).isidentifier() else f"`{name}`" for name in (response or "y", *columns)]
    return f"{terms[0]} ~ {' + '.join(terms[1:])}"


def _coded(specification: Any, frame: Any) -> Any:
    if absent := sorted(specification.required_variables - set(frame.columns)):
        raise ValueError(f"the formula needs the columns {absent}, which the frame does not have")
    from formulaic.errors import DataMismatchWarning

    with warnings.catch_warnings():
        # formulaic would code an unknown level as the reference.
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            return specification.get_model_matrix(frame.reset_index(drop=True))
        except DataMismatchWarning as warning:
            raise ValueError(f"a factor has a level that the fit has not seen: {str(warning).split('. ')[0]}") from None


def _in_place(matrix: Any, frame: Any) -> Any:
    """A plain frame with the rows of the other."""
    return matrix.astype(float).reindex(range(len(frame))).set_axis(frame.index)


def _predictors(matrix: Any, frame: Any) -> Any:
    return _in_place(matrix, frame).drop(columns=INTERCEPT, errors="ignore")


def _responses(matrix: Any, frame: Any) -> Any:
    return _in_place(matrix, frame).squeeze("columns")
