from meanshift_fast._kernels.simd cimport LANES


cdef enum:
    SAMPLE_SIZE = 1024  # values that lay out the grid
    MOST_SPIKES = 8
    MOST_CELLS = 511  # in one class of standard errors
    CLASSES = 13  # of standard errors, each twice the last or, if they are many and close, sqrt(2) times
    CAPACITY = 1024  # cells of all classes, with their padding
    # The sums kept for a cell, where a value has precision p and z = p (value - center) / unit.
    COUNT = 0
    WEIGHT = 1  # p²
    FIRST = 2  # p z
    SECOND = 3  # z²
    SUMS = 4


cdef struct Grid:
    double center, unit
    double step  # of the lattice that the values lie on, or zero
    double width  # of the central cells, in units
    double error  # the standard error that has precision one
    int size, classes, per_octave, spikes
    double spike_values[MOST_SPIKES]


cdef struct Cells:
    # Arrays run to ``size``, a multiple of LANES. A cell with no share is padding after a class.
    Py_ssize_t size
    int occupied, classes
    Py_ssize_t starts[CLASSES + 1]  # of each class that has values, also multiples of LANES
    double smear  # the relative spread of the precisions within a class
    double n, log_n  # of all values, also the spikes and those beyond the grid
    double step  # in units
    double edges[CAPACITY + 2 * LANES]
    double precisions[CAPACITY + LANES]
    double shares[CAPACITY + LANES]
    double scatter[CAPACITY + LANES]  # each cell's share of a very wide distribution
    double sums[SUMS][CAPACITY + LANES]


cdef Py_ssize_t sample_index(Py_ssize_t i, Py_ssize_t n) noexcept nogil
cdef void lay_out(double* values, const double* errors, Py_ssize_t size, double n, Grid* grid) noexcept nogil
cdef Py_ssize_t table_length(const Grid* grid) noexcept nogil
cdef void accumulate(const Grid* grid, const double* values, const double* errors, Py_ssize_t n,
                     double* table) noexcept nogil
cdef bint zoom(Grid* grid, const double* table, const double* ordered, Py_ssize_t size) noexcept nogil
cdef void gather(const Grid* grid, const double* table, Cells* cells) noexcept nogil


cdef inline double middle(const Cells* cells, Py_ssize_t i) noexcept nogil:
    return (cells.edges[i] + cells.edges[i + 1]) / 2
