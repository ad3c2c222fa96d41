cimport cython

from meanshift_fast._kernels.cells cimport CAPACITY, Cells
from meanshift_fast._kernels.simd cimport LANES, NODES


cdef enum:
    MOST_FAMILIES = 16
    GAUSSIAN = 0  # the first family
    MOST_PARTS = 6
    # An explanation's parameters: the shape's place on its family's grid, the number of scattered values, ...
    STRENGTH = 0
    LEAN = 1
    SCATTERED = 2
    # ... and from here on, for each part, its number of values, its location and the log of its width.
    SIZE = 3
    LOCATION = 4
    WIDTH = 5
    PER_PART = 3
    PARAMETERS = 21
    ROW = CAPACITY + LANES + 8  # the spare cache line keeps rows from all mapping to the same cache sets


cdef struct Family:
    const double* tables
    int strengths, leans
    bint use_centre


cdef struct Explanation:
    int family, parts
    bint cloud[MOST_PARTS]  # a cloud has a width of its own; a copy has the majority's, which is part 0
    bint scattered  # whether the number of scattered values is fitted
    double given_width  # or zero, if the majority's is fitted
    double theta[PARAMETERS]
    double deviance
    double ambiguous  # the sum over values of P(majority) P(another part)
    bint converged
    bint is_rough  # whether its fit was cut short for lagging


cdef struct Workspace:
    const Family* families
    double masses[MOST_PARTS][ROW]  # each part's share in each cell
    double jacobian[PARAMETERS + 1][ROW]
    double expected[ROW]
    double spare[4][ROW]
    double tables[3 * NODES + LANES]
    # Of the free parameters: each one's place among them or -1, and the lower triangle of the Gram matrix of the
    # weighted Jacobian and the residuals, which is the information and the gradient.
    int free
    int places[PARAMETERS]
    double gram[(PARAMETERS + 1) * (PARAMETERS + 1) + LANES]


@cython.final
cdef class Shapes:
    cdef list tables
    cdef int count
    cdef Family families[MOST_FAMILIES]


cdef void expect(const Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil
cdef void fit(Explanation* explanation, const Cells* cells, double bar, double haste, Workspace* work) noexcept nogil
cdef void variances(Explanation* explanation, const Cells* cells, Workspace* work, double* out) noexcept nogil
