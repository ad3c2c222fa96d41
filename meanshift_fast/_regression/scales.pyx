"""The noise's scale as a function of the predictors: log s = slopes . ranks, with two ranks for each.

A row of size z, in units of its scale, has the bounded score z² / (z² + (2 median z)²). The slopes are found by
Fisher scoring, one at a time. Each is drawn to zero as far as chance explains it, so equal noise gets a constant scale.
"""

cimport cython
from libc.math cimport fabs, log, sqrt

from meanshift_fast._native.simd cimport CACHE_LINE, active, padded, zeros

# The mean score's derivative by the log of the noise, for a Gaussian. For no noise is it twice this, so steps converge.
cdef double SCORE_SLOPE = 0.29
cdef double NO_INFORMATION = 1e-9  # the rounding in a constant rank
cdef double MOST_LOG = 30  # keeps the scale of rows without noise positive
MOST_LOG_SCALE = MOST_LOG


@cython.final
cdef class ScaleModel:
    """From ranks by rows, which have a mean of zero."""

    def __init__(self, const double[:, ::1] ranks):
        cdef Py_ssize_t i, j
        self.d = ranks.shape[0]
        self.n = ranks.shape[1]
        self.ld = padded(self.n) + CACHE_LINE
        self.memory = zeros((self.d + 1) * self.ld + self.d)
        self.ranks = self.memory.doubles
        self.scores = self.ranks + self.d * self.ld
        self.squares = self.scores + self.ld
        with nogil:
            for j in range(self.d):
                for i in range(self.n):
                    self.ranks[j * self.ld + i] = ranks[j, i]
                self.squares[j] = active().dot(self.ranks + j * self.ld, self.ranks + j * self.ld, padded(self.n))

    cdef double improve(self, const double* sizes, const double* weights, double typical, const Settings* settings,
                        double* slopes, double* scales) noexcept nogil:
        """Move the slope that matters most, and with it the scales. The sizes are in units of those, and their median
        is ``typical``. Returns the root mean square of the move in the log scales."""
        cdef Py_ssize_t size = padded(self.n)
        cdef double* scores = self.scores
        cdef double inverse = 1 / (2 * typical)
        cdef double total = 0
        cdef Py_ssize_t i, j
        for i in range(self.n):
            total += weights[i]
        if total <= 1:
            return 0
        for i in range(self.n):
            scores[i] = 1 - 1 / (1 + (sizes[i] * inverse) * (sizes[i] * inverse))
        cdef double mean = active().dot(scores, weights, size) / total
        for i in range(self.n):
            scores[i] = weights[i] * (scores[i] - mean)
        cdef double variance = active().dot(scores, scores, size) / total
        cdef double demand = (settings.scale_evidence + 2 * log(max(self.d, 1))) * variance / SCORE_SLOPE ** 2

        cdef double information, free, drawn, move
        cdef double most = 0
        cdef double new_slope = 0
        cdef Py_ssize_t chosen = -1
        for j in range(self.d):
            information = self.squares[j] * total / self.n
            if information < NO_INFORMATION:
                continue
            free = slopes[j] + active().dot(scores, self.ranks + j * self.ld, size) / (SCORE_SLOPE * information)
            drawn = 0
            if free * free * information > demand:
                drawn = free * (1 - (demand / (free * free * information)) ** 2)
            move = fabs(drawn - slopes[j]) * sqrt(information / total)
            if move > most:
                most = move
                chosen = j
                new_slope = drawn
        if most <= settings.settled_scale:
            return 0
        slopes[chosen] = new_slope
        active().combine(self.ranks, self.ld, self.d, slopes, 0, size, scales)
        for i in range(self.n):
            scales[i] = min(max(scales[i], -MOST_LOG), MOST_LOG)
        active().decay(scales, -1, 0, -MOST_LOG, MOST_LOG, size, scales)
        return most
