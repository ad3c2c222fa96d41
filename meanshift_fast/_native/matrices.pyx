"""What is made of a covariance, with LAPACK called in place. With few columns, NumPy's calls cost more than the work.

Each function reads only the lower triangle of its matrix.
"""

from libc.math cimport sqrt
from scipy.linalg.cython_lapack cimport dpstrf, dsyevd

from meanshift_fast._native.simd cimport Memory, zeros

from blas_types cimport blas_int

import numpy as np

# The inverse scale of a column without spread: any other value than its centre is then infinitely far.
NO_SPREAD = 1e300
# Eigenvalues of a correlation matrix below this share of the largest are collinearity plus rounding.
NULL_EIGENVALUE = 1e-11
# A row this far from a singular span, in standard deviations, counts as one unit away. Rounding is far smaller.
cdef double OFF_SPAN_UNIT = 1e-4

cdef enum:
    BLOCK = 64  # above LAPACK's block size, for the workspace of each dimension


cdef Py_ssize_t order_of(const double[:, :] matrix) except -1:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError("a matrix that is not square does not fit")
    return matrix.shape[0]


cdef Memory columnwise(const double[:, :] lower, Py_ssize_t spare):
    """A column-major copy, followed by so many zeros."""
    cdef Py_ssize_t a, b, d = order_of(lower)
    cdef Memory memory = zeros(d * d + spare)
    for b in range(d):
        for a in range(b, d):
            memory.doubles[b * d + a] = lower[a, b]
    return memory


cdef int decompose(double* vectors, Py_ssize_t d, double* values) except -1:
    """Rising eigenvalues of a column-major matrix, which its eigenvectors replace."""
    cdef blas_int order = d, size = 1 + (6 + BLOCK) * d + 2 * d * d, integers = 3 + 5 * d, info = 0
    cdef Memory work = zeros(size + integers)
    with nogil:
        dsyevd("V", "L", &order, vectors, &order, values, work.doubles, &size, <blas_int*> (work.doubles + size),
               &integers, &info)
    if info:
        raise np.linalg.LinAlgError(f"LAPACK's syevd failed with status {info}")
    return 0


def central(const double[:, :] sums, const double[:] mean, double total, double divisor):
    """The full matrix (sums - total mean mean') / divisor."""
    cdef Py_ssize_t a, b, d = order_of(sums)
    if mean.shape[0] != d:
        raise ValueError("the mean does not fit the sums")
    result = np.empty((d, d))
    cdef double[:, ::1] out = result
    for a in range(d):
        for b in range(a + 1):
            out[a, b] = out[b, a] = (sums[a, b] - total * mean[a] * mean[b]) / divisor
    return result


def whitening_of(const double[:, :] cov, const double[:] scaled_by):
    """For the covariance of ``scaled_by`` * x: the inverse scales that give x unit variances; and of the correlations,
    the rank, the matrix that whitens them along their principal axes, longest first, and that matrix's inverse."""
    cdef Py_ssize_t a, b, d = order_of(cov), rank = 0
    if not scaled_by.shape[0] == d > 0:
        raise ValueError("the scales do not fit the covariance")
    cdef Memory memory = columnwise(cov, 2 * d)
    cdef double* vectors = memory.doubles
    cdef double* values = vectors + d * d
    cdef double* factors = values + d
    cdef double no_spread = NO_SPREAD, length
    inverse_scale = np.empty(d)
    cdef double[::1] scales = inverse_scale
    for a in range(d):
        factors[a] = 1 / sqrt(cov[a, a]) if cov[a, a] > 0 and scaled_by[a] < no_spread else 0
        scales[a] = scaled_by[a] * factors[a] if factors[a] else no_spread
    for b in range(d):
        vectors[b * d + b] = factors[b] > 0
        for a in range(b + 1, d):
            vectors[b * d + a] = vectors[b * d + a] * factors[a] * factors[b]
    decompose(vectors, d, values)

    cdef double longest = values[d - 1], least = NULL_EIGENVALUE * longest
    whitener = np.empty((d, d))
    colouring = np.empty((d, d))
    cdef double[:, ::1] matrix = whitener, inverse = colouring
    for a in range(d):
        rank += values[a] > least
        length = sqrt(values[a]) if values[a] > least else OFF_SPAN_UNIT * sqrt(max(longest, 1.0))
        for b in range(d):
            matrix[d - 1 - a, b] = vectors[a * d + b] / length
            inverse[d - 1 - a, b] = vectors[a * d + b] * length
    return inverse_scale, rank, whitener, colouring.T


def square_root(const double[:, :] cov):
    """Rows R with R' R = cov, as many as its rank, by Cholesky's method with pivots. Rounding past that is dropped."""
    cdef Py_ssize_t a, b, d = order_of(cov)
    cdef Memory memory = columnwise(cov, 3 * d)
    cdef double* work = memory.doubles + d * d
    cdef blas_int* pivots = <blas_int*> (work + 2 * d)
    cdef blas_int order = d, rank = 0, info = 0
    cdef double tolerance = -1  # LAPACK's own
    if d:
        with nogil:
            dpstrf("L", &order, memory.doubles, &order, pivots, &rank, &tolerance, work, &info)
    result = np.zeros((rank, d))
    cdef double[:, ::1] out = result
    for a in range(rank):
        for b in range(a, d):
            out[a, pivots[b] - 1] = memory.doubles[a * d + b]
    return result
