cimport cython

from meanshift_fast._native.simd cimport SINGLE_LANES, Memory


cdef enum:
    ROWS = 256  # of a tile
    LD = ROWS + 16  # the spare cache line keeps columns from all mapping to the same cache sets


@cython.final
cdef class Sheet:
    cdef Memory memory
    cdef float* values
    cdef Py_ssize_t stride, tiles
    cdef readonly Py_ssize_t n, d

    cdef inline float* tile(self, Py_ssize_t t) noexcept nogil:
        return self.values + t * self.stride

    cdef inline Py_ssize_t size(self, Py_ssize_t t) noexcept nogil:
        return min(<Py_ssize_t> ROWS, self.n - t * ROWS)

    cdef inline Py_ssize_t width(self, Py_ssize_t t) noexcept nogil:
        return (self.size(t) + SINGLE_LANES - 1) // SINGLE_LANES * SINGLE_LANES

    cdef inline float* at(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.tile(i // ROWS) + j * LD + i % ROWS

    cdef void put(self, Py_ssize_t start, Py_ssize_t j, const double* values, Py_ssize_t size) noexcept nogil


cdef inline Py_ssize_t scratch_for(Py_ssize_t q, Py_ssize_t d) noexcept nogil:
    """The doubles that hold a tile of q columns and a q by d matrix, in single precision."""
    return (q * (LD + d) + 1) // 2
