from typing import final

from .._native.arrays import Array

@final
class ScaleModel:
    def __init__(self, ranks: Array) -> None: ...
