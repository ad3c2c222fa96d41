"""Sums over the rows along a line, for the rest and for the group on each side of it."""

from libc.math cimport fabs

import numpy as np

cdef double TINY = 1e-300
cdef double MOST_OFFSET = 1e50  # keeps the sums of squares finite

cdef enum:
    REST, ABOVE, BELOW, SIDES


def side_sums(const double[::1] values, const double[::1] precisions, const double[::1] kept, double center,
              double unit):
    """(for the rest, the group above and that below: the counts, the masses, the mean offsets, the sums of absolute
    residuals, and those of standardised offsets; the rest's sum of squared residuals)."""
    cdef Py_ssize_t i, n = values.shape[0]
    if kept.shape[0] != n or (precisions is not None and precisions.shape[0] != n):
        raise ValueError("the precisions or chances do not fit the values")
    cdef double[SIDES] counts = [TINY, TINY, TINY], masses = [TINY, TINY, TINY], means = [0, 0, 0]
    cdef double[SIDES] sizes = [0, 0, 0], pulls = [0, 0, 0]
    cdef double offset, gone, p = 1, squares = 0, per_unit = 1 / unit
    cdef int side, turn
    with nogil:
        for turn in range(2):
            for i in range(n):
                offset = min(max((values[i] - center) * per_unit, -MOST_OFFSET), MOST_OFFSET)
                gone = 1 - kept[i]
                side = ABOVE if offset > 0 else BELOW
                if precisions is not None:
                    p = precisions[i]
                if turn:
                    squares += kept[i] * ((offset - means[REST]) * p) ** 2
                    sizes[REST] += kept[i] * fabs(offset - means[REST]) * p
                    sizes[side] += gone * fabs(offset - means[side]) * p
                    continue
                counts[REST], counts[side] = counts[REST] + kept[i], counts[side] + gone
                masses[REST], masses[side] = masses[REST] + kept[i] * p * p, masses[side] + gone * p * p
                means[REST], means[side] = means[REST] + kept[i] * p * p * offset, means[side] + gone * p * p * offset
                pulls[side] += gone * offset * p
            for side in range(0 if turn else SIDES):
                means[side] /= masses[side]
    return np.array([counts, masses, means, sizes, pulls]), squares
