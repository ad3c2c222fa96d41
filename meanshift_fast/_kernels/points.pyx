"""Rows reduced to points, with the sums that depend on a row's point taken while its tile is still in the cache."""

cimport cython
from libc.math cimport exp, fabs
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.dense cimport MOST_ENTRIES, MOST_ORDER
from meanshift_fast._kernels.mixture cimport TILE_ROWS, Likelihood
from meanshift_fast._kernels.mixture_parts cimport SCALE, Parts
from meanshift_fast._kernels.tiles cimport Tiles

import numpy as np


@cython.final
cdef class Reduction:
    """One pass over a block. A whitened row u with low <= |u|^2 <= high becomes y = basis @ u, the residual
    |u|^2 - |y|^2 in p dimensions, and a count of one; for any other row all are zero."""

    cdef Tiles tiles
    cdef const double[:, ::1] basis
    cdef const double[::1] lengths, pull, lean
    cdef double low, high, p, rate, offset, drift_center, drift_pull
    cdef Py_ssize_t k
    cdef bint has_lengths, leaves_out, has_drift
    cdef object tile
    cdef double* y
    cdef double* residual
    cdef double* inside
    cdef double* weights

    def __init__(self, block, whitening, basis, lengths, double low, double high, double p, leave_out):
        # ``lengths``, unless None, stand in for |u|^2. ``leave_out`` is None, or what the class of that name explains.
        self.tiles, self.basis, self.low, self.high, self.p = Tiles(block, whitening), basis, low, high, p
        self.k, self.has_lengths, self.leaves_out = len(basis), lengths is not None, leave_out is not None
        if self.has_lengths:
            self.lengths = lengths
        if self.leaves_out:
            self.rate, self.offset, self.pull, drift = leave_out.rate, leave_out.offset, leave_out.pull, leave_out.drift
            self.has_drift = drift is not None
            if self.has_drift:
                self.drift_center, self.drift_pull, self.lean = drift.center, drift.pull, drift.lean
        if (
            self.basis.shape[1] != self.tiles.rank or (self.has_lengths and self.lengths.shape[0] != self.tiles.n)
            or (self.leaves_out and self.pull.shape[0] + self.has_drift != self.k)
            or (self.has_drift and self.lean.shape[0] != self.k - 1)
        ):
            raise ValueError("the basis, the lengths or the pulls do not fit the block")
        self.tile = np.zeros((self.k + 3, self.tiles.ld))
        cdef double[:, ::1] rows = self.tile
        self.y, self.residual = &rows[0, 0], &rows[self.k, 0]
        self.inside, self.weights = &rows[self.k + 1, 0], &rows[self.k + 2, 0]

    cdef int advance(self) except -1 nogil:
        cdef Py_ssize_t i, j
        cdef double* residual = self.residual
        cdef double* inside = self.inside
        cdef double* y
        cdef double has_residual = self.p > 0  # otherwise the difference is only rounding
        if not self.tiles.advance():
            return False
        cdef Py_ssize_t width = self.tiles.width
        if self.has_lengths:
            self.tiles.fetch(&self.lengths[0], residual)
        else:
            self.tiles.norms(residual)
        self.tiles.math.indicate(residual, self.low, self.high, width, inside)
        for i in range(self.tiles.size, width):
            inside[i] = 0
        for i in range(width):
            residual[i] *= inside[i] * has_residual
        if self.k:
            self.tiles.transform(&self.basis[0, 0], self.k, self.tiles.rank, self.tiles.values, self.y)
        for j in range(self.k):
            y = self.y + j * self.tiles.ld
            for i in range(width):
                y[i] *= inside[i]
                residual[i] -= y[i] * y[i]
        for i in range(width):
            residual[i] = (residual[i] + fabs(residual[i])) / 2
        return True

    cdef void leave_out(self) noexcept nogil:
        cdef Py_ssize_t i, j, ld = self.tiles.ld, k = self.k - self.has_drift
        cdef double norm, weight, fair, inherited, unexplained
        cdef double* y
        for i in range(self.tiles.size if self.leaves_out else 0):
            y, norm, inherited = self.y + i, self.residual[i], 0
            for j in range(self.k):
                norm += y[j * ld] * y[j * ld]
            weight = exp(min(self.offset - self.rate * norm, 0.0))
            for j in range(k):
                fair = y[j * ld] / (1 + self.pull[j] * weight)
                inherited += self.lean[j] * (y[j * ld] - fair) if self.has_drift else 0
                y[j * ld] = fair
            if self.has_drift:
                unexplained = self.residual[i] + y[k * ld] * y[k * ld]
                y[k * ld] += inherited - self.drift_pull * (unexplained - self.drift_center) * unexplained
            for j in range(self.k):
                norm -= y[j * ld] * y[j * ld]
            self.residual[i] = max(norm, 0.0)

    cdef Likelihood likelihood(self, Parts parts):
        """Of whatever points the tile holds."""
        cdef Py_ssize_t k = self.k
        cdef Likelihood likelihood = Likelihood(self.tile[:k], self.tile[k], self.tile[k + 1], self.p)
        likelihood.take(parts)
        likelihood.prepare(parts.theta)
        return likelihood

    cdef void assign(self, Likelihood likelihood, Parts parts, double* chances) noexcept nogil:
        """Leave each row out, and fill a tile with count * P(part | point)."""
        cdef Py_ssize_t j, width, start = 0
        self.leave_out()
        if parts.size == 1:
            memcpy(chances, self.inside, self.tiles.width * sizeof(double))
            return
        likelihood.n = self.tiles.width
        likelihood.take_logs()
        while start < likelihood.n:
            width = likelihood.assign(start)
            for j in range(parts.size):
                memcpy(chances + j * self.tiles.ld + start, likelihood.posterior + j * TILE_ROWS,
                       width * sizeof(double))
            start += width

    def points(self, bint with_drift):
        """(y with a column for each row, the residuals, the counts); and, if asked, the sums of e u and of e^2
        residual, where e is the residual less p + 2, before any row is left out."""
        cdef Py_ssize_t i, j, ld = self.tiles.ld
        result, lean = np.empty((self.k + 2, self.tiles.n)), np.zeros(self.tiles.rank * with_drift)
        cdef double[:, ::1] out = result
        cdef double[::1] sums = lean
        cdef double noise = 0, center = self.p + 2
        cdef double* excess = self.weights
        with nogil:
            while self.advance():
                if with_drift:
                    for i in range(self.tiles.width):
                        excess[i] = (self.residual[i] - center) * self.inside[i]
                    self.tiles.add_products(excess, 1, &sums[0])
                    self.tiles.math.multiply(excess, excess, self.tiles.width, excess)
                    noise += self.tiles.math.dot(excess, self.residual, self.tiles.width)
                self.leave_out()
                for j in range(self.k + 2):
                    memcpy(&out[j, self.tiles.start], self.y + j * ld, self.tiles.size * sizeof(double))
        return (result[:self.k], result[self.k], result[self.k + 1]), lean, noise

    def majority_sums(self, Parts parts not None, bint second_order):
        """With w each row's probability of being in the majority: the sums of w, of w u and, if asked, of the lower
        triangle of w u u'."""
        cdef Py_ssize_t order = self.tiles.rank if second_order else 0
        first_sums, second_sums = np.zeros(self.tiles.rank), np.zeros((order, order))
        cdef double[::1] first = first_sums
        cdef double[:, ::1] second = second_sums
        cdef double* chances = self.tiles.buffer(parts.size)
        cdef double total = 0
        cdef Likelihood likelihood = self.likelihood(parts)
        with nogil:
            while self.advance():
                self.assign(likelihood, parts, chances)
                total += self.tiles.math.dot(chances, self.inside, self.tiles.width)
                self.tiles.add_products(chances, 1, &first[0])
                if second_order:
                    self.tiles.add_moment(chances, &second[0, 0])
        return total, first_sums, second_sums

    def regression_sums(self, Parts parts not None):
        """For the regressors r = (count, y, psi), the sums of the lower triangle of r r', and of r u'.

        psi is the gradient of a part's log density plus y / scale, averaged under the point's chances of each part.
        """
        cdef Py_ssize_t i, j, a, k = self.k, q = 2 * k + 1, ld = self.tiles.ld, width
        cdef double[MOST_ENTRIES] matrix
        cdef double[MOST_ORDER] offsets
        gram_sums, product_sums = np.zeros((q, q)), np.zeros((q, self.tiles.rank))
        cdef double[:, ::1] gram = gram_sums, products = product_sums
        cdef double* chances = self.tiles.buffer(parts.size)
        cdef double* regressors = self.tiles.buffer(q)
        cdef double* psi = regressors + (k + 1) * ld
        cdef double* own = self.weights
        cdef Likelihood likelihood = self.likelihood(parts)
        with nogil:
            while self.advance():
                width = self.tiles.width
                self.assign(likelihood, parts, chances)
                memcpy(regressors, self.inside, width * sizeof(double))
                memcpy(regressors + ld, self.y, k * ld * sizeof(double))
                memset(psi, 0, k * ld * sizeof(double))
                for j in range(parts.size):
                    parts.slope(j, matrix, offsets)
                    for a in range(k):
                        matrix[a * k + a] += 1 / parts.part(j)[SCALE]
                        self.tiles.math.combine(self.y, ld, k, &matrix[a * k], offsets[a], width, own)
                        for i in range(width):
                            psi[a * ld + i] += chances[j * ld + i] * own[i]
                self.tiles.math.add_products(regressors, q, regressors, q, True, ld, width, &gram[0, 0])
                self.tiles.add_products(regressors, q, &products[0, 0])
        return gram_sums, product_sums
