from meanshift_fast._native.bundle cimport FIRST_PART, PARAMETERS, Bins, Bundle, Curves
from meanshift_fast._univariate.rules cimport Settings

cdef enum Shifts:
    COPIES  # each part is the noise, moved
    CLOUDS  # or wider too
    SKEWED_CLOUD  # or skewed too, beside Gaussian noise
    ANY_LAW  # there is no curve, but any number of copies of Gaussian noise


cdef struct Form:
    int parts
    Shifts shifts
    bint shaped


cdef struct Explanation:
    # Where its fit starts, and what that may do. With no prior weight it is not fitted, and has an infinite score.
    Form form
    bint scale_is_fixed
    double prior, steps
    double[PARAMETERS] theta
    # What it came to: the parameters that were free, the Poisson deviance, and the bins that could have added to that.
    double size, deviance, degrees, shifted_share, score


cdef inline int part_at(int part) noexcept nogil:
    """Where the parameters of the shifted part with this index start."""
    return FIRST_PART + 3 * part


cdef void bundled(Explanation** models, const Bundle* bundle, const Settings* settings, Curves* curves) noexcept nogil
cdef void fit_curves(Explanation** models, const Bundle* bundle, Bins* bins, const Settings* settings) noexcept nogil
