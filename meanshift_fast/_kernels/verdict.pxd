from meanshift_fast._kernels.copies cimport Explanation
from meanshift_fast._kernels.growth cimport Search


# What was seen, as bits of ``Answer.seen``.
cpdef enum Seen:
    NO_MAJORITY = 1
    UNSETTLED = 2
    MISFIT = 4
    SCALE_CONTRADICTED = 8
    NOT_GAUSSIAN = 16
    IDENTICAL = 32
    NOT_CONVERGED = 64
    FEW_VALUES = 128


cdef struct Reading:
    # What one explanation says of the inliers, in the grid's units.
    double size, mean, median, deviation, stderr "standard_error"  # in C, stderr is a macro
    double scale_evidence  # the squared number of standard errors by which the deviation is not the given one
    double score, weight


cdef struct Answer:
    double n, mean, scale, stderr "standard_error", contamination
    # A value is more likely shifted than not beyond these distances from the mean, below and above, per unit of
    # standard error; and the log odds of that grow at these slopes.
    double reach_below, reach_above, slope_below, slope_above
    double disagreement  # between plausible explanations, in standard errors
    double misfit, allowed_misfit  # of the best explanation, in deviance for each value
    double score  # of the best explanation
    int family, seen
    bint is_median
    bint has_tail  # whether the best explanation counts more than one part as inliers
    bint one_copy  # whether the best explanation has at most one other part, and that is no cloud


cdef void split_expected(const Search* search, const Explanation* explanation, double* own) noexcept nogil
cdef int decide(Search* search, Reading* readings, Answer* answer) noexcept nogil
