from typing import Any, final

from .._native.arrays import Array, Indices
from .._univariate.fit import Fitter
from .scales import ScaleModel
from .weights import Weigher

ANSWER: Any
RULE: Any

@final
class Regressor:
    def __init__(self, weigher: Weigher, model: ScaleModel, fitter: Fitter, stated: dict[str, Any]) -> None: ...
    def fit(
        self,
        responses: Array,
        origins: Array,
        roundings: Array,
        scales: Array,
        subsets: Indices,
        inner: Array,
        keep_rules: bool,
    ) -> tuple[Array, Array, Any, Any, Array, Array]: ...
