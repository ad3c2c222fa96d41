"""Wide data written in the span of its rows, so that no d by d matrix is needed."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from .._types import Array, Block
from .frame import Frame
from .rows import as_block

# Values whitened at a time, which bounds the temporary memory.
SLAB_VALUES = 2**20
# Smaller eigenvalues of the rows' cosine matrix are rounding.
NULL_EIGENVALUE = 1e-12


def column_slabs(values: Block) -> Iterator[tuple[slice, Block]]:
    width = max(SLAB_VALUES // len(values), 1)
    for start in range(0, values.shape[1], width):
        columns = slice(start, start + width)
        yield columns, as_block(values[:, columns])


def scaled_slabs(values: Block, frame: Frame) -> Iterator[tuple[slice, Array]]:
    """The slabs in a frame that only shifts and scales each column."""
    for columns, slab in column_slabs(values):
        yield columns, Frame.scaling(frame.center[columns], frame.gain[columns]).whiten(slab)


class Span:
    """Coordinates of the scaled rows U in an orthonormal basis Q of their span, with Q = coefficients' U implicit."""

    def __init__(self, values: Block, frame: Frame) -> None:
        self._values, self.frame = values, frame
        self._coefficients: Array | None = None
        if values.shape[1] <= len(values):  # the columns are the smaller basis
            self.coordinates: Array = frame.whiten(as_block(values))
            return
        gram = np.zeros((len(values), len(values)))
        for _, slab in scaled_slabs(values, frame):
            gram += slab @ slab.T
        # Rows are normalised first, so that a huge one does not drown the others' digits.
        lengths = np.sqrt(gram.diagonal())
        divisors = np.where(lengths > 0, lengths, 1)
        spectrum, vectors = eigh(gram / divisors / divisors[:, None], driver="evd")
        spans = spectrum > NULL_EIGENVALUE * spectrum[-1]
        roots = np.sqrt(spectrum[spans])
        self.coordinates = vectors[:, spans] * roots * lengths[:, None]
        self._coefficients = vectors[:, spans] / roots / divisors[:, None]

    def lift(self, vectors: Array) -> Array:
        """Rows of span coordinates, as rows of scaled coordinates."""
        if self._coefficients is None:
            return vectors
        weights = vectors @ self._coefficients.T
        lifted = np.empty((len(vectors), self._values.shape[1]))
        for columns, slab in scaled_slabs(self._values, self.frame):
            lifted[:, columns] = weights @ slab
        return lifted
