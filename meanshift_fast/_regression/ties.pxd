from meanshift_fast._regression.design cimport Design
from meanshift_fast._regression.rules cimport Settings
from meanshift_fast._univariate.fit cimport Fitter


cdef struct Ties:
    double level_step  # or zero
    double pile_step  # or zero


cdef Ties find_ties(Design design, const double[:] responses, double zero, bint plain_mean, Fitter fitter,
                    const Settings* settings, double* voters) noexcept nogil
cdef double step_about_line(Design design, Ties ties, const Settings* settings) noexcept nogil
