from collections.abc import Callable
from typing import Any, TypeAlias, final

from .._native.arrays import Array, Block, Indices

# The kernels' structs come and go as mappings.
_Struct: TypeAlias = dict[str, Any]
_Description: TypeAlias = tuple[_Struct, _Struct, _Struct, tuple[Array, ...]]

ANSWER: Any
EVIDENCE: Any
PLACES: Array

@final
class Fitter:
    def configure(self, settings: _Struct) -> None: ...
    def fit_ranges(
        self, values: Block, errors: Array | None, partition: Any, scales: Array, stated: _Struct, evidence: Any = None
    ) -> Any: ...
    def fit(self, features: list[tuple[Array, _Struct]], errors: Array | None) -> list[_Description]: ...
    def fit_in_passes(
        self,
        n: int,
        take: Callable[[Indices], tuple[Array, Array | None]],
        tallied: Callable[[_Struct], Array],
        selected: Callable[[], tuple[float, float]],
        stated: _Struct,
    ) -> _Description: ...
    def histogram_of(self, grid: _Struct, values: Array, errors: Array | None) -> Array: ...
