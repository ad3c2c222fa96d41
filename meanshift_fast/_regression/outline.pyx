"""What each predictor says by itself: its place and width, from where it is remote, and its ranks."""

from libc.math cimport INFINITY, fabs, pow

from meanshift_fast._native.simd cimport LANES, Memory, active, zeros

import numpy as np

cdef enum:
    PIECES = 8  # of the piecewise linear function that stands for the ranks

cdef double MOST = 1e300  # keeps differences finite


def outline(const double[:, :] values, double remote):
    """For each column: (its median; the median distance of the other values from it; the distance beyond which a value
    is remote; the knots of its ranks, evenly spaced among its distinct values)."""
    cdef Py_ssize_t n = values.shape[0]
    cdef Py_ssize_t d = values.shape[1]
    if n == 0:
        raise ValueError("there are no rows to describe")
    cdef double[:, ::1] found = np.empty((3, d))
    cdef double[:, ::1] knots = np.empty((d, PIECES + 1))
    cdef Memory memory = zeros(n + LANES)
    cdef double* ordered = memory.doubles
    cdef Py_ssize_t i, j
    with nogil:
        for j in range(d):
            for i in range(n):
                ordered[i] = min(max(values[i, j], -MOST), MOST)
            active().sort(ordered, n)
            found[0, j] = ordered[n // 2]
            walk_outwards(ordered, n, remote, &found[1, j], &found[2, j])
            place_knots(ordered, n, found[2, j], &knots[j, 0])
    return (*found.base, knots.base)


cdef void walk_outwards(const double* ordered, Py_ssize_t n, double remote, double* width,
                        double* reach) noexcept nogil:
    """From the median, until most rows and half of the distinct values are passed, and the next is remote from them.

    Few distinct values say little of a range, so the factor on that of k of them is remote^(k / (k - 1)).
    """
    cdef double median = ordered[n // 2]
    cdef Py_ssize_t low = n // 2
    cdef Py_ssize_t high = n // 2
    cdef Py_ssize_t distinct = 1
    cdef Py_ssize_t passed = 1
    cdef Py_ssize_t i, tied
    cdef double below, above, distance, span
    for i in range(1, n):
        distinct += ordered[i] != ordered[i - 1]
    while low > 0 and ordered[low - 1] == median:
        low -= 1
    while high < n - 1 and ordered[high + 1] == median:
        high += 1
    tied = high - low + 1
    width[0] = 0
    reach[0] = INFINITY
    while True:
        below = INFINITY
        above = INFINITY
        if low > 0:
            below = median - ordered[low - 1]
        if high < n - 1:
            above = ordered[high + 1] - median
        distance = min(below, above)
        span = ordered[high] - ordered[low]
        if distance > remote * span > 0 and 2 * (high - low + 1) > n and 2 * passed >= distinct:
            reach[0] = span * pow(remote, passed / (passed - 1.0))
            if distance >= reach[0]:
                return
        if distance == INFINITY:
            return
        if 2 * (high - low + 1 - tied) <= n - tied:
            width[0] = distance
        if below < above:
            low -= 1
            passed += ordered[low] != ordered[low + 1]
        else:
            high += 1
            passed += ordered[high] != ordered[high - 1]


cdef void place_knots(double* ordered, Py_ssize_t n, double reach, double* knots) noexcept nogil:
    """The values are used up."""
    cdef double median = ordered[n // 2]
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i, k
    cdef double place
    for i in range(n):
        if fabs(ordered[i] - median) <= reach and (count == 0 or ordered[i] != ordered[count - 1]):
            ordered[count] = ordered[i]
            count += 1
    for k in range(PIECES + 1):
        place = k * (count - 1.0) / PIECES
        i = <Py_ssize_t> place
        knots[k] = ordered[i] + (place - i) * (ordered[min(i + 1, count - 1)] - ordered[i])


def ranks(const double[:, :] values, const double[:, ::1] knots):
    """Columns by rows. They rise from zero at the first knot to one at the last, equally from each to the next."""
    cdef Py_ssize_t n = values.shape[0]
    if knots.shape[0] != values.shape[1] or knots.shape[1] != PIECES + 1:
        raise ValueError("the knots do not fit the values")
    cdef double[:, ::1] found = np.zeros((knots.shape[0], n))
    cdef Memory memory = zeros(n)
    cdef double* column = memory.doubles
    cdef Py_ssize_t i, j, k
    with nogil:
        for j in range(knots.shape[0] * (n > 0)):
            for i in range(n):
                column[i] = values[i, j]
            for k in range(PIECES):
                add_piece(column, n, knots[j, k], knots[j, k + 1], &found[j, 0])
    return found.base


cdef void add_piece(const double* values, Py_ssize_t n, double low, double high, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if high - low < 1 / MOST:
        return
    cdef double slope = 1 / (high - low) / PIECES
    for i in range(n):
        out[i] += (min(max(values[i], low), high) - low) * slope
