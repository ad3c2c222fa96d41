cimport cython

from meanshift_fast._univariate.copies cimport Search, Verdict
from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.histogram cimport Bins, Cuts, Histogram
from meanshift_fast._univariate.rules cimport Settings, Stated


cpdef enum Seen:
    FEW_VALUES = 1
    IDENTICAL = 2
    NO_MAJORITY = 4
    UNSETTLED = 8
    LONG_TAIL = 16
    SCALE_CONTRADICTED = 32
    NOT_GAUSSIAN = 64
    PADDING = 128


cdef struct Answer:
    double mean, scale, stderr, contamination
    # From the mean, and for a value whose error is one: where the chance of being an inlier passes one half on each
    # side, and the slope of its log odds there.
    double reach_below, reach_above, slope_below, slope_above
    double padding  # the value that was set aside as that, or NaN
    double tail_pull, widening  # the statistics behind two doubts
    long long n
    int seen
    bint gaussian


@cython.final
cdef class Fitter:
    cdef Settings settings
    cdef Histogram histogram
    cdef Cuts cuts
    cdef Bins bins
    cdef Search search
    cdef Verdict verdict

    cdef void fit_values(self, const double* values, const double* errors, Py_ssize_t n, Stated stated, Grid* grid,
                         Answer* answer) noexcept nogil
    cdef void read(self, const Grid* grid, double n, Stated stated, Answer* answer) noexcept nogil
    cdef void place_edges(self, const Grid* grid, double mean, Answer* answer) noexcept nogil
    cdef bint regrid(self, const double* values, const double* errors, Py_ssize_t size, double n, Stated stated,
                     const Answer* answer, Grid* grid) noexcept nogil
    cdef tuple described(self, const Grid* grid, const Answer* answer)
    cdef tuple evidence(self, const Grid* grid, const Answer* answer)
