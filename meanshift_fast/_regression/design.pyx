"""Weighted least squares on rows at hand. A method that takes m uses only the first m rows."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dtrmm
from scipy.linalg.cython_lapack cimport dpotrf, dtrtri

from meanshift_fast._native.simd cimport CACHE_LINE, VectorMath, active, padded, zeros

from blas_types cimport blas_int

from meanshift_fast._data.threads import stop_if_abandoned

cdef enum:
    TILE_ROWS = 256  # products are made on so many rows at a time, which stay in the cache
    TILE_LD = TILE_ROWS + CACHE_LINE
    FEW_COLUMNS = 32  # up to here, blocked LAPACK and BLAS spend longer on setting up than on the work
    PANEL = 128  # columns at a time: enough for BLAS to run at full speed
    SLOW_COLUMNS = 300  # a tile then takes milliseconds, so it is worth looking for Ctrl-C

# This share of the Gram matrix's largest entry is added to its diagonal, which is well above its rounding. A step then
# leaves alone what its rows do not determine.
cdef double RIDGE = 1e-12
cdef double LEAST = 1e-200
cdef double MOST = 1e100  # keeps squares finite


@cython.final
cdef class Design:
    """From columns by rows, and one over each row's error."""

    def __init__(self, const double[:, :] columns, const double[::1] precisions):
        cdef Py_ssize_t p = columns.shape[0]
        cdef Py_ssize_t n = columns.shape[1]
        cdef Py_ssize_t ld = padded(n) + CACHE_LINE
        cdef Py_ssize_t i, j
        if precisions.shape[0] != n or n == 0 or p == 0:
            raise ValueError("the precisions do not fit the columns")
        self.n = n
        self.p = p
        self.ld = ld
        self.memory = zeros((p + 6) * ld + 2 * p * TILE_LD + 2 * p * p + p)
        self.columns = self.memory.doubles
        self.precisions = self.columns + p * ld
        self.response = self.precisions + ld
        self.residuals = self.response + ld
        self.present = self.residuals + ld
        self.weights = self.present + ld
        self.spare = self.weights + ld
        self.tile = self.spare + ld
        self.lower = self.tile + 2 * p * TILE_LD
        self.inverse = self.lower + p * p
        self.vector = self.inverse + p * p
        with nogil:
            for i in range(n):
                self.precisions[i] = precisions[i]
            for j in range(p):
                for i in range(n):
                    self.columns[j * ld + i] = min(max(columns[j, i] * precisions[i], -MOST), MOST)

    cdef void respond(self, const double[:] values) noexcept nogil:
        """A missing value counts as zero here, and needs a weight of zero."""
        cdef Py_ssize_t i
        for i in range(self.n):
            self.present[i] = values[i] == values[i]
            self.response[i] = 0
            if self.present[i]:
                self.response[i] = min(max(values[i] * self.precisions[i], -MOST), MOST)

    cdef void combine(self, const double* coef, Py_ssize_t m, double* out) noexcept nogil:
        active().combine(self.columns, self.ld, self.p, coef, 0, padded(m), out)

    cdef void subtract(self, const double* coef, Py_ssize_t m) noexcept nogil:
        cdef const double* response = self.response
        cdef double* residuals = self.residuals
        cdef Py_ssize_t i
        self.combine(coef, m, residuals)
        for i in range(padded(m)):
            residuals[i] = response[i] - residuals[i]

    cdef void correlate(self, const double* values, Py_ssize_t m, double* out) noexcept nogil:
        """The sum of each row times its value."""
        cdef Py_ssize_t j
        for j in range(self.p):
            out[j] = active().dot(self.columns + j * self.ld, values, padded(m))

    cdef int add_gram(self, const double* weights, Py_ssize_t m, double* out) except -1 nogil:
        """Add the sum of w a a' over the rows a to the lower triangle. The upper one is not to be read."""
        cdef const VectorMath* math = active()
        cdef double* weighted = self.tile
        cdef double* plain
        cdef Py_ssize_t size
        cdef Py_ssize_t j
        cdef Py_ssize_t start = 0
        while start < m:
            size = padded(min(m - start, <Py_ssize_t> TILE_ROWS))
            plain = self.columns + start
            for j in range(self.p):
                math.multiply(plain + j * self.ld, weights + start, size, weighted + j * TILE_LD)
            if self.p <= math.few_features:
                math.add_products(weighted, TILE_LD, self.p, plain, self.ld, self.p, True, size, out)
            else:
                add_panels(weighted, plain, self.ld, self.p, size, out)
            start += TILE_ROWS
            allow_interrupt(self.p)

    cdef int weigh(self, const double* weights, Py_ssize_t m) except -1 nogil:
        """Factorise the Gram matrix of these weights."""
        memset(self.lower, 0, self.p * self.p * sizeof(double))
        self.add_gram(weights, m, self.lower)
        self.factorise()

    cdef void factorise(self) noexcept nogil:
        """In place. To LAPACK, a lower triangle by rows is an upper one."""
        cdef blas_int order = self.p
        cdef blas_int info = 0
        cdef double largest = LEAST
        cdef Py_ssize_t j
        for j in range(self.p):
            largest = max(largest, self.lower[j * self.p + j])
        for j in range(self.p):
            self.lower[j * self.p + j] += RIDGE * largest
        if self.p <= FEW_COLUMNS:
            info = small_cholesky(self.lower, self.p)
        else:
            dpotrf("U", &order, self.lower, &order, &info)
        if info:  # rounding has outgrown the ridge, so nothing is determined, and no step is taken
            memset(self.lower, 0, self.p * self.p * sizeof(double))
            for j in range(self.p):
                self.lower[j * self.p + j] = MOST

    cdef double solve(self, double* x) noexcept nogil:
        """x becomes inv(gram) x. Returns x' inv(gram) x."""
        cdef const double* lower = self.lower
        cdef Py_ssize_t p = self.p
        cdef Py_ssize_t a, b
        cdef double square = 0
        cdef double value
        for a in range(p):
            value = x[a]
            for b in range(a):
                value -= lower[a * p + b] * x[b]
            x[a] = value / lower[a * p + a]
            square += x[a] * x[a]
        for a in range(p - 1, -1, -1):
            value = x[a] / lower[a * p + a]
            x[a] = value
            for b in range(a):
                x[b] -= lower[a * p + b] * value
        return square

    cdef double step(self, Py_ssize_t m, double* coef) except -1 nogil:
        """Add the weighted fit of the residuals to the coefficients, and return the sum of squares that it explains.
        The residuals are used up."""
        cdef Py_ssize_t j
        self.weigh(self.weights, m)
        active().multiply(self.residuals, self.weights, padded(m), self.residuals)
        self.correlate(self.residuals, m, self.vector)
        cdef double explained = self.solve(self.vector)
        for j in range(self.p):
            coef[j] += self.vector[j]
        return explained

    cdef int find_leverages(self, double* out) except -1 nogil:
        """a' inv(gram) a for each row a, which is the squared length of inv(lower) a."""
        cdef double* plain = self.tile
        cdef double* turned = self.tile + self.p * TILE_LD
        cdef blas_int order = self.p
        cdef blas_int ld = TILE_LD
        cdef blas_int info = 0
        cdef blas_int size
        cdef double one = 1
        cdef Py_ssize_t j
        cdef Py_ssize_t start = 0
        memset(self.inverse, 0, self.p * self.p * sizeof(double))
        memset(self.vector, 0, self.p * sizeof(double))
        for j in range(self.p):
            memcpy(self.inverse + j * self.p, self.lower + j * self.p, (j + 1) * sizeof(double))
        dtrtri("U", "N", &order, self.inverse, &order, &info)
        while start < self.n:
            size = padded(min(self.n - start, <Py_ssize_t> TILE_ROWS))
            for j in range(self.p):
                memcpy(plain + j * TILE_LD, self.columns + j * self.ld + start, size * sizeof(double))
            if self.p <= FEW_COLUMNS:
                active().transform(self.inverse, self.p, self.p, False, plain, TILE_LD, size, turned)
            else:
                turned = plain
                dtrmm("R", "U", "N", "N", &size, &order, &one, self.inverse, &order, turned, &ld)
            active().squared_distance(turned, TILE_LD, self.p, self.vector, size, out + start)
            start += TILE_ROWS
            allow_interrupt(self.p)


