from .arrays import AffineMap, Array, Block

def histograms(
    block: Block,
    whitening: AffineMap,
    directions: Array | None,
    weights: Array | None,
    step: float,
    size: int,
    linear: bool,
) -> Array: ...
def interpolated(t: Array, table: Array, first: float) -> Array: ...
