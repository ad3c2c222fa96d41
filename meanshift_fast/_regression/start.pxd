from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings


cdef void find_start(Design design, const double* present, const Py_ssize_t[:, ::1] subsets, const double* central,
                     const Settings* settings, double* work, double* coef) noexcept nogil
