from meanshift_fast._native.bundle cimport Centres
from meanshift_fast._univariate.job cimport Job
from meanshift_fast._univariate.rules cimport Stated


cdef void read_tails(Job* job, const Centres* centres, int lane, Stated stated, bint has_copies) noexcept nogil
