from meanshift_fast._kernels.cells cimport Cells
from meanshift_fast._kernels.copies cimport Explanation, Workspace


cdef enum:
    MOST_EXPLANATIONS = 64


cdef struct Search:
    const Cells* cells
    Workspace* work
    int families
    # The explanations worth weighing, and the best score and deviance among them.
    int count
    Explanation found[MOST_EXPLANATIONS]
    double best_score, least_deviance


cdef int shift_parameters(const Explanation* explanation) noexcept nogil
cdef double score(const Search* search, const Explanation* explanation) noexcept nogil
cdef double misfit(const Search* search, const Explanation* explanation) noexcept nogil
cdef double misfit_charge(const Search* search, const Explanation* explanation) noexcept nogil
cdef void explore(Search* search, double given_width) noexcept nogil
