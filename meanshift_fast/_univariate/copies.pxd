from meanshift_fast._native.bundle cimport Bins, Bundle
from meanshift_fast._univariate.curves cimport Explanation
from meanshift_fast._univariate.explanations cimport Depth, Search
from meanshift_fast._univariate.rules cimport Settings


cdef struct Verdict:
    double taken  # how far shifted parts have been set aside
    double tied  # how far separate copies show, of which none is a majority
    double variance  # that they add to the mean
    double against_gaussian  # the deviance by which shapes beat every Gaussian explanation, beyond the allowed misfit
    const Explanation* best  # that stands, or NULL if none was needed


cdef int find_needs(Search* searches, const Bundle* bundle, const Settings* settings) noexcept nogil
cdef void remove_copies(Search* searches, Bundle* bundle, Bins* bins, Depth depth, const Settings* settings,
                        Verdict* verdicts) noexcept nogil
cdef bint honours_scale(const Search* search, const Verdict* verdict, const Settings* settings) noexcept nogil
