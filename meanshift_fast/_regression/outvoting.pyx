"""No level of a factor follows its minority. Trimmed squares look at half of the rows, and cannot see to that.

Let G be the Gram matrix of the rows on the line, and g the sum of the others, each signed as its residual. For a row a
of one level of a factor, a' inv(G) g is the net count of the level's rows that lie off the line, over the count on it.
So a row with more than one is outvoting the line, however the factor is coded, and likewise the few rows that are not
zero in a sparse predictor. The line is tried through that row, and goes there if it gains rows and harms no others.
"""

from libc.math cimport copysign, fabs
from libc.string cimport memcpy

from meanshift_fast._regression.start cimport weigh_by_tukey

cdef enum:
    TRIAL_STEPS = 3

# A row may be in the probe's level if it has this share of the probe's vote.
cdef double CARRIED = 0.5
cdef double EXACT = 1e-3  # a smaller sum of squares, in reaches, is rounding


cdef Py_ssize_t trial_room(Design design) noexcept nogil:
    return 2 * design.ld + design.p


cdef int follow_majorities(Design design, double reach, const Settings* settings, double* work,
                           double* coef) except -1 nogil:
    """A row is on the line within the reach. ``work`` has `trial_room`."""
    cdef double* before = work  # the residuals
    cdef double* untried = work + design.ld
    cdef double* trial = work + 2 * design.ld
    cdef Py_ssize_t i, probe
    cdef int failures = 0
    memcpy(untried, design.present, design.n * sizeof(double))
    for _ in range(settings.most_trials):
        design.subtract(coef, design.n)
        probe = outvoting_row(design, untried, reach)
        if probe < 0 or failures == settings.most_failures:
            break
        memcpy(before, design.residuals, design.n * sizeof(double))
        memcpy(trial, coef, design.p * sizeof(double))
        pass_through(design, probe, trial)
        for _ in range(TRIAL_STEPS):
            design.subtract(trial, design.n)
            weigh_by_tukey(design, design.present, design.n, reach)
            design.step(design.n, trial)
        design.subtract(trial, design.n)
        if is_better(design, before, reach, settings):
            memcpy(coef, trial, design.p * sizeof(double))
        else:
            failures += 1
        untried[probe] = 0
        for i in range(design.n):
            if fabs(design.residuals[i]) < reach <= fabs(before[i]):
                untried[i] = 0


cdef Py_ssize_t outvoting_row(Design design, const double* untried, double reach) except -2 nogil:
    """The row that does so by most, or -1. It leaves a weight of one on the rows on the line, and the votes in
    the design's spare values."""
    cdef const double* residuals = design.residuals
    cdef double* votes = design.spare
    cdef double most = 1
    cdef double lead
    cdef Py_ssize_t found = -1
    cdef Py_ssize_t i
    for i in range(design.n):
        design.weights[i] = design.present[i] * (fabs(residuals[i]) < reach)
        votes[i] = copysign(untried[i] * (1 - design.weights[i]), residuals[i])
    design.weigh(design.weights, design.n)
    design.correlate(votes, design.n, design.vector)
    design.solve(design.vector)
    design.combine(design.vector, design.n, votes)
    for i in range(design.n):
        lead = votes[i] * copysign(untried[i] * (1 - design.weights[i]), residuals[i])
        if lead > most:
            most = lead
            found = i
    return found


cdef int pass_through(Design design, Py_ssize_t probe, double* coef) except -1 nogil:
    """Fit the probe, and the rows on the line that are not outvoted with it."""
    cdef const double* votes = design.spare
    cdef Py_ssize_t i
    for i in range(design.n):
        design.weights[i] *= votes[i] / votes[probe] < CARRIED
    design.weights[probe] = design.n
    design.step(design.n, coef)


cdef bint is_better(Design design, const double* before, double reach, const Settings* settings) noexcept nogil:
    """Whether more rows are on the line than before, and those that are on both fit about as well. They do not when a
    line tilts to take in bad leverage points."""
    cdef double squares_before = 0
    cdef double squares_after = 0
    cdef double gain = 0
    cdef bint was_on, is_on
    cdef Py_ssize_t i
    for i in range(design.n):
        was_on = design.present[i] and fabs(before[i]) < reach
        is_on = design.present[i] and fabs(design.residuals[i]) < reach
        gain += is_on - was_on
        if was_on and is_on:
            squares_before += (before[i] / reach) ** 2
            squares_after += (design.residuals[i] / reach) ** 2
    return gain > 0 and squares_after <= settings.most_harm * squares_before + EXACT
