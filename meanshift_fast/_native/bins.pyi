from .arrays import AffineMap, Array, Block, Indices

def histograms(
    block: Block,
    whitening: AffineMap,
    directions: Array | None,
    weights: Array | None,
    step: float,
    size: int,
    linear: bool,
) -> Array: ...
def ordered_by(codes: Indices, count: int) -> tuple[Indices, Indices]: ...
def interpolated(t: Array, table: Array, first: float, center: float = 0.0, factor: float = 1.0) -> Array: ...
