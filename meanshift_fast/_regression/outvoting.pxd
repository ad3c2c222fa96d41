from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings


cdef Py_ssize_t fence_room(Design design) noexcept nogil
cdef void follow_majorities(Design design, double reach, const Settings* settings, double* work,
                            double* coef) noexcept nogil
