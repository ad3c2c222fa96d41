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
def merge_cells(
    y: Array, residual: Array, count: Array, y_step: float, root_step: float
) -> tuple[Array, Array, Array]: ...
