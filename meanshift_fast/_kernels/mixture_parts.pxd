cimport cython


# A part's parameters are one row, and its covariance follows its mean.
cdef enum:
    WEIGHT = 0
    SCALE = 1
    SHAPE = 2
    MEAN = 3
    CAPACITY = 16  # parts


cpdef enum Kind:
    COPY = 0
    CLOUD = 1
    REMOTE_CLOUD = 2


@cython.final
cdef class Parts:
    cdef double* theta
    cdef unsigned char kinds[CAPACITY]
    cdef Py_ssize_t size, k, cov, length
    cdef double log_likelihood, share
    cdef bint converged

    cdef inline double* part(self, Py_ssize_t j) noexcept nogil:
        return self.theta + j * self.length

    cdef Py_ssize_t clouds(self) noexcept nogil
    cdef void measure(self, double* distances) noexcept nogil
    cdef void slope(self, Py_ssize_t j, double* matrix, double* offsets) noexcept nogil
    cdef double misshape(self, const double* part, double p) noexcept nogil
    cdef Parts copy(self, Py_ssize_t size)
    cdef Parts plus(self, const double* part, int kind)
    cdef Parts without(self, Py_ssize_t j)
    cdef Parts with_kind(self, Py_ssize_t j, int kind)
    cdef Parts led_by(self, Py_ssize_t j)
    cdef Parts divided(self, Py_ssize_t j, const double* direction, tuple weights, tuple offsets)


cdef Parts standard(Py_ssize_t k)
