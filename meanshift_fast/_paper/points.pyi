from .._native.arrays import AffineMap, Array, Block

def reduced(
    block: Block, whitening: AffineMap, basis: Array, low: float, high: float, has_residual: bool, leave_out: object
) -> tuple[Array, Array, Array]: ...
