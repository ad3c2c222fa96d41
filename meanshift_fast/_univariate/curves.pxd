from meanshift_fast._univariate.histogram cimport BIN_ROOM, Bins
from meanshift_fast._univariate.rules cimport Settings

cdef enum:
    MOST_PARTS = 2
    # A curve's parameters: the log of its count, its location, and the log of its width. The inliers' come first, then
    # the shape, then each shifted part's, whose width is relative to theirs.
    HEIGHT = 0
    LOCATION = 1
    WIDTH = 2
    SKEW = 3
    TAIL = 4
    FIRST_PART = 5
    PARAMETERS = FIRST_PART + 3 * MOST_PARTS
    INFORMATION_ROOM = (PARAMETERS + 1) * (PARAMETERS + 1) + 16

cdef enum Shifts:
    COPIES  # each part is the noise, moved
    CLOUDS  # or wider too
    SKEWED_CLOUD  # or skewed too, beside Gaussian noise


cdef struct Explanation:
    # What it may fit.
    int parts, side
    Shifts shifts
    bint shaped, scale_is_fixed
    double least_width
    double[PARAMETERS] theta
    # What it came to: the parameters that were free, the Poisson deviance, and the bins that could have added to that.
    int size
    int[PARAMETERS] free
    double deviance, degrees, shifted_share, score


cdef struct Work:
    double[BIN_ROOM] expected, roots, residuals
    double[PARAMETERS * BIN_ROOM] slopes  # of the expected counts, by each parameter
    double[(PARAMETERS + 1) * BIN_ROOM] scores
    double[INFORMATION_ROOM] information  # its last row is the gradient


cdef inline int part_at(int part) noexcept nogil:
    """Where the parameters of the shifted part with this index start."""
    return FIRST_PART + 3 * part


cdef double expect(const Explanation* model, const double* theta, int parts, const Bins* bins,
                   Work* work) noexcept nogil
cdef void fit_curves(Explanation* model, const Bins* bins, const Settings* settings, Work* work) noexcept nogil
cdef double posterior(const Explanation* model, const Bins* bins, Work* work, double* chances) noexcept nogil
