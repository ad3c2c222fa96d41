"""The one finder of steps: whether sorted values come in levels, as counts and rounded readings do, and how far apart."""

from libc.math cimport INFINITY, fabs, log10, pow, rint

from meanshift_fast._univariate.halves cimport count_within

cdef double ROUNDING = 1e-3  # of a step, in single precision
cdef double MOST = 1e300  # a length whose small multiples are finite


cdef double step_of(const double* x, Py_ssize_t size, Py_ssize_t half, const Half* found, bint may_be_coded,
                    const Settings* settings) noexcept nogil:
    """Or zero. ``may_be_coded`` says that any two values are levels, as they are in a column of a table."""
    cdef double level = found.middle, blur = settings.level_blur
    if found.length == 0:
        return step_from_majority(x, size, level, may_be_coded, settings)
    if 2 * found.ties >= half:
        return step_between_levels(x, size, found.joining)
    if fabs(level - rint(level)) < blur and (found.length < 2 * blur or fabs(found.joining - 1) < 2 * blur):
        return three_levels(x, size, rint(level), 1, blur)
    return 0


cdef double step_between_levels(const double* x, Py_ssize_t size, double joining) noexcept nogil:
    """A shifted copy's levels lie between the others. So a last digit is the step if most values end there."""
    cdef double digit = 1
    cdef Py_ssize_t i, count
    while digit > joining * (1 + ROUNDING):
        count = 0
        for i in range(size):
            count += fabs(x[i] / digit - rint(x[i] / digit)) < ROUNDING * joining / digit
        if 2 * count > size:
            return digit
        digit /= 10
    return joining


cdef double step_from_majority(const double* x, Py_ssize_t size, double level, bint may_be_coded,
                               const Settings* settings) noexcept nogil:
    """A majority on one level needs proof that its neighbour is another level, and no outlier."""
    cdef double step = nearest_level(x, size, level, settings.common_level)
    if not step < MOST:
        return 0
    if may_be_coded or is_last_digit(step) or three_levels(x, size, level, step, ROUNDING * step):
        return step
    return 0


cdef double nearest_level(const double* x, Py_ssize_t size, double level, double common) noexcept nogil:
    """How far off the nearest other value is, of those that are ``common`` times as frequent as any other. One that is
    a last digit off counts however rare it is, as the ones of sparse counts do."""
    cdef Py_ssize_t i, run = 0, second = 0
    cdef double distance, nearest = INFINITY
    cdef int turn
    for turn in range(2):  # the first finds how frequent the others are
        for i in range(size):
            run += 1
            if i < size - 1 and x[i + 1] == x[i]:
                continue
            distance = fabs(x[i] - level)
            if distance:
                second = max(second, run)
            if turn and 0 < distance < nearest and (run >= common * second or is_last_digit(distance)):
                nearest = distance
            run = 0
    return nearest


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