cdef void add_panels(double* weighted, double* plain, blas_int ld, blas_int p, blas_int size,
                     double* out) noexcept nogil:
    """The lower triangle of their product, and little more. Weights may be negative, which rules out syrk."""
    cdef blas_int tile_ld = TILE_LD
    cdef blas_int first = 0
    cdef blas_int height, width
    cdef double one = 1
    while first < p:
        height = min(p - first, <blas_int> PANEL)
        width = first + height
        dgemm("T", "N", &width, &height, &size, &one, plain, &ld, weighted + first * TILE_LD, &tile_ld, &one,
              out + first * p, &p)
        first += PANEL


cdef bint small_cholesky(double* lower, Py_ssize_t p) noexcept nogil:
    """In place. Returns whether it failed. Each call of OpenBLAS's takes a lock, for which workers would queue."""
    cdef Py_ssize_t a, b, c
    cdef double rest
    for a in range(p):
        for b in range(a + 1):
            rest = lower[a * p + b]
            for c in range(b):
                rest -= lower[a * p + c] * lower[b * p + c]
            if b < a:
                lower[a * p + b] = rest / lower[b * p + b]
            elif rest > 0:
                lower[a * p + a] = sqrt(rest)
            else:
                return True
    return False


cdef int allow_interrupt(Py_ssize_t p) except -1 nogil:
    if p > SLOW_COLUMNS:
        with gil:
            PyErr_CheckSignals()
            stop_if_abandoned()
