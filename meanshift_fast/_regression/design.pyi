from typing import final

from .._native.arrays import Array

@final
class Design:
    def __init__(self, columns: Array, precisions: Array) -> None: ...
