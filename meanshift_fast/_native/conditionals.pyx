"""The Gaussian law of each row's missing cells m, given its present ones o.

With P the precision, its mean is -inv(P_mm) P_mo z_o and its covariance inv(P_mm). So a row costs a Cholesky factor
of only the order of its gaps, and nothing is kept from one pattern of gaps to the next.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt

import numpy as np

cdef double MOST = 1e100  # keeps the products finite
cdef double LEAST_PIVOT = 1e-12  # of its diagonal entry; less is rounding

cdef enum:
    SLOW_GAPS = 64  # a row then takes long enough to look for Ctrl-C


@cython.final
cdef class Conditionals:
    cdef const unsigned char[:, ::1] missing
    cdef const double[:, ::1] precision
    cdef Py_ssize_t n, d
    # For the current row: its gaps, and the lower factor L of P_mm, with inverses on the diagonal.
    cdef Py_ssize_t[::1] gaps
    cdef double[::1] lower, vector

    def __init__(self, missing, const double[:, ::1] precision):
        self.missing, self.precision = missing.view(np.uint8), precision
        self.n, self.d = missing.shape
        if not precision.shape[0] == precision.shape[1] == self.d:
            raise ValueError("the precision does not fit the rows")
        self.gaps, self.lower = np.empty(self.d + 1, np.intp), np.empty(self.d * self.d)
        self.vector = np.empty(2 * self.d)

    cdef Py_ssize_t factorise(self, Py_ssize_t i) except -1 nogil:
        """Returns the number of gaps."""
        cdef const unsigned char* missing = &self.missing[i, 0]
        cdef const double* entries
        cdef Py_ssize_t* gaps = &self.gaps[0]
        cdef double* lower = &self.lower[0]
        cdef Py_ssize_t a, b, j, m = 0, ld = self.d
        cdef double value
        for j in range(self.d):
            gaps[m] = j
            m += missing[j]
        if m > SLOW_GAPS:
            with gil:
                PyErr_CheckSignals()
        for a in range(m):
            entries = &self.precision[gaps[a], 0]
            for b in range(a + 1):
                value = entries[gaps[b]] - dot(lower + a * ld, lower + b * ld, b)
                if b < a:
                    lower[a * ld + b] = value * lower[b * ld + b]
                else:
                    lower[a * ld + a] = 1 / sqrt(max(value, LEAST_PIVOT * entries[gaps[a]]))
        return m

    cdef inline void forward(self, double* x, Py_ssize_t first, Py_ssize_t m) noexcept nogil:
        """x = inv(L) x, for an x that is zero before ``first``."""
        cdef const double* row
        cdef Py_ssize_t a
        for a in range(first, m):
            row = &self.lower[a * self.d]
            x[a] = (x[a] - dot(row + first, x + first, a - first)) * row[a]

    cdef inline void backward(self, double* x, Py_ssize_t m) noexcept nogil:
        """x = inv(L') x"""
        cdef const double* row
        cdef Py_ssize_t a, b
        for a in range(m - 1, -1, -1):
            row = &self.lower[a * self.d]
            x[a] *= row[a]
            for b in range(a):
                x[b] -= row[b] * x[a]

    def filled(self, const double[:, :] values, const double[::1] center, const double[::1] inverse_scale,
               const double[::1] units, const double[::1] noise):
        """The rows, with z = inverse_scale (x - center) at its conditional mean in each gap; or drawn from its law, if
        there is a standard normal ``noise`` for each gap. A filled z goes back as center + units z."""
        cdef Py_ssize_t i, j, a, m, used = 0, d = self.d
        cdef bint draws = noise is not None
        if not (values.shape[0] == self.n and values.shape[1] == center.shape[0] == inverse_scale.shape[0] == d
                == units.shape[0]) or (draws and noise.shape[0] != np.count_nonzero(self.missing)):
            raise ValueError("the values, the scaling or the noise do not fit the gaps")
        result = np.array(values, order="C")
        cdef double[:, ::1] out = result
        cdef double* x = &self.vector[0]
        cdef double* z = x + d
        with nogil:
            for i in range(self.n):
                m = self.factorise(i)
                for j in range(d if m else 0):
                    z[j] = min(max((out[i, j] - center[j]) * inverse_scale[j], -MOST), MOST)
                for a in range(m):
                    z[self.gaps[a]] = 0
                for a in range(m):
                    x[a] = -dot(&self.precision[self.gaps[a], 0], z, d)
                self.forward(x, 0, m)
                for a in range(m if draws else 0):
                    x[a] += noise[used + a]
                self.backward(x, m)
                for a in range(m):
                    j = self.gaps[a]
                    out[i, j] = center[j] + min(max(units[j] * x[a], -1e300), 1e300)
                used += m
        return result

    def variances(self, const double[::1] direction):
        """Of direction . z in each row."""
        if direction.shape[0] != self.d:
            raise ValueError("the direction does not fit the rows")
        result = np.empty(self.n)
        cdef double[::1] out = result
        cdef double* x = &self.vector[0]
        cdef Py_ssize_t i, a, m
        with nogil:
            for i in range(self.n):
                m = self.factorise(i)
                for a in range(m):
                    x[a] = direction[self.gaps[a]]
                self.forward(x, 0, m)
                out[i] = dot(x, x, m)
        return result

    def covariance_sums(self, const double[:, ::1] weights):
        """For each row of weights, the weighted sum of the rows' conditional covariances."""
        cdef Py_ssize_t i, a, b, k, m, q = weights.shape[0]
        if weights.shape[1] != self.n or q == 0:
            raise ValueError("the weights do not fit the rows")
        result = np.zeros((q, self.d, self.d))
        cdef double[:, :, ::1] out = result
        cdef double* x = &self.vector[0]
        with nogil:
            for i in range(self.n):
                m = self.factorise(i) if weights[0, i] else 0
                for a in range(m):
                    for b in range(m):
                        x[b] = a == b
                    self.forward(x, a, m)
                    self.backward(x, m)
                    for k in range(q):
                        for b in range(m):
                            out[k, self.gaps[a], self.gaps[b]] += weights[k, i] * x[b]
        return result


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """In four sums, which do not wait for each other."""
    cdef double first = 0, second = 0, third = 0, fourth = 0
    cdef Py_ssize_t j
    for j in range(0, n - 3, 4):
        first, second = first + a[j] * b[j], second + a[j + 1] * b[j + 1]
        third, fourth = third + a[j + 2] * b[j + 2], fourth + a[j + 3] * b[j + 3]
    for j in range(n - n % 4, n):
        first += a[j] * b[j]
    return (first + second) + (third + fourth)
