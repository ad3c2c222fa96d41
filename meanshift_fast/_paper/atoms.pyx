"""The per-row work of a mixture of Gaussians in a subspace.

A row is its k coordinates and then its length in all others. The whitening turns those into z and s, and with the
row's precision p its *terms* are p^2 z, p^2 s^2, p^2 (|z|^2 + s^2), p^2 and 1. An atom's log density is linear in them.
"""

cimport cython
from libc.string cimport memcpy

from meanshift_fast._native.tiles cimport Tiles

import numpy as np

cdef enum:
    # After the k coordinates' terms.
    ACROSS, LENGTH, MASS, COUNT, FURTHER_TERMS


@cython.final
cdef class _Chances:
    """A cursor that leaves each atom's chances for a tile of rows."""

    cdef Tiles tiles
    cdef const double[:, ::1] slopes
    cdef const double[::1] precisions
    cdef bint has_precisions
    cdef Py_ssize_t k, atoms
    cdef double* terms
    cdef double* chances
    cdef double* logs  # of the mixture's density
    cdef double* scratch

    def __init__(self, block, whitening, const double[:, ::1] slopes, const double[::1] precisions):
        self.tiles = Tiles(block, whitening)
        self.k = self.tiles.rank - 1
        self.atoms = slopes.shape[0]
        self.slopes = slopes
        self.has_precisions = precisions is not None
        self.precisions = precisions
        if not self.atoms or slopes.shape[1] != self.k + FURTHER_TERMS:
            raise ValueError("the atoms do not fit the rows")
        if self.has_precisions and precisions.shape[0] != self.tiles.n:
            raise ValueError("the precisions do not fit the rows")
        self.terms = self.tiles.buffer(self.k + FURTHER_TERMS)
        self.chances = self.tiles.buffer(self.atoms)
        self.logs = self.tiles.buffer(1)
        self.scratch = self.tiles.buffer(1)
        for i in range(self.tiles.ld):
            self.term(MASS)[i] = self.term(COUNT)[i] = 1

    cdef inline double* term(self, int name) noexcept nogil:
        return self.terms + (self.k + name) * self.tiles.ld

    cdef int advance(self) except -1 nogil:
        if not self.tiles.advance():
            return False
        cdef Py_ssize_t j, ld = self.tiles.ld, width = self.tiles.width
        cdef double* across = self.tiles.values + self.k * ld
        memcpy(self.terms, self.tiles.values, self.k * ld * sizeof(double))
        self.tiles.math.multiply(across, across, width, self.term(ACROSS))
        self.tiles.norms(self.term(LENGTH))
        if self.has_precisions:
            self.tiles.fetch(&self.precisions[0], self.term(MASS))
            self.tiles.math.multiply(self.term(MASS), self.term(MASS), width, self.term(MASS))
            for j in range(self.k + MASS):
                self.tiles.math.multiply(self.terms + j * ld, self.term(MASS), width, self.terms + j * ld)
        self.tiles.transform(&self.slopes[0, 0], self.atoms, self.k + FURTHER_TERMS, self.terms, self.chances)
        self.tiles.math.softmax(self.chances, ld, self.atoms, width, self.scratch, self.logs)
        return True

    cdef void weigh(self, const double* weights) noexcept nogil:
        """Multiplies the chances by the rows' weights, and leaves those in the scratch."""
        cdef double* own
        cdef Py_ssize_t a
        self.tiles.fetch(weights, self.scratch)
        for a in range(self.atoms):
            own = self.chances + a * self.tiles.ld
            self.tiles.math.multiply(own, self.scratch, self.tiles.width, own)


def chances(block, whitening, slopes, precisions):
    """Atoms by rows."""
    cdef _Chances cursor = _Chances(block, whitening, slopes, precisions)
    cdef Tiles tiles = cursor.tiles
    cdef Py_ssize_t a
    result = np.empty((cursor.atoms, tiles.n))
    cdef double[:, ::1] out = result
    with nogil:
        while cursor.advance():
            for a in range(cursor.atoms):
                memcpy(&out[a, tiles.start], cursor.chances + a * tiles.ld, tiles.size * sizeof(double))
    return result


