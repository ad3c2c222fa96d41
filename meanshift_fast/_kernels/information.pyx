"""The Fisher information of a mixture, averaged over points simulated from each of its parts."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.dense cimport MOST_ENTRIES, MOST_ORDER, factorise, solve_positive
from meanshift_fast._kernels.mixture cimport TILE_ROWS, Likelihood
from meanshift_fast._kernels.mixture_parts cimport CAPACITY, COPY, MEAN, SCALE, SHAPE, WEIGHT, Parts
from meanshift_fast._kernels.simd cimport Memory, zeros

import numpy as np

# A ridge, relative to each parameter's own information, for parts that the data cannot tell apart.
cdef double RIDGE = 1e-7


@cython.final
cdef class Information:
    """Sums over the points, a tile at a time. The scores are those of each part's mean, of each weight but the
    majority's, and of the covariance and scale of each cloud and, if they are free, of the copies together."""

    cdef Parts parts
    cdef Likelihood points
    cdef bint free
    cdef Py_ssize_t k, parameters, terms
    cdef Py_ssize_t shapes[CAPACITY]  # where the scores of a part's covariance and scale start, or zero
    cdef Memory memory
    cdef double* y
    cdef double* residual
    cdef double* slopes
    cdef double* scores
    cdef double* regressors
    cdef double* of_scores
    cdef double* of_regressors
    cdef double own_noise

    def __init__(self, Parts parts not None, double p, bint free):
        cdef Py_ssize_t j, k = parts.k, shape = k * (k + 1) // 2 + 1, q = parts.size * (k + 1) - 1
        for j in range(parts.size):
            self.shapes[j] = self.shapes[0]
            if parts.kinds[j] != COPY or (j == 0 and free):
                self.shapes[j], q = q, q + shape
        self.parts, self.free, self.k, self.parameters, self.terms = parts, free, k, q, 1 + k + k * free
        tile = np.ones((k + 2, TILE_ROWS))
        cdef double[:, ::1] rows = tile
        self.y, self.residual = &rows[0, 0], &rows[k, 0]
        self.points = Likelihood(tile[:k], tile[k], tile[k + 1], p)
        self.points.take(parts)
        self.points.prepare(parts.theta)
        self.memory = zeros((k + q + self.terms) * TILE_ROWS + q * q + self.terms * self.terms)
        self.slopes = self.memory.doubles
        self.scores = self.slopes + k * TILE_ROWS
        self.regressors = self.scores + q * TILE_ROWS
        self.of_scores = self.regressors + self.terms * TILE_ROWS
        self.of_regressors = self.of_scores + q * q

    def add(self, Py_ssize_t j, const double[:, ::1] normals, const double[::1] gammas):
        """Part j's points, from standard normals, k by m, and standard gammas of the shape of its residual."""
        cdef Py_ssize_t i, a, start, k = self.k, m = gammas.shape[0]
        if not 0 <= j < self.parts.size or normals.shape[0] != k or normals.shape[1] != m or m % TILE_ROWS:
            raise ValueError("the draws do not fit the part or the tiles")
        cdef const double* part = self.parts.part(j)
        cdef double[MOST_ENTRIES] root
        memcpy(root, part + self.parts.cov, k * k * sizeof(double))
        factorise(root, k)
        for start in range(0, m, TILE_ROWS):
            PyErr_CheckSignals()
            with nogil:
                for a in range(k):
                    self.points.math.combine(&normals[0, start], m, a + 1, &root[a * k], part[MEAN + a], TILE_ROWS,
                                             self.y + a * TILE_ROWS)
                for i in range(TILE_ROWS):
                    self.residual[i] = gammas[start + i] * (2 * part[SCALE] / part[SHAPE])
                self.points.take_logs()
                self.points.assign(0)
                self.add_scores(part[WEIGHT] / m)
                self.add_regressors(part[WEIGHT] / m)

    cdef void add_scores(self, double mass) noexcept nogil:
        """Leaves them times the root of the mass."""
        cdef Py_ssize_t i, j, a, b, k = self.k
        cdef double[MOST_ENTRIES] matrix
        cdef double[MOST_ORDER] offsets
        cdef double[TILE_ROWS] chance
        cdef double* means
        cdef double* out
        cdef double root = sqrt(mass), factor, p = self.points.p
        memset(self.scores, 0, self.parameters * TILE_ROWS * sizeof(double))
        for j in range(self.parts.size):
            self.points.math.combine(self.points.posterior + j * TILE_ROWS, 0, 1, &root, 0, TILE_ROWS, chance)
            self.parts.slope(j, matrix, offsets)
            means = self.scores + j * k * TILE_ROWS
            for a in range(k):
                out = self.slopes + a * TILE_ROWS
                self.points.math.combine(self.y, TILE_ROWS, k, &matrix[a * k], offsets[a], TILE_ROWS, out)
                self.points.math.multiply(chance, out, TILE_ROWS, means + a * TILE_ROWS)
            if j:
                out = self.scores + (self.parts.size * k + j - 1) * TILE_ROWS
                self.points.math.add_scaled(chance, 1 / self.parts.part(j)[WEIGHT], TILE_ROWS, out)
                self.points.math.add_scaled(self.points.posterior, -root / self.parts.theta[WEIGHT], TILE_ROWS, out)
            if self.shapes[j]:
                out, factor = self.scores + self.shapes[j] * TILE_ROWS, 1 / self.parts.part(j)[SCALE]
                for i in range(TILE_ROWS):
                    out[i] += chance[i] * (self.residual[i] * factor - p)
                for a in range(k):
                    for b in range(a + 1):
                        out, factor = out + TILE_ROWS, matrix[a * k + b]
                        for i in range(TILE_ROWS):
                            out[i] += means[a * TILE_ROWS + i] * self.slopes[b * TILE_ROWS + i] + factor * chance[i]
        self.points.math.add_products(self.scores, self.parameters, self.scores, self.parameters, True, TILE_ROWS,
                                      TILE_ROWS, self.of_scores)

    cdef void add_regressors(self, double mass) noexcept nogil:
        """Across the projection, a part's mean is its shift times an unknown tilt of the projection. That makes the
        majority's mean the intercept in a regression on each row's expected shift, and on y if the covariance is free.
        """
        cdef Py_ssize_t i, j, a, k = self.k
        cdef const double* majority = self.parts.theta
        cdef double* roots = self.regressors  # of the regression's weights
        cdef double* shift
        cdef double[CAPACITY] factors
        cdef double[TILE_ROWS] values
        cdef double centred, p = self.points.p
        for j in range(self.parts.size):
            factors[j] = mass / self.parts.part(j)[SCALE]
        self.points.math.combine(self.points.posterior, TILE_ROWS, self.parts.size, factors, 0, TILE_ROWS, roots)
        self.points.math.root(roots, TILE_ROWS, roots)
        memset(self.slopes, 0, k * TILE_ROWS * sizeof(double))
        for j in range(self.parts.size):
            self.points.math.add_scaled(self.scores + j * k * TILE_ROWS, 1 / sqrt(mass), k * TILE_ROWS, self.slopes)
        for a in range(k):
            shift = roots + (1 + a) * TILE_ROWS
            self.points.math.combine(self.slopes, TILE_ROWS, k, majority + self.parts.cov + a * k, 0, TILE_ROWS, shift)
            for i in range(TILE_ROWS):
                centred = self.y[a * TILE_ROWS + i] - majority[MEAN + a]
                shift[i], values[i] = (shift[i] + centred) * roots[i], centred * roots[i]
            if self.free:
                memcpy(shift + k * TILE_ROWS, values, sizeof(values))
        self.points.math.add_products(roots, self.terms, roots, self.terms, True, TILE_ROWS, TILE_ROWS,
                                      self.of_regressors)
        self.points.math.combine(self.residual, 0, 1, [1 / p if p else 0], p == 0, TILE_ROWS, values)
        self.points.math.multiply(values, self.points.posterior, TILE_ROWS, values)
        self.own_noise += mass * self.points.math.dot(values, self.points.posterior, TILE_ROWS) / majority[WEIGHT] ** 2

    def of_the_mean(self):
        """For one row: the covariance of the majority's mean in y, and its variance in any other direction."""
        along = np.empty((self.k, self.k))
        cdef double[:, ::1] out = along
        cdef double across
        if self.k:
            invert_corner(self.of_scores, self.parameters, self.k, &out[0, 0])
        invert_corner(self.of_regressors, self.terms, 1, &across)
        # The estimate is a weighted mean of the majority's rows, which cannot beat its own noise.
        return along, max(across, self.own_noise)


cdef int invert_corner(const double* lower, Py_ssize_t q, Py_ssize_t k, double* out) except -1:
    """The leading k by k block of the inverse of an information, from its lower triangle."""
    cdef Memory memory = zeros(q * (q + k + 1))
    cdef double* scaled = memory.doubles
    cdef double* solutions = scaled + q * q
    cdef double* lengths = solutions + k * q
    cdef Py_ssize_t a, b
    for a in range(q):
        lengths[a] = sqrt(max(lower[a * q + a], DBL_EPSILON))
        for b in range(a + 1):
            scaled[a * q + b] = lower[a * q + b] / (lengths[a] * lengths[b])
        scaled[a * q + a] += RIDGE
    for a in range(k):
        solutions[a * q + a] = 1
    solve_positive(scaled, q, solutions, k)
    for a in range(k):
        for b in range(a + 1):
            out[a * k + b] = out[b * k + a] = solutions[a * q + b] / (lengths[a] * lengths[b])
    return 0
