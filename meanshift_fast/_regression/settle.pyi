from typing import Any, final

from .._native.arrays import Array, Indices
from .._univariate.fit import Fitter
from .design import Design

ANSWER: Any

@final
class Regressor:
    def __init__(self, design: Design, settings: dict[str, Any], has_intercept: bool, has_errors: bool) -> None: ...
    def fit(
        self,
        responses: Array,
        sizes: Array,
        scales: Array,
        stated: dict[str, Any],
        subsets: Indices,
        central: Array,
        fitter: Fitter,
    ) -> tuple[Array, Any, Array, Array]: ...
    def sums(self, responses: Array, coefs: Array, answers: Any, shapes: Array, grams: Array) -> Array: ...
