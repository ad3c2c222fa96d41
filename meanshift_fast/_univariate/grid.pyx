"""Step 1: where the majority lies, how wide it is, and whether it comes in levels or has a pile. From a sample."""

from libc.math cimport INFINITY, NAN, exp, fabs, rint
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport CACHE_LINE, LANES, MOST_SORTED, active, on_cache_line
from meanshift_fast._univariate.fence cimport exact_fence, sampled_fence
from meanshift_fast._univariate.halves cimport Half, Pile, count_within, thinned_half
from meanshift_fast._univariate.rules cimport ramp, square
from meanshift_fast._univariate.steps cimport step_of

cdef enum:
    ROOM = MOST_SORTED + LANES

cdef double NORMAL_HALF = 1.3489795003921634  # the shortest interval that holds half of a standard normal
cdef double GOLDEN_RATIO = 0.6180339887498949
cdef double LEAST = 1e-300, MOST = 1e300  # lengths whose inverses and small multiples are finite


cdef Py_ssize_t sample_index(Py_ssize_t i, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    """The i-th of ``size`` places among n: one from each stratum, at an offset that no period can lock on to."""
    cdef Py_ssize_t first = i * n // size, last = (i + 1) * n // size
    return first + <Py_ssize_t> ((i * GOLDEN_RATIO - <Py_ssize_t> (i * GOLDEN_RATIO)) * (last - first))


cdef double enclosure(const double* x, Py_ssize_t size, double pile, double spread,
                      const Settings* settings) noexcept nogil:
    """How far the pile lies inside the bulk. One at the edge is data: saturation, censoring, true zeros."""
    cdef Py_ssize_t own = count_within(x, size, pile, pile)
    cdef Py_ssize_t below = count_within(x, size, pile - spread, pile) - own
    cdef Py_ssize_t above = count_within(x, size, pile, pile + spread) - own
    return ramp(min(below, above) / (max(below, above) + 1.0), settings.padding_balance)


cdef void outline(double* x, Py_ssize_t size, Py_ssize_t half, Stated stated, const Settings* settings,
                  Grid* grid) noexcept nogil:
    """From sorted values of one precision, of which ``half`` are a majority. They are overwritten."""
    cdef double[ROOM] scratch
    cdef Pile pile
    cdef Half found = thinned_half(x, &size, &half, settings, scratch, &pile)
    cdef double scale = stated.scale * grid.error
    cdef double step = 0 if stated.step else step_of(x, size, half, &found, False, settings)
    grid.pile = pile.value
    grid.padding = pile.padding
    found.joining = max(found.joining, stated.step)
    cdef double spread = found.length / NORMAL_HALF * (1 + settings.few_values_stretch / size)
    cdef const double* slack = &settings.scale_slack[0]
    if scale and spread:
        spread = min(max(scale, spread / exp(slack[0] + slack[2] / size)), spread * exp(slack[0] + slack[1] / size))
    spread = min(spread or scale, MOST)
    grid.center = found.center
    grid.identical = not (spread or step or stated.step)
    grid.spacing = max(spread / settings.nodes_per_spread, settings.least_spacing * found.joining, stated.step, LEAST)
    if step > LEAST:  # nodes on levels, or the two would beat against each other
        grid.spacing = step * max(rint(spread / settings.nodes_per_spread / step), 1.0)
        grid.center = found.middle + step * rint((found.center - found.middle) / step)
    grid.spread = max(max(spread, settings.least_spread * max(step, found.joining)) / grid.spacing, 1.0)
    grid.reach = found.length / 2 / grid.spacing
    grid.step = step / grid.spacing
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
            total = total + weight
            pull = pull + (weight * (values[i] - center) if weight else 0)
        center += pull / total if total and fabs(pull) < INFINITY else 0
    return center


cdef void lay_out(const double* values, const double* errors, Py_ssize_t size, Py_ssize_t half, double n,
                  Stated stated, const Settings* settings, Grid* grid) noexcept nogil:
    """The grid for n values, from a sample in which ``half`` values, at least half of it, stand for a majority."""
    cdef double[ROOM + CACHE_LINE] room
    cdef double* x = <double*> on_cache_line(room)
    cdef double[ROOM] precisions
    cdef Py_ssize_t i
    grid.error = 1
    grid.per_octave = 0
    if errors:
        memcpy(x, errors, size * sizeof(double))
        active().sort(x, size)
        grid.error = x[size // 2]
        grid.per_octave = (x[0] < x[size - 1]) * (1 + (n >= settings.fine_classes_from))
    memcpy(x, values, size * sizeof(double))
    active().sort(x, size)
    if size < n:
        grid.fence = sampled_fence(x, size, settings.fence_margin)
    else:
        grid.fence = exact_fence(x, size)
    outline(x, size, half, stated, settings, grid)
    grid.majority = grid.center if grid.reach == 0 else NAN
    grid.level_step = max(grid.step * grid.spacing, stated.step)
    if grid.identical or not grid.per_octave:
        return
    for i in range(size):
        precisions[i] = min(grid.error / errors[i], 1e50)
    cdef double center = weighted_center(values, precisions, size, grid.center, stated.scale * grid.error, settings)
    cdef double pile = grid.pile, padding = grid.padding
    for i in range(size):
        x[i] = min(max((values[i] - center) * precisions[i], -MOST), MOST)
    active().sort(x, size)
    stated.step = grid.level_step  # precisions blur the levels, which are still no shifts
    outline(x, size, half, stated, settings, grid)
    grid.reach += fabs(grid.center) / grid.spacing  # so that it still holds a majority
    grid.center = center
    grid.step = 0
    grid.pile = pile
    grid.padding = padding
