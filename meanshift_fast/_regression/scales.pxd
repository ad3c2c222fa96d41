cimport cython

from meanshift_fast._native.simd cimport Memory
from meanshift_fast._regression.rules cimport Settings


@cython.final
cdef class ScaleModel:
    cdef Memory memory
    cdef Py_ssize_t n, d, ld
    cdef double* ranks
    cdef double* squares  # each column's sum of them
    cdef double* scores

    cdef double improve(self, const double* sizes, const double* weights, double typical, const Settings* settings,
                        double* slopes, double* scales) noexcept nogil
