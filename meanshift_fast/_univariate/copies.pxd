from meanshift_fast._univariate.curves cimport Explanation, Work
from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.histogram cimport BIN_ROOM, Bins
from meanshift_fast._univariate.rules cimport READINGS, Settings, Stated

cdef enum:
    MOST_EXPLANATIONS = 8
    # The first two.
    LONE_GAUSSIAN = 0
    LONE_SHAPE = 1


cdef struct Verdict:
    double[READINGS] shoulder  # how far a group shows that has not been set aside
    double departure  # from the Gaussian, as a chi-square
    double taken  # how far shifted parts have been
    double variance  # that they add to the mean
    double against_gaussian  # the deviance by which shapes beat every Gaussian explanation, beyond the allowed misfit
    int best  # the explanation that stands, or -1 if none was needed


cdef struct Search:
    int count
    Explanation[MOST_EXPLANATIONS] found
    Work work
    double[BIN_ROOM] chances
    double[READINGS][BIN_ROOM] changes


cdef Verdict remove_copies(Bins* bins, const Grid* grid, Stated stated, const Settings* settings,
                           Search* search) noexcept nogil
cdef double beyond_chance(const Explanation* model, const Settings* settings) noexcept nogil
