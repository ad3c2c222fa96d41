"""Step 1: where the majority lies, how wide it is, and whether it comes in levels or has a pile. From a sample."""

from libc.math cimport INFINITY, NAN, exp, fabs, rint
from libc.string cimport memcpy, memmove

from meanshift_fast._native.simd cimport CACHE_LINE, LANES, MOST_SORTED, active, on_cache_line
from meanshift_fast._univariate.rules cimport ramp, square

cdef enum:
    ROOM = MOST_SORTED + LANES

cdef double NORMAL_HALF = 1.3489795003921634  # the shortest interval that holds half of a standard normal
cdef double GOLDEN_RATIO = 0.6180339887498949
cdef double LEAST = 1e-300, MOST = 1e300  # lengths whose inverses and small multiples are finite
cdef double ROUNDING = 1e-3  # of a step between levels, in single precision


cdef struct Half:
    double center, length
    double middle  # a value in it
    double joining  # the least step that joins any half of the values
    Py_ssize_t ties


cdef Py_ssize_t sample_index(Py_ssize_t i, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    """The i-th of ``size`` places among n: one from each stratum, at an offset that no period can lock on to."""
    cdef Py_ssize_t first = i * n // size, last = (i + 1) * n // size
    return first + <Py_ssize_t> ((i * GOLDEN_RATIO - <Py_ssize_t> (i * GOLDEN_RATIO)) * (last - first))


cdef Py_ssize_t count_within(const double* x, Py_ssize_t size, double low, double high) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(size):
        count += (x[i] >= low) & (x[i] <= high)
    return count


cdef Py_ssize_t thin_pile(double* x, Py_ssize_t size, Py_ssize_t half, const Settings* settings,
                          Grid* grid) noexcept nogil:
    """A pile says nothing of the spread, so its excess is taken out of the sorted values. Returns their new number."""
    cdef Py_ssize_t i, run = 0, top = 0, second = 0, end = 0, distinct = 0
    for i in range(size):
        run += 1
        if i == size - 1 or x[i + 1] != x[i]:
            if run > top:
                top, second, end = run, top, i + 1
            else:
                second = max(second, run)
            run, distinct = 0, distinct + 1
    cdef Py_ssize_t excess = top - <Py_ssize_t> min(settings.pile_ratio * second, <double> top)
    if top >= half or excess == 0:
        return size
    grid.pile = x[end - 1]
    grid.padding = ramp(<double> top / second, settings.padding_ratio) * (distinct > settings.padding_distinct)
    memmove(x + end - excess, x + end, (size - end) * sizeof(double))
    return size - excess


cdef double enclosure(const double* x, Py_ssize_t size, double pile, double spread,
                      const Settings* settings) noexcept nogil:
    """How far the pile lies inside the bulk. One at the edge is data: saturation, censoring, true zeros."""
    cdef Py_ssize_t own = count_within(x, size, pile, pile)
    cdef Py_ssize_t below = count_within(x, size, pile - spread, pile) - own
    cdef Py_ssize_t above = count_within(x, size, pile, pile + spread) - own
    return ramp(min(below, above) / (max(below, above) + 1.0), settings.padding_balance)


cdef Half shortest_half(const double* x, Py_ssize_t size, Py_ssize_t half, const Settings* settings) noexcept nogil:
    cdef Half found
    cdef Py_ssize_t i, first = active().shortest_run(x, size, half, settings.shortness_power, &found.center)
    found.length, found.middle, found.ties = min(x[first + half - 1] - x[first], MOST), x[first + half // 2], 0
    for i in range(first, first + half - 1):
        found.ties += x[i + 1] == x[i]
    found.joining = min(least_joining(x, size, half), MOST)
    return found


cdef double least_joining(const double* x, Py_ssize_t size, Py_ssize_t half) noexcept nogil:
    """The least, over the runs of so many values, of their widest gap. Every run holds the middle of the values."""
    cdef double[ROOM] lower  # the widest gap from each run's start to the last run's start
    cdef Py_ssize_t i, last = size - half
    cdef double gap = 0, least
    for i in range(last, 0, -1):
        lower[i], gap = gap, max(gap, x[i] - x[i - 1])
    least, gap = gap, 0
    for i in range(last, half - 1):
        gap = max(gap, x[i + 1] - x[i])
    least = max(least, gap)
    for i in range(1, last + 1):
        gap = max(gap, x[i + half - 1] - x[i + half - 2])
        least = min(least, max(gap, lower[i]))
    return least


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


cdef double step_of(const double* x, Py_ssize_t size, Py_ssize_t half, const Half* found,
                    const Settings* settings) noexcept nogil:
    """Of the levels that the values come in, or zero. A majority on one level needs proof that it has neighbours."""
    cdef double step = INFINITY, level = found.middle, blur = settings.level_blur
    cdef Py_ssize_t i
    if found.length == 0:
        for i in range(size):
            if x[i] != level:
                step = min(step, fabs(x[i] - level))
        if step == 1 and level == rint(level):
            return step
        return step if step < MOST and three_levels(x, size, level, step, ROUNDING * step) else 0
    if 2 * found.ties >= half:
        return found.joining
    if fabs(level - rint(level)) < blur and (found.length < 2 * blur or fabs(found.joining - 1) < 2 * blur):
        return three_levels(x, size, rint(level), 1, blur)
    return 0


cdef void outline(double* x, Py_ssize_t size, Py_ssize_t half, Stated stated, const Settings* settings,
                  Grid* grid) noexcept nogil:
    """From values of one precision, of which ``half`` are a majority. They are overwritten."""
    active().sort(x, size)
    grid.pile, grid.padding = NAN, 0
    cdef Py_ssize_t left = thin_pile(x, size, half, settings, grid)
    half, size = max((half - 1) * left // size, left // 2) + 1, left
    cdef Half found = shortest_half(x, size, half, settings)
    cdef double scale = stated.scale * grid.error, step = 0 if stated.step else step_of(x, size, half, &found, settings)
    found.joining = max(found.joining, stated.step)
    cdef double spread = found.length / NORMAL_HALF * (1 + settings.few_values_stretch / size)
    cdef const double* slack = &settings.scale_slack[0]
    if scale and spread:
        spread = min(max(scale, spread / exp(slack[0] + slack[2] / size)), spread * exp(slack[0] + slack[1] / size))
    spread = min(spread or scale, MOST)
    grid.center, grid.identical = found.center, not (spread or step or stated.step)
    grid.spacing = max(spread / settings.nodes_per_spread, settings.least_spacing * found.joining, stated.step, LEAST)
    if step > LEAST:  # nodes on levels, or the two would beat against each other
        grid.spacing = step * max(rint(spread / settings.nodes_per_spread / step), 1.0)
        grid.center = found.middle + step * rint((found.center - found.middle) / step)
    grid.spread = max(max(spread, settings.least_spread * max(step, found.joining)) / grid.spacing, 1.0)
    grid.reach, grid.step = found.length / 2 / grid.spacing, step / grid.spacing
    grid.split = found.joining / found.length if found.length and not (step or stated.step) else 0
    if grid.padding:
        grid.padding *= enclosure(x, size, grid.pile, spread, settings)


cdef double weighted_center(const double* values, const double* precisions, Py_ssize_t size, double center,
                            double scale, const Settings* settings) noexcept nogil:
    """A redescending M-estimate. Precise values would all seem far from a centre that the others had voted for."""
    cdef double[ROOM] residuals
    cdef double reach, weight, total, pull
    cdef Py_ssize_t i
    cdef int _
    for i in range(size):
        residuals[i] = fabs(values[i] - center) * precisions[i]
    active().sort(residuals, size)
    reach = settings.first_reach * min(residuals[size // 2], scale or MOST)
    for _ in range(settings.first_steps if reach else 0):
        total = pull = 0
        for i in range(size):
            weight = square(precisions[i] / (1 + square((values[i] - center) * precisions[i] / reach)))
            total, pull = total + weight, pull + (weight * (values[i] - center) if weight else 0)
        center += pull / total if total and fabs(pull) < INFINITY else 0
    return center


cdef void lay_out(const double* values, const double* errors, Py_ssize_t size, Py_ssize_t half, double n,
                  Stated stated, const Settings* settings, Grid* grid) noexcept nogil:
    """The grid for n values, from a sample in which ``half`` values, at least half of it, stand for a majority."""
    cdef double[ROOM + CACHE_LINE] room
    cdef double* x = <double*> on_cache_line(room)
    cdef double[ROOM] precisions
    cdef Py_ssize_t i
    grid.error, grid.per_octave = 1, 0
    if errors:
        memcpy(x, errors, size * sizeof(double))
        active().sort(x, size)
        grid.error, grid.per_octave = x[size // 2], (x[0] < x[size - 1]) * (1 + (n >= settings.fine_classes_from))
    memcpy(x, values, size * sizeof(double))
    outline(x, size, half, stated, settings, grid)
    if grid.identical or not grid.per_octave:
        return
    for i in range(size):
        precisions[i] = min(grid.error / errors[i], 1e50)
    cdef double center = weighted_center(values, precisions, size, grid.center, stated.scale * grid.error, settings)
    cdef double pile = grid.pile, padding = grid.padding
    for i in range(size):
        x[i] = min(max((values[i] - center) * precisions[i], -MOST), MOST)
    outline(x, size, half, stated, settings, grid)
    grid.reach += fabs(grid.center) / grid.spacing  # so that it still holds a majority
    grid.center, grid.step, grid.pile, grid.padding = center, 0, pile, padding
