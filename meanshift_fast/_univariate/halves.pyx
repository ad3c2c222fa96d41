"""The shortest half of sorted values, without the excess of a pile."""

from libc.math cimport NAN
from libc.string cimport memmove

from meanshift_fast._native.simd cimport active
from meanshift_fast._univariate.rules cimport ramp

cdef double MOST = 1e300  # a length whose small multiples are finite


cdef Py_ssize_t count_within(const double* x, Py_ssize_t size, double low, double high) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(size):
        count += (x[i] >= low) & (x[i] <= high)
    return count


cdef Half thinned_half(double* x, Py_ssize_t* size, Py_ssize_t* half, const Settings* settings, double* scratch,
                       Pile* pile) noexcept nogil:
    """A pile says nothing of the spread, so its excess is taken out of the values, the size and the half. It keeps its
    votes: it stays whole if the rest have their shortest half elsewhere, or across a gap that is longer than the half
    with the pile. The scratch is as long as the values."""
    cdef Py_ssize_t end = 0
    cdef Py_ssize_t excess = find_pile(x, size[0], half[0], settings, pile, &end)
    cdef Half whole = shortest_half(x, size[0], half[0], settings, scratch)
    if excess == 0:
        return whole
    cdef Py_ssize_t left = size[0] - excess
    cdef Py_ssize_t half_left = max((half[0] - 1) * left // size[0], left // 2) + 1
    memmove(x + end - excess, x + end, (size[0] - end) * sizeof(double))
    cdef Half rest = shortest_half(x, left, half_left, settings, scratch)
    cdef bint overlaps = rest.low <= whole.low + whole.length and whole.low <= rest.low + rest.length
    if overlaps and rest.joining <= whole.length:
        size[0] = left
        half[0] = half_left
        return rest
    memmove(x + end, x + end - excess, (size[0] - end) * sizeof(double))
    cdef Py_ssize_t i
    for i in range(end - excess, end):
        x[i] = pile.value
    pile.padding = 0
    return whole


cdef Py_ssize_t find_pile(const double* x, Py_ssize_t size, Py_ssize_t half, const Settings* settings, Pile* pile,
                          Py_ssize_t* end) noexcept nogil:
    """The excess of the most frequent value, unless that is a majority; and the index after its last."""
    cdef Py_ssize_t i, run = 0, top = 0, second = 0, distinct = 0
    for i in range(size):
        run += 1
        if i < size - 1 and x[i + 1] == x[i]:
            continue
        second = max(second, min(run, top))
        if run > top:
            top = run
            end[0] = i + 1
        run = 0
        distinct += 1
    cdef Py_ssize_t excess = top - <Py_ssize_t> min(settings.pile_ratio * second, <double> top)
    pile[0] = Pile(NAN, 0)
    if top >= half or excess == 0:
        return 0
    pile.value = x[end[0] - 1]
    pile.padding = ramp(<double> top / second, settings.padding_ratio) * (distinct > settings.padding_distinct)
    return excess


cdef Half shortest_half(const double* x, Py_ssize_t size, Py_ssize_t half, const Settings* settings,
                        double* scratch) noexcept nogil:
    cdef Half found
    cdef Py_ssize_t i, first = active().shortest_run(x, size, half, settings.shortness_power, &found.center)
    found.length = min(x[first + half - 1] - x[first], MOST)
    found.low = x[first]
    found.middle = x[first + half // 2]
    found.ties = 0
    for i in range(first, first + half - 1):
        found.ties += x[i + 1] == x[i]
    found.joining = min(least_joining(x, size, half, scratch), MOST)
    return found


cdef double least_joining(const double* x, Py_ssize_t size, Py_ssize_t half, double* lower) noexcept nogil:
    """The least, over the runs of so many values, of their widest gap. Every run holds the middle of the values.

    ``lower`` gets the widest gap from each run's start to the last run's start.
    """
    cdef Py_ssize_t i, last = size - half
    cdef double gap = 0, least
    for i in range(last, 0, -1):
        lower[i] = gap
        gap = max(gap, x[i] - x[i - 1])
    least = gap
    gap = 0
    for i in range(last, half - 1):
        gap = max(gap, x[i + 1] - x[i])
    least = max(least, gap)
    for i in range(1, last + 1):
        gap = max(gap, x[i + half - 1] - x[i + half - 2])
        least = min(least, max(gap, lower[i]))
    return least
