"""A mixture of shifted Gaussians as the search holds it, and the mixtures that differ from it in one respect.

A point is (y, residual): k coordinates, and the squared length of p others. Part j has y ~ N(mean, cov) and
residual ~ scale * chi2(shape * p) / shape. Part 0 is the majority, and has shape 1.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy, memmove, memset

from meanshift_fast._kernels.dense cimport MOST_ENTRIES, MOST_ORDER, eigen, inner, invert_root

import numpy as np

cdef double LEAST_RATIO = 1e-9  # of two scales, whose logarithm is taken


cdef Parts blank(Py_ssize_t size, Py_ssize_t k):
    if not (0 < size <= CAPACITY and 0 <= k <= MOST_ORDER):
        raise ValueError(f"{size} parts in {k} coordinates do not fit the kernel")
    cdef Parts parts = Parts.__new__(Parts)
    parts.size, parts.k, parts.cov, parts.length = size, k, MEAN + k, MEAN + k + k * k
    parts.log_likelihood, parts.share, parts.converged = -INFINITY, 1, True
    parts.theta = <double*> PyMem_Malloc(size * parts.length * sizeof(double))
    if parts.theta == NULL:
        raise MemoryError("no room for a mixture")
    return parts


cdef Parts standard(Py_ssize_t k):
    """One part, with mean zero and unit variances."""
    cdef Parts parts = blank(1, k)
    cdef Py_ssize_t a
    memset(parts.theta, 0, parts.length * sizeof(double))
    parts.theta[WEIGHT], parts.theta[SCALE], parts.theta[SHAPE], parts.kinds[0] = 1, 1, 1, COPY
    for a in range(k):
        parts.theta[parts.cov + a * k + a] = 1
    return parts


def packed(const double[:, ::1] parameters, const unsigned char[::1] kinds, double log_likelihood, double share,
           bint converged):
    """From the fields of a ``Mixture``."""
    cdef Parts parts = blank(parameters.shape[0], <Py_ssize_t> sqrt(max(parameters.shape[1] - MEAN, 0)))
    if parameters.shape[1] != parts.length or kinds.shape[0] != parts.size:
        raise ValueError("the parameters do not fit the kinds")
    memcpy(parts.theta, &parameters[0, 0], parts.size * parts.length * sizeof(double))
    memcpy(parts.kinds, &kinds[0], parts.size)
    parts.log_likelihood, parts.share, parts.converged = log_likelihood, share, converged
    return parts


@cython.final
cdef class Parts:
    def __dealloc__(self):
        PyMem_Free(self.theta)

    def unpacked(self):
        """The fields of a ``Mixture``."""
        parameters = np.frombuffer(bytearray((<char*> self.theta)[:self.size * self.length * sizeof(double)]))
        kinds = np.frombuffer(bytearray(self.kinds[:self.size]), np.uint8)
        return parameters.reshape(self.size, -1), kinds, self.log_likelihood, self.share, self.converged

    def distances(self):
        cdef double[CAPACITY] distances
        self.measure(distances)
        return np.array([distances[j] for j in range(self.size)])

    def shift_directions(self, double n):
        """As rows, strongest first, the directions in which the other parts add more variance than noise in n rows."""
        cdef double[MOST_ENTRIES] added
        cdef double[MOST_ORDER] values
        cdef const double* cov = self.theta + self.cov
        cdef const double* mean = self.theta + MEAN
        cdef const double* part
        cdef Py_ssize_t j, a, b, k = self.k, count = 0
        memset(added, 0, sizeof(added))
        for j in range(1, self.size):
            part = self.part(j)
            for a in range(k):
                for b in range(k):
                    added[a * k + b] += part[WEIGHT] * (
                        (part[MEAN + a] - mean[a]) * (part[MEAN + b] - mean[b])
                        + (part[self.cov + a * k + b] - cov[a * k + b]))
        if k and eigen(added, cov, k, values):
            # The strongest counts anyway, since the search accepted its part.
            while count < k and values[k - 1 - count] > min(2 * sqrt(k / n), max(values[k - 1], 0.0) / 2):
                count += 1
        result = np.empty((count, k))
        cdef double[:, ::1] out = result
        for j in range(count):
            for a in range(k):
                out[j, a] = inner(cov + a * k, &added[(k - 1 - j) * k], k)
        return result

    cdef Py_ssize_t clouds(self) noexcept nogil:
        cdef Py_ssize_t j, count = 0
        for j in range(self.size):
            count += self.kinds[j] != COPY
        return count

    cdef void measure(self, double* distances) noexcept nogil:
        """Of each part from the majority, in the majority's standard deviations."""
        cdef double[MOST_ENTRIES] whitener
        cdef double[MOST_ORDER] gap
        cdef Py_ssize_t j, a
        invert_root(self.theta + self.cov, self.k, whitener)
        for j in range(self.size):
            distances[j] = 0
            for a in range(self.k):
                gap[a] = self.part(j)[MEAN + a] - self.theta[MEAN + a]
                distances[j] += inner(whitener + a * self.k, gap, a + 1) ** 2
            distances[j] = sqrt(distances[j])

    cdef void slope(self, Py_ssize_t j, double* matrix, double* offsets) noexcept nogil:
        """The gradient of part j's log density is matrix @ y + offsets, where the matrix is minus its precision."""
        cdef double[MOST_ENTRIES] whitener
        cdef Py_ssize_t a, b, c, k = self.k
        invert_root(self.part(j) + self.cov, k, whitener)
        for a in range(k):
            for b in range(k):
                matrix[a * k + b] = 0
                for c in range(max(a, b), k):
                    matrix[a * k + b] -= whitener[c * k + a] * whitener[c * k + b]
            offsets[a] = -inner(matrix + a * k, self.part(j) + MEAN, k)

    cdef double misshape(self, const double* part, double p) noexcept nogil:
        """Twice the log-likelihood that a row with this part's scale and cov loses by being taken for a copy's."""
        cdef double[MOST_ENTRIES] whitener
        cdef Py_ssize_t a, b, k = self.k
        cdef double ratio = max(part[SCALE] / self.theta[SCALE], LEAST_RATIO)
        cdef double loss = p * (ratio - 1 - log(ratio)) - k - 2 * invert_root(part + self.cov, k, whitener)
        loss += 2 * invert_root(self.theta + self.cov, k, whitener)
        for a in range(k):
            for b in range(a + 1):
                loss += whitener[a * k + b] * inner(part + self.cov + b * k, whitener + a * k, a + 1)
        return loss

    cdef Parts copy(self, Py_ssize_t size):
        """Not yet fitted, and cut to this size or with room for it."""
        cdef Parts parts = blank(size, self.k)
        memcpy(parts.theta, self.theta, min(size, self.size) * self.length * sizeof(double))
        parts.kinds = self.kinds
        return parts

    cdef Parts plus(self, const double* part, int kind):
        """With one more part; the others make room for its weight."""
        cdef Parts parts = self.copy(self.size + 1)
        cdef Py_ssize_t j
        for j in range(self.size):
            parts.part(j)[WEIGHT] *= 1 - part[WEIGHT]
        memcpy(parts.part(self.size), part, self.length * sizeof(double))
        parts.part(self.size)[SHAPE], parts.kinds[self.size] = 1, kind
        return parts

    cdef Parts without(self, Py_ssize_t j):
        cdef Parts parts = self.copy(self.size - 1)
        memcpy(parts.part(j), self.part(j + 1), (parts.size - j) * self.length * sizeof(double))
        memmove(&parts.kinds[0] + j, &self.kinds[0] + j + 1, parts.size - j)
        return parts

    cdef Parts with_kind(self, Py_ssize_t j, int kind):
        cdef Parts parts = self.copy(self.size)
        parts.kinds[j] = kind
        return parts

    cdef Parts led_by(self, Py_ssize_t j):
        """With the majority in part j's place, and the reverse."""
        cdef Parts parts = self.copy(self.size)
        parts.theta[WEIGHT], parts.part(j)[WEIGHT] = self.part(j)[WEIGHT], self.theta[WEIGHT]
        memcpy(parts.theta + MEAN, self.part(j) + MEAN, self.k * sizeof(double))
        memcpy(parts.part(j) + MEAN, self.theta + MEAN, self.k * sizeof(double))
        return parts

    cdef Parts divided(self, Py_ssize_t j, const double* direction, tuple weights, tuple offsets):
        """Part j as several of its kind, at these multiples of a direction, with the same covariance in all."""
        cdef Parts parts = self.copy(self.size + len(weights) - 1)
        cdef double between = sum([weight * offset * offset for weight, offset in zip(weights, offsets)])
        cdef Py_ssize_t i, place, a, b
        cdef double* part
        for i in range(len(weights)):
            place = self.size + i - 1 if i else j
            part, parts.kinds[place] = parts.part(place), self.kinds[j]
            memcpy(part, self.part(j), self.length * sizeof(double))
            part[WEIGHT], part[SHAPE] = part[WEIGHT] * <double> weights[i], 1
            for a in range(self.k):
                part[MEAN + a] += <double> offsets[i] * direction[a]
                for b in range(self.k):
                    part[self.cov + a * self.k + b] -= between * direction[a] * direction[b]
        return parts
