from meanshift_fast._kernels.cells cimport Cells
from meanshift_fast._kernels.copies cimport Explanation, Workspace


cdef enum:
    MOST_EXPLANATIONS = 64


# What is assumed of the noise.
cdef enum:
    UNKNOWN = 0
    VOUCHED_GAUSSIAN = 1
    NOT_EXACTLY_GAUSSIAN = 2  # the Gaussian is then one approximate shape among the others
    NEARLY_GAUSSIAN = 3  # it may be exact, but a near part must not cheaply stand in for a slight shape


cdef struct Question:
    double scale  # the inliers' standard deviation, or zero if it is unknown
    # If finite, only what lies across this value from the majority is shifted; other parts are the inliers' own.
    double boundary
    double direction_charge  # what claiming any shift costs, if the line was picked among many for looking shifted
    int noise  # one of the above


cdef struct Search:
    Question question  # in the grid's units
    const Cells* cells
    Workspace* work
    int families
    # The explanations worth weighing, and the best score and deviance among them.
    int count
    Explanation found[MOST_EXPLANATIONS]
    double best_score, least_deviance


cdef bint is_exact(const Search* search, const Explanation* explanation) noexcept nogil
cdef int shift_parameters(const Explanation* explanation) noexcept nogil
cdef double score(const Search* search, const Explanation* explanation) noexcept nogil
cdef double misfit(const Search* search, const Explanation* explanation) noexcept nogil
cdef double misfit_charge(const Search* search, const Explanation* explanation) noexcept nogil
cdef void explore(Search* search) noexcept nogil
