from meanshift_fast._univariate.job cimport Answer
from meanshift_fast._univariate.rules cimport Settings


cdef struct Series:
    # Values and their errors, if any, each with its stride in doubles; and the ranges of the windows.
    const double* values
    const double* errors
    Py_ssize_t stride, error_stride, windows, least
    const Py_ssize_t* starts
    const Py_ssize_t* stops


cdef void choose_anchors(const Series* series, const double[:] scales, const Settings* settings,
                         char* is_own) noexcept nogil
cdef void follow(const Series* series, const Settings* settings, char* is_own, Answer* answers) noexcept nogil
