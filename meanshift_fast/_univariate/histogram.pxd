from meanshift_fast._native.simd cimport HISTOGRAM_NODES, LANES, NODE_SUMS, SIDE_NODES, Layout
from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.rules cimport READINGS, Settings

cdef enum:
    CLASSES = 12
    CENTRE = SIDE_NODES
    NODE_ROOM = HISTOGRAM_NODES + 1
    HISTOGRAM_SIZE = CLASSES * HISTOGRAM_NODES * NODE_SUMS
    BIN_ROOM = CLASSES * HISTOGRAM_NODES + LANES


cdef struct Nodes:
    double[NODE_ROOM] places, widths
    # The mean and the variance of the values that a node takes from a flat density.
    double[NODE_ROOM] centroids, blurs


cdef struct Histogram:
    double[HISTOGRAM_SIZE] sums  # classes by nodes by sums
    int[2] occupied  # the first and the last node
    int classes


cdef struct Cuts:
    # For the nodes from first to last: the share of their values that is kept, and the share that is not beyond a gap.
    int first, last
    double[READINGS][NODE_ROOM] kept
    double[NODE_ROOM] seen


cdef struct Bins:
    # A bin for each class and node within the cuts, class by class.
    Py_ssize_t size
    int first, last
    double n  # values in all, those beyond the cuts included
    int[BIN_ROOM] nodes
    double[BIN_ROOM] places, precisions, seen
    double[BIN_ROOM] counts, masses, moments, squares  # the sums of 1, p², p t and t²
    double[READINGS][BIN_ROOM] kept
    # As curves are fitted to them: only as far as they are seen, and padded to whole lanes.
    Layout layout
    double[BIN_ROOM] centroids, blurs, exposures, observed, scatter


cdef Nodes* nodes() noexcept nogil
cdef void clear(Histogram* histogram) noexcept nogil
cdef void tally(const double* values, const double* errors, Py_ssize_t n, const Grid* grid,
                Histogram* histogram) noexcept nogil
cdef void pool(const Histogram* histogram, double* counts) noexcept nogil
cdef void gather(const Histogram* histogram, const Cuts* cuts, const Grid* grid, double n, const Settings* settings,
                 Bins* bins) noexcept nogil
