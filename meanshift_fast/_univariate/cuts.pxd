from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.histogram cimport Cuts, Histogram
from meanshift_fast._univariate.rules cimport Settings


cdef void find_cuts(const Histogram* histogram, const Grid* grid, double n, const Settings* settings,
                    Cuts* cuts) noexcept nogil
