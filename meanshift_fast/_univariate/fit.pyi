from collections.abc import Callable
from enum import IntFlag
from typing import Any, TypeAlias, final

from .._native.arrays import Array, Block, Indices

# The kernels' structs come and go as mappings.
_Struct: TypeAlias = dict[str, Any]
_Description: TypeAlias = tuple[_Struct, tuple[Any, ...], _Struct, Array]

ANSWER: Any

class Seen(IntFlag):
    FEW_VALUES = 1
    IDENTICAL = 2
    NO_MAJORITY = 4
    UNSETTLED = 8
    LONG_TAIL = 16
    SCALE_CONTRADICTED = 32
    NOT_GAUSSIAN = 64
    PADDING = 128

@final
class Fitter:
    def __init__(self) -> None: ...
    def configure(self, settings: _Struct) -> None: ...
    def fit_ranges(
        self, values: Block, errors: Array | None, partition: Any, scales: Array, stated: _Struct
    ) -> Any: ...
    def fit(self, values: Array, errors: Array | None, stated: _Struct) -> _Description: ...
    def fit_in_passes(
        self,
        n: int,
        take: Callable[[Indices], tuple[Array, Array | None]],
        tallied: Callable[[_Struct], Array],
        stated: _Struct,
    ) -> _Description: ...
    def histogram_of(self, grid: _Struct, values: Array, errors: Array | None) -> Array: ...
