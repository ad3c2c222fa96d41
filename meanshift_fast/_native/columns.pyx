"""Kernels on the values of single features: the best cut of sorted values, and their place, spread and shape."""

from libc.math cimport INFINITY, NAN, fabs, log, rint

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
                sums[i + 1], squares = sums[i] + value, squares + value * value
            total = squares - sums[n] * sums[n] / n + n * floors[j]
            for stratum in range(STRATA):
                rank = trimmed + 1 + ranks * stratum // STRATA
                for i in range(rank, trimmed + 1 + ranks * (stratum + 1) // STRATA):
                    if x[i] - x[i - 1] > x[rank] - x[rank - 1]:
                        rank = i
                between = (sums[rank] - sums[n] * rank / n) ** 2 * n / rank / (n - rank)
                ratio = unimodal[rank] * total / max(total - between, 1e-12 * total + TINY)
                if ratio > best and x[rank] > x[rank - 1]:
                    best, out[1, j] = ratio, (x[rank - 1] + x[rank]) / 2
            out[0, j] = log(best)
    return np.asarray(out[0]), np.asarray(out[1])


cdef inline bint is_whole(double half) noexcept nogil:
    return 2 * half == rint(2 * half)


cdef double least_gap(const double* halves, Py_ssize_t n, double least_run, bint only_whole,
                      double majority) noexcept nogil:
    """A whole number next to the ``majority`` is a level however rare it is, as in sparse counts."""
    cdef double last = -INFINITY, gap = INFINITY
    cdef Py_ssize_t i, run = 0
    for i in range(n):
        run += 1
        if i < n - 1 and halves[i + 1] == halves[i]:
            continue
        if (run >= least_run or fabs(halves[i] - majority) == 0.5) and (not only_whole or is_whole(halves[i])):
            last, gap = halves[i], min(gap, halves[i] - last)
        run = 0
    return gap


def describe_sorted(const double[:, ::1] halves, double common):
    """For each row of sorted values, all halved so that nothing overflows, and with missing ones last: the whole
    values' median; and the halves' upper median distance from it, ties with a neighbour, number, step, and number off
    the median. The step is the least gap between levels that are ``common`` times as frequent as the second. If most
    values are whole numbers only those count, since the levels of their shifted copies lie in between."""
    cdef Py_ssize_t i, j, low, high, n, majority, run, top, second, ties, wholes
    result = np.zeros((6, halves.shape[0]))
    cdef double[:, ::1] out = result
    cdef const double* x
    cdef double middle, step
    with nogil:
        for j in range(halves.shape[0]):
            n = halves.shape[1]
            while n and not halves[j, n - 1] < INFINITY:
                n -= 1
            if n == 0:
                continue
            x, majority, ties = &halves[j, 0], n // 2 + 1, 0
            out[0, j], out[3, j], out[5, j] = x[(n - 1) // 2] + x[n // 2], n, n
            # The nearest majority is a run. It moves up for as long as that swaps a further value for a nearer one.
            middle, low, high = out[0, j] / 2, 0, n - majority
            while low < high:
                i = (low + high) // 2
                low, high = (i + 1, high) if middle - x[i] > x[i + majority] - middle else (low, i)
            out[1, j] = max(fabs(middle - x[low]), fabs(x[low + majority - 1] - middle))
            run = top = second = wholes = 0
            for i in range(n):
                run, out[5, j] = run + 1, out[5, j] - (x[i] == middle)
                if i == n - 1 or x[i + 1] != x[i]:
                    wholes += run if run > 1 and is_whole(x[i]) else 0
                    top, second, ties, run = max(top, run), max(second, min(top, run)), ties + run - 1, 0
            step = INFINITY
            if 2 * wholes > n:
                step = least_gap(x, n, common * second, True, middle if 2 * top > n else NAN)
            if ties and step == INFINITY:
                step = least_gap(x, n, common * second, False, NAN)
            out[2, j], out[4, j] = ties, step if step < INFINITY else 0
    return result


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
            origin, mean, second, third, fourth = min(max(values[j, 0], -MOST), MOST), 0, 0, 0, 0
            for i in range(values.shape[1]):  # about one of the values, which loses at most the digits of n squared
                z = min(max(values[j, i], -MOST), MOST) - origin
                mean, second, third, fourth = mean + z, second + z * z, third + z * z * z, fourth + z * z * (z * z)
            mean, second, third, fourth = mean / n, second / n, third / n, fourth / n
            fourth -= mean * (4 * third - mean * (6 * second - 3 * mean * mean))
            third -= mean * (3 * second - 2 * mean * mean)
            second -= mean * mean
            if second > 1 / MOST:
                out[j] = (third * third / (second * second * second) / skewness_variance
                          + (fourth / (second * second) - usual_kurtosis) ** 2 / kurtosis_variance)
    return result
