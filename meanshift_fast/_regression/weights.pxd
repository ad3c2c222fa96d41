cimport cython

from meanshift_fast._native.bundle cimport NODES
from meanshift_fast._native.simd cimport Memory
from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings


cdef struct Rule:
    # All that a row's weight depends on, besides its residual r and its scale s.
    # Its chance of being kept is the table's at the place (r / s - center) * factor, where s includes its leniency.
    # The table starts at the place `first`. Without a length, what lies within the reaches of the centre is kept.
    double center, factor, first, reach_below, reach_above
    long long length
    double[NODES] kept
    double median, scaled_median  # of |r| and of |r| / s, among the rows that are kept
    double knee  # in medians
    double step  # of tied responses, or zero
    double search  # as in `Stated`
    double rounding  # a smaller residual is zero
    double mean_slope, mean_square  # of the scores, where s is one


cdef enum:
    # What follows the matrices in the sums.
    KEPT, BELOW_MEDIAN, DENSITY, SQUARES, SCALE_SQUARES, DOUBT, COUNTS


cdef inline double knee_of(const Rule* rule) noexcept nogil:
    return rule.knee * max(rule.median, rule.step)


cdef inline Py_ssize_t sums_size(Py_ssize_t p) noexcept nogil:
    return 3 * p + 3 * p * p + COUNTS


@cython.final
cdef class Weigher:
    cdef Design design
    cdef Settings settings
    cdef Memory memory
    # For each row.
    cdef double* scales
    cdef double* leniencies  # over one in a rare level, whose noise is unknown
    cdef double* leverages
    cdef double* scaled  # its residual, as it is judged
    cdef double* chances
    cdef double* scores
    cdef double* slopes

    cdef void find_residuals(self, const double* coef, const Rule* rule) noexcept nogil
    cdef int find_leverages(self) except -1 nogil
    cdef void look_up(self, const Rule* rule, double offset, double* out) noexcept nogil
    cdef void weigh(self, const Rule* rule) noexcept nogil
    cdef void find_scores(self, const Rule* rule) noexcept nogil
    cdef double inside_knee(self, const Rule* rule, Py_ssize_t i) noexcept nogil
    cdef void calibrate(self, Rule* rule) noexcept nogil
    cdef int add_sums(self, const Rule* rule, double* out) except -1 nogil
