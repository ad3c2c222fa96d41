"""A whitened sample in single precision, laid out as tiles, for searches that pass over it many times."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.simd cimport active, zeros
from meanshift_fast._kernels.tiles cimport Tiles

import numpy as np

cdef enum:
    MOST_KNOTS = 32

cdef double TINY = 1e-300


cdef void measure(Sheet sheet, Py_ssize_t t, float* out) noexcept nogil:
    """The squared lengths of a tile's rows."""
    cdef const float* tile = sheet.tile(t)
    cdef Py_ssize_t i, j, width = sheet.width(t)
    memset(out, 0, width * sizeof(float))
    for j in range(sheet.d):
        for i in range(width):
            out[i] += tile[j * LD + i] * tile[j * LD + i]


@cython.final
cdef class Sheet:
    """n rows of d values. Rows that pad the last tile are zero."""

    def __init__(self, Py_ssize_t n, Py_ssize_t d):
        if n < 0 or d < 0:
            raise ValueError("the shape does not fit a sheet")
        self.n, self.d, self.stride, self.tiles = n, d, d * LD, (n + ROWS - 1) // ROWS
        self.memory = zeros(self.tiles * self.stride // 2)
        self.values = <float*> self.memory.doubles

    cdef void put(self, Py_ssize_t start, Py_ssize_t j, const double* values, Py_ssize_t size) noexcept nogil:
        """Into column j, from row ``start``."""
        cdef Py_ssize_t run
        while size:
            run = min(size, ROWS - start % ROWS)
            active().narrow(values, run, self.at(start, j))
            start, values, size = start + run, values + run, size - run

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

    def keep(self, const unsigned char[::1] mask):
        """Drop the other rows, in place."""
        cdef Py_ssize_t i, j, count = 0
        if mask.shape[0] != self.n:
            raise ValueError("the mask does not fit the sheet")
        with nogil:
            for j in range(self.d):
                count = 0
                for i in range(self.n):
                    self.at(count, j)[0] = self.at(i, j)[0]
                    count += mask[i] != 0
                for i in range(count, self.n):
                    self.at(i, j)[0] = 0
        self.n, self.tiles = count, (count + ROWS - 1) // ROWS

    def stretch(self, const Py_ssize_t[::1] ranks, const double[::1] targets):
        """Map the rows' lengths by the broken line that takes zero to zero, and the length at each of the rising ranks
        to its target. Returns the new lengths, and each row's factor."""
        cdef Py_ssize_t t, i, j, below, count = ranks.shape[0]
        if not 0 < count == targets.shape[0] < MOST_KNOTS or not all([0 <= ranks[j] < self.n for j in range(count)]):
            raise ValueError("the ranks or the targets do not fit the sheet")
        cdef float[ROWS] squares
        result = np.empty((2, self.n))
        cdef double[:, ::1] out = result
        with nogil:
            for t in range(self.tiles):
                measure(self, t, squares)
                for i in range(self.size(t)):
                    out[0, t * ROWS + i] = out[1, t * ROWS + i] = sqrt(<double> squares[i])
        lengths, factors = result[0], result[1]
        factors.sort()  # their place holds the sorted lengths until then
        cdef double[MOST_KNOTS] knots, values, slopes
        cdef double length
        knots[0] = values[0] = slopes[count] = 0
        for j in range(count):
            knots[j + 1], values[j + 1] = out[1, ranks[j]], targets[j]
            slopes[j] = (values[j + 1] - values[j]) / max(knots[j + 1] - knots[j], TINY)
        with nogil:
            for i in range(self.n):
                below, length = 0, out[0, i]
                for j in range(1, count + 1):  # a search would branch at random
                    below += knots[j] <= length
                out[0, i] = values[below] + slopes[below] * (length - knots[below])
                out[1, i] = out[0, i] / length if length else 1
        self.scale(factors)
        return lengths, factors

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

    def take_out(self, const double[::1] mirror):
        """Reflect each row u to u - (mirror . u) mirror, and drop its last value. Returns those values."""
        if not mirror.shape[0] == self.d > 0:
            raise ValueError("the mirror does not fit the sheet")
        result = np.empty(self.n)
        cdef double[::1] out = result
        cdef Memory scratch = zeros(scratch_for(1, self.d))
        cdef float* pull = <float*> scratch.doubles
        cdef float* singles = pull + LD
        cdef float* tile
        cdef float weight
        cdef Py_ssize_t t, i, j
        with nogil:
            active().narrow(&mirror[0], self.d, singles)
            for t in range(self.tiles):
                tile = self.tile(t)
                active().transform_singles(singles, 1, self.d, False, tile, LD, self.width(t), pull)
                for j in range(self.d):
                    weight = singles[j]
                    for i in range(self.size(t)):
                        tile[j * LD + i] -= weight * pull[i]
                for i in range(self.size(t)):
                    out[t * ROWS + i] = tile[(self.d - 1) * LD + i]
        self.d -= 1
        return result

    def moments(self, const double[::1] weights, Py_ssize_t first, Py_ssize_t last):
        """For the columns j from ``first`` up to ``last``, the sums of w u[j], and of w u[j] u[:last]."""
        cdef Py_ssize_t t, i, j, width, q = last - first
        if weights.shape[0] != self.n or not 0 <= first < last <= self.d:
            raise ValueError("the weights or the columns do not fit the sheet")
        first_sums, second_sums = np.zeros(q), np.zeros((q, last))
        cdef double[::1] linear = first_sums
        cdef double[:, ::1] products = second_sums
        cdef Memory scratch = zeros(scratch_for(q + 1, 0))
        cdef float* singles = <float*> scratch.doubles
        cdef float* weighted = singles + LD
        cdef const float* strip
        with nogil:
            for t in range(self.tiles):
                strip, width = self.tile(t) + first * LD, self.width(t)
                active().narrow(&weights[t * ROWS], self.size(t), singles)
                for j in range(q):
                    for i in range(width):
                        weighted[j * LD + i] = strip[j * LD + i] * singles[i]
                active().add_products_singles(singles, 1, strip, q, False, LD, width, &linear[0])
                active().add_products_singles(weighted, q, self.tile(t), last, False, LD, width, &products[0, 0])
                if last > ROWS:  # a tile then takes long enough to look for Ctrl-C
                    with gil:
                        PyErr_CheckSignals()
        return first_sums, second_sums

    cdef void claim(self, const double* slopes, const double* offsets, Py_ssize_t q, double* scratch, double* sums,
                    double* totals, double* entropies) noexcept nogil:
        """What each of q groups claims of the rows. A row's last value is its weight w, and its k others are x.

        It belongs to group j with the probability p whose log odds are slopes[j] . x + offsets[j]. ``sums`` gets w p x,
        q by k; ``totals`` gets w p and w p^2, q by 2; and ``entropies``, unless NULL, the weighted entropy of p.
        """
        cdef Py_ssize_t t, j, k = self.d - 1
        cdef float* odds = <float*> scratch
        cdef float* singles = odds + q * LD
        active().narrow(slopes, q * k, singles)
        memset(sums, 0, q * k * sizeof(double))
        memset(totals, 0, q * 2 * sizeof(double))
        if entropies:
            memset(entropies, 0, q * sizeof(double))
        for t in range(self.tiles):
            active().transform_singles(singles, q, k, False, self.tile(t), LD, self.width(t), odds)
            for j in range(q):
                active().logistic(odds + j * LD, offsets[j], self.tile(t) + k * LD, self.width(t), totals + 2 * j,
                                  entropies + j if entropies else NULL)
            active().add_products_singles(odds, q, self.tile(t), k, False, LD, self.width(t), sums)
