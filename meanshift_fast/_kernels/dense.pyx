"""Algebra on a few numbers, where a call to LAPACK or NumPy would cost more than the work. Matrices are k by k."""

from libc.math cimport log, sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dposv, dsygv

from blas_types cimport blas_int

from numpy.linalg import LinAlgError

cdef enum:
    WORKSPACE = 64 * MOST_ORDER  # above dsygv's block size for each dimension

cdef double LEAST_PIVOT = 1e-12


cdef bint factorise(double* matrix, Py_ssize_t k) noexcept nogil:
    """Cholesky's factor, in place of the lower triangle. False if a pivot had to be raised."""
    cdef Py_ssize_t a, b
    cdef double value
    cdef bint positive = True
    for a in range(k):
        for b in range(a):
            matrix[a * k + b] = (matrix[a * k + b] - inner(matrix + a * k, matrix + b * k, b)) / matrix[b * k + b]
        value = matrix[a * k + a] - inner(matrix + a * k, matrix + a * k, a)
        positive &= value > 0
        matrix[a * k + a] = sqrt(max(value, LEAST_PIVOT * LEAST_PIVOT))
    return positive


cdef double invert_root(const double* cov, Py_ssize_t k, double* inverse) noexcept nogil:
    """The inverse of cov's Cholesky factor, which whitens. Returns the log of that factor's determinant."""
    cdef double[MOST_ENTRIES] lower
    cdef double value, determinant = 1
    cdef Py_ssize_t a, b, c
    memcpy(lower, cov, k * k * sizeof(double))
    factorise(lower, k)
    for a in range(k):
        determinant *= lower[a * k + a]
        for b in range(k):
            value = a == b
            for c in range(b, a):
                value -= lower[a * k + c] * inverse[c * k + b]
            inverse[a * k + b] = value / lower[a * k + a]
    return log(determinant)


cdef bint exceeds(const double* cov, const double* bound, double factor, Py_ssize_t k) noexcept nogil:
    """Whether cov - factor * bound is positive definite."""
    cdef double[MOST_ENTRIES] margin
    cdef Py_ssize_t i
    for i in range(k * k):
        margin[i] = cov[i] - factor * bound[i]
    return factorise(margin, k)


cdef bint eigen(double* vectors, const double* metric, Py_ssize_t k, double* values) noexcept nogil:
    """A matrix's rising eigenvalues relative to a metric. Its eigenvectors replace it, as rows. False on failure."""
    cdef double[MOST_ENTRIES] factor
    cdef double[WORKSPACE] work
    cdef blas_int order = k, kind = 1, size = WORKSPACE, info = 0
    memcpy(factor, metric, k * k * sizeof(double))
    dsygv(&kind, "V", "U", &order, vectors, &order, factor, &order, values, work, &size, &info)
    return info == 0


cdef int solve_positive(double* lower, Py_ssize_t k, double* rows, Py_ssize_t count) except -1:
    """Multiply so many rows by the inverse of a positive definite matrix, whose lower triangle is overwritten."""
    cdef blas_int order = k, columns = count, info = 0
    with nogil:
        dposv("U", &order, &columns, lower, &order, rows, &order, &info)
    if info:
        raise LinAlgError(f"LAPACK's posv failed with status {info}")
    return 0


cdef void rank(const double* keys, Py_ssize_t n, Py_ssize_t* order) noexcept nogil:
    """The indices of the keys, largest first."""
    cdef Py_ssize_t i, j
    for i in range(n):
        j = i
        while j and keys[order[j - 1]] < keys[i]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = i
