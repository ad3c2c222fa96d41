"""Weighted least squares on rows at hand. A method that takes m uses only the first m rows."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from meanshift_fast._native.simd cimport CACHE_LINE, active, padded, zeros

# Added to the Gram matrix of whitened columns. A step then leaves alone what its rows do not determine.
cdef double RIDGE = 1e-9
cdef double LEAST_PIVOT = 1e-14  # of its diagonal entry; less is rounding
cdef double MOST = 1e100  # keeps squares finite


@cython.final
cdef class Design:
    """From columns by rows, and one over each row's error."""

    def __init__(self, const double[:, :] columns, const double[::1] precisions):
        cdef Py_ssize_t i, j, p = columns.shape[0], n = columns.shape[1], ld = padded(n) + CACHE_LINE
        if precisions.shape[0] != n or n == 0 or p == 0:
            raise ValueError("the precisions do not fit the columns")
        self.n, self.p, self.ld, self.memory = n, p, ld, zeros((2 * p + 6) * ld + 3 * p * p + p)
        self.columns = self.memory.doubles
        self.scratch = self.columns + p * ld
        self.precisions = self.scratch + p * ld
        self.response, self.residuals = self.precisions + ld, self.precisions + 2 * ld
        self.weights, self.scores = self.precisions + 3 * ld, self.precisions + 4 * ld
        self.leverages, self.gram = self.precisions + 5 * ld, self.precisions + 6 * ld
        self.lower, self.inverse, self.vector = self.gram + p * p, self.gram + 2 * p * p, self.gram + 3 * p * p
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
            self.response[i] = min(max(values[i] * self.precisions[i], -MOST), MOST) if values[i] == values[i] else 0

    cdef void subtract(self, const double* coef, Py_ssize_t m) noexcept nogil:
        cdef Py_ssize_t i
        active().combine(self.columns, self.ld, self.p, coef, 0, padded(m), self.residuals)
        for i in range(padded(m)):
            self.residuals[i] = self.response[i] - self.residuals[i]

    cdef void add_gram(self, const double* weights, Py_ssize_t m, double* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.p):
            active().multiply(self.columns + j * self.ld, weights, padded(m), self.scratch + j * self.ld)
        active().add_products(self.scratch, self.p, self.columns, self.p, True, self.ld, padded(m), out)

    cdef void factorise(self) noexcept nogil:
        cdef Py_ssize_t a, b, k, p = self.p
        cdef double value
        for a in range(p):
            for b in range(a + 1):
                value = self.gram[a * p + b]
                for k in range(b):
                    value -= self.lower[a * p + k] * self.lower[b * p + k]
                if b < a:
                    self.lower[a * p + b] = value / self.lower[b * p + b]
                else:
                    self.lower[a * p + a] = sqrt(max(value, LEAST_PIVOT * self.gram[a * p + a]) + RIDGE)

    cdef double step(self, Py_ssize_t m, double* coef) noexcept nogil:
        """Add the weighted fit of the residuals to the coefficients. Returns the sum of squares that it explains."""
        cdef Py_ssize_t a, b, p = self.p
        cdef double explained = 0
        cdef double* x = self.vector
        memset(self.gram, 0, p * p * sizeof(double))
        self.add_gram(self.weights, m, self.gram)
        self.factorise()
        for a in range(p):
            x[a] = active().dot(self.scratch + a * self.ld, self.residuals, padded(m))
            for b in range(a):
                x[a] -= self.lower[a * p + b] * x[b]
            x[a] /= self.lower[a * p + a]
            explained += x[a] * x[a]
        for a in range(p - 1, -1, -1):
            x[a] /= self.lower[a * p + a]
            for b in range(a):
                x[b] -= self.lower[a * p + b] * x[a]
            coef[a] += x[a]
        return explained

    cdef void find_leverages(self) noexcept nogil:
        """a' inv(gram) a for each row a, from the last factor."""
        cdef Py_ssize_t a, b, k, p = self.p
        for a in range(p):
            for b in range(a + 1):
                self.inverse[a * p + b] = a == b
                for k in range(b, a):
                    self.inverse[a * p + b] -= self.lower[a * p + k] * self.inverse[k * p + b]
                self.inverse[a * p + b] /= self.lower[a * p + a]
        memset(self.vector, 0, p * sizeof(double))
        active().transform(self.inverse, p, p, False, self.columns, self.ld, padded(self.n), self.scratch)
        active().squared_distance(self.scratch, self.ld, p, self.vector, padded(self.n), self.leverages)
