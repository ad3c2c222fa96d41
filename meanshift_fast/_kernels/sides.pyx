"""Some whitened rows on one side of a division, gathered once for the comparison of their shape with another's."""

cimport cython
from libc.math cimport sqrt

from meanshift_fast._kernels.simd cimport Memory, active, padded, zeros

import numpy as np


@cython.final
cdef class Side:
    """The rows are stored feature by feature, and a last feature is each one's value along the dividing direction."""

    cdef Memory memory
    cdef Py_ssize_t n, d, width
    cdef double* values
    cdef double* lengths
    cdef double* weights
    cdef double* origin

    def __init__(self, const double[:, :] u, const Py_ssize_t[:] rows, const double[:] along):
        cdef Py_ssize_t i, j, n = rows.shape[0], d = u.shape[1]
        if not along.shape[0] == n > 0:
            raise ValueError("the values do not fit the rows")
        self.n, self.d, self.width = n, d, padded(n)
        self.memory = zeros((d + 3) * self.width + d)
        self.values = self.memory.doubles
        self.lengths = self.feature(d + 1)
        self.weights, self.origin = self.lengths + self.width, self.lengths + 2 * self.width
        for i in range(n):
            if not 0 <= rows[i] < u.shape[0]:
                raise ValueError(f"row {rows[i]} does not fit the array")
            self.feature(d)[i] = along[i]
        with nogil:
            for j in range(d):
                for i in range(n):
                    self.feature(j)[i] = u[rows[i], j]

    cdef inline double* feature(self, Py_ssize_t j) noexcept nogil:
        return self.values + j * self.width

    cdef measure(self, const double* centre, double unit):
        """Fill in the squared lengths about a centre, with the last feature in this unit. Returns them sorted."""
        cdef Py_ssize_t i
        result = np.empty(self.n)
        cdef double[::1] out = result
        with nogil:
            active().squared_distance(self.values, self.width, self.d, centre, self.width, self.lengths)
            for i in range(self.n):
                self.lengths[i] += (unit * self.feature(self.d)[i]) ** 2
                out[i] = self.lengths[i]
        result.sort()
        return result

    def trimmed_mean(self, double reach, Py_ssize_t steps):
        """Each step keeps the rows within ``reach`` times the median squared length about the last mean."""
        result = np.zeros(self.d + 1)
        cdef double[::1] centre = result
        cdef Py_ssize_t i, j, step
        cdef double bound, count
        for step in range(steps + 1):
            bound, count = reach * self.measure(&centre[0], 0)[self.n // 2] if step else 0, 0
            with nogil:
                for i in range(self.n):
                    self.weights[i] = step == 0 or self.lengths[i] <= bound
                    count += self.weights[i]
                for j in range(self.d):
                    centre[j] = active().dot(self.feature(j), self.weights, self.width) / count
        return result[:self.d]

    def flatten(self, const double[::1] centre, const double[::1] direction):
        """Centre the rows, and take out their part along a unit direction. Returns their sorted squared lengths."""
        cdef Py_ssize_t i, j
        if not centre.shape[0] == direction.shape[0] == self.d > 0:
            raise ValueError("the centre or the direction does not fit the rows")
        with nogil:
            for j in range(self.d):
                for i in range(self.n):
                    self.feature(j)[i] -= centre[j]
            active().combine(self.values, self.width, self.d, &direction[0], 0, self.width, self.weights)
            for j in range(self.d):
                active().add_scaled(self.weights, -direction[j], self.width, self.feature(j))
        return self.measure(self.origin, 0)

    def bounded(self, double unit, double reach, Py_ssize_t least, double offset):
        """The rows, with their last feature in this unit, over sqrt(offset + squared length), and then centred.

        Those past ``reach`` times the median squared length are zero, unless that leaves fewer than ``least``.
        Returns (them as columns, how many are left, their squared lengths).
        """
        if not 0 < least <= self.n:
            raise ValueError("so many rows do not fit the side")
        ordered = self.measure(self.origin, unit)
        result = np.empty((self.d + 2, self.width))
        cdef double[:, ::1] out = result
        cdef double bound = max(reach * ordered[self.n // 2], ordered[least - 1]), count = 0, factor, mean
        cdef double* kept = self.lengths
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.width):
                self.weights[i] = 1 / sqrt(offset + self.lengths[i]) if i < self.n and self.lengths[i] <= bound else 0
                kept[i], out[self.d + 1, i] = self.weights[i] > 0, 0
                count += kept[i]
            for j in range(self.d + 1):
                factor = unit if j == self.d else 1
                mean = active().dot(self.feature(j), self.weights, self.width) / count
                for i in range(self.width):
                    out[j, i] = (self.feature(j)[i] * self.weights[i] - mean * kept[i]) * factor
                    out[self.d + 1, i] += out[j, i] * out[j, i]
        return result[:self.d + 1], count, result[self.d + 1]
