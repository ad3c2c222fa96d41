"""Wide data written in the span of its rows, so that no d by d matrix is needed."""

from collections.abc import Iterator

import numpy as np

from .._native.arrays import Array, Block, Indices
from .algebra import eigh
from .rows import as_block
from .whitening import SLAB_VALUES, Whitening

# Smaller eigenvalues of the rows' cosine matrix are rounding.
NULL_COSINE = 1e-12


def column_slabs(values: Block, which: Indices | slice = slice(None)) -> Iterator[tuple[slice, Block]]:
    rows = len(values[which, :0] if isinstance(which, slice) else which)
    width = max(SLAB_VALUES // max(rows, 1), 1)
    for start in range(0, values.shape[1], width):
        columns = slice(start, start + width)
        yield columns, as_block(values[which, columns])


def scaled_slabs(
    values: Block, whitening: Whitening, which: Indices | slice = slice(None)
) -> Iterator[tuple[slice, Array]]:
    """The slabs in a whitening that only shifts and scales each column."""
    for columns, slab in column_slabs(values, which):
        yield columns, whitening.of_columns(columns).whiten(slab)


class Span:
    """Coordinates of the scaled rows U in an orthonormal basis Q of their span, with Q = coefficients' U implicit."""

    def __init__(self, values: Block, whitening: Whitening) -> None:
        self.values = values
        self.whitening = whitening
        self._coefficients: Array | None = None
        if values.shape[1] <= len(values):  # the columns are the smaller basis
            self.coordinates: Array = whitening.whiten(as_block(values))
            return
        gram = np.zeros((len(values), len(values)))
        for _, slab in scaled_slabs(values, whitening):
            gram += slab @ slab.T
        # Rows are normalised first, so that a huge one does not drown the others' digits.
        lengths = np.sqrt(gram.diagonal())
        divisors = np.where(lengths > 0, lengths, 1)
        spectrum, vectors = eigh(gram / divisors / divisors[:, None])
        spans = spectrum > NULL_COSINE * spectrum[-1]
        roots = np.sqrt(spectrum[spans])
        self.coordinates = vectors[:, spans] * roots * lengths[:, None]
        self._coefficients = vectors[:, spans] / roots / divisors[:, None]

    def lift(self, vectors: Array) -> Array:
        """Rows of span coordinates, as rows of scaled coordinates."""
        if self._coefficients is None:
            return vectors
        weights = vectors @ self._coefficients.T
        lifted = np.empty((len(vectors), self.values.shape[1]))
        for columns, slab in scaled_slabs(self.values, self.whitening):
            lifted[:, columns] = weights @ slab
        return lifted
