"""The one finder of steps: whether sorted values come in levels, as counts and readings do, and how far apart."""

from libc.math cimport INFINITY, fabs, log10, pow, rint

from meanshift_fast._univariate.halves cimport count_within

cdef double ROUNDING = 1e-3  # of a step, in single precision
cdef double MOST = 1e300  # a length whose small multiples are finite


cdef double step_of(const double* x, Py_ssize_t size, Py_ssize_t half, const Half* found, bint may_be_coded,
                    const Settings* settings) noexcept nogil:
    """Or zero. ``may_be_coded`` says that any two values are levels, as they are in a column of a table."""
    cdef double step = own_step(x, size, half, found, may_be_coded, settings)
    if may_be_coded and 0 < step < 1 and are_codes(x, size, settings):
        return 1
    return step


cdef double own_step(const double* x, Py_ssize_t size, Py_ssize_t half, const Half* found, bint may_be_coded,
                     const Settings* settings) noexcept nogil:
    cdef double level = found.middle
    cdef double blur = settings.level_blur
    if found.length == 0:
        return step_from_majority(x, size, level, may_be_coded, settings)
    if 2 * found.ties >= half:
        return found.joining
    if fabs(level - rint(level)) < blur and (found.length < 2 * blur or fabs(found.joining - 1) < 2 * blur):
        return three_levels(x, size, rint(level), 1, blur)
    return 0


cdef bint are_codes(const double* x, Py_ssize_t size, const Settings* settings) noexcept nogil:
    """Whether most values are whole numbers, and not just one of them. A shifted copy's levels lie between those."""
    cdef Py_ssize_t run = 0
    cdef Py_ssize_t top = 0
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i
    for i in range(size):
        run = run + 1 if i and x[i] == x[i - 1] else 1
        if x[i] == rint(x[i]):
            count += 1
            top = max(top, run)
    return 2 * count > size and count - top > settings.other_codes * count


cdef double step_from_majority(const double* x, Py_ssize_t size, double level, bint may_be_coded,
                               const Settings* settings) noexcept nogil:
    """A majority on one level needs proof that its neighbour is another level, and no outlier."""
    cdef double step = distance_from_pile(x, size, level, 0, size)
    if not is_last_digit(step):  # which counts however rare it is, as the ones of sparse counts do
        step = distance_from_pile(x, size, level, settings.pile_quantile, settings.nearer_levels)
    if not 0 < step < MOST:
        return 0
    if may_be_coded or is_last_digit(step) or three_levels(x, size, level, step, ROUNDING * step):
        return step
    return 0


cdef double distance_from_pile(const double* x, Py_ssize_t size, double pile, double share,
                               Py_ssize_t most_distinct) noexcept nogil:
    """That of the other values from which this share of them, or so many distinct ones, lie nearer. Zero if there are
    none."""
    cdef Py_ssize_t _, above = count_within(x, size, -INFINITY, pile)
    cdef Py_ssize_t below = above - 1 - count_within(x, size, pile, pile)
    cdef Py_ssize_t others = below + 1 + size - above, distinct = 0
    cdef double last, distance = 0
    for _ in range(min(<Py_ssize_t> (share * others) + 1, others)):
        last = distance
        if above == size or (below >= 0 and pile - x[below] < x[above] - pile):
            distance = pile - x[below]
            below -= 1
        else:
            distance = x[above] - pile
            above += 1
        distinct += distance > last
        if distinct > most_distinct:
            break
    return distance


cdef bint is_last_digit(double step) noexcept nogil:
    """Whether it is 1, 0.1, 0.01 and so on."""
    if step == 1 or not 0 < step < 1 + ROUNDING:
        return step == 1
    return fabs(step * pow(10, -rint(log10(step))) - 1) < ROUNDING


cdef bint three_levels(const double* x, Py_ssize_t size, double level, double step, double blur) noexcept nogil:
    """Whether the level is one of three that are evenly spaced, with fewer values between levels than on the others."""
    cdef Py_ssize_t[5] held
    cdef Py_ssize_t others = 0
    cdef int k
    for k in range(5):
        held[k] = count_within(x, size, level + (k - 2) * step - blur, level + (k - 2) * step + blur)
        others += held[k] * (k != 2)
    if count_within(x, size, level - 2.5 * step, level + 2.5 * step) - held[2] > 2 * others:
        return False
    return held[0] * held[1] + held[1] * held[3] + held[3] * held[4] > 0
