from enum import IntEnum
from typing import final

from .arrays import Array, Kinds

class Kind(IntEnum):
    COPY = 0
    CLOUD = 1
    REMOTE_CLOUD = 2

@final
class Likelihood:
    def __init__(
        self, y: Array, residual: Array, log_residual: Array, count: Array, p: float, kinds: Kinds
    ) -> None: ...
    @property
    def lapack_failures(self) -> int: ...
    def fit(
        self, parameters: Array, least_weight: float, free: bool, least_cov: Array, tolerance: float, max_steps: int
    ) -> tuple[Array, float, float, int, bool]: ...
    def posteriors(self, parameters: Array) -> tuple[Array, Array]: ...
