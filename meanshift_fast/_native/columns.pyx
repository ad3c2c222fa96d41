"""Kernels on the values of single features: the best cut of sorted values, and their shape."""

from libc.math cimport log

import numpy as np

cdef enum:
    STRATA = 24  # cuts tried in each row, each at the widest gap among its ranks
    WINSOR = 50  # one value in so many is pulled in at each end, so that a few wild ones cannot make a cut

cdef double TINY = 1e-300
cdef double MOST = 1e50  # keeps fourth powers finite


def best_cuts(const double[:, ::1] ordered, const double[::1] floors, const double[::1] unimodal):
    """For each row of sorted values, (the gain of its best cut in two, the place of that cut).

    The gain is the log of ``unimodal[i]``, the share of one group's variance that stays within the two sides of a
    cut before rank i, over that share for these values. ``floors`` are added to each row's variances.
    """
    cdef Py_ssize_t j, i, rank, stratum, q = ordered.shape[0], n = ordered.shape[1], trimmed = n // WINSOR + 1
    if floors.shape[0] != q or unimodal.shape[0] != n:
        raise ValueError("the floors or the shares do not fit the values")
    cdef double[:, ::1] out = np.zeros((2, q))
    cdef double[::1] sums = np.empty(n + 1)
    cdef Py_ssize_t ranks = n - 2 * trimmed - 1
    cdef const double* x
    cdef double value, squares, total, between, ratio, best
    with nogil:
        for j in range(q if ranks > 0 else 0):
            x, sums[0], squares, best = &ordered[j, 0], 0, 0, 1
            for i in range(n):
                value = min(max(x[i], x[trimmed]), x[n - 1 - trimmed]) - x[n // 2]
                sums[i + 1] = sums[i] + value
                squares = squares + value * value
            total = squares - sums[n] * sums[n] / n + n * floors[j]
            for stratum in range(STRATA):
                rank = trimmed + 1 + ranks * stratum // STRATA
                for i in range(rank, trimmed + 1 + ranks * (stratum + 1) // STRATA):
                    if x[i] - x[i - 1] > x[rank] - x[rank - 1]:
                        rank = i
                between = (sums[rank] - sums[n] * rank / n) ** 2 * n / rank / (n - rank)
                ratio = unimodal[rank] * total / max(total - between, 1e-12 * total + TINY)
                if ratio > best and x[rank] > x[rank - 1]:
                    best = ratio
                    out[1, j] = (x[rank - 1] + x[rank]) / 2
            out[0, j] = log(best)
    return np.asarray(out[0]), np.asarray(out[1])


def departures(const double[:, ::1] values):
    """For each row, its squared skewness and kurtosis in a Gaussian's standard errors; zero without spread."""
    cdef Py_ssize_t i, j
    result = np.zeros(values.shape[0])
    cdef double[::1] out = result
    cdef double origin, mean, z, second, third, fourth, n = values.shape[1]
    cdef double skewness_variance = 6 * (n - 2) / ((n + 1) * (n + 3)), usual_kurtosis = 3 - 6 / (n + 1)
    cdef double kurtosis_variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) * (n + 1) * (n + 3) * (n + 5))
    with nogil:
        for j in range(values.shape[0] if n > 3 else 0):
            origin = min(max(values[j, 0], -MOST), MOST)
            mean = 0
            second = 0
            third = 0
            fourth = 0
            for i in range(values.shape[1]):  # about one of the values, which loses at most the digits of n squared
                z = min(max(values[j, i], -MOST), MOST) - origin
                mean = mean + z
                second = second + z * z
                third = third + z * z * z
                fourth = fourth + z * z * (z * z)
            mean = mean / n
            second = second / n
            third = third / n
            fourth = fourth / n
            fourth -= mean * (4 * third - mean * (6 * second - 3 * mean * mean))
            third -= mean * (3 * second - 2 * mean * mean)
            second -= mean * mean
            if second > 1 / MOST:
                out[j] = (third * third / (second * second * second) / skewness_variance
                          + (fourth / (second * second) - usual_kurtosis) ** 2 / kurtosis_variance)
    return result
