cdef enum:
    MOST_ORDER = 16
    MOST_ENTRIES = MOST_ORDER * MOST_ORDER


cdef bint factorise(double* matrix, Py_ssize_t k) noexcept nogil
cdef double invert_root(const double* cov, Py_ssize_t k, double* inverse) noexcept nogil
cdef bint exceeds(const double* cov, const double* bound, double factor, Py_ssize_t k) noexcept nogil
cdef bint eigen(double* vectors, const double* metric, Py_ssize_t k, double* values) noexcept nogil
cdef int solve_positive(double* lower, Py_ssize_t k, double* rows, Py_ssize_t count) except -1
cdef void rank(const double* keys, Py_ssize_t n, Py_ssize_t* order) noexcept nogil


cdef inline double inner(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += a[i] * b[i]
    return total
