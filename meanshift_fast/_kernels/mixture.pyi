from typing import final

from .._types import Array

@final
class Likelihood:
    def __init__(self, y: Array, rest: Array, log_rest: Array, count: Array, p: float, floors: Array) -> None: ...
    def fit(
        self, parameters: Array, least_weight: float, least_cov: Array | None, tolerance: float, max_steps: int
    ) -> tuple[Array, float, float, int]: ...
    def posteriors(self, parameters: Array) -> tuple[Array, Array]: ...
