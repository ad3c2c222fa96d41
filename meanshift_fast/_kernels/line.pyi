from typing import Any, final

from .arrays import Array
from .copies import Shapes

FEW_VALUES: int
MOST_ZOOMS: int
ANSWER: Any

@final
class Line:
    def __init__(self, shapes: Shapes) -> None: ...
    def fit_slices(self, values: Array, errors: Array | None, scales: Array, noise: int) -> Any: ...
    def fit_table(self, grid: dict[str, Any], table: Array, question: dict[str, Any]) -> tuple[Any, Array]: ...
    def explanations(self) -> list[tuple[dict[str, Any], dict[str, Any]]]: ...
