"""Rows reduced to a few coordinates and the squared length of the rest."""

from libc.math cimport exp
from libc.string cimport memcpy

from meanshift_fast._native.tiles cimport Tiles

import numpy as np


def reduced(block, whitening, const double[:, ::1] basis, double low, double high, bint has_residual, leave_out):
    """A whitened row u with low <= |u|^2 <= high becomes y = basis @ u, the residual |u|^2 - |y|^2, and a count of one;
    for any other row all are zero. Returns (y with a column for each row, the residuals, the counts).

    ``leave_out`` is None, or what the class of that name explains.
    """
    cdef Tiles tiles = Tiles(block, whitening)
    cdef Py_ssize_t i, j, k = basis.shape[0], ld = tiles.ld
    cdef bint leaves_out = leave_out is not None
    cdef const double[::1] pull = leave_out.pull if leaves_out else np.zeros(k)
    cdef double rate = leave_out.rate if leaves_out else 0, offset = leave_out.offset if leaves_out else 0, weight
    if basis.shape[1] != tiles.rank or pull.shape[0] != k:
        raise ValueError("the basis or the pulls do not fit the block")
    result = np.empty((k + 2, tiles.n))
    cdef double[:, ::1] out = result
    cdef double* y = tiles.buffer(k + 2)
    cdef double* residual = y + k * ld
    cdef double* inside = residual + ld
    with nogil:
        while tiles.advance():
            tiles.norms(residual)
            tiles.math.indicate(residual, low, high, tiles.width, inside)
            if k:
                tiles.transform(&basis[0, 0], k, tiles.rank, tiles.values, y)
            for i in range(tiles.size if leaves_out else 0):
                weight = exp(min(offset - rate * residual[i], 0.0))
                for j in range(k):
                    y[j * ld + i] /= 1 + pull[j] * weight
            for j in range(k):
                for i in range(tiles.size):
                    y[j * ld + i] *= inside[i]
                    residual[i] -= y[j * ld + i] * y[j * ld + i]
            for i in range(tiles.size):
                residual[i] = max(residual[i], 0.0) * inside[i] * has_residual
            for j in range(k + 2):
                memcpy(&out[j, tiles.start], y + j * ld, tiles.size * sizeof(double))
    return result[:k], result[k], result[k + 1]
