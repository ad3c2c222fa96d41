cimport cython

from meanshift_fast._native.bundle cimport BUNDLED, Bins, Bundle, Rules
from meanshift_fast._univariate.explanations cimport DEPTHS, Depth, Search
from meanshift_fast._univariate.histogram cimport Histogram
from meanshift_fast._univariate.job cimport Job
from meanshift_fast._univariate.rules cimport Settings

cdef enum:
    # Between two jobs, less than a bundle waits at each depth.
    MOST_JOBS = DEPTHS * BUNDLED


cdef struct Line:
    int size
    (Job*)[MOST_JOBS] jobs


@cython.final
cdef class Queue:
    cdef Settings settings
    cdef Rules rules
    cdef void* storage
    cdef Bundle* bundle
    cdef Bins* bins
    cdef (Histogram*)[MOST_JOBS] histograms  # the first `spare` are free
    cdef int spare
    cdef Line[DEPTHS] lines
    cdef Search[BUNDLED] searches

    cdef Histogram* histogram(self, bint has_errors) noexcept nogil
    cdef void submit(self, Job* job) noexcept nogil
    cdef void finish(self) noexcept nogil
    cdef void serve(self, Line* line, Depth depth) noexcept nogil
    cdef void fill_bundle(self, Job** jobs, int size) noexcept nogil
    cdef void close(self, Job* job, double most_precision) noexcept nogil
