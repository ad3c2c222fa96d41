from typing import Any, final

from .._native.arrays import Array
from .design import Design

RULE: Any

@final
class Weigher:
    def __init__(self, design: Design, leniencies: Array, settings: dict[str, Any]) -> None: ...
    def sums(
        self, responses: Array, scales: Array, coef: Array, rule: Any, gram: Array | None, leverage: float
    ) -> Array: ...
