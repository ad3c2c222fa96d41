"""Kernels that put rows on a grid: histograms of many projections at once, and sparse cells.

A grid of ``size`` nodes has node b at ``(b - (size - 1) / 2) * step``. Values past its ends go to the end nodes.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from meanshift_fast._kernels.tiles cimport Tiles

import numpy as np

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15  # 2^64 / golden ratio: scatters neighbouring keys over the table
cdef double HALF_RANGE = 1 << 30  # a cell's two indices share one 64-bit key


cdef inline double bounded(double position, double last) noexcept nogil:
    position = position if position > 0 else 0
    return position if position < last else last


def histograms(block, whitening, const double[:, ::1] directions, const double[::1] weights, double step,
               Py_ssize_t size, bint linear):
    """The mass at each node, for each direction (each axis if there are none).

    A row's weight goes to the nearest node or, if ``linear``, to both neighbours so as to keep its mean.
    """
    cdef Tiles tiles = Tiles(block, whitening)
    cdef bint rotate = directions is not None, weighted = weights is not None
    cdef Py_ssize_t i, j, node, q = directions.shape[0] if rotate else tiles.rank
    if (rotate and directions.shape[1] != tiles.rank) or (weighted and weights.shape[0] != tiles.n) or size < 2:
        raise ValueError("the directions, weights or grid do not fit the block")
    result = np.zeros((q, size + 1))  # the spare node takes the last node's zero share
    cdef double[:, ::1] mass = result
    cdef double[::1] w = np.ones(tiles.ld)
    cdef double* source = tiles.buffer(q) if rotate else tiles.values
    cdef double position, share, last = size - 1, middle = last / 2, density = 1 / step
    with nogil:
        while q and tiles.advance():
            if weighted:
                tiles.fetch(&weights[0], &w[0])
            if rotate:
                tiles.transform(&directions[0, 0], q, tiles.rank, tiles.values, source)
            for j in range(q):
                for i in range(tiles.size):
                    position = bounded(source[j * tiles.ld + i] * density + middle, last)
                    if linear:
                        node = <Py_ssize_t> position
                        share = (position - node) * w[i]
                        mass[j, node] += w[i] - share
                        mass[j, node + 1] += share
                    else:
                        mass[j, <Py_ssize_t> (position + 0.5)] += w[i]
    return result[:, :size]


@cython.final
@cython.internal
cdef class Cells:
    """A hash table of sums, with open addressing. It starts small, so that it stays in the cache."""

    cdef int32_t[::1] slots
    cdef uint64_t[::1] keys
    cdef double[:, ::1] sums
    cdef Py_ssize_t used
    cdef int bits

    def __init__(self):
        self.bits, self.used = 10, 0
        self.keys, self.sums = np.empty(0, np.uint64), np.empty((0, 3))
        self.grow()

    cdef int grow(self) except -1:
        cdef Py_ssize_t cell, room
        self.bits += 2
        room = 1 << (self.bits - 2)  # at most a quarter full, so that probes are short
        self.slots = np.full(1 << self.bits, -1, np.int32)
        self.keys = np.concatenate([self.keys, np.empty(room - self.used, np.uint64)])
        self.sums = np.concatenate([self.sums, np.zeros((room - self.used, 3))])
        for cell in range(self.used):
            self.slots[self.find(self.keys[cell])] = cell
        return 0

    cdef inline Py_ssize_t find(self, uint64_t key) noexcept nogil:
        cdef Py_ssize_t slot = (key * GOLDEN) >> (64 - self.bits)
        while self.slots[slot] >= 0 and self.keys[self.slots[slot]] != key:
            slot = (slot + 1) & (self.slots.shape[0] - 1)
        return slot


def merge_cells(const double[::1] y, const double[::1] residual, const double[::1] count,
                double y_step, double root_step):
    """Merge the points that share a cell of the grid in (y, sqrt(residual)). Returns their means and total count.

    Points with a count of zero are left out. Cells come in order of first appearance.
    """
    if not y.shape[0] == residual.shape[0] == count.shape[0]:
        raise ValueError("the arrays differ in length")
    cdef Cells cells = Cells()
    cdef Py_ssize_t i, slot, cell
    cdef uint64_t key
    cdef double y_density = 1 / y_step, root_density = 1 / root_step
    with nogil:
        for i in range(y.shape[0]):
            if count[i] == 0:
                continue
            key = <int64_t> bounded(y[i] * y_density + HALF_RANGE, 2 * HALF_RANGE)
            if residual[i] > 0:
                key += <uint64_t> <int64_t> bounded(sqrt(residual[i]) * root_density, HALF_RANGE) << 32
            slot = cells.find(key)
            cell = cells.slots[slot]
            if cell < 0:
                cell = cells.used
                cells.slots[slot], cells.keys[cell] = cell, key
                cells.used += 1
                if cells.used == cells.keys.shape[0]:
                    with gil:
                        cells.grow()
            cells.sums[cell, 0] += count[i] * y[i]
            cells.sums[cell, 1] += count[i] * residual[i]
            cells.sums[cell, 2] += count[i]
    y_sums, residual_sums, totals = np.asarray(cells.sums)[:cells.used].T
    return y_sums / totals, residual_sums / totals, totals.copy()
