from meanshift_fast._univariate.fence cimport Fence
from meanshift_fast._univariate.rules cimport Settings, Stated


cdef struct Grid:
    # A value x of standard error e lies at t = (x - center) / spacing * (error / e).
    double center, spacing, error
    # In units of t: the majority's spread, the half-length of its shortest half, and the step of its levels or zero.
    double spread, reach, step
    double split  # the share of the shortest half that one gap takes, unless it is a step
    double pile, padding  # a value, or NaN; and the share of it that is left out of the histogram
    int per_octave  # classes of precision; zero if the errors seem equal
    bint identical  # whether the majority is one value, and has no spread
    double level_step  # in the values' units, with or without errors
    double majority  # the value that most are equal to, or NaN
    Fence fence


cdef Py_ssize_t sample_index(Py_ssize_t i, Py_ssize_t size, Py_ssize_t n) noexcept nogil
cdef void lay_out(const double* values, const double* errors, Py_ssize_t size, Py_ssize_t half, double n,
                  Stated stated, const Settings* settings, Grid* grid) noexcept nogil
