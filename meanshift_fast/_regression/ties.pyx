"""Tied responses. A flat line through many of them has small residuals that say nothing of the noise.

The *step* is the least distance that the responses resolve. It bounds the scale by which residuals are judged.
"""

from libc.math cimport fabs
from libc.string cimport memcpy

from meanshift_fast._native.simd cimport LANES, MOST_SORTED, active
from meanshift_fast._univariate.halves cimport Half, Pile, thinned_half
from meanshift_fast._univariate.steps cimport step_of


cdef Ties find_ties(Design design, const double[:] responses, double zero, bint plain_mean, Fitter fitter,
                    const Settings* settings, double* voters) noexcept nogil:
    """``voters`` becomes one for the rows that have a response, unless a large minority of them share it.
    ``zero`` is where that value lies among the centred responses."""
    cdef double[MOST_SORTED + LANES] values
    cdef Ties ties = Ties(0, 0)
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i
    memcpy(voters, design.present, design.n * sizeof(double))
    for i in range(design.n):
        values[count] = responses[i]
        count += design.present[i] > 0
        if count == fitter.queue.settings.sample_size:
            break
    if count == 0:
        return ties
    active().sort(values, count)

    cdef Py_ssize_t run = 0
    cdef Py_ssize_t longest = 0
    cdef Py_ssize_t zeros = 0
    cdef double pile = 0
    for i in range(count):
        zeros += values[i] == zero
        run += 1
        if run > longest:
            longest = run
            pile = values[i]
        if i + 1 < count and values[i + 1] != values[i]:
            run = 0
    if longest == 1:
        return ties

    ties.level_step = step_of_levels(values, count, fitter)
    if 2 * longest >= count:
        ties.pile_step = step_from_pile(values, count, pile, plain_mean, settings)
    elif plain_mean and zeros > settings.pile_share * count:  # any other minority's value may be a sentinel
        ties.pile_step = step_from_pile(values, count, zero, plain_mean, settings)
    elif longest > settings.pile_share * count:
        for i in range(design.n):
            voters[i] *= responses[i] != pile
    return ties


cdef double step_of_levels(const double* values, Py_ssize_t count, Fitter fitter) noexcept nogil:
    cdef double[MOST_SORTED + LANES] thinned
    cdef double[MOST_SORTED + LANES] scratch
    cdef Py_ssize_t half = count // 2 + 1
    cdef Pile pile
    memcpy(thinned, values, count * sizeof(double))
    cdef Half found = thinned_half(thinned, &count, &half, &fitter.queue.settings, scratch, &pile)
    return step_of(thinned, count, half, &found, False, &fitter.queue.settings)


cdef double step_from_pile(double* values, Py_ssize_t count, double pile, bint plain_mean,
                           const Settings* settings) noexcept nogil:
    """The lower quartile of the others' distances from the pile's value, unless a gap parts them from it. To
    the plain mean they are data even then, as purchases are beside zeros. The values are used up."""
    cdef Py_ssize_t others = 0
    cdef Py_ssize_t i
    for i in range(count):
        values[others] = fabs(values[i] - pile)
        others += values[others] > 0
    if others == 0:
        return 0
    active().sort(values, others)
    if values[0] > settings.pile_gap * values[others // 4] and not plain_mean:
        return 0
    return values[others // 4]


cdef double step_about_line(Design design, Ties ties, const Settings* settings) noexcept nogil:
    """Levels are noise if the residuals reach the neighbouring ones. Otherwise they are those of an exact line."""
    cdef Py_ssize_t off = 0
    cdef Py_ssize_t near = 0
    cdef Py_ssize_t i
    cdef double size
    if ties.level_step == 0:
        return ties.pile_step
    for i in range(design.n):
        size = design.present[i] * fabs(design.residuals[i]) / design.precisions[i]
        off += size > 0
        near += 0 < size < settings.neighbours[0] * ties.level_step
    if near > settings.neighbours[1] * off:
        return max(ties.level_step, ties.pile_step)
    return ties.pile_step
