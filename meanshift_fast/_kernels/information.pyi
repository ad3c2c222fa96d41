from typing import final

from .arrays import Array
from .mixture_parts import Parts

@final
class Information:
    def __init__(self, parts: Parts, p: float, free: bool) -> None: ...
    def add(self, j: int, normals: Array, gammas: Array) -> None: ...
    def of_the_mean(self) -> tuple[Array, float]: ...
