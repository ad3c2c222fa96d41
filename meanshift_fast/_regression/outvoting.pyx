"""No level of a factor follows its minority. Trimmed squares look at half of the rows, and cannot see to that.

Let G be the Gram matrix of the rows on the line, and g the sum of the others, each signed as its residual. For a row a
of one level of a factor, a' inv(G) g is the net count of the level's rows that lie off the line, over the count on it.
So a row with more than one is outvoting the line, however the factor is coded, and likewise the few rows that are not
zero in a sparse predictor. The line is then tried through that row, and goes there if it gains rows and harms no others.
"""

from libc.math cimport copysign, fabs
from libc.string cimport memcpy

from meanshift_fast._regression.start cimport weigh_by_tukey

cdef enum:
    TRIAL_STEPS = 3

# A row is in the probe's level if a move of the line that brings in the probe takes it along by this share.
cdef double CARRIED = 0.5
cdef double LEAST_GAIN = 0.5  # in rows


cdef Py_ssize_t fence_room(Design design) noexcept nogil:
    return 2 * design.ld + design.p


cdef void follow_majorities(Design design, double scale, const Settings* settings, double* work,
                            double* coef) noexcept nogil:
    """``work`` has `fence_room`."""
    cdef double* before = work  # the residuals
    cdef double* untried = work + design.ld
    cdef double* trial = work + 2 * design.ld
    cdef double reach = settings.fence_reach * scale
    cdef double count
    cdef Py_ssize_t i, probe
    memcpy(untried, design.present, design.n * sizeof(double))
    for _ in range(settings.most_probes):
        design.subtract(coef, design.n)
        memcpy(before, design.residuals, design.n * sizeof(double))
        count = weigh_by_tukey(design, design.present, design.n, reach)
        probe = outvoting_row(design, untried, reach)
        if probe < 0:
            return
        memcpy(trial, coef, design.p * sizeof(double))
        pass_through(design, probe, trial)
        for _ in range(TRIAL_STEPS):
            design.subtract(trial, design.n)
            weigh_by_tukey(design, design.present, design.n, reach)
            design.step(design.n, trial)
        design.subtract(trial, design.n)
        if weigh_by_tukey(design, design.present, design.n, reach) > count + LEAST_GAIN:
            if not harms(design, before, reach, settings):
                memcpy(coef, trial, design.p * sizeof(double))
        untried[probe] = 0
        for i in range(design.n):
            if fabs(design.residuals[i]) < reach <= fabs(before[i]):
                untried[i] = 0


cdef Py_ssize_t outvoting_row(Design design, const double* untried, double reach) noexcept nogil:
    """The row that does so by most, or -1. It leaves a weight of one on the rows on the line, and their factor."""
    cdef const double* residuals = design.residuals
    cdef double* votes = design.spare
    cdef double most = 1
    cdef double lead
    cdef Py_ssize_t found = -1
    cdef Py_ssize_t i
    for i in range(design.n):
        design.weights[i] = design.present[i] * (fabs(residuals[i]) < reach)
        votes[i] = copysign(untried[i] * (1 - design.weights[i]), residuals[i])
    design.weigh(design.n)
    design.correlate(votes, design.n, design.vector)
    design.solve(design.vector)
    design.combine(design.vector, design.n, votes)
    for i in range(design.n):
        lead = votes[i] * copysign(untried[i] * (1 - design.weights[i]), residuals[i])
        if lead > most:
            most = lead
            found = i
    return found


cdef void pass_through(Design design, Py_ssize_t probe, double* coef) noexcept nogil:
    """Fit the probe, and the rows on the line that are not in its level."""
    cdef double* moves = design.spare
    cdef Py_ssize_t i, j
    for j in range(design.p):
        design.vector[j] = design.columns[j * design.ld + probe]
    design.solve(design.vector)
    design.combine(design.vector, design.n, moves)
    for i in range(design.n):
        design.weights[i] *= moves[i] < CARRIED * moves[probe]
    design.weights[probe] = design.n
    design.step(design.n, coef)


cdef bint harms(Design design, const double* before, double reach, const Settings* settings) noexcept nogil:
    """Whether the rows that are on both lines fit worse, as when a line tilts to take in bad leverage points."""
    cdef double squares_before = 0
    cdef double squares_after = 0
    cdef Py_ssize_t i
    for i in range(design.n):
        if design.weights[i] > 0 and fabs(before[i]) < reach:
            squares_before += (before[i] / reach) ** 2
            squares_after += (design.residuals[i] / reach) ** 2
    return squares_after > settings.fence_harm * squares_before
