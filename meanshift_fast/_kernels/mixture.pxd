cimport cython

from meanshift_fast._kernels.dense cimport MOST_ENTRIES
from meanshift_fast._kernels.mixture_parts cimport Parts
from meanshift_fast._kernels.simd cimport Memory, VectorMath


cdef enum:
    TILE_ROWS = 128  # a dozen coordinates and parts then fit the L1 cache


cdef struct Effort:
    # The optimiser stops at a gain in log-likelihood below the tolerance, or after so many EM steps.
    double tolerance
    Py_ssize_t steps


cdef struct Bounds:
    double least_weight  # of the majority
    bint free  # otherwise the majority's cov and scale stay as they start
    double least_cov[MOST_ENTRIES]


@cython.final
cdef class Likelihood:
    cdef const VectorMath* math
    cdef const double[:, ::1] y
    cdef const double[::1] residual, count
    cdef Memory logs  # of the residuals, once a cloud needs them
    cdef double p, total, log_gamma_of_half_p
    cdef Py_ssize_t k, n, cov, length
    cdef Bounds bounds
    cdef double identity[MOST_ENTRIES]
    cdef Py_ssize_t lapack_failures
    cdef double* log_residual
    # Of the mixture at hand.
    cdef Py_ssize_t parts
    cdef const unsigned char* kinds
    cdef Memory memory
    # For each part: the inverse Cholesky factor of cov, the mean times it, and the factors of a tile's first rows in
    # its log density.
    cdef double* whiteners
    cdef double* centres
    cdef double* factors
    cdef double* stats
    cdef double* iterates
    cdef double* tile
    cdef double* shared
    cdef double* own
    cdef double* posterior
    cdef double* log_density
    cdef double* pooled_mass

    cdef int take(self, Parts parts) except -1
    cdef void take_logs(self) noexcept nogil
    cdef void prepare(self, double* theta) noexcept nogil
    cdef void whiten(self, Py_ssize_t j, Py_ssize_t width, double* out) noexcept nogil
    cdef void load(self, const double* values, Py_ssize_t size, Py_ssize_t row) noexcept nogil
    cdef Py_ssize_t assign(self, Py_ssize_t start) noexcept nogil
    cdef void add_moment(self, double* mass, Py_ssize_t width, double* out) noexcept nogil
    cdef double expect(self, double* theta) noexcept nogil
    cdef bint raise_to(self, double* cov, const double* bound, double factor) noexcept nogil
    cdef void constrain(self, double* theta) noexcept nogil
    cdef void maximise(self, double* theta, double* out) noexcept nogil
    cdef double step(self, double* theta, double* out) noexcept nogil
    cdef double stride(self, double* start, double* first, double* second) noexcept nogil
    cdef Py_ssize_t climb(self, Parts parts, Effort effort) except -1
    cpdef tuple posteriors(self, Parts parts)
