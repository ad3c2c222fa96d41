"""The fence: an answer stays within a fixed number of median distances from the median. docs/method.md has the proof.

Long slices are not sorted for it. A sample bounds both statistics, four counts of all values check those bounds, and
only an answer that they cannot clear needs the exact ones.
"""

from libc.math cimport INFINITY, NAN, sqrt

from meanshift_fast._native.simd cimport active
from meanshift_fast._univariate.steps cimport is_last_digit

cdef double JUST_SHORT = 0.99  # of the distance to a value, so that its ties are not counted as within it


cdef Fence exact_fence(const double* x, Py_ssize_t size) noexcept nogil:
    """From all values, sorted."""
    cdef double median = x[size // 2]
    if x[(size - 1) // 2] < median:
        median = x[(size - 1) // 2] / 2 + median / 2
    return Fence(median, median, distance_to_hold(x, size, median, median, size // 2 + 1), True)


cdef Fence sampled_fence(const double* x, Py_ssize_t size, double margin) noexcept nogil:
    """From a sorted sample, whose ranks are taken to be off by at most so many standard errors."""
    cdef Py_ssize_t rank = max(<Py_ssize_t> ((size - margin * sqrt(size)) / 2), 0)
    cdef double low = x[rank], high = x[size - 1 - rank]
    return Fence(low, high, JUST_SHORT * distance_to_hold(x, size, low, high, rank + 1), False)


cdef double distance_to_hold(const double* x, Py_ssize_t size, double low, double high,
                             Py_ssize_t count) noexcept nogil:
    """The least distance from the stretch within which so many of the sorted values lie."""
    cdef Py_ssize_t first
    cdef double distance = INFINITY
    for first in range(size - count + 1):
        distance = min(distance, max(low - x[first], x[first + count - 1] - high))
    return max(distance, 0.0)


cdef void count_beyond(const Fence* fence, const double* values, Py_ssize_t n, double* counts) noexcept nogil:
    """Adds to the counts that `check` reads."""
    cdef double[BOUNDS] bounds = [fence.low - fence.distance, fence.low, fence.high, fence.high + fence.distance]
    active().count_beyond(values, n, bounds, counts)


cdef void check(Fence* fence, const double* counts, double n) noexcept nogil:
    """A sampled fence keeps only the claims that the counts of all n values bear out."""
    if fence.low == fence.high and 2 * (counts[1] + counts[2]) < n:  # most values are equal
        fence[0] = Fence(fence.low, fence.low, 0, True)
        return
    if 2 * (counts[0] + counts[3]) < n:
        fence.distance = 0
    if 2 * max(counts[1], counts[2]) >= n:
        fence.low = -INFINITY


cdef double sure_step(const Fence* fence, double step) noexcept nogil:
    """Outliers on levels of their own can set the step. It counts only as a last digit, or if most values are equal."""
    if is_last_digit(step) or (fence.is_exact and fence.distance == 0):
        return step
    return 0


cdef double within(const Fence* fence, double answer, double least_distance, const Settings* settings) noexcept nogil:
    """The nearest place to the answer that the fence allows. NaN if only the exact fence could tell."""
    cdef double reach = settings.fence * max(fence.distance, least_distance)
    if fence.high - reach <= answer <= fence.low + reach:
        return answer
    if not fence.is_exact:
        return NAN
    return fence.low + reach if answer > fence.low else fence.high - reach
