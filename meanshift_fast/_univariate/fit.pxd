cimport cython

from meanshift_fast._univariate.job cimport Answer, Description, Evidence, Job
from meanshift_fast._univariate.neighbours cimport Series
from meanshift_fast._univariate.queue cimport Queue
from meanshift_fast._univariate.rules cimport Stated


cdef struct Work:
    # For each slice and range: whether it is to be fitted, and what is found.
    Stated stated
    char* is_own
    Answer* answers
    Evidence* evidence  # or NULL
    # Room for a batch, and for one range's values and their errors, if there are any.
    Job* jobs
    double* values
    double* errors


@cython.final
cdef class Fitter:
    cdef Queue queue

    cdef void make_pass(self, Job* job, const double* values, const double* errors) noexcept nogil
    cdef void fit_together(self, Job** jobs, double** values, int count) noexcept nogil
    cdef void fit_marked(self, const double[:, :] values, const double[:, :] errors, const double[:, :] scales,
                         Series* series, Work* work) noexcept nogil
    cdef void fit_batch(self, const double[:, :] values, const double[:, :] errors, const double[:, :] scales,
                        Series* series, Work* work, const Py_ssize_t* rows, const Py_ssize_t* ranges,
                        int size) noexcept nogil
