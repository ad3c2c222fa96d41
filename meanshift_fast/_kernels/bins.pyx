"""Kernels that put rows on a grid: histograms of many projections at once, and sparse cells.

A grid of ``size`` nodes has node b at ``(b - (size - 1) / 2) * step``. Values past its ends go to the end nodes.
"""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from meanshift_fast._kernels.simd cimport Memory, active, zeros
from meanshift_fast._kernels.tiles cimport Tiles

import numpy as np

cdef enum:
    RUN = 256
    FIRST_ROOM = 8192  # cells; a block of rows seldom fills more
    SPARSENESS = 4  # slots for each cell, so that probes are short

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15  # 2^64 / golden ratio: scatters neighbouring keys over the table
cdef double HALF_RANGE = 1 << 30  # a cell's two indices share one 64-bit key


def histograms(block, whitening, const double[:, ::1] directions, const double[::1] weights, double step,
               Py_ssize_t size, bint linear):
    """The mass at each node, for each direction (each axis if there are none).

    A row's weight goes to the nearest node or, if ``linear``, to both neighbours so as to keep its mean.
    """
    cdef Tiles tiles = Tiles(block, whitening)
    cdef bint rotate = directions is not None, weighted = weights is not None
    cdef Py_ssize_t i, j, q = directions.shape[0] if rotate else tiles.rank
    if (rotate and directions.shape[1] != tiles.rank) or (weighted and weights.shape[0] != tiles.n) or size < 2:
        raise ValueError("the directions, weights or grid do not fit the block")
    result = np.zeros((q, size + 1))  # the spare node takes the last node's zero share
    cdef double[:, ::1] mass = result
    cdef double[::1] w = np.ones(tiles.ld)
    cdef double* source = tiles.buffer(q) if rotate else tiles.values
    cdef int32_t* nodes = <int32_t*> tiles.buffer(1)
    cdef double* row
    cdef double* past
    cdef double share, origin = (size - 1) / 2.0 + (0 if linear else 0.5)
    with nogil:
        while q and tiles.advance():
            if weighted:
                tiles.fetch(&weights[0], &w[0])
            if rotate:
                tiles.transform(&directions[0, 0], q, tiles.rank, tiles.values, source)
            for j in range(q):
                row, past = &mass[j, 0], source + j * tiles.ld
                tiles.math.place(past, 1 / step, origin, size - 1, tiles.size, nodes, past)
                if linear:
                    for i in range(tiles.size):
                        share = past[i] * w[i]
                        row[nodes[i]] += w[i] - share
                        row[nodes[i] + 1] += share
                else:
                    for i in range(tiles.size):
                        row[nodes[i]] += w[i]
    return result[:, :size]


cdef struct Cell:
    uint64_t key
    double y, residual, count  # sums


@cython.final
@cython.internal
cdef class Cells:
    """A hash table with open addressing. It starts small, so that it stays in the cache."""

    cdef Memory memory
    cdef Cell* cells  # from 1, in order of first appearance
    cdef int32_t* slots  # 0 where empty
    cdef Py_ssize_t used, room
    cdef int bits

    cdef int make_room(self, Py_ssize_t room) except -1:
        cdef Memory _before = self.memory
        cdef Cell* cells = self.cells
        cdef Py_ssize_t i
        while 1 << self.bits < SPARSENESS * room:
            self.bits += 1
        self.room = (1 << self.bits) // SPARSENESS
        self.memory = zeros(((self.room + 1) * sizeof(Cell) + (sizeof(int32_t) << self.bits)) // sizeof(double))
        self.cells = <Cell*> self.memory.doubles
        self.slots = <int32_t*> (self.cells + self.room + 1)
        for i in range(1, self.used + 1):
            self.cells[i] = cells[i]
            self.slots[find(self.cells, self.slots, self.bits, cells[i].key)] = i
        return 0

    cdef void add(self, const double* y, const double* residual, const double* count, Py_ssize_t n, double y_density,
                  double root_density) noexcept nogil:
        """Up to RUN points."""
        cdef int32_t[RUN] along, across
        cdef double[RUN] spare
        cdef uint64_t key
        cdef Cell* cell
        cdef Py_ssize_t i, slot, index, used = self.used
        active().place(y, y_density, HALF_RANGE, 2 * HALF_RANGE - 1, n, along, spare)
        active().root(residual, n, spare)
        active().place(spare, root_density, 0, HALF_RANGE, n, across, spare)
        for i in range(n):
            if count[i]:
                key = <uint64_t> across[i] << 32 | <uint64_t> along[i]
                slot = find(self.cells, self.slots, self.bits, key)
                index = self.slots[slot]
                used += index == 0
                index += (index == 0) * used
                self.slots[slot], cell = index, self.cells + index
                cell.key = key
                cell.y += count[i] * y[i]
                cell.residual += count[i] * residual[i]
                cell.count += count[i]
        self.used = used


cdef inline Py_ssize_t find(const Cell* cells, const int32_t* slots, int bits, uint64_t key) noexcept nogil:
    cdef Py_ssize_t slot = (key * GOLDEN) >> (64 - bits)
    while (slots[slot] != 0) * (cells[slots[slot]].key ^ key):
        slot = (slot + 1) & ((1 << bits) - 1)
    return slot


def merge_cells(const double[::1] y, const double[::1] residual, const double[::1] count,
                double y_step, double root_step):
    """Merge the points that share a cell of the grid in (y, sqrt(residual)). Returns their means and total count.

    Points with a count of zero are left out. Cells come in order of first appearance.
    """
    cdef Py_ssize_t i, start = 0, n = y.shape[0]
    if not n == residual.shape[0] == count.shape[0]:
        raise ValueError("the arrays differ in length")
    cdef Cells cells = Cells()
    cells.make_room(min(max(n, RUN), FIRST_ROOM))
    with nogil:
        while start < n:
            if cells.used + min(RUN, n - start) > cells.room:
                with gil:
                    cells.make_room(2 * cells.room)
            cells.add(&y[start], &residual[start], &count[start], min(RUN, n - start), 1 / y_step, 1 / root_step)
            start += RUN
    result = np.empty((3, cells.used))
    cdef double[:, ::1] out = result
    cdef Cell* cell
    for i in range(cells.used):
        cell = cells.cells + i + 1
        out[0, i], out[1, i], out[2, i] = cell.y / cell.count, cell.residual / cell.count, cell.count
    return result[0], result[1], result[2]
