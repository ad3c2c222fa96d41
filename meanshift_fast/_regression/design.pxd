cimport cython

from meanshift_fast._native.simd cimport Memory


@cython.final
cdef class Design:
    cdef Memory memory
    cdef Py_ssize_t n, p, ld
    # For each row, over its error: the columns, the response, and what is made of them. Padding rows are zero.
    cdef double* columns
    cdef double* scratch
    cdef double* precisions
    cdef double* response
    cdef double* residuals
    cdef double* weights
    cdef double* scores
    cdef double* leverages
    # Lower triangles: of the weighted Gram matrix, of its Cholesky factor, and of that factor's inverse.
    cdef double* gram
    cdef double* lower
    cdef double* inverse
    cdef double* vector

    cdef void respond(self, const double[:] values) noexcept nogil
    cdef void subtract(self, const double* coef, Py_ssize_t m) noexcept nogil
    cdef void add_gram(self, const double* weights, Py_ssize_t m, double* out) noexcept nogil
    cdef void factorise(self) noexcept nogil
    cdef double step(self, Py_ssize_t m, double* coef) noexcept nogil
    cdef void find_leverages(self) noexcept nogil
