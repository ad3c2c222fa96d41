"""What each predictor says by itself: its place and width, from where it is remote, its ranks, and its ends."""

from libc.math cimport INFINITY, erfc, fabs, log, pow, sqrt
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport LANES, Memory, active, zeros

import numpy as np

cdef enum:
    PIECES = 8  # of the piecewise linear function that stands for the ranks
    LONE_ROWS = 2  # more can be a level of the design, such as its highest dose
    MOST_CODES = 3  # more distinct values are measurements, and no codes for what is missing

cdef enum:
    MEDIAN, WIDTH, REACH, FARTHEST, FIGURES

cdef double MOST = 1e300  # keeps differences finite


def outline(const double[:, ::1] columns, double remote, double remote_code, Py_ssize_t some):
    """For each column: (its median; the median distance of the other values from it; the distance beyond which a value
    is remote; that of the farthest; the knots of its ranks, at evenly spaced normal scores of its distinct values).

    The values come in random order. The first ``some`` and the two extremes stand for them all, unless they are mostly
    tied or some are remote.
    """
    cdef Py_ssize_t d = columns.shape[0]
    cdef Py_ssize_t n = columns.shape[1]
    if n == 0 or some < 1:
        raise ValueError("there are no rows to describe")
    cdef double[:, ::1] found = np.empty((d, FIGURES))
    cdef double[:, ::1] knots = np.empty((d, PIECES + 1))
    cdef Memory memory = zeros(n + LANES)
    cdef double* ordered = memory.doubles
    cdef Py_ssize_t j, count
    cdef double middle
    cdef bint is_tied
    with nogil:
        for j in range(d):
            count = sort_some(&columns[j, 0], n, some, ordered)
            walk_outwards(ordered, count, remote, remote_code, &found[j, 0])
            middle = ordered[count // 2]
            is_tied = ordered[count // 4] == middle or ordered[3 * count // 4] == middle
            if count < n and (is_tied or found[j, <int> FARTHEST] > found[j, <int> REACH]):
                count = sort_some(&columns[j, 0], n, n, ordered)
                walk_outwards(ordered, count, remote, remote_code, &found[j, 0])
            place_knots(ordered, count, found[j, <int> REACH], &knots[j, 0])
    return (*found.base.T.copy(), knots.base)


cdef Py_ssize_t sort_some(const double* values, Py_ssize_t n, Py_ssize_t some, double* ordered) noexcept nogil:
    """The first ones, and the extremes of the others. Returns their number."""
    cdef Py_ssize_t count = n
    cdef Py_ssize_t i
    cdef double low = INFINITY
    cdef double high = -INFINITY
    memcpy(ordered, values, min(n, some + 2) * sizeof(double))
    if n > some + 2:
        for i in range(some, n):
            low = min(low, values[i])
            high = max(high, values[i])
        ordered[some] = low
        ordered[some + 1] = high
        count = some + 2
    for i in range(count):
        ordered[i] = min(max(ordered[i], -MOST), MOST)
    active().sort(ordered, count)
    return count


cdef void walk_outwards(const double* ordered, Py_ssize_t n, double remote, double remote_code,
                        double* found) noexcept nogil:
    """From the median, until most rows and half of the distinct values are passed, and the next is remote from them.

    Few values say little of a range, so the factor on that of k of them is remote^((k + 2) / (k - 1)). Against lone
    rows all values count in k, and otherwise only distinct ones.
    """
    cdef double median = ordered[n // 2]
    cdef Py_ssize_t low = n // 2
    cdef Py_ssize_t high = n // 2
    cdef Py_ssize_t distinct = 1
    cdef Py_ssize_t passed = 1
    cdef Py_ssize_t i, tied, witnesses
    cdef double below, above, distance, span, factor
    for i in range(1, n):
        distinct += ordered[i] != ordered[i - 1]
    while low > 0 and ordered[low - 1] == median:
        low -= 1
    while high < n - 1 and ordered[high + 1] == median:
        high += 1
    tied = high - low + 1
    found[<int> MEDIAN] = median
    found[<int> FARTHEST] = max(median - ordered[0], ordered[n - 1] - median)
    found[<int> WIDTH] = 0
    found[<int> REACH] = INFINITY
    while True:
        below = INFINITY
        above = INFINITY
        if low > 0:
            below = median - ordered[low - 1]
        if high < n - 1:
            above = ordered[high + 1] - median
        distance = min(below, above)
        span = ordered[high] - ordered[low]
        factor = remote
        if distinct - passed <= MOST_CODES:
            factor = remote_code
        if distance > factor * span > 0 and 2 * (high - low + 1) > n and 2 * passed >= distinct:
            witnesses = passed
            if n - (high - low + 1) <= LONE_ROWS:
                witnesses = high - low + 1
            found[<int> REACH] = span * pow(factor, (witnesses + 2) / (witnesses - 1.0))
            if distance >= found[<int> REACH]:
                return
        if distance == INFINITY:
            return
        if 2 * (high - low + 1 - tied) <= n - tied:
            found[<int> WIDTH] = distance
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
    cdef double end = sqrt(max(2 * log(count) - 2, 0.5))  # about the largest of so many normal scores
    for k in range(PIECES + 1):
        place = normal_share(end * (2.0 * k / PIECES - 1)) - normal_share(-end)
        place = min(place / (1 - 2 * normal_share(-end)), 1.0) * (count - 1)
        i = <Py_ssize_t> place
        knots[k] = ordered[i] + (place - i) * (ordered[min(i + 1, count - 1)] - ordered[i])


cdef inline double normal_share(double score) noexcept nogil:
    return erfc(-score / sqrt(2)) / 2


def ranks(const double[:, :] values, const double[:, ::1] knots):
    """Two rows for each column of values. Its rank rises from -1/2 at the first knot to 1/2 at the last, equally from
    each to the next. The second row is the rank's size."""
    cdef Py_ssize_t n = values.shape[0]
    cdef Py_ssize_t d = values.shape[1]
    if knots.shape[0] != d or knots.shape[1] != PIECES + 1:
        raise ValueError("the knots do not fit the values")
    cdef double[:, :, ::1] found = np.empty((d, 2, n))
    cdef double* rank
    cdef double* column
    cdef Py_ssize_t i, j, k
    with nogil:
        for j in range(d * (n > 0)):
            rank = &found[j, 0, 0]
            column = &found[j, 1, 0]
            for i in range(n):
                column[i] = values[i, j]
                rank[i] = -0.5
            for k in range(PIECES):
                add_piece(column, n, knots[j, k], knots[j, k + 1], rank)
            for i in range(n):
                column[i] = fabs(rank[i])
    return found.base.reshape(2 * d, n)


cdef void add_piece(const double* values, Py_ssize_t n, double low, double high, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if high - low < 1 / MOST:
        return
    cdef double slope = 1 / (high - low) / PIECES
    for i in range(n):
        out[i] += (min(max(values[i], low), high) - low) * slope


def beyond_the_kept(const double[:, ::1] columns, const unsigned char[:, ::1] aside, const unsigned char[:, ::1] kept):
    """For each row of the masks: how many values were set aside beyond all that are kept, at the worst end of any
    column."""
    cdef Py_ssize_t n = columns.shape[1]
    if not (aside.shape[0] == kept.shape[0] and aside.shape[1] == kept.shape[1] == n > 0):
        raise ValueError("the masks do not fit the columns")
    cdef double[::1] counts = np.zeros(aside.shape[0])
    cdef Py_ssize_t j, k
    with nogil:
        for k in range(aside.shape[0]):
            for j in range(columns.shape[0]):
                counts[k] = max(counts[k], at_worse_end(&columns[j, 0], &aside[k, 0], &kept[k, 0], n))
    return counts.base


cdef double at_worse_end(const double* values, const unsigned char* aside, const unsigned char* kept,
                         Py_ssize_t n) noexcept nogil:
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef Py_ssize_t below = 0
    cdef Py_ssize_t above = 0
    cdef Py_ssize_t i
    for i in range(n):
        if not low <= values[i] <= high and kept[i]:  # the first is rare, and so well predicted
            low = min(low, values[i])
            high = max(high, values[i])
    for i in range(n):
        below += aside[i] & (values[i] < low)
        above += aside[i] & (values[i] > high)
    return max(below, above)
