from typing import Any

from .._native.arrays import Array
from .._univariate.fit import Fitter
from .settle import Regressor

ANSWER: Any
RULE: Any
MOST_REGRESSORS: int

def fit_responses(
    regressors: tuple[Regressor, ...],
    fitter: Fitter,
    responses: Array,
    origins: Array,
    roundings: Array,
    scales: Array,
    keep_rules: bool,
) -> tuple[Array, Array, Any, Any, Array, Array]: ...
