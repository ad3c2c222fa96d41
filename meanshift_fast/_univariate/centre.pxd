from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.histogram cimport Bins
from meanshift_fast._univariate.rules cimport Settings, Stated


cdef struct Centre:
    double mean, variance  # the answer, and its sampling variance if what is kept were known
    double count, mass, deviation, kurtosis  # of what is kept; the mass is the sum of its squared precisions
    double tail_pull  # on the plain mean, in robust deviations


cdef Centre centre_of(const Bins* bins, const double* kept, double shoulder, const Grid* grid, Stated stated,
                      const Settings* settings) noexcept nogil
