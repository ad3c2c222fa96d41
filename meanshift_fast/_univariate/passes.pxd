from meanshift_fast._univariate.job cimport Job
from meanshift_fast._univariate.rules cimport Settings


cdef bint is_misplaced(Job* job, double most_precision, const Settings* settings) noexcept nogil
cdef bint place_grid(Job* job, const double* values, const double* errors, Py_ssize_t size,
                     const Settings* settings) noexcept nogil
