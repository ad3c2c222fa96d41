"""Maximum likelihood for a mixture of shifted Gaussians, by extrapolated EM.

A point is (y, residual): k coordinates, and the squared length of p others. Part j has y ~ N(mean, cov) and
residual ~ scale * chi2(shape * p) / shape. Its parameters are one row: weight, scale, shape, mean, cov. Sufficient
statistics have the same layout. Part 0 is the majority, and has shape 1.

A copy shares all but its weight and mean with the majority. A cloud's cov and scale are at least the majority's, and
a remote cloud's at least REMOTE_FLOOR. A cloud's shape runs from 1, for Gaussian shifts, to that of a noncentral
chi-square, for shifts all of one length.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_lapack cimport dsygv

from meanshift_fast._kernels.simd cimport VectorMath, active, aligned, padded

import numpy as np

from blas_types cimport blas_int

cdef enum:
    WEIGHT = 0
    SCALE = 1
    SHAPE = 2
    MEAN = 3
    TILE_ROWS = 128  # a dozen coordinates and parts then fit the L1 cache
    LAPACK_WORK = 64  # words of workspace a dimension, above dsygv's block size
    POINTS_BETWEEN_SIGNAL_CHECKS = 200000  # some milliseconds of work

cpdef enum Kind:
    COPY = 0
    CLOUD = 1
    REMOTE_CLOUD = 2

# A remote cloud's least variance. A bound relative to the majority would reward shrinking the majority.
cdef double REMOTE_FLOOR = 1e-3
cdef double LOG_ROOT_TWO_PI = 0.9189385332046727
cdef double TINY = 1e-12  # keeps weights, scales and pivots positive
cdef double STRIDE_GROWTH = 4  # how fast the cap on extrapolation adapts


cdef double log_gamma(double x) noexcept nogil:
    """By Stirling's series, after a shift that makes it accurate. The C library's writes to a global variable."""
    cdef double product = 1, inverse_square
    while x < 16:
        product *= x
        x += 1
    inverse_square = 1 / (x * x)
    return ((x - 0.5) * log(x) - x + LOG_ROOT_TWO_PI - log(product)
            + (1 / 12.0 - inverse_square * (1 / 360.0 - inverse_square * (1 / 1260.0 - inverse_square / 1680))) / x)


cdef double gamma_shape(double gap) noexcept nogil:
    """The root a of log a - digamma(a) = gap, with the left side taken as 1 / (2 a) + 1 / (12 a² + 2 a)."""
    gap = max(gap, TINY)
    return (3 - gap + sqrt((gap - 3) * (gap - 3) + 24 * gap)) / (12 * gap)


@cython.final
cdef class Likelihood:
    """The likelihood of fixed points under mixtures with fixed kinds of parts."""

    cdef const VectorMath* math
    cdef const double[:, ::1] y
    cdef const double[::1] residual, log_residual, count
    cdef const unsigned char[::1] kinds
    cdef double p
    cdef Py_ssize_t k, n, parts, cov, length
    # Constraints. Unless they are free, the majority's cov and scale stay as they start.
    cdef bint free
    cdef double least_weight
    cdef const double[::1] least_cov, identity
    # For each part: the inverse Cholesky factor of cov, the mean times it, and the log of the density's constant.
    cdef double[:, ::1] whiteners, centres
    cdef double[::1] constants
    cdef double[:, ::1] stats, tile, shared, own, posterior, spare, small
    cdef double[::1] work
    cdef readonly Py_ssize_t lapack_failures

    def __init__(self, y, residual, log_residual, count, double p, kinds):
        self.math = active()
        self.y, self.residual, self.log_residual, self.count = y, residual, log_residual, count
        self.p, self.kinds = p, kinds
        self.k, self.n = y.shape
        self.parts = len(kinds)
        if not self.n == len(residual) == len(log_residual) == len(count) or self.parts == 0:
            raise ValueError("the arrays differ in length")
        self.cov = MEAN + self.k
        self.length = self.cov + self.k * self.k
        # Arrays that would be empty for k = 0 have a spare entry, so that their address can be taken.
        self.whiteners = np.zeros((self.parts, self.k * self.k + 1))
        self.centres = np.empty((self.parts, self.k + 1))
        self.identity = np.append(np.eye(self.k), 0.0)
        self.constants = np.empty(self.parts)
        self.stats = np.empty((self.parts, self.length))
        self.tile = aligned(self.k + 4, TILE_ROWS)  # y, residual, log residual, a squared distance, count
        self.shared, self.own = aligned(self.k, TILE_ROWS), aligned(self.k, TILE_ROWS)
        self.posterior = aligned(self.parts, TILE_ROWS)
        self.spare = aligned(3, TILE_ROWS)  # log densities, the copies' mass, ones
        self.spare[2, :] = 1
        self.small = np.empty((5, self.k * self.k + 1))
        self.work = np.empty(LAPACK_WORK * (self.k + 1))

    cdef double[:, ::1] checked_copy(self, parameters):
        if parameters.shape != (self.parts, self.length):
            raise ValueError("the parameters do not fit the points")
        return np.array(parameters, dtype=float, order="C")

    cdef void prepare(self, double* theta) noexcept nogil:
        cdef Py_ssize_t j, a, b, c, k = self.k
        cdef double* part
        cdef double* inverse
        cdef double* lower = &self.small[0, 0]
        cdef double value
        for j in range(self.parts):
            part, inverse = theta + j * self.length, &self.whiteners[j, 0]
            self.constants[j] = log(part[WEIGHT])
            if self.p:  # the gamma density's constant, over that of chi2(p)
                value = part[SHAPE] * self.p / 2
                self.constants[j] += log_gamma(self.p / 2) - log_gamma(value) - value * log(part[SCALE] / part[SHAPE])
                self.constants[j] -= (value - self.p / 2) * log(2)
            for a in range(k):
                for b in range(a + 1):
                    value = part[self.cov + a * k + b]
                    for c in range(b):
                        value -= lower[a * k + c] * lower[b * k + c]
                    lower[a * k + b] = sqrt(max(value, TINY * TINY)) if a == b else value / lower[b * k + b]
                self.constants[j] -= log(lower[a * k + a])
                self.centres[j, a] = 0
                for b in range(a + 1):
                    value = a == b
                    for c in range(b, a):
                        value -= lower[a * k + c] * inverse[c * k + b]
                    inverse[a * k + b] = value / lower[a * k + a]
                    self.centres[j, a] += inverse[a * k + b] * part[MEAN + b]

    cdef void whiten(self, Py_ssize_t j, Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.k):
            self.math.combine(&self.tile[0, 0], TILE_ROWS, a + 1, &self.whiteners[j, a * self.k], 0, width,
                              out + a * TILE_ROWS)

    cdef void load(self, const double* values, Py_ssize_t size, Py_ssize_t row) noexcept nogil:
        memcpy(&self.tile[row, 0], values, size * sizeof(double))
        memset(&self.tile[row, 0] + size, 0, (padded(size) - size) * sizeof(double))

    cdef Py_ssize_t assign(self, double* theta, Py_ssize_t start) noexcept nogil:
        """Load a tile; put count * P(part | point) in posterior and the log density in spare[0]. Returns its width."""
        cdef Py_ssize_t j, k = self.k, size = min(TILE_ROWS, self.n - start), width = padded(size)
        cdef double[3] factors
        cdef double* whitened
        cdef double* part
        for j in range(k):
            self.load(&self.y[j, start], size, j)
        self.load(&self.residual[start], size, k)
        self.load(&self.log_residual[start], size, k + 1)
        self.load(&self.count[start], size, k + 3)
        self.whiten(0, width, &self.shared[0, 0])
        for j in range(self.parts):
            part, whitened = theta + j * self.length, &self.shared[0, 0]
            if self.kinds[j] != COPY:
                whitened = &self.own[0, 0]
                self.whiten(j, width, whitened)
            # Less common terms, the log density is linear in the residual, its log, and a squared distance.
            self.math.squared_distance(whitened, TILE_ROWS, k, &self.centres[j, 0], width, &self.tile[k + 2, 0])
            factors[0], factors[1], factors[2] = -0.5 * part[SHAPE] / part[SCALE], (part[SHAPE] - 1) * self.p / 2, -0.5
            self.math.combine(&self.tile[k, 0], TILE_ROWS, 3, factors, self.constants[j], width, &self.posterior[j, 0])
        self.math.softmax(&self.posterior[0, 0], TILE_ROWS, self.parts, &self.tile[k + 3, 0], width, &self.spare[0, 0])
        return width

    cdef void add_moment(self, double* mass, Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.k):
            self.math.multiply(mass, &self.tile[a, 0], width, &self.own[a, 0])
        self.math.add_gram(&self.own[0, 0], &self.tile[0, 0], TILE_ROWS, self.k, width, out)

    cdef double expect(self, double* theta) noexcept nogil:
        """The log-likelihood. Fills stats, with the second moments of all copies pooled in the majority's row."""
        cdef Py_ssize_t j, a, width, start = 0
        cdef double total = 0
        cdef double* mass
        cdef double* stats
        cdef double* is_copy = &self.work[0]
        self.prepare(theta)
        memset(&self.stats[0, 0], 0, self.parts * self.length * sizeof(double))
        while start < self.n:
            width = self.assign(theta, start)
            total += self.math.dot(&self.spare[0, 0], &self.tile[self.k + 3, 0], width)
            for j in range(self.parts):
                mass, stats = &self.posterior[j, 0], &self.stats[j, 0]
                stats[WEIGHT] += self.math.dot(mass, &self.spare[2, 0], width)
                if self.p:
                    stats[SCALE] += self.math.dot(mass, &self.tile[self.k, 0], width)
                for a in range(self.k):
                    stats[MEAN + a] += self.math.dot(mass, &self.tile[a, 0], width)
                if self.kinds[j] != COPY:
                    stats[SHAPE] += self.math.dot(mass, &self.tile[self.k + 1, 0], width)
                    self.add_moment(mass, width, stats + self.cov)
                is_copy[j] = self.kinds[j] == COPY
            if self.free:
                self.math.combine(&self.posterior[0, 0], TILE_ROWS, self.parts, is_copy, 0, width, &self.spare[1, 0])
                self.add_moment(&self.spare[1, 0], width, &self.stats[0, 0] + self.cov)
            start += TILE_ROWS
        return total

    cdef bint raise_to(self, double* cov, const double* bound, double factor) noexcept nogil:
        """Make cov >= factor * bound by lifting its eigenvalues relative to bound. True if any was lifted.

        With Z' bound Z = I and Z' cov Z = diag(e), the lift is the sum of (factor - e)+ (bound z)(bound z)'.
        """
        cdef blas_int k = self.k, kind = 1, size = self.work.shape[0], info = 0
        cdef Py_ssize_t a, b, c
        cdef double* vectors = &self.small[0, 0]
        cdef double* metric = &self.small[1, 0]
        cdef double* values = &self.small[2, 0]
        cdef bint lifted = False
        if k == 1:  # the usual case, where LAPACK's overhead would exceed a whole E step
            lifted = cov[0] < factor * bound[0]
            cov[0] = max(cov[0], factor * bound[0])
        elif k > 1:
            memcpy(vectors, cov, k * k * sizeof(double))
            memcpy(metric, bound, k * k * sizeof(double))
            dsygv(&kind, "V", "U", &k, vectors, &k, metric, &k, values, &self.work[0], &size, &info)
            self.lapack_failures += info != 0
            for c in range(k if info == 0 else 0):
                if values[c] < factor:
                    lifted = True
                    for a in range(k):
                        metric[a] = 0
                        for b in range(k):
                            metric[a] += bound[a * k + b] * vectors[c * k + b]
                    for a in range(k):
                        for b in range(k):
                            cov[a * k + b] += (factor - values[c]) * metric[a] * metric[b]
        return lifted

    cdef void constrain(self, double* theta) noexcept nogil:
        cdef Py_ssize_t j
        cdef double ratio, others = 0
        cdef double* part
        if self.free:
            self.raise_to(theta + self.cov, &self.least_cov[0], 1)
            theta[SCALE] = max(theta[SCALE], TINY)
        for j in range(1, self.parts):
            part = theta + j * self.length
            part[WEIGHT] = max(part[WEIGHT], TINY)
            others += part[WEIGHT]
            if self.kinds[j] == CLOUD:
                part[SCALE] = max(part[SCALE], theta[SCALE])
                self.raise_to(part + self.cov, theta + self.cov, 1)
            elif self.kinds[j] == REMOTE_CLOUD:
                part[SCALE] = max(part[SCALE], REMOTE_FLOOR)
                self.raise_to(part + self.cov, &self.identity[0], REMOTE_FLOOR)
                if self.free:
                    self.raise_to(part + self.cov, &self.least_cov[0], 1)
            else:
                part[SCALE] = theta[SCALE]
                memcpy(part + self.cov, theta + self.cov, self.k * self.k * sizeof(double))
            # chi2(p) with noncentrality (ratio - 1) p has mean ratio p and variance 2 (2 ratio - 1) p.
            ratio = max(part[SCALE] / theta[SCALE], 1.0)
            part[SHAPE] = max(min(part[SHAPE], ratio * ratio / (2 * ratio - 1)), 1.0)
        theta[WEIGHT] = max(theta[WEIGHT], TINY)
        theta[WEIGHT] = max(theta[WEIGHT] / (theta[WEIGHT] + others), self.least_weight)
        for j in range(1, self.parts):
            theta[j * self.length + WEIGHT] *= max(1 - theta[WEIGHT], TINY) / others

    cdef void maximise(self, double* theta, double* out) noexcept nogil:
        """The M step. A cloud that presses on the majority's cov or scale pools its shortfall with the copies."""
        cdef Py_ssize_t j, a, b, k = self.k
        cdef double total = 0, cov_mass = 0, scale_mass = 0, scale_sum = 0, mass, value
        cdef double* part
        cdef double* stats
        cdef double* pooled = &self.small[3, 0]
        cdef double* lifted = &self.small[4, 0]
        memcpy(out, theta, self.parts * self.length * sizeof(double))
        memset(pooled, 0, k * k * sizeof(double))
        for j in range(self.parts):
            total += self.stats[j, WEIGHT]
        for j in range(self.parts):
            part, stats = out + j * self.length, &self.stats[j, 0]
            mass = stats[WEIGHT]
            part[WEIGHT] = mass / total
            if mass < TINY and j:
                continue
            mass = max(mass, TINY)
            for a in range(k):
                part[MEAN + a] = stats[MEAN + a] / mass
                for b in range(a + 1):
                    value = stats[self.cov + a * k + b] - stats[MEAN + a] * part[MEAN + b]
                    if self.kinds[j] != COPY:
                        part[self.cov + a * k + b] = part[self.cov + b * k + a] = value / mass
                    else:
                        pooled[a * k + b] += value
            if self.kinds[j] != COPY and self.p:
                part[SCALE] = max(stats[SCALE] / (self.p * mass), TINY)
                part[SHAPE] = 2 * gamma_shape(log(self.p * part[SCALE]) - stats[SHAPE] / mass) / self.p
            if not self.free:
                continue
            if self.kinds[j] == COPY or (self.kinds[j] == CLOUD and part[SCALE] < theta[SCALE]):
                scale_mass += mass
                scale_sum += stats[SCALE]
            if self.kinds[j] == COPY:
                cov_mass += mass
            elif self.kinds[j] == CLOUD:
                memcpy(lifted, part + self.cov, k * k * sizeof(double))
                if self.raise_to(lifted, theta + self.cov, 1):
                    cov_mass += mass
                    for a in range(k * k):
                        pooled[a] += mass * (theta[self.cov + a] + part[self.cov + a] - lifted[a])
        if self.free:
            if self.p:
                out[SCALE] = scale_sum / (self.p * scale_mass)
            for a in range(k):
                for b in range(a + 1):
                    out[self.cov + a * k + b] = out[self.cov + b * k + a] = pooled[a * k + b] / cov_mass
        self.constrain(out)

    cdef double step(self, double* theta, double* out) noexcept nogil:
        """One EM step from theta to out. Returns the log-likelihood at theta."""
        cdef double value = self.expect(theta)
        self.maximise(theta, out)
        return value

    cdef double stride(self, double* start, double* first, double* second) noexcept nogil:
        """|first difference| / |second difference| of three iterates: 1 / (1 - rate) for a geometric sequence.

        Entries are weighted roughly by their information, so that small parts do not set the pace.
        """
        cdef Py_ssize_t i
        cdef double change = 0, bend = 0, weight
        for i in range(self.parts * self.length):
            weight = second[i - i % self.length]
            if i % self.length == WEIGHT:
                weight = 1 / weight
            change += weight * (first[i] - start[i]) ** 2
            bend += weight * (second[i] - 2 * first[i] + start[i]) ** 2
        return sqrt(change / bend) if change > bend > 0 else 1

    def fit(self, parameters, double least_weight, bint free, least_cov, double tolerance, Py_ssize_t max_steps):
        """Climb from ``parameters``. Returns (parameters, log-likelihood, the majority's share, steps, converged).

        Each cycle takes two EM steps, jumps along them (SQUAREM), and takes a third. A jump that loses
        likelihood is undone. The fit has converged when two cycles in a row gain less than ``tolerance``.
        """
        cdef double[:, ::1] current_array = self.checked_copy(parameters), best_array = self.checked_copy(parameters)
        cdef Py_ssize_t i, size = self.parts * self.length, steps = 0, calm = 0, unchecked = 0
        cdef double[:, ::1] iterates = np.empty((3, size))
        cdef double* current = &current_array[0, 0]
        cdef double* first = &iterates[0, 0]
        cdef double* second = &iterates[1, 0]
        cdef double* jump = &iterates[2, 0]
        cdef double value, stride = 1, cap = STRIDE_GROWTH, best = -INFINITY, to_beat = -INFINITY, share = 0
        if self.parts > self.work.shape[0] or least_cov.shape != (self.k, self.k):
            raise ValueError("too many parts, or a bound of the wrong shape")
        self.least_weight, self.free, self.least_cov = least_weight, free, np.append(least_cov, 0.0)
        with nogil:
            self.constrain(current)
            while True:
                value = self.step(current, first)
                steps += 1
                if stride > 1 and not value >= to_beat:
                    memcpy(current, second, size * sizeof(double))
                    cap, stride = max(1, stride / STRIDE_GROWTH), 1
                    continue
                calm = 0 if value - best >= tolerance else calm + 1
                if value > best:
                    best, share = value, self.stats[0, WEIGHT]
                    memcpy(&best_array[0, 0], current, size * sizeof(double))
                if calm == 2 or steps >= max_steps:
                    break
                to_beat = self.step(first, second)
                stride = self.stride(current, first, second)
                if stride >= cap:
                    stride, cap = cap, cap * STRIDE_GROWTH
                for i in range(size):
                    jump[i] = current[i] + stride * (
                        2 * (first[i] - current[i]) + stride * (second[i] - 2 * first[i] + current[i]))
                self.constrain(jump)
                self.step(jump, current)
                steps += 2
                unchecked += 3 * self.n
                if unchecked > POINTS_BETWEEN_SIGNAL_CHECKS:
                    unchecked = 0
                    with gil:
                        PyErr_CheckSignals()
        return np.asarray(best_array), best, share / np.sum(self.count), steps, calm == 2

    def posteriors(self, parameters):
        """(count * P(part | point) as a (parts, n) array, each point's log density less the common terms)."""
        cdef double[:, ::1] theta = self.checked_copy(parameters)
        masses, log_densities = np.empty((self.parts, self.n)), np.empty(self.n)
        cdef double[:, ::1] out = masses
        cdef double[::1] logs = log_densities
        cdef Py_ssize_t j, size, start = 0
        with nogil:
            self.prepare(&theta[0, 0])
            while start < self.n:
                self.assign(&theta[0, 0], start)
                size = min(TILE_ROWS, self.n - start)
                memcpy(&logs[start], &self.spare[0, 0], size * sizeof(double))
                for j in range(self.parts):
                    memcpy(&out[j, start], &self.posterior[j, 0], size * sizeof(double))
                start += TILE_ROWS
        return masses, log_densities
