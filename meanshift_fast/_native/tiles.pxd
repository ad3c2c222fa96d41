from meanshift_fast._native.simd cimport Load, VectorMath


cdef class Tiles:
    cdef const VectorMath* math
    cdef Load load
    cdef object block
    cdef const char* source
    cdef Py_ssize_t n, d, item_size, row_stride, column_stride
    cdef const double[::1] center, inverse_scale
    cdef const double[:, ::1] matrix
    cdef bint has_matrix, is_upper
    cdef list buffers
    cdef double* origin
    cdef double* raw
    cdef Py_ssize_t height, rank, capacity, ld
    # The current tile: its first row, its rows, its rows with padding, and its whitened values.
    cdef Py_ssize_t start, size, width
    cdef double* values

    cdef double* buffer(self, Py_ssize_t height) except NULL
    cdef int advance(self) except -1 nogil
    cdef void multiply_in_place(self) noexcept nogil
    cdef void norms(self, double* out) noexcept nogil
    cdef void fetch(self, const double* per_row, double* out) noexcept nogil
    cdef void transform(self, const double* matrix, Py_ssize_t q, Py_ssize_t k, const double* tile,
                        double* out) noexcept nogil
    cdef void add_products(self, const double* weights, Py_ssize_t q, double* out) noexcept nogil
    cdef void add_moment(self, double* weights, double* out) noexcept nogil
