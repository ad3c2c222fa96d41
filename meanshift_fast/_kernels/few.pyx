"""The answer for a handful of values: an M-estimate that starts from the median.

Without a scale it is Tukey's biweight. With one, a value weighs its chance of being Gaussian rather than scattered.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.simd cimport LANES, active
from meanshift_fast._kernels.verdict cimport FEW_VALUES, IDENTICAL, SCALE_CONTRADICTED

cdef enum:
    ROOM = FEW + LANES
    STEPS = 4  # of reweighting with a known scale, each of which leaves about a fifth of the error

cdef double NORMAL_MAD = 0.6744897501960817
# The biweight gives no weight beyond this many median absolute deviations: Tukey's choice, four standard deviations.
cdef double BIWEIGHT_REACH = 6.0
# With a known scale, a value this many standard deviations out is as likely shifted as not.
cdef double EVEN_ODDS = 2.6
# A scale is contradicted if the median deviation misses it by a factor exp(this + that / n). Shifts can triple the
# deviation, and that of a few values can be tiny.
cdef double SCALE_SLACK = 1.0, SCALE_SLACK_FOR_FEW = 16.0


cdef double middle(double* values, Py_ssize_t n) noexcept nogil:
    cdef double[ROOM] scratch
    active().sort(values, n, scratch)
    return values[(n - 1) // 2] / 2 + values[n // 2] / 2


cdef double median_deviation(const double* values, const double* inverse_scales, Py_ssize_t n,
                             double center) noexcept nogil:
    cdef double[ROOM] distances
    cdef Py_ssize_t i
    for i in range(n):
        distances[i] = fabs(values[i] - center) * inverse_scales[i]
    return middle(distances, n)


cdef void fit_few(const double* values, const double* errors, Py_ssize_t n, double scale,
                  Answer* answer) noexcept nogil:
    cdef double[ROOM] ordered, inverse_scales
    cdef Py_ssize_t i
    cdef int _
    cdef double center, deviation, unit, u, weight, total = 0, pull, squares = 0, kept = 0, inside = 0
    memset(answer, 0, sizeof(Answer))
    memcpy(ordered, values, n * sizeof(double))
    for i in range(n):
        inverse_scales[i] = errors[0] / errors[i] if errors else 1
    center = middle(ordered, n)
    deviation = median_deviation(values, inverse_scales, n, center)
    scale *= errors[0] if errors else 1
    answer.n, answer.seen = n, FEW_VALUES
    u = log(deviation / NORMAL_MAD / scale) if scale and deviation else 0
    if u > SCALE_SLACK + SCALE_SLACK_FOR_FEW / n / 4 or -u > SCALE_SLACK + SCALE_SLACK_FOR_FEW / n:
        answer.seen |= SCALE_CONTRADICTED
        scale = 0
    unit = scale or BIWEIGHT_REACH * deviation
    for _ in range(STEPS if scale else 1):
        total = pull = squares = kept = inside = 0
        for i in range(n):
            u = min(fabs(values[i] - center) * inverse_scales[i] / unit, 1e3) if unit else 1e3 * (values[i] != center)
            weight = 1 / (1 + exp(min(u * u - EVEN_ODDS * EVEN_ODDS, 1e3) / 2)) if scale else max(1 - u * u, 0.0) ** 2
            if weight > 0:
                total += weight * inverse_scales[i] ** 2
                pull += weight * inverse_scales[i] ** 2 * (values[i] - center)
                squares += u * u
                inside += 1
                kept += weight
        center += pull / total if total else 0
    if unit == 0:
        answer.seen |= IDENTICAL
    answer.mean, answer.scale = center, scale or unit * sqrt(squares / max(inside - 1, 1.0))
    answer.stderr = answer.scale / sqrt(total) if total else INFINITY
    answer.contamination = 1 - (kept if scale else inside) / n
    if errors:
        answer.scale, unit = answer.scale / errors[0], unit / errors[0]
    answer.reach_below = answer.reach_above = EVEN_ODDS * unit if scale else unit
    answer.slope_above = answer.reach_above / answer.scale / answer.scale if answer.scale else INFINITY
    answer.slope_below = answer.slope_above
