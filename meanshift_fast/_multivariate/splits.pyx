"""EM for a split into three groups along a direction, from many starts at once."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log, sqrt
from libc.string cimport memset

from meanshift_fast._native.sheet cimport LD, Sheet, scratch_for
from meanshift_fast._native.simd cimport Memory, active, zeros

import numpy as np

# Keeps a group's share, and the variance within the groups, above zero.
cdef double LEAST = 1e-3

cdef enum:
    # A split: the slope and the offset of the log odds of each outer group against the middle one, by the projection.
    ODDS = 4
    # What a step sums: for each outer group its share and first moment; the first two moments; log(1 + both odds).
    SUMS = 7


def climb(Sheet sheet not None, first_directions, first_odds, Py_ssize_t steps):
    """(unit directions, their splits, each split's gain in log-likelihood for a row) after so many steps.

    The rows are whitened, and their last value is a weight; these sum to one. Groups with one covariance whose means
    lie on a line then have that line as their discriminant, so a step is two thin matrix products.
    """
    cdef double[:, ::1] directions = np.array(first_directions, float, order="C")
    cdef double[:, ::1] odds = np.array(first_odds, float, order="C")
    cdef Py_ssize_t q = directions.shape[0], k = sheet.d - 1, step, j, t
    if directions.shape[1] != k or not odds.shape[0] == q > 0 or odds.shape[1] != ODDS or k < 1:
        raise ValueError("the splits do not fit the rows")
    cdef double[::1] gains = np.zeros(q)
    cdef Memory scratch = zeros(scratch_for(q, k)), memory = zeros(q * (k + SUMS + 3))
    cdef float* along = <float*> scratch.doubles
    cdef double* pulls = memory.doubles
    cdef double* sums = pulls + q * k
    cdef double* means = sums + q * SUMS  # of the lower, middle and upper group, less that of all rows
    for j in range(q):
        means[3 * j] = -1
        means[3 * j + 2] = 1
    for step in range(steps):
        PyErr_CheckSignals()
        with nogil:
            active().narrow(&directions[0, 0], q * k, along + q * LD)
            memset(pulls, 0, q * (k + SUMS) * sizeof(double))
            for t in range(sheet.tiles):
                active().transform_singles(along + q * LD, q, k, False, sheet.tile(t), LD, sheet.width(t), along)
                for j in range(q):
                    active().assign_three(along + j * LD, sheet.tile(t) + k * LD, sheet.width(t), &odds[j, 0],
                                          means + 3 * j, step == steps - 1, sums + j * SUMS)
                active().add_products_singles(along, LD, q, sheet.tile(t), LD, k, False, sheet.width(t), pulls)
            for j in range(q):
                gains[j] = update(sums + j * SUMS, &odds[j, 0], means + 3 * j)
                turn(pulls + j * k, k, &directions[j, 0])
    return np.asarray(directions), np.asarray(odds), np.asarray(gains)


cdef double update(const double* sums, double* odds, double* means) noexcept nogil:
    """The M-step. Returns the gain over one Gaussian: the expected log-likelihood plus the entropy."""
    cdef double[3] shares = [max(sums[0], LEAST), max(1 - sums[0] - sums[2], LEAST), max(sums[2], LEAST)]
    cdef double[3] moments = [sums[1], sums[4] - sums[1] - sums[3], sums[3]]
    cdef double center = sums[4], total = max(sums[5] - center * center, LEAST), within = total
    cdef double gain = sums[6] - odds[0] * sums[1] - odds[1] * sums[0] - odds[2] * sums[3] - odds[3] * sums[2]
    cdef int g
    for g in range(3):
        means[g] = moments[g] / shares[g] - center
        within -= shares[g] * means[g] * means[g]
        gain += shares[g] * log(shares[g])
    within = max(within, LEAST) + max(1 - total, 0.0)  # what the whitening added to the variance lies within the groups
    for g in range(0, 3, 2):
        odds[g] = (means[g] - means[1]) / within
        odds[g + 1] = log(shares[g] / shares[1]) - odds[g] * (center + (means[g] + means[1]) / 2)
    return gain - log(within / max(total, 1.0)) / 2


cdef void turn(const double* pull, Py_ssize_t k, double* direction) noexcept nogil:
    cdef double length = 0
    cdef Py_ssize_t i
    for i in range(k):
        length += pull[i] * pull[i]
    for i in range(k if length > 0 else 0):
        direction[i] = pull[i] / sqrt(length)
