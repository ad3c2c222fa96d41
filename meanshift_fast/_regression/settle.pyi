from typing import Any, final

from .._native.arrays import Array, Indices
from .scales import ScaleModel
from .weights import Weigher

@final
class Regressor:
    def __init__(
        self, weigher: Weigher, model: ScaleModel, stated: dict[str, Any], subsets: Indices, inner: Array
    ) -> None: ...
