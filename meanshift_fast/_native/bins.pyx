"""Kernels on grids: histograms of many projections at once, and look-ups."""

from libc.stdint cimport int32_t

from meanshift_fast._native.bundle cimport NODES
from meanshift_fast._native.simd cimport active
from meanshift_fast._native.tiles cimport Tiles

import numpy as np


def histograms(block, whitening, const double[:, ::1] directions, const double[::1] weights, double step,
               Py_ssize_t size, bint linear):
    """The mass at each node, for each direction (each axis if there are none).

    Node b lies at ``(b - (size - 1) / 2) * step``, and values past the ends go to the end nodes.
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


def ordered_by(const Py_ssize_t[::1] codes, Py_ssize_t count):
    """A counting sort: the indices of the codes that are not negative, and where each code's run of them starts."""
    cdef Py_ssize_t i
    cdef Py_ssize_t[::1] offsets = np.zeros(count + 2, np.intp)
    if codes.shape[0] and np.max(codes) >= count:
        raise ValueError("the codes do not fit their count")
    with nogil:
        for i in range(codes.shape[0]):
            if codes[i] >= 0:
                offsets[codes[i] + 2] += 1
        for i in range(count):
            offsets[i + 2] += offsets[i + 1]
    cdef Py_ssize_t[::1] order = np.empty(offsets[count + 1], np.intp)
    with nogil:
        for i in range(codes.shape[0]):
            if codes[i] >= 0:
                order[offsets[codes[i] + 1]] = i
                offsets[codes[i] + 1] += 1
    return order.base, offsets.base[: count + 1]


def interpolated(const double[::1] t, const double[::1] table, double first, double center=0, double factor=1):
    """A table for the histogram's nodes from the place ``first`` on, at (t - center) * factor: linear between them, and
    constant beyond."""
    if not 1 < table.shape[0] <= NODES:
        raise ValueError("the table does not fit")
    result = np.empty(t.shape[0])
    cdef double[::1] out = result
    if t.shape[0]:
        with nogil:
            active().look_up(&table[0], table.shape[0], first, &t[0], center, factor, t.shape[0], &out[0])
    return result
