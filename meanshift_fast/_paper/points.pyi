from typing import final

from .arrays import AffineMap, Array, Block
from .mixture_parts import Parts

@final
class Reduction:
    def __init__(
        self,
        block: Block,
        whitening: AffineMap,
        basis: Array,
        lengths: Array | None,
        low: float,
        high: float,
        p: float,
        leave_out: object,
    ) -> None: ...
    def points(self, with_drift: bool) -> tuple[tuple[Array, Array, Array], Array, float]: ...
    def majority_sums(self, parts: Parts, second_order: bool) -> tuple[float, Array, Array]: ...
    def regression_sums(self, parts: Parts) -> tuple[Array, Array]: ...
