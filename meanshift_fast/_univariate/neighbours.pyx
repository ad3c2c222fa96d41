"""Windows that share nearly all of their values with an earlier one.

That one, the anchor, has its own fit. The others keep its edges and its knee, and take one of Newton's steps for the
values that have come and gone. So a window's cost does not grow with its length, and none depends on later values.
"""

from libc.math cimport NAN, fabs

from meanshift_fast._univariate.reading cimport FENCED, NO_MAJORITY, UNSETTLED
from meanshift_fast._univariate.rules cimport inlier_chance

# They show a wandering series to within an eighth.
cdef Py_ssize_t COMPARED_VALUES = 64


cdef struct Change:
    double count, kept, pull


cdef inline double allowed_change(Py_ssize_t length, const Settings* settings) noexcept nogil:
    """The count of values that may have come or gone since an anchor of this length."""
    return 2 * min(settings.followed_share * length, settings.followed_from[1] * (length - settings.followed_from[0]))


cdef bint wanders(const Series* series, Py_ssize_t r, const Settings* settings) noexcept nogil:
    """Whether the last values of this window lie nearer to their neighbours than to those half a window before."""
    cdef Py_ssize_t lag = (series.stops[r] - series.starts[r]) // 2
    cdef Py_ssize_t count = min(lag - 1, COMPARED_VALUES)
    cdef const double* value
    cdef double near, far
    cdef double balance = 0
    cdef Py_ssize_t k
    for k in range(count):
        value = series.values + (series.stops[r] - 1 - k * (lag // count)) * series.stride
        near = fabs(value[0] - value[-series.stride])
        far = fabs(value[0] - value[-lag * series.stride])
        balance += <int> (near < far) - <int> (near > far)
    return balance > settings.wandering[0] * count


cdef void choose_anchors(const Series* series, const double[:] scales, const Settings* settings,
                         char* is_own) noexcept nogil:
    cdef Py_ssize_t anchor = 0
    cdef double allowed = 0
    cdef Py_ssize_t changed, r
    for r in range(series.windows):
        changed = series.starts[r] - series.starts[anchor] + series.stops[r] - series.stops[anchor]
        is_own[r] = r == 0 or changed > allowed or series.starts[r] < series.starts[r - 1]
        is_own[r] |= scales[r] != scales[anchor]
        if is_own[r]:
            anchor = r
            allowed = allowed_change(series.stops[r] - series.starts[r], settings)
            if allowed > 0 and wanders(series, r, settings):
                allowed *= settings.wandering[1]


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
        if fit.scale == 0 and offset:  # it may show that the equal values are one of several levels
            change.pull = NAN
        elif chance:
            change.pull += chance * min(max(offset, -fit.knee), fit.knee) * fit.error * (fit.error / error)


cdef inline bint can_jump(const Answer* fit, const Settings* settings) noexcept nogil:
    """If it is in doubt, or if what it keeps lies in two lumps, one of which may be about to win."""
    cdef double quartiles = (fit.knots[0][0] + fit.knots[1][0]) / 2
    return fit.seen & (NO_MAJORITY | UNSETTLED | FENCED) or quartiles > settings.followed_quartiles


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
            if can_jump(anchor, settings):
                margin = -1
            changed = is_own[r] = 0
            continue
        add(series, series.stops[r - 1], series.stops[r], 1, anchor, &change)
        add(series, series.starts[r - 1], series.starts[r], -1, anchor, &change)
        changed += series.starts[r] - series.starts[r - 1] + series.stops[r] - series.stops[r - 1]
        move = change.pull / (anchor.stiffness or 1)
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
