"""Type aliases."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
# Consecutive rows as the kernels read them: native float32 or float64, with any strides.
Block: TypeAlias = NDArray[Any]
# An array, or the pandas object that carries its labels.
Labelled: TypeAlias = Any


class AffineMap(Protocol):
    """What the kernels read of a whitening: u = matrix @ (inverse_scale * (x - center))."""

    @property
    def center(self) -> Array: ...
    @property
    def inverse_scale(self) -> Array: ...
    @property
    def matrix(self) -> Array | None: ...
    @property
    def rank(self) -> int: ...
