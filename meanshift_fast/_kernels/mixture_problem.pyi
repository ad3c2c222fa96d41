from typing import final

from .arrays import Array
from .mixture import Likelihood
from .mixture_parts import Parts

@final
class Optimiser:
    def __init__(
        self, points: Likelihood, total: float, least_weight: float, free: bool, least_cov: Array, budget: object
    ) -> None: ...
    def single(self, tolerance: float, steps: int) -> Parts: ...
    def fit(self, start: Parts, tolerance: float, steps: int) -> Parts: ...
