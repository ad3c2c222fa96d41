from enum import IntEnum
from typing import final

from .arrays import Array, Kinds

class Kind(IntEnum):
    COPY = 0
    CLOUD = 1
    REMOTE_CLOUD = 2

@final
class Parts:
    def unpacked(self) -> tuple[Array, Kinds, float, float, bool]: ...
    def shift_directions(self, n: float) -> Array: ...
    def distances(self) -> Array: ...

def packed(parameters: Array, kinds: Kinds, log_likelihood: float, share: float, converged: bool) -> Parts: ...
