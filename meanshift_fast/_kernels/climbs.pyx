"""Climbs from many directions at once, on a sheet: to the least Gaussian one, and to the best splits in two."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.dense cimport inner, rank
from meanshift_fast._kernels.sheet cimport LD, ROWS, Sheet, scratch_for
from meanshift_fast._kernels.simd cimport Memory, active, zeros

import numpy as np

cdef enum:
    MOST_NODES = 256  # a node is one byte
    MOST_STARTS = 128
    POLISHING_STEPS = 3  # for the last direction standing

# Newton steps are capped at this angle, since far from a peak they are mostly noise.
cdef double LONGEST_STEP = 0.8
# Keeps a split's share, and the variance within its groups, above zero.
cdef double LEAST = 1e-3
cdef double TINY = 1e-300


@cython.final
cdef class Index:
    """The squared length of the mean of some features of a projection, which are tabulated on a grid about zero."""

    cdef Sheet sheet
    cdef const double[:, ::1] features, slopes
    cdef double step, n
    cdef Py_ssize_t every
    cdef Memory scratch, memory
    cdef uint8_t* nodes  # tiles by directions by rows
    cdef float* tables
    cdef double* shares

    def __init__(self, Sheet sheet not None, features, slopes, double step, Py_ssize_t every):
        # ``features`` and their ``slopes`` are features by nodes. One tile in ``every`` is used.
        self.sheet, self.features, self.slopes, self.step, self.every = sheet, features, slopes, step, every
        if features.shape != slopes.shape or not 0 < features.shape[1] <= MOST_NODES or min(every, sheet.n) < 1:
            raise ValueError("the tables or the sheet do not fit the kernel")

    cdef void reserve(self, Py_ssize_t q) except *:
        self.scratch = zeros(scratch_for(q, self.sheet.d))
        self.memory = zeros(q * (2 * MOST_NODES + (self.sheet.tiles // self.every + 1) * ROWS // sizeof(double)))
        self.shares = self.memory.doubles
        self.tables = <float*> (self.shares + q * MOST_NODES)
        self.nodes = <uint8_t*> (self.shares + 2 * q * MOST_NODES)

    cdef void measure(self, const double* directions, Py_ssize_t q, double* indices, double* curvatures) noexcept nogil:
        """With g the fitted log density ratio, the curvature is about E[g'(t)^2]. Leaves g' in the tables."""
        cdef Py_ssize_t t = 0, i, j, f, size = self.features.shape[1], d = self.sheet.d
        cdef float* along = <float*> self.scratch.doubles
        cdef int32_t* counts = <int32_t*> self.tables
        cdef uint8_t* nodes = self.nodes
        cdef double[MOST_NODES] table
        cdef double* shares
        cdef double coefficient
        active().narrow(directions, q * d, along + q * LD)
        memset(counts, 0, q * MOST_NODES * sizeof(int32_t))
        self.n = 0
        while t < self.sheet.tiles:
            active().transform_singles(along + q * LD, q, d, False, self.sheet.tile(t), LD, self.sheet.width(t), along)
            for j in range(q):
                active().nearest_nodes(along + j * LD, self.step, size, self.sheet.width(t), nodes)
                for i in range(self.sheet.size(t)):
                    counts[j * MOST_NODES + nodes[i]] += 1
                nodes += ROWS
            self.n += self.sheet.size(t)
            t += self.every
        for j in range(q):
            for i in range(size):
                self.shares[j * MOST_NODES + i] = counts[j * MOST_NODES + i] / self.n
        for j in range(q):
            shares, indices[j], curvatures[j] = self.shares + j * MOST_NODES, 0, 0
            memset(table, 0, size * sizeof(double))
            for f in range(self.features.shape[0]):
                coefficient = inner(shares, &self.features[f, 0], size)
                indices[j] += coefficient * coefficient
                for i in range(size):
                    table[i] += coefficient * self.slopes[f, i]
            for i in range(size):
                curvatures[j] += shares[i] * table[i] * table[i]
                table[i] /= self.n
            active().narrow(table, size, self.tables + j * MOST_NODES)

    cdef void gradients(self, Py_ssize_t q, double* out) noexcept nogil:
        """E[g'(t) u] for the directions last measured."""
        cdef Py_ssize_t t = 0, i, j, width
        cdef float* pulls = <float*> self.scratch.doubles
        cdef const uint8_t* nodes = self.nodes
        memset(out, 0, q * self.sheet.d * sizeof(double))
        while t < self.sheet.tiles:
            width = self.sheet.width(t)
            for j in range(q):
                for i in range(width):
                    pulls[j * LD + i] = self.tables[j * MOST_NODES + nodes[i]]
                nodes += ROWS
            active().add_products_singles(pulls, q, self.sheet.tile(t), self.sheet.d, False, LD, width, out)
            t += self.every

    def at(self, const double[:, ::1] directions):
        """(the index, its curvature and its gradient) for each unit direction."""
        cdef Py_ssize_t q = directions.shape[0]
        if directions.shape[1] != self.sheet.d or q == 0:
            raise ValueError("the directions do not fit the sheet")
        cdef double[:, ::1] out = np.empty((2, q)), gradients = np.empty((q, self.sheet.d))
        self.reserve(q)
        self.measure(&directions[0, 0], q, &out[0, 0], &out[1, 0])
        self.gradients(q, &gradients[0, 0])
        return *np.asarray(out), np.asarray(gradients)

    def climb(self, const double[:, :] starts, Py_ssize_t steps_per_halving):
        """The best direction reached by Newton steps from the starts, and its index. The weaker half drops out in turn.
        """
        cdef Py_ssize_t q = starts.shape[0], d = self.sheet.d, i, j, turn, turns = POLISHING_STEPS
        if starts.shape[1] != d or not 0 < q <= MOST_STARTS or steps_per_halving < 1:
            raise ValueError("the starts do not fit the sheet")
        cdef Memory memory = zeros(4 * q * d)
        cdef double* best = memory.doubles
        cdef double* steps = best + q * d
        cdef double* trial = steps + q * d
        cdef double* gradient = trial + q * d
        cdef double[MOST_STARTS] reached, indices, curvatures
        cdef Py_ssize_t[MOST_STARTS] order
        self.reserve(q)
        for j in range(q):
            reached[j] = 0
            for i in range(d):
                trial[j * d + i] = starts[j, i]
        j = 1
        while j < q:
            j, turns = 2 * j, turns + steps_per_halving
        for turn in range(1, turns + 1):
            PyErr_CheckSignals()
            with nogil:
                for j in range(q):
                    normalise(trial + j * d, d)
                self.measure(trial, q, indices, curvatures)
                if turn < turns:
                    self.gradients(q, gradient)
                for j in range(q):
                    if inner(trial + j * d, trial + j * d, d) and (indices[j] > reached[j] or turn == 1):
                        reached[j] = indices[j]
                        memcpy(best + j * d, trial + j * d, d * sizeof(double))
                        newton_step(best + j * d, gradient + j * d, curvatures[j], d, steps + j * d)
                    else:
                        for i in range(d):
                            steps[j * d + i] /= 2
                if turn % steps_per_halving == 0 or turn == turns:
                    rank(reached, q, order)
                    q = (q + 1) // 2
                    reorder(best, d, order, q, gradient)
                    reorder(steps, d, order, q, gradient)
                    reorder(reached, 1, order, q, indices)
                for i in range(q * d):
                    trial[i] = best[i] + steps[i]
        result = np.empty(d)
        cdef double[::1] direction = result
        memcpy(&direction[0], best, d * sizeof(double))
        return result, reached[0]


cdef void normalise(double* vector, Py_ssize_t d) noexcept nogil:
    cdef double length = max(sqrt(inner(vector, vector, d)), TINY)
    cdef Py_ssize_t i
    for i in range(d):
        vector[i] /= length


cdef void newton_step(const double* place, const double* gradient, double curvature, Py_ssize_t d,
                      double* step) noexcept nogil:
    """Along the sphere."""
    cdef double outwards = inner(gradient, place, d)
    cdef Py_ssize_t i
    for i in range(d):
        step[i] = gradient[i] - outwards * place[i]
    curvature = max(curvature, sqrt(inner(step, step, d)) / LONGEST_STEP) + TINY
    for i in range(d):
        step[i] /= curvature


cdef void reorder(double* rows, Py_ssize_t d, const Py_ssize_t* order, Py_ssize_t q, double* spare) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(q):
        memcpy(spare + j * d, rows + order[j] * d, d * sizeof(double))
    memcpy(rows, spare, q * d * sizeof(double))


@cython.final
cdef class Splits:
    """EM for two groups with one covariance, on whitened rows whose shares sum to one.

    For rows with mean zero and covariance I, groups with shares 1 - s and s whose means differ by g have covariance
    I - s (1 - s) g g'. So the discriminant is along g itself, and a step is two thin matrix products.
    """

    cdef Sheet sheet
    cdef const double[::1] center

    def __init__(self, u, const double[::1] shares, identity):
        # ``identity`` is the whitening that leaves u as it is.
        if not shares.shape[0] == len(u) > 0:
            raise ValueError("the shares do not fit the rows")
        self.sheet, self.center = Sheet(len(u), u.shape[1] + 1), np.asarray(shares) @ u
        self.sheet.fill(u, identity, 0)
        self.sheet.put(0, self.sheet.d - 1, &shares[0], self.sheet.n)

    def shares(self, const double[:, ::1] slopes):
        """What each group with the log odds slopes . u claims."""
        cdef Py_ssize_t q = slopes.shape[0], k = self.sheet.d - 1
        if slopes.shape[1] != k or q == 0:
            raise ValueError("the splits do not fit the rows")
        cdef Memory scratch = zeros(scratch_for(q, k)), memory = zeros(q * (k + 1))
        cdef double[:, ::1] totals = np.empty((q, 2))
        with nogil:
            self.sheet.claim(&slopes[0, 0], memory.doubles, q, scratch.doubles, memory.doubles + q, &totals[0, 0], NULL)
        return np.asarray(totals)[:, 0]

    def climb(self, first_slopes, first_offsets, Py_ssize_t steps):
        """The log odds slopes . u + offsets after so many steps, and each split's gain in log-likelihood for a row."""
        cdef double[:, ::1] slopes = np.array(first_slopes, float, order="C")
        cdef double[::1] offsets = np.array(first_offsets, float), gains = np.zeros(len(first_offsets))
        cdef Py_ssize_t q = slopes.shape[0], k = self.sheet.d - 1, step, i, j
        if slopes.shape[1] != k or not offsets.shape[0] == q > 0:
            raise ValueError("the splits do not fit the rows")
        cdef Memory scratch = zeros(scratch_for(q, k)), memory = zeros(q * (k + 2))
        cdef double* totals = memory.doubles + q * k
        cdef double* sums
        cdef double share, variance, between, within
        for step in range(steps):
            PyErr_CheckSignals()
            with nogil:
                self.sheet.claim(&slopes[0, 0], &offsets[0], q, scratch.doubles, memory.doubles, totals,
                                 &gains[0] if step == steps - 1 else NULL)
                for j in range(q):
                    sums, share = memory.doubles + j * k, min(max(totals[2 * j], LEAST), 1 - LEAST)
                    for i in range(k):
                        sums[i] -= totals[2 * j] * self.center[i]
                    variance = share * (1 - share)
                    between = inner(sums, sums, k) / variance
                    within = max(1 - between, LEAST)
                    for i in range(k):
                        slopes[j, i] = sums[i] / (variance * within)
                    offsets[j] = log(share / (1 - share)) - between / (variance * within) * (0.5 - share)
                    offsets[j] -= inner(&slopes[j, 0], &self.center[0], k)
                    gains[j] += share * log(share) + (1 - share) * log(1 - share) - log(within) / 2
        return np.asarray(slopes), np.asarray(offsets), np.asarray(gains)
