"""Maximum likelihood for a mixture of shifted Gaussians, by extrapolated EM.

A copy shares all but its weight and mean with the majority. A cloud's cov and scale are at least the majority's, and
a remote cloud's at least REMOTE_FLOOR. A cloud's shape runs from 1, for Gaussian shifts, to that of a noncentral
chi-square, for shifts all of one length. Sufficient statistics have the layout of the parameters.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.dense cimport MOST_ORDER, eigen, exceeds, inner, invert_root
from meanshift_fast._kernels.mixture_parts cimport CAPACITY, CLOUD, COPY, MEAN, REMOTE_CLOUD, SCALE, SHAPE, WEIGHT
from meanshift_fast._kernels.simd cimport active, padded, zeros

import numpy as np

cdef enum:
    # A tile's rows: a part's squared distance, then what is summed for its statistics, in their order; last the count.
    DISTANCE = 0
    ONES = 1
    RESIDUAL = 2
    LOG_RESIDUAL = 3
    Y = 4
    POINTS_BETWEEN_SIGNAL_CHECKS = 200000  # some milliseconds of work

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
    """The likelihood of fixed points. It holds the memory for one mixture at a time."""

    def __init__(self, y, residual, count, double p):
        self.math = active()
        self.y, self.residual, self.count, self.p = y, residual, count, p
        cdef Py_ssize_t i, k = self.y.shape[0]
        self.k, self.n, self.cov, self.length = k, self.y.shape[1], MEAN + k, MEAN + k + k * k
        if not self.n == self.residual.shape[0] == self.count.shape[0] or k > MOST_ORDER:
            raise ValueError("the arrays do not fit each other or the kernel")
        self.log_gamma_of_half_p = log_gamma(p / 2) if p else 0
        self.memory = zeros((3 * k + Y + 3 + CAPACITY) * TILE_ROWS + CAPACITY * (k * k + k + Y + 5 * self.length))
        self.tile = self.memory.doubles
        self.shared = self.tile + (Y + k + 1) * TILE_ROWS
        self.own = self.shared + k * TILE_ROWS
        self.log_density = self.own + k * TILE_ROWS
        self.pooled_mass = self.log_density + TILE_ROWS
        self.posterior = self.pooled_mass + TILE_ROWS
        self.whiteners = self.posterior + CAPACITY * TILE_ROWS
        self.centres = self.whiteners + CAPACITY * k * k
        self.factors = self.centres + CAPACITY * k
        self.stats = self.factors + CAPACITY * Y
        self.iterates = self.stats + CAPACITY * self.length
        for i in range(TILE_ROWS):
            self.tile[ONES * TILE_ROWS + i] = 1
        for i in range(k):
            self.identity[i * k + i] = 1

    cdef int take(self, Parts parts) except -1:
        if parts is None or parts.k != self.k:
            raise ValueError("the parameters do not fit the points")
        self.parts, self.kinds = parts.size, parts.kinds
        if self.logs is None and self.p and parts.clouds():
            self.logs = zeros(self.residual.shape[0])
            self.log_residual = self.logs.doubles
            with nogil:
                self.take_logs()
        return 0

    cdef void take_logs(self) noexcept nogil:
        """Of the residuals as they are now. Without a cloud they have no part in the likelihood."""
        cdef Py_ssize_t i
        for i in range(self.n if self.log_residual else 0):
            self.log_residual[i] = log(max(self.residual[i], DBL_EPSILON))

    cdef void prepare(self, double* theta) noexcept nogil:
        """Less common terms, a log density is linear in a squared distance, the residual and its log."""
        cdef Py_ssize_t j, a, k = self.k
        cdef double* part
        cdef double* whitener
        cdef double* factors
        cdef double constant = 0, shared = 0, half_dof
        for j in range(self.parts):
            part, whitener, factors = theta + j * self.length, self.whiteners, self.factors + j * Y
            if j and self.kinds[j] == COPY:
                constant = shared
            else:
                whitener += j * k * k
                constant = -invert_root(part + self.cov, k, whitener)
                half_dof = part[SHAPE] * self.p / 2
                if self.p:  # the gamma density's constant, over that of chi2(p)
                    constant -= half_dof * log(part[SCALE] / part[SHAPE]) + (half_dof - self.p / 2) * log(2)
                    constant += self.log_gamma_of_half_p - log_gamma(half_dof) if part[SHAPE] != 1 else 0
                shared = shared if j else constant
            factors[DISTANCE], factors[ONES] = -0.5, constant + log(part[WEIGHT])
            factors[RESIDUAL], factors[LOG_RESIDUAL] = -0.5 * part[SHAPE] / part[SCALE], (part[SHAPE] - 1) * self.p / 2
            for a in range(k):
                self.centres[j * k + a] = inner(whitener + a * k, part + MEAN, a + 1)

    cdef void whiten(self, Py_ssize_t j, Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.k):
            self.math.combine(self.tile + Y * TILE_ROWS, TILE_ROWS, a + 1, self.whiteners + (j * self.k + a) * self.k,
                              0, width, out + a * TILE_ROWS)

    cdef void load(self, const double* values, Py_ssize_t size, Py_ssize_t row) noexcept nogil:
        memcpy(self.tile + row * TILE_ROWS, values, size * sizeof(double))
        if size < TILE_ROWS:
            memset(self.tile + row * TILE_ROWS + size, 0, (padded(size) - size) * sizeof(double))

    cdef Py_ssize_t assign(self, Py_ssize_t start) noexcept nogil:
        """Load a tile, and fill in count * P(part | point) and the log density. Returns the tile's width."""
        cdef Py_ssize_t j, k = self.k, size = min(TILE_ROWS, self.n - start), width = padded(size)
        cdef double* whitened
        for j in range(k):
            self.load(&self.y[j, start], size, Y + j)
        self.load(&self.residual[start], size, RESIDUAL)
        if self.log_residual:
            self.load(self.log_residual + start, size, LOG_RESIDUAL)
        self.load(&self.count[start], size, Y + k)
        self.whiten(0, width, self.shared)
        for j in range(self.parts):
            whitened = self.shared
            if self.kinds[j] != COPY:
                whitened = self.own
                self.whiten(j, width, whitened)
            self.math.squared_distance(whitened, TILE_ROWS, k, self.centres + j * k, width, self.tile)
            self.math.combine(self.tile, TILE_ROWS, Y, self.factors + j * Y, 0, width, self.posterior + j * TILE_ROWS)
        self.math.softmax(self.posterior, TILE_ROWS, self.parts, self.tile + (Y + k) * TILE_ROWS, width,
                          self.log_density)
        return width

    cdef void add_moment(self, double* mass, Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t a
        cdef const double* y = self.tile + Y * TILE_ROWS
        for a in range(self.k):
            self.math.multiply(mass, y + a * TILE_ROWS, width, self.own + a * TILE_ROWS)
        if self.k == 1:
            out[0] += self.math.dot(self.own, y, width)
        else:
            self.math.add_products(self.own, self.k, y, self.k, True, TILE_ROWS, width, out)

    cdef double expect(self, double* theta) noexcept nogil:
        """The log-likelihood. Fills stats, with the second moments of all copies pooled in the majority's row."""
        cdef Py_ssize_t j, width, start = 0
        cdef double total = 0
        cdef double[CAPACITY] is_copy
        cdef double[CAPACITY * (MEAN + MOST_ORDER)] sums
        self.prepare(theta)
        memset(self.stats, 0, self.parts * self.length * sizeof(double))
        memset(sums, 0, self.parts * self.cov * sizeof(double))
        while start < self.n:
            width = self.assign(start)
            total += self.math.dot(self.log_density, self.tile + (Y + self.k) * TILE_ROWS, width)
            self.math.add_products(self.posterior, self.parts, self.tile + ONES * TILE_ROWS, self.cov, False,
                                   TILE_ROWS, width, sums)
            for j in range(self.parts):
                is_copy[j] = self.kinds[j] == COPY
                if not is_copy[j]:
                    self.add_moment(self.posterior + j * TILE_ROWS, width, self.stats + j * self.length + self.cov)
            if self.bounds.free:
                self.math.combine(self.posterior, TILE_ROWS, self.parts, is_copy, 0, width, self.pooled_mass)
                self.add_moment(self.pooled_mass, width, self.stats + self.cov)
            start += TILE_ROWS
        for j in range(self.parts):
            memcpy(self.stats + j * self.length, sums + j * self.cov, self.cov * sizeof(double))
        return total

    cdef bint raise_to(self, double* cov, const double* bound, double factor) noexcept nogil:
        """Make cov >= factor * bound by lifting its eigenvalues relative to bound. True if any was lifted.

        With Z' bound Z = I and Z' cov Z = diag(e), the lift is the sum of (factor - e)+ (bound z)(bound z)'.
        """
        cdef Py_ssize_t a, b, c, k = self.k
        cdef double[MOST_ENTRIES] vectors
        cdef double[MOST_ORDER] values, image
        cdef bint lifted = False
        if k == 1:  # the usual case, where LAPACK's overhead would exceed a whole E step
            lifted = cov[0] < factor * bound[0]
            cov[0] = max(cov[0], factor * bound[0])
        elif not exceeds(cov, bound, factor, k):
            memcpy(vectors, cov, k * k * sizeof(double))
            if not eigen(vectors, bound, k, values):
                self.lapack_failures += 1
                return False
            for c in range(k):
                if values[c] < factor:
                    lifted = True
                    for a in range(k):
                        image[a] = inner(bound + a * k, vectors + c * k, k)
                    for a in range(k):
                        for b in range(k):
                            cov[a * k + b] += (factor - values[c]) * image[a] * image[b]
        return lifted

    cdef void constrain(self, double* theta) noexcept nogil:
        cdef Py_ssize_t j
        cdef double ratio, others = 0
        cdef double* part
        if self.bounds.free:
            self.raise_to(theta + self.cov, self.bounds.least_cov, 1)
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
                self.raise_to(part + self.cov, self.identity, REMOTE_FLOOR)
                if self.bounds.free:
                    self.raise_to(part + self.cov, self.bounds.least_cov, 1)
            else:
                part[SCALE] = theta[SCALE]
                memcpy(part + self.cov, theta + self.cov, self.k * self.k * sizeof(double))
            # chi2(p) with noncentrality (ratio - 1) p has mean ratio p and variance 2 (2 ratio - 1) p.
            ratio = max(part[SCALE] / theta[SCALE], 1.0)
            part[SHAPE] = max(min(part[SHAPE], ratio * ratio / (2 * ratio - 1)), 1.0)
        theta[WEIGHT] = max(theta[WEIGHT], TINY)
        theta[WEIGHT] = max(theta[WEIGHT] / (theta[WEIGHT] + others), self.bounds.least_weight)
        for j in range(1, self.parts):
            theta[j * self.length + WEIGHT] *= max(1 - theta[WEIGHT], TINY) / others

    cdef void maximise(self, double* theta, double* out) noexcept nogil:
        """The M step. A cloud that presses on the majority's cov or scale pools its shortfall with the copies."""
        cdef Py_ssize_t j, a, b, k = self.k
        cdef double total = 0, cov_mass = 0, scale_mass = 0, scale_sum = 0, mass, value
        cdef double* part
        cdef double* stats
        cdef double[MOST_ENTRIES] pooled, lifted
        memcpy(out, theta, self.parts * self.length * sizeof(double))
        memset(pooled, 0, k * k * sizeof(double))
        for j in range(self.parts):
            total += self.stats[j * self.length + WEIGHT]
        for j in range(self.parts):
            part, stats = out + j * self.length, self.stats + j * self.length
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
            if not self.bounds.free:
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
        if self.bounds.free:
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
        cdef Py_ssize_t i, j, row
        cdef double change = 0, bend = 0, weight
        for j in range(self.parts):
            row = j * self.length
            for i in range(row, row + self.length):
                weight = 1 / second[row + WEIGHT] if i == row + WEIGHT else second[row + WEIGHT]
                change += weight * (first[i] - start[i]) ** 2
                bend += weight * (second[i] - 2 * first[i] + start[i]) ** 2
        return sqrt(change / bend) if change > bend > 0 else 1

    cdef Py_ssize_t climb(self, Parts parts, Effort effort) except -1:
        """Fit the parts in place. Returns the number of EM steps.

        Each cycle takes two EM steps, jumps along them (SQUAREM), and takes a third. A jump that loses
        likelihood is undone. The fit has converged when two cycles in a row gain less than the tolerance.
        """
        self.take(parts)
        cdef Py_ssize_t i, size = self.parts * self.length, steps = 0, calm = 0, unchecked = 0
        cdef double* current = self.iterates
        cdef double* first = current + size
        cdef double* second = first + size
        cdef double* jump = second + size
        cdef double value, stride = 1, cap = STRIDE_GROWTH, best = -INFINITY, to_beat = -INFINITY, share = 0
        memcpy(current, parts.theta, size * sizeof(double))
        with nogil:
            self.constrain(current)
            while True:
                value = self.step(current, first)
                steps += 1
                if stride > 1 and not value >= to_beat:
                    memcpy(current, second, size * sizeof(double))
                    cap, stride = max(1, stride / STRIDE_GROWTH), 1
                    continue
                calm = 0 if value - best >= effort.tolerance else calm + 1
                if value > best:
                    best, share = value, self.stats[WEIGHT]
                    memcpy(parts.theta, current, size * sizeof(double))
                if calm == 2 or steps >= effort.steps:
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
        parts.log_likelihood, parts.share, parts.converged = best, share / self.total, calm == 2
        return steps

    cpdef tuple posteriors(self, Parts parts):
        """(count * P(part | point) as a (parts, n) array, each point's log density less the common terms)."""
        self.take(parts)
        result = np.empty((self.parts + 1, self.n))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t j, size, start = 0
        with nogil:
            self.prepare(parts.theta)
            while start < self.n:
                self.assign(start)
                size = min(TILE_ROWS, self.n - start)
                memcpy(&out[self.parts, start], self.log_density, size * sizeof(double))
                for j in range(self.parts):
                    memcpy(&out[j, start], self.posterior + j * TILE_ROWS, size * sizeof(double))
                start += TILE_ROWS
        return result[:self.parts], result[self.parts]
