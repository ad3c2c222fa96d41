from meanshift_fast._univariate.halves cimport Half
from meanshift_fast._univariate.rules cimport Settings


cdef double distance_from_pile(const double* x, Py_ssize_t size, double pile, double share,
                               Py_ssize_t most_distinct) noexcept nogil
cdef bint is_last_digit(double step) noexcept nogil
cdef double step_of(const double* x, Py_ssize_t size, Py_ssize_t half, const Half* found, bint may_be_coded,
                    const Settings* settings) noexcept nogil
