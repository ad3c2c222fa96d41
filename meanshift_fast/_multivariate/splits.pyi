from .._native.arrays import Array
from .._native.sheet import Sheet

def climb(sheet: Sheet, first_directions: Array, first_odds: Array, steps: int) -> tuple[Array, Array, Array]: ...
