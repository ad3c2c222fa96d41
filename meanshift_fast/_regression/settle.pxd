cimport cython

from meanshift_fast._native.simd cimport Memory
from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings
from meanshift_fast._regression.scales cimport ScaleModel
from meanshift_fast._regression.weights cimport Rule, Weigher
from meanshift_fast._univariate.fit cimport Fitter
from meanshift_fast._univariate.job cimport Answer, Description, Job
from meanshift_fast._univariate.rules cimport Stated


cdef struct Task:
    # One response: what is known of it, and where its results go.
    double zero  # the place of that value among the centred responses
    double rounding
    double given_scale
    double* coef
    double* scale_slopes
    double* sums
    double* chances
    Answer* answer
    Rule* rule  # or NULL


@cython.final
cdef class Regressor:
    cdef Design design
    cdef Weigher weigher
    cdef ScaleModel model
    cdef Settings settings
    cdef Stated stated
    cdef const Py_ssize_t[:, ::1] subsets
    cdef const double[::1] inner
    cdef Memory memory
    # For each row: its residual over the standard deviation that this would have if the noise's were one; one if it
    # is judged; and room for two more values.
    cdef double* studentised
    cdef double* judged
    cdef double* shares
    cdef double* values
    # Room for the search for a start.
    cdef double* candidates
    cdef double* trials

    # Of the response in hand.
    cdef bint is_busy
    cdef Task task
    cdef Rule rule
    cdef int rounds
    cdef bint scale_moved
    cdef Job job  # the one-feature fit to the values
    cdef Description description
    cdef double effective_rows

    cdef int take_up(self, const double[:] responses, Task task, Fitter fitter) except -1 nogil
    cdef int open_round(self) except -1 nogil
    cdef int close_round(self) except -1 nogil
    cdef int studentise(self) except -1 nogil
    cdef bint fit_scales(self) noexcept nogil
    cdef void pose_job(self) noexcept nogil
    cdef void read_job(self) noexcept nogil
    cdef bint fit_line(self) except -1 nogil
    cdef void find_medians(self) noexcept nogil
    cdef double median_size(self, const double* values, const double* shares, Py_ssize_t fitted) noexcept nogil
    cdef int conclude(self) except -1 nogil