def sums(block, whitening, slopes, precisions, const double[::1] weights, const double[::1] factors):
    """The E-step. By the weights: the sum of the log densities; each atom's sums of the terms; and, with a factor for
    each atom, the lower triangle of the sum of p^2 z z' times each row's expected factor."""
    cdef _Chances cursor = _Chances(block, whitening, slopes, precisions)
    cdef Tiles tiles = cursor.tiles
    cdef Py_ssize_t j, k = cursor.k, ld = tiles.ld
    cdef bint second_order = factors is not None
    if weights.shape[0] != tiles.n or (second_order and factors.shape[0] != cursor.atoms):
        raise ValueError("the weights or the factors do not fit")
    first_sums = np.zeros((cursor.atoms, k + FURTHER_TERMS))
    second_sums = np.zeros((k, k))
    cdef double[:, ::1] first = first_sums, second = second_sums
    cdef double total = 0
    with nogil:
        while cursor.advance():
            cursor.weigh(&weights[0])
            total += tiles.math.dot(cursor.scratch, cursor.logs, tiles.width)
            tiles.math.add_products(cursor.chances, ld, cursor.atoms, cursor.terms, ld, k + FURTHER_TERMS, False,
                                    tiles.width, &first[0, 0])
            if second_order:
                tiles.math.combine(cursor.chances, ld, cursor.atoms, &factors[0], 0, tiles.width, cursor.scratch)
                for j in range(k):
                    tiles.math.multiply(tiles.values + j * ld, cursor.scratch, tiles.width, tiles.values + j * ld)
                tiles.math.add_products(tiles.values, ld, k, cursor.terms, ld, k, True, tiles.width, &second[0, 0])
    return total, first_sums, second_sums


def moments(block, whitening, slopes, precisions, const double[::1] weights, const double[:, ::1] means):
    """For each atom, the lower triangle of the sum of v v' by the weights and its chances. Here v holds the offset
    p (z - mean), then the squared length of that and of p s, and then one."""
    cdef _Chances cursor = _Chances(block, whitening, slopes, precisions)
    cdef Tiles tiles = cursor.tiles
    cdef Py_ssize_t a, j, k = cursor.k, ld = tiles.ld
    if weights.shape[0] != tiles.n or means.shape[0] != cursor.atoms or means.shape[1] != k:
        raise ValueError("the weights or the means do not fit")
    result = np.zeros((cursor.atoms, k + 2, k + 2))
    cdef double[:, :, ::1] out = result
    cdef double* v = tiles.buffer(k + 2)
    cdef double* weighted = tiles.buffer(k + 2)
    cdef double* p = cursor.logs
    with nogil:
        memcpy(v + (k + 1) * ld, cursor.term(COUNT), ld * sizeof(double))
        while cursor.advance():
            cursor.weigh(&weights[0])
            tiles.math.root(cursor.term(MASS), tiles.width, p)
            for a in range(cursor.atoms):
                for j in range(k):
                    tiles.math.multiply(tiles.values + j * ld, p, tiles.width, v + j * ld)
                    tiles.math.add_scaled(p, -means[a, j], tiles.width, v + j * ld)
                tiles.math.squared_distance(v, ld, k, tiles.origin, tiles.width, v + k * ld)
                tiles.math.add_scaled(cursor.term(ACROSS), 1, tiles.width, v + k * ld)
                for j in range(k + 2):
                    tiles.math.multiply(v + j * ld, cursor.chances + a * ld, tiles.width, weighted + j * ld)
                tiles.math.add_products(weighted, ld, k + 2, v, ld, k + 2, True, tiles.width, &out[a, 0, 0])
    return result
