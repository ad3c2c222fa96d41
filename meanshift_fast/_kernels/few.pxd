from meanshift_fast._kernels.verdict cimport Answer


cdef enum:
    FEW = 30  # with fewer values than this, no explanation beats the biweight


cdef void fit_few(const double* values, const double* errors, Py_ssize_t n, double scale, Answer* answer) noexcept nogil
