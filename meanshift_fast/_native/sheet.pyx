"""A whitened sample in single precision, laid out as tiles, for searches that pass over it many times."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport active, zeros
from meanshift_fast._native.tiles cimport Tiles

import numpy as np


@cython.final
cdef class Sheet:
    """n rows of d values. Rows that pad the last tile are zero."""

    def __init__(self, Py_ssize_t n, Py_ssize_t d):
        if n < 0 or d < 0:
            raise ValueError("the shape does not fit a sheet")
        self.n = n
        self.d = d
        self.stride = d * LD
        self.tiles = (n + ROWS - 1) // ROWS
        self.memory = zeros(self.tiles * self.stride // 2)
        self.values = <float*> self.memory.doubles

    cdef void put(self, Py_ssize_t start, Py_ssize_t j, const double* values, Py_ssize_t size) noexcept nogil:
        """Into column j, from row ``start``."""
        cdef Py_ssize_t run
        while size:
            run = min(size, ROWS - start % ROWS)
            active().narrow(values, run, self.at(start, j))
            start = start + run
            values = values + run
            size = size - run

    def fill(self, block, whitening, Py_ssize_t start):
        """Put the block's whitened rows in the first columns, from row ``start``. Returns their |u|^2."""
        cdef Tiles tiles = Tiles(block, whitening)
        if tiles.rank > self.d or not 0 <= start <= self.n - tiles.n:
            raise ValueError("the block does not fit the sheet")
        result = np.empty(tiles.n)
        cdef double[::1] norms = result
        cdef double* scratch = tiles.buffer(1)
        cdef Py_ssize_t j
        with nogil:
            while tiles.advance():
                tiles.norms(scratch)
                memcpy(&norms[tiles.start], scratch, tiles.size * sizeof(double))
                for j in range(tiles.rank):
                    self.put(start + tiles.start, j, tiles.values + j * tiles.ld, tiles.size)
        return result

    def weigh(self, const double[::1] weights):
        """Put these in the last column."""
        if not weights.shape[0] == self.n > 0:
            raise ValueError("the weights do not fit the sheet")
        self.put(0, self.d - 1, &weights[0], self.n)

    def scale(self, const double[::1] factors):
        """Multiply each row by its factor."""
        cdef float[ROWS] singles
        cdef float* tile
        cdef Py_ssize_t t, i, j
        if factors.shape[0] != self.n:
            raise ValueError("the factors do not fit the sheet")
        with nogil:
            for t in range(self.tiles):
                tile = self.tile(t)
                active().narrow(&factors[t * ROWS], self.size(t), singles)
                for j in range(self.d):
                    for i in range(self.size(t)):
                        tile[j * LD + i] *= singles[i]

    def moments(self, const double[::1] weights, Py_ssize_t first, Py_ssize_t last):
        """For the columns j from ``first`` up to ``last``, the sums of w u[j], and of w u[j] u[:last]."""
        cdef Py_ssize_t t, i, j, width, q = last - first
        if weights.shape[0] != self.n or not 0 <= first < last <= self.d:
            raise ValueError("the weights or the columns do not fit the sheet")
        first_sums = np.zeros(q)
        second_sums = np.zeros((q, last))
        cdef double[::1] linear = first_sums
        cdef double[:, ::1] products = second_sums
        cdef Memory scratch = zeros(scratch_for(q + 1, 0))
        cdef float* singles = <float*> scratch.doubles
        cdef float* weighted = singles + LD
        cdef const float* strip
        with nogil:
            for t in range(self.tiles):
                strip = self.tile(t) + first * LD
                width = self.width(t)
                active().narrow(&weights[t * ROWS], self.size(t), singles)
                for j in range(q):
                    for i in range(width):
                        weighted[j * LD + i] = strip[j * LD + i] * singles[i]
                active().add_products_singles(singles, LD, 1, strip, LD, q, False, width, &linear[0])
                active().add_products_singles(weighted, LD, q, self.tile(t), LD, last, False, width, &products[0, 0])
                if last > ROWS:  # a tile then takes long enough to look for Ctrl-C
                    with gil:
                        PyErr_CheckSignals()
        return first_sums, second_sums
