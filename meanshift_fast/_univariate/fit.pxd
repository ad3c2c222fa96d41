cimport cython

from meanshift_fast._univariate.job cimport Description, Job
from meanshift_fast._univariate.queue cimport Queue
from meanshift_fast._univariate.rules cimport Stated


@cython.final
cdef class Fitter:
    cdef Queue queue

    cdef void make_pass(self, Job* job, const double* values, const double* errors) noexcept nogil
    cdef void fit_values(self, const double* values, const double* errors, Py_ssize_t n, Stated stated,
                         Description* description, Job* job) noexcept nogil
