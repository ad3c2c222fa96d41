cimport cython

from meanshift_fast._kernels.mixture cimport Effort, Likelihood
from meanshift_fast._kernels.mixture_parts cimport Parts


@cython.final
cdef class Optimiser:
    cdef Likelihood points
    cdef object budget

    cdef double spent(self) except -1
    cpdef Parts fit(self, Parts start, double tolerance, Py_ssize_t steps)
    cdef inline Parts run(self, Parts start, Effort effort):
        return self.fit(start, effort.tolerance, effort.steps)
