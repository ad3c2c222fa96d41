from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings


cdef Py_ssize_t trial_room(Design design) noexcept nogil
cdef int follow_majorities(Design design, double reach, const Settings* settings, double* work,
                           double* coef) except -1 nogil
