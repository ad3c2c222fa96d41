from meanshift_fast._native.bundle cimport CLASSES, NODES, SUMS, Node
from meanshift_fast._univariate.fence cimport BOUNDS
from meanshift_fast._univariate.grid cimport Grid

cdef enum:
    HISTOGRAM_SIZE = CLASSES * NODES * SUMS


cdef struct Histogram:
    double[HISTOGRAM_SIZE] sums  # classes by nodes by sums
    double[BOUNDS] beyond  # the counts that check a sampled fence
    int[2] classes, occupied  # the first and the last class, and node
    int ready  # classes that have ever been cleared


cdef const Node* nodes() noexcept nogil
cdef void clear(Histogram* histogram, bint has_errors) noexcept nogil
cdef void tally(const double* values, const double* errors, Py_ssize_t n, const Grid* grid,
                Histogram* histogram) noexcept nogil
cdef double count_at(const Histogram* histogram, int node) noexcept nogil
cdef double total_count(const Histogram* histogram) noexcept nogil


cdef inline Py_ssize_t offset(int of_class, int node) noexcept nogil:
    return (of_class * NODES + node) * SUMS
