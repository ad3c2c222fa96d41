cimport cython

from meanshift_fast._native.simd cimport Memory


@cython.final
cdef class Design:
    cdef Memory memory
    cdef Py_ssize_t n, p, ld
    # For each row, over its error. Padding rows are zero.
    cdef double* columns
    cdef double* precisions
    cdef double* response
    cdef double* residuals
    # For each row: one if it has a response, and its weight in the next step.
    cdef double* present
    cdef double* weights
    cdef double* spare  # for any function's own use
    # The lower Cholesky factor of the last weighted Gram matrix, by rows.
    cdef double* lower
    cdef double* inverse
    cdef double* vector
    cdef double* tile

    cdef void respond(self, const double[:] values) noexcept nogil
    cdef void combine(self, const double* coef, Py_ssize_t m, double* out) noexcept nogil
    cdef void subtract(self, const double* coef, Py_ssize_t m) noexcept nogil
    cdef void correlate(self, const double* values, Py_ssize_t m, double* out) noexcept nogil
    cdef int add_gram(self, const double* weights, Py_ssize_t m, double* out) except -1 nogil
    cdef int weigh(self, const double* weights, Py_ssize_t m) except -1 nogil
    cdef void factorise(self) noexcept nogil
    cdef double solve(self, double* x) noexcept nogil
    cdef double step(self, Py_ssize_t m, double* coef) except -1 nogil
    cdef int find_leverages(self, double* out) except -1 nogil
