"""Windows that share nearly all of their values with an earlier one.

That one, the anchor, has its own fit. The others keep its edges and its knee, and take one of Newton's steps for the
values that have come and gone. So a window's cost does not grow with its length, and none depends on later values.
"""

from libc.math cimport fabs

from meanshift_fast._univariate.reading cimport FENCED, NO_MAJORITY, UNSETTLED
from meanshift_fast._univariate.rules cimport inlier_chance


cdef struct Change:
    double count, kept, pull


cdef inline double allowed_change(Py_ssize_t length, const Settings* settings) noexcept nogil:
    """The count of values that may have come or gone since an anchor of this length."""
    return 2 * min(settings.followed_share * length, settings.followed_from[1] * (length - settings.followed_from[0]))


cdef void choose_anchors(const Series* series, const double[:] scales, const Settings* settings,
                         char* is_own) noexcept nogil:
    cdef Py_ssize_t anchor = 0
    cdef Py_ssize_t changed, r
    for r in range(series.windows):
        changed = series.starts[r] - series.starts[anchor] + series.stops[r] - series.stops[anchor]
        is_own[r] = r == 0 or scales[r] != scales[anchor] or series.starts[r] < series.starts[r - 1]
        is_own[r] |= changed > allowed_change(series.stops[anchor] - series.starts[anchor], settings)
        if is_own[r]:
            anchor = r


cdef inline double chance_of(const Answer* fit, double offset) noexcept nogil:
    """As in `_model.feature.Edges`."""
    if fit.scale == 0:
        return offset == 0
    if offset < 0:
        return inlier_chance((-offset - fit.reach_below) * fit.slope_below)
    return inlier_chance((offset - fit.reach_above) * fit.slope_above)


cdef inline void add(const Series* series, Py_ssize_t first, Py_ssize_t last, double sign, const Answer* fit,
                     Change* change) noexcept nogil:
    cdef double value, offset, chance
    cdef double error = 1
    cdef Py_ssize_t i
    for i in range(first, last):
        value = series.values[i * series.stride]
        if series.errors:
            error = series.errors[i * series.error_stride]
        if value != value or error != error:
            continue
        offset = (value - fit.mean) / error
        chance = sign * chance_of(fit, offset) * (value != fit.padding)
        change.count += sign
        change.kept += chance
        if chance:
            change.pull += chance * min(max(offset, -fit.knee), fit.knee) * fit.error * (fit.error / error)


cdef void follow(const Series* series, const Settings* settings, char* is_own, Answer* answers) noexcept nogil:
    """From the anchors' answers. The flags then mark the windows that are too unlike theirs, and still need a fit."""
    cdef const Answer* anchor = answers
    cdef Change change
    cdef double move, margin
    cdef Py_ssize_t changed = 0
    cdef Py_ssize_t r
    for r in range(series.windows):
        if is_own[r]:
            anchor = &answers[r]
            change = Change(anchor.n, anchor.n * (1 - anchor.contamination), 0)
            margin = change.kept - settings.followed_majority * change.count
            if anchor.seen & (NO_MAJORITY | UNSETTLED | FENCED):  # such an answer can jump
                margin = -1
            changed = is_own[r] = 0
            continue
        add(series, series.stops[r - 1], series.stops[r], 1, anchor, &change)
        add(series, series.starts[r - 1], series.starts[r], -1, anchor, &change)
        changed += series.starts[r] - series.starts[r - 1] + series.stops[r] - series.stops[r - 1]
        move = change.pull / anchor.stiffness if anchor.scale else 0
        # Gaps can leave few values in a long window, and no majority may have been lost.
        is_own[r] = not (
            change.count >= series.least
            and changed <= min(allowed_change(anchor.n, settings), margin)
            and fabs(move) <= settings.followed_move * anchor.stderr
        )
        answers[r] = anchor[0]
        answers[r].mean += move
        answers[r].n = <long long> change.count
        answers[r].contamination = max(1 - change.kept / max(change.count, 1.0), 0.0)
