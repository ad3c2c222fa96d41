from typing import final

from .arrays import Array
from .mixture_parts import Parts

@final
class Likelihood:
    def __init__(self, y: Array, residual: Array, count: Array, p: float) -> None: ...
    def posteriors(self, parts: Parts) -> tuple[Array, Array]: ...
