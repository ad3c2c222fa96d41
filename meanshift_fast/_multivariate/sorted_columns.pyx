"""What the sorted cells of each column say: their median, spread, levels and fence."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport LANES, Memory, zeros
from meanshift_fast._univariate.fence cimport Fence, exact_fence, sampled_fence, sure_step
from meanshift_fast._univariate.fit cimport Fitter
from meanshift_fast._univariate.halves cimport Half, Pile, count_within, thinned_half
from meanshift_fast._univariate.rules cimport Settings
from meanshift_fast._univariate.steps cimport distance_from_pile, step_of

import numpy as np

cdef enum:
    MEDIAN, DISTANCE, STEP, OFF_MEDIAN, TIES, COUNT, IS_SPARSE, FENCE_LOW, FENCE_HIGH, FENCE_DISTANCE, FIELDS

cdef double SPARSE_STEPS = 3  # values that typically lie further from a majority are no levels of it
cdef double STRAYS = 0.02  # a smaller share of such values is just outliers


def describe_sorted(const double[:, ::1] ordered, Fitter fitter not None, double margin, bint keeps_piles):
    """For each row of sorted values, with missing ones last: the median; the distance within which a majority lies; the
    step; the share off the median; the number tied with a neighbour; the number present; whether a majority
    is one value and the others are no levels of it; and the fence's bounds on
    the median and on that distance or the step. If these are a sample, the bounds have a margin of so many standard
    errors."""
    result = np.zeros((FIELDS, ordered.shape[0]))
    cdef double[:, ::1] out = result
    cdef Memory work = zeros(2 * (ordered.shape[1] + LANES))
    cdef const double* x
    cdef Py_ssize_t i, j, n, ties
    cdef Fence fence
    cdef double typical
    cdef const Settings* settings = &fitter.queue.settings
    with nogil:
        for j in range(ordered.shape[0]):
            n = ordered.shape[1]
            while n and not ordered[j, n - 1] < INFINITY:
                n -= 1
            if n == 0:
                continue
            x = &ordered[j, 0]
            ties = 0
            for i in range(n - 1):
                ties += x[i + 1] == x[i]
            out[TIES, j] = ties
            out[COUNT, j] = n
            fence = exact_fence(x, n)
            out[MEDIAN, j] = fence.low
            out[DISTANCE, j] = fence.distance
            if ties:
                out[STEP, j] = column_step(x, n, keeps_piles, settings, work.doubles)
                out[OFF_MEDIAN, j] = 1 - count_within(x, n, fence.low, fence.low) / <double> n
            if fence.distance == 0:
                typical = distance_from_pile(x, n, fence.low, 0.5, n)
                out[IS_SPARSE, j] = typical > SPARSE_STEPS * out[STEP, j] and out[OFF_MEDIAN, j] > STRAYS
            if margin:
                fence = sampled_fence(x, n, margin)
                fence.is_exact = out[OFF_MEDIAN, j] < (1 - margin / sqrt(n)) / 2 and fence.low == fence.high and ties
            out[FENCE_LOW, j] = fence.low
            out[FENCE_HIGH, j] = fence.high
            out[FENCE_DISTANCE, j] = max(fence.distance, sure_step(&fence, out[STEP, j]))
    return result


cdef double column_step(const double* ordered, Py_ssize_t n, bint keeps_piles, const Settings* settings,
                        double* x) noexcept nogil:
    """A pile that is data is one level, and the other values another. ``x`` has room for the values twice."""
    cdef Py_ssize_t size = n, half = n // 2 + 1
    cdef Pile pile
    memcpy(x, ordered, n * sizeof(double))
    cdef Half found = thinned_half(x, &size, &half, settings, x + n + LANES, &pile)
    cdef double step = step_of(x, size, half, &found, True, settings)
    if found.length == 0:
        pile.value = found.middle
    if keeps_piles and (found.length == 0 or pile.value == 0):
        return max(step, distance_from_pile(ordered, n, pile.value, settings.pile_quantile, n))
    return step
