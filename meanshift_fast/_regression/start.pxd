from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings


cdef double find_start(Design design, const double* voters, const Py_ssize_t[:, ::1] subsets, const double* inner,
                       const Settings* settings, double* work, double* coef) except -1 nogil
cdef double weigh_by_tukey(Design design, const double* present, Py_ssize_t m, double reach) noexcept nogil
