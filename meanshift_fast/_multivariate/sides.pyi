from .._native.arrays import Array

def side_sums(
    values: Array, precisions: Array | None, kept: Array, center: float, unit: float
) -> tuple[Array, float]: ...
