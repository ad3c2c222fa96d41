"""The Gaussian law of each row's missing cells m, given its present ones o.

With P the precision, its mean is -inv(P_mm) P_mo z_o and its covariance inv(P_mm). So a row costs a Cholesky factor
of only the order of its gaps, and nothing is kept from one pattern of gaps to the next. Rows with about as many gaps
are solved together, one in each vector lane.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

from meanshift_fast._native.simd cimport LANES, Memory, active, padded, zeros

import numpy as np

cdef double MOST = 1e100  # keeps the products finite

cdef enum:
    SLOW_GAPS = 64  # a row then takes long enough to look for Ctrl-C


@cython.final
cdef class Conditionals:
    cdef Py_ssize_t n, d, ld, count
    # The precision has a further row and column of zeros, at which the lanes with fewer gaps point.
    cdef Memory memory
    cdef double* precision
    # Each row's gaps, end to end; where they start; and the rows that have any, from the fewest gaps to the most.
    cdef int32_t[::1] columns
    cdef Py_ssize_t[::1] starts, order
    # For the current rows, by lanes: their gaps, a vector on those, and the lower factor L of P_mm.
    cdef int32_t[::1] gaps
    cdef double* vector
    cdef double* lower

    def __init__(self, missing, const double[:, ::1] precision):
        cdef const unsigned char[:, ::1] flags = missing.view(np.uint8)
        self.n, self.d = missing.shape
        if not precision.shape[0] == precision.shape[1] == self.d:
            raise ValueError("the precision does not fit the rows")
        self.columns, self.starts = np.empty(np.count_nonzero(missing) + 1, np.int32), np.zeros(self.n + 1, np.intp)
        cdef Py_ssize_t i, j, used = 0, most = 0
        cdef Py_ssize_t[::1] places = np.zeros(self.d + 2, np.intp), order = np.empty(self.n + 1, np.intp)
        with nogil:
            for i in range(self.n):
                for j in range(self.d):
                    self.columns[used] = <int32_t> j
                    used += flags[i, j] != 0
                self.starts[i + 1], most = used, max(most, used - self.starts[i])
                places[self.gaps_of(i) + 1] += 1
            self.count = self.n - places[1]
            for j in range(self.d):
                places[j + 1] += places[j]
            for i in range(self.n):
                order[places[self.gaps_of(i)]] = i
                places[self.gaps_of(i)] += 1
        self.order = order[self.n - self.count :]
        self.gaps = np.empty(most * LANES + 1, np.int32)
        self.ld = padded(self.d + 1)
        self.memory = zeros((self.d + 1) * self.ld + LANES * (most + most * (most + 1) // 2))
        self.precision = self.memory.doubles
        self.vector = self.precision + (self.d + 1) * self.ld
        self.lower = self.vector + LANES * most
        for i in range(self.d):
            for j in range(self.d):
                self.precision[i * self.ld + j] = precision[i, j]

    cdef inline Py_ssize_t gaps_of(self, Py_ssize_t i) noexcept nogil:
        return self.starts[i + 1] - self.starts[i]

    cdef inline Py_ssize_t lanes_from(self, Py_ssize_t first) noexcept nogil:
        return min(self.count - first, <Py_ssize_t> LANES)

    cdef Py_ssize_t factorise(self, Py_ssize_t first) except -1 nogil:
        """For the rows from this place in the order. Returns the most gaps among them."""
        cdef Py_ssize_t a, i, lane, size = self.lanes_from(first), m = self.gaps_of(self.order[first + size - 1])
        if m > SLOW_GAPS:
            with gil:
                PyErr_CheckSignals()
        for a in range(m * LANES):
            self.gaps[a], self.vector[a] = <int32_t> self.d, 0
        for lane in range(size):
            i = self.order[first + lane]
            for a in range(self.gaps_of(i)):
                self.gaps[a * LANES + lane] = self.columns[self.starts[i] + a]
        active().factorise(self.precision, self.ld, &self.gaps[0], m, self.lower)
        return m

    def filled(self, const double[:, :] values, const double[::1] center, const double[::1] inverse_scale,
               const double[::1] units, const double[::1] noise):
        """The rows, with z = inverse_scale (x - center) at its conditional mean in each gap; or drawn from its law, if
        there is a standard normal ``noise`` for each gap. A filled z goes back as center + units z."""
        cdef Py_ssize_t i, j, a, m, lane, bundle, first, d = self.d
        cdef bint draws = noise is not None
        if not (values.shape[0] == self.n and values.shape[1] == center.shape[0] == inverse_scale.shape[0] == d
                == units.shape[0]) or (draws and noise.shape[0] != self.starts[self.n]):
            raise ValueError("the values, the scaling or the noise do not fit the gaps")
        result = np.array(values, order="C")
        cdef double[:, ::1] out = result
        cdef Memory row = zeros(self.ld)
        cdef double* z = row.doubles
        cdef double* x = self.vector
        with nogil:
            for bundle in range(padded(self.count) // LANES):
                first = bundle * LANES
                m = self.factorise(first)
                for lane in range(self.lanes_from(first)):
                    i = self.order[first + lane]
                    for j in range(d):
                        z[j] = min(max((out[i, j] - center[j]) * inverse_scale[j], -MOST), MOST)
                    for a in range(self.gaps_of(i)):
                        z[self.gaps[a * LANES + lane]] = 0
                    for a in range(self.gaps_of(i)):
                        j = self.gaps[a * LANES + lane]
                        x[a * LANES + lane] = -active().dot(self.precision + j * self.ld, z, self.ld)
                active().solve_lower(self.lower, m, x)
                for lane in range(self.lanes_from(first) if draws else 0):
                    i = self.order[first + lane]
                    for a in range(self.gaps_of(i)):
                        x[a * LANES + lane] += noise[self.starts[i] + a]
                active().solve_upper(self.lower, m, x)
                for lane in range(self.lanes_from(first)):
                    i = self.order[first + lane]
                    for a in range(self.gaps_of(i)):
                        j = self.gaps[a * LANES + lane]
                        out[i, j] = center[j] + min(max(units[j] * x[a * LANES + lane], -1e300), 1e300)
        return result

    def variances(self, direction):
        """Of direction . z in each row."""
        if len(direction) != self.d:
            raise ValueError("the direction does not fit the rows")
        result = np.zeros(self.n)
        cdef double[::1] out = result, slopes = np.append(direction, 0.0)
        cdef double* x = self.vector
        cdef Py_ssize_t a, m, lane, bundle, first
        with nogil:
            for bundle in range(padded(self.count) // LANES):
                first = bundle * LANES
                m = self.factorise(first)
                for a in range(m * LANES):
                    x[a] = slopes[self.gaps[a]]
                active().solve_lower(self.lower, m, x)
                for a in range(m):
                    for lane in range(self.lanes_from(first)):
                        out[self.order[first + lane]] += x[a * LANES + lane] * x[a * LANES + lane]
        return result

    def covariance_sums(self, const double[:, ::1] weights):
        """For each row of weights, the weighted sum of the rows' conditional covariances."""
        cdef Py_ssize_t i, a, b, k, lane, bundle, first, q = weights.shape[0]
        if weights.shape[1] != self.n or q == 0:
            raise ValueError("the weights do not fit the rows")
        result = np.zeros((q, self.d, self.d))
        cdef double[:, :, ::1] out = result
        cdef const int32_t* gaps
        cdef const double* entry
        cdef double* sums
        cdef double weight
        with nogil:
            for bundle in range(padded(self.count) // LANES):
                first = bundle * LANES
                active().invert_factor(self.lower, self.factorise(first))
                for k in range(q):
                    for lane in range(self.lanes_from(first)):
                        i = self.order[first + lane]
                        gaps, entry, weight = &self.columns[self.starts[i]], self.lower + lane, weights[k, i]
                        for a in range(self.gaps_of(i) if weight else 0):
                            sums = &out[k, gaps[a], 0]
                            for b in range(a + 1):
                                sums[gaps[b]] += weight * entry[b * LANES]
                            entry += (a + 1) * LANES
        return result + np.triu(result.swapaxes(1, 2), 1)
