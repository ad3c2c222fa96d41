from typing import final

from .arrays import Array

@final
class Likelihood:
    def __init__(
        self, y: Array, residual: Array, log_residual: Array, count: Array, p: float, floors: Array
    ) -> None: ...
    def fit(
        self, parameters: Array, least_weight: float, least_cov: Array | None, tolerance: float, max_steps: int
    ) -> tuple[Array, float, float, int]: ...
    def posteriors(self, parameters: Array) -> tuple[Array, Array]: ...
