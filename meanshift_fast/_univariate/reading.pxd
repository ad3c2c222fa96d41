from meanshift_fast._native.bundle cimport Bundle, Centres
from meanshift_fast._univariate.copies cimport Verdict
from meanshift_fast._univariate.explanations cimport Search
from meanshift_fast._univariate.job cimport Job
from meanshift_fast._univariate.rules cimport Settings


cpdef enum Seen:
    FEW_VALUES = 1
    IDENTICAL = 2
    NO_MAJORITY = 4
    UNSETTLED = 8
    LONG_TAIL = 16
    SCALE_CONTRADICTED = 32
    NOT_GAUSSIAN = 64
    PADDING = 128
    FENCED = 256


cdef void read_identical(Job* job, const Settings* settings) noexcept nogil
cdef bint contradicts(const Centres* centres, int lane, double scale, double step,
                      const Settings* settings) noexcept nogil
cdef void read(Job* job, const Centres* centres, int lane, const Search* search, const Verdict* verdict,
               const Settings* settings) noexcept nogil
cdef void conclude(Job* job, const Settings* settings) noexcept nogil
cdef void describe(Job* job, const Bundle* bundle, int lane) noexcept nogil
