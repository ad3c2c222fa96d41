from typing import final

from .._native.arrays import Array

MOST_LOG_SCALE: float

@final
class ScaleModel:
    def __init__(self, ranks: Array) -> None: ...
