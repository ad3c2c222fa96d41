from meanshift_fast._univariate.rules cimport Settings

cdef enum:
    BOUNDS = 4


cdef struct Fence:
    # The median lies from `low` to `high`, and the median distance from it is at least `distance`.
    double low, high, distance
    bint is_exact  # or else from a sample, and true only once the counts of all values bear it out


cdef Fence exact_fence(const double* x, Py_ssize_t size) noexcept nogil
cdef Fence sampled_fence(const double* x, Py_ssize_t size, double margin) noexcept nogil
cdef void count_beyond(const Fence* fence, const double* values, Py_ssize_t n, double* counts) noexcept nogil
cdef void check(Fence* fence, const double* counts, double n) noexcept nogil
cdef double sure_step(const Fence* fence, double step) noexcept nogil
cdef double within(const Fence* fence, double answer, double least_distance, const Settings* settings) noexcept nogil
