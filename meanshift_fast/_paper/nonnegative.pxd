cdef enum:
    MOST_UNKNOWNS = 84


cdef struct Quadratic:
    # x' gram x / 2 - right' x, where the first `unbounded` unknowns are free, and the others at least zero.
    int size, unbounded
    double[MOST_UNKNOWNS * MOST_UNKNOWNS] gram  # the lower triangle, in rows of that size
    double[MOST_UNKNOWNS] right
    # The unknowns that are off their bounds, and the Cholesky factor of their part of the matrix.
    int used
    int[MOST_UNKNOWNS] order
    double[MOST_UNKNOWNS][MOST_UNKNOWNS] factor


cdef void minimise(Quadratic* problem, double* x) noexcept nogil
cdef double first_variance(const Quadratic* problem) noexcept nogil
