"""Projections and weighted sums of whitened rows u = whitening(x)."""

from libc.string cimport memcpy, memset

from meanshift_fast._native.tiles cimport Tiles

import numpy as np


cdef enum:
    VERY_WIDE = 65536  # a tile of such rows would take 12 MB, most of it padding


cdef project_wide(block, whitening, basis):
    """A slab of columns at a time. Without a matrix, both results are sums over the columns."""
    coordinates = 0
    norms = 0
    for start in range(0, block.shape[1], VERY_WIDE):
        part = slice(start, start + VERY_WIDE)
        own = whitening.scaling(whitening.center[part], whitening.inverse_scale[part])
        more, squares = project(block[:, part], own, np.ascontiguousarray(basis[:, part]))
        coordinates = coordinates + more
        norms = norms + squares
    return coordinates, norms


def project(block, whitening, const double[:, ::1] basis):
    """(basis @ u as a (k, n) array, |u|^2). With no basis, the coordinates of u themselves."""
    if whitening.matrix is None and basis is not None and basis.shape[1] == block.shape[1] > VERY_WIDE:
        return project_wide(block, whitening, np.asarray(basis))
    cdef Tiles tiles = Tiles(block, whitening)
    cdef bint rotate = basis is not None
    cdef Py_ssize_t j, k = basis.shape[0] if rotate else tiles.rank
    if rotate and basis.shape[1] != tiles.rank:
        raise ValueError("the basis does not fit the whitening")
    coordinates = np.empty((k, tiles.n))
    squared_norms = np.empty(tiles.n)
    cdef double[:, ::1] out = coordinates
    cdef double* scratch = tiles.buffer(max(k * rotate, 1))
    cdef double[::1] norms = squared_norms
    cdef double* source = scratch if rotate else tiles.values
    with nogil:
        while tiles.advance():
            tiles.norms(scratch)
            memcpy(&norms[tiles.start], scratch, tiles.size * sizeof(double))
            if rotate and k:
                tiles.transform(&basis[0, 0], k, tiles.rank, tiles.values, source)
            for j in range(k):
                memcpy(&out[j, tiles.start], source + j * tiles.ld, tiles.size * sizeof(double))
    return coordinates, squared_norms


def reweighted_sums(block, whitening, double rate, double offset, double low, double high, bint second_order):
    """Sums of w, w^2, w u and, if asked, the lower triangle of w u u'.

    The weight is w = exp(offset - rate |u|^2) where low <= |u|^2 <= high, and zero elsewhere.
    """
    cdef Tiles tiles = Tiles(block, whitening)
    cdef Py_ssize_t order = tiles.rank if second_order else 0
    first_sums = np.zeros(tiles.rank)
    second_sums = np.zeros((order, order))
    cdef double[::1] first = first_sums
    cdef double[:, ::1] second = second_sums
    cdef double* weights = tiles.buffer(1)
    cdef double* ones = tiles.buffer(1)
    cdef Py_ssize_t i
    cdef double total = 0, total_squares = 0
    with nogil:
        for i in range(tiles.ld):
            ones[i] = 1
        while tiles.advance():
            tiles.norms(weights)
            tiles.math.decay(weights, rate, offset, low, high, tiles.width, weights)
            memset(weights + tiles.size, 0, (tiles.width - tiles.size) * sizeof(double))
            total += tiles.math.dot(weights, ones, tiles.width)
            total_squares += tiles.math.dot(weights, weights, tiles.width)
            tiles.add_products(weights, 1, &first[0])
            if second_order:
                tiles.add_moment(weights, &second[0, 0])
    return total, total_squares, first_sums, second_sums


def weighted_sums(block, whitening, const double[:, ::1] weights, bint second_order):
    """The sum of w u for each row w of weights and, if asked, the lower triangle of w u u' for the first."""
    cdef Tiles tiles = Tiles(block, whitening)
    cdef Py_ssize_t j, q = weights.shape[0], order = tiles.rank if second_order else 0
    if q == 0 or weights.shape[1] != tiles.n:
        raise ValueError("the weights do not fit the block")
    first_sums = np.zeros((q, tiles.rank))
    second_sums = np.zeros((order, order))
    cdef double[:, ::1] first = first_sums, second = second_sums
    cdef double* scratch = tiles.buffer(q)
    with nogil:
        while tiles.advance():
            for j in range(q):
                tiles.fetch(&weights[j, 0], scratch + j * tiles.ld)
            tiles.add_products(scratch, q, &first[0, 0])
            if second_order:
                tiles.add_moment(scratch, &second[0, 0])
    return first_sums, second_sums
