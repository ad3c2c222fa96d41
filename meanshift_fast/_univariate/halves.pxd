from meanshift_fast._univariate.rules cimport Settings


cdef struct Half:
    double center, length
    double low, middle  # its first value, and one in its middle
    double joining  # the least step that joins any half of the values
    Py_ssize_t ties


cdef struct Pile:
    double value  # or NaN
    double padding  # how far it is frequent enough to be that


cdef Py_ssize_t count_within(const double* x, Py_ssize_t size, double low, double high) noexcept nogil
cdef Half thinned_half(double* x, Py_ssize_t* size, Py_ssize_t* half, const Settings* settings, double* scratch,
                       Pile* pile) noexcept nogil
