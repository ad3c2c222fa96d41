"""Maximum likelihood for one explanation of a line: a noise shape, a majority, and shifted copies of that shape.

Cell i holds a Poisson count with mean sum_j size_j mass_ij + scattered scatter_i, where mass_ij is the integral of
part j over the cell. Integrals make rounded values, counts and hard edges ordinary. The optimiser is Fisher scoring
with Levenberg and Marquardt's damping, inside bounds.
"""

cimport cython
from libc.math cimport exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.cells cimport COUNT
from meanshift_fast._kernels.simd cimport LANES, SQUASH, active

import numpy as np

cdef enum:
    MOST_STEPS = 60  # a fit that needs more lies along a ridge, where the likelihood hardly changes

# Fits stop at a gain in deviance below this; a standard error of any parameter is worth 1.
cdef double TOLERANCE = 0.04
# Every explanation allows for this many scattered values, so that one wild value cannot stretch the majority.
cdef double FAINT = 0.3
# A cloud this many of the majority's widths away hardly touches it, and may be narrower: a stuck or tight group.
cdef double REMOTE = 4.0
# No part is narrower than this share of a cell's unit, or of the lattice's step: the cells could not tell.
cdef double LEAST_WIDTH = 0.03
cdef double LEAST_WIDTH_IN_STEPS = 0.2
cdef double MOST_WIDTH = 1e3
# One step moves a part by at most this many of its widths, and changes the log of a width by at most this.
cdef double LONGEST_MOVE = 1.5
cdef double LONGEST_STRETCH = 0.7
# The damping at the start, and its factors after a step that gains and one that loses.
cdef double FIRST_DAMPING = 1e-3, EASING = 0.2, BRAKING = 8
cdef double MOST_DAMPING = 1e3
# Added to the information, so that a parameter which the cells do not determine has a large but finite variance.
cdef double RIDGE = 1e-9
cdef double TINY = 1e-100


def table_nodes():
    """The places at which a shape's distribution function is tabulated."""
    v = np.clip((np.arange(NODES) - 1) * (2 * SQUASH / (NODES - 3)) - SQUASH, -SQUASH + 1e-4, SQUASH - 1e-4)
    return v / (1 - np.abs(v) / SQUASH)


@cython.final
cdef class Shapes:
    """The tables of all families, each strengths by leans by nodes."""

    def __init__(self, tables, use_centre):
        cdef const double[::1] values
        self.tables, self.count = [np.append(table, np.zeros(LANES)) for table in tables], len(tables)
        if not 0 < self.count <= MOST_FAMILIES or {each.shape[2] for each in tables} != {NODES}:
            raise ValueError("the tables do not fit the kernel")
        for i, values in enumerate(self.tables):
            self.families[i] = Family(&values[0], tables[i].shape[0], tables[i].shape[1], use_centre[i])


cdef const double* interpolate(const Family* family, const double* theta, double* tables) noexcept nogil:
    """The table of the shape, linear between those of the grid. Its two derivatives follow it."""
    if family.strengths == 1:
        return family.tables
    cdef int i = min(<int> theta[STRENGTH], family.strengths - 2), j = max(min(<int> theta[LEAN], family.leans - 2), 0)
    active().blend(family.tables + (i * family.leans + j) * NODES, family.leans * NODES, NODES * (family.leans > 1),
                   theta[STRENGTH] - i, theta[LEAN] - j, tables)
    return tables


cdef void number_parameters(const Explanation* explanation, Workspace* work) noexcept nogil:
    cdef const Family* family = &work.families[explanation.family]
    cdef int i, j
    cdef bint[PARAMETERS] free
    memset(free, 0, sizeof(free))
    free[STRENGTH], free[LEAN], free[SCATTERED] = family.strengths > 1, family.leans > 1, explanation.scattered
    for j in range(explanation.parts):
        free[SIZE + j * PER_PART] = free[LOCATION + j * PER_PART] = True
        free[WIDTH + j * PER_PART] = explanation.cloud[j] if j else explanation.given_width == 0
    work.free = 0
    for i in range(PARAMETERS):
        work.places[i] = work.free if free[i] else -1
        work.free += free[i]
    for j in range(1, explanation.parts):
        if not explanation.cloud[j]:
            work.places[WIDTH + j * PER_PART] = work.places[WIDTH]


cdef inline void add_derivative(Workspace* work, int parameter, const double* row, double factor, Py_ssize_t start,
                                Py_ssize_t n) noexcept nogil:
    if work.places[parameter] >= 0 and factor:
        active().add_scaled(row, factor, n, work.jacobian[work.places[parameter]] + start)


cdef void add_part(const Explanation* explanation, int j, const double* table, const Cells* cells, int group,
                   Workspace* work) noexcept nogil:
    """Part j's share of one class of cells, where values are multiplied by a precision p.

    So are the part's location and a cloud's excess width, which are due to shifts and not to noise.
    """
    cdef Py_ssize_t start = cells.starts[group], n = cells.starts[group + 1] - start
    cdef const double* part = explanation.theta + j * PER_PART
    cdef double* mass = work.masses[j] + start
    cdef double p = cells.precisions[start], location = p * part[LOCATION]
    cdef double own = exp(2 * part[WIDTH]), noise = 0
    if p != 1 and explanation.cloud[j] and part[WIDTH] > explanation.theta[WIDTH]:
        own, noise = own * p * p, exp(2 * explanation.theta[WIDTH]) * (1 - p * p)
    cdef double variance = own + noise + (cells.smear * location) ** 2, width = sqrt(variance)
    cdef const double* tables[3]
    cdef double* rows[5]
    tables[0], tables[1], tables[2] = table, &work.tables[NODES], &work.tables[2 * NODES]
    rows[0], rows[1], rows[2], rows[3], rows[4] = work.spare[0], work.spare[1], mass, work.spare[2], work.spare[3]
    active().integrate(tables, 1 + (work.places[STRENGTH] >= 0) + (work.places[LEAN] >= 0), cells.edges + start,
                       cells.shares + start, n, location, width, rows)
    active().add_scaled(mass, part[SIZE], n, work.expected + start)
    add_derivative(work, SIZE + j * PER_PART, mass, 1, start, n)
    add_derivative(work, LOCATION + j * PER_PART, work.spare[0], part[SIZE] * p, start, n)
    add_derivative(work, LOCATION + j * PER_PART, work.spare[1],
                   part[SIZE] * p * cells.smear ** 2 * location / variance, start, n)
    add_derivative(work, WIDTH + j * PER_PART, work.spare[1], part[SIZE] * own / variance, start, n)
    add_derivative(work, WIDTH, work.spare[1], part[SIZE] * noise / variance, start, n)
    add_derivative(work, STRENGTH, work.spare[2], part[SIZE], start, n)
    add_derivative(work, LEAN, work.spare[3], part[SIZE], start, n)


cdef void expect(const Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil:
    """Fill in the masses, the expected counts and their Jacobian."""
    cdef const double* table = interpolate(&work.families[explanation.family], explanation.theta, work.tables)
    cdef int i, j
    number_parameters(explanation, work)
    for i in range(work.free):
        memset(work.jacobian[i], 0, cells.size * sizeof(double))
    active().combine(cells.scatter, 0, 1, &explanation.theta[SCATTERED], 0, cells.size, work.expected)
    add_derivative(work, SCATTERED, cells.scatter, 1, 0, cells.size)
    for j in range(explanation.parts):
        for i in range(cells.classes):
            add_part(explanation, j, table, cells, i, work)


cdef double deviance(const Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil:
    expect(explanation, cells, work)
    return active().poisson(cells.sums[COUNT], work.expected, cells.size, work.spare[2], work.jacobian[work.free])


cdef void inform(Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil:
    """The Gram matrix and the ambiguous values, at the parameters of the last call of ``deviance``."""
    cdef int i, order = work.free + 1
    cdef double own, others
    explanation.ambiguous = 0
    for i in range(cells.size if explanation.parts > 1 else 0):
        own = explanation.theta[SIZE] * work.masses[0][i]
        others = work.expected[i] - own - explanation.theta[SCATTERED] * cells.scatter[i]
        explanation.ambiguous += cells.sums[COUNT][i] * own * others / (work.expected[i] * work.expected[i] + TINY)
    for i in range(work.free):
        active().multiply(work.jacobian[i], work.spare[2], cells.size, work.jacobian[i])
    memset(work.gram, 0, order * order * sizeof(double))
    active().add_products(work.jacobian[0], order, work.jacobian[0], order, True, ROW, cells.size, work.gram)


cdef void constrain(Explanation* explanation, const Cells* cells, const Family* family, double* lower,
                    double* upper) noexcept nogil:
    """Bring the parameters inside their bounds, some of which depend on the majority's."""
    cdef double* theta = explanation.theta
    cdef double least_width = log(max(LEAST_WIDTH, LEAST_WIDTH_IN_STEPS * cells.step)), reach = 0, gap
    cdef int i, j, at
    lower[STRENGTH], upper[STRENGTH], lower[LEAN], upper[LEAN] = 0, family.strengths - 1, 0, family.leans - 1
    lower[SCATTERED], upper[SCATTERED] = FAINT, cells.n if explanation.scattered else FAINT
    for j in range(explanation.parts):
        at = j * PER_PART
        # The majority is at least half of all values.
        lower[SIZE + at], upper[SIZE + at] = FAINT if j else cells.n / 2, 2 * cells.n
        lower[LOCATION + at], upper[LOCATION + at] = -MOST_WIDTH, MOST_WIDTH
        lower[WIDTH + at], upper[WIDTH + at] = least_width, log(MOST_WIDTH)
        gap = theta[LOCATION + at] - theta[LOCATION]
        if j == 0 and explanation.given_width:
            lower[WIDTH] = upper[WIDTH] = log(explanation.given_width)
        elif j and not explanation.cloud[j]:
            lower[WIDTH + at] = upper[WIDTH + at] = theta[WIDTH]
        elif j and fabs(gap) < reach:
            lower[WIDTH + at] = theta[WIDTH]
        for i in range(SIZE + at if j else 0, WIDTH + at + 1):
            theta[i] = min(max(theta[i], lower[i]), upper[i])
        reach = REMOTE * exp(theta[WIDTH])


cdef inline double solve(const Workspace* work, const int* held, double damping, const double* right,
                         double* out) noexcept nogil:
    """out = (damped information)⁻¹ right, with no step for a parameter that is held. Returns right . out."""
    return active().solve(work.gram, work.free + 1, work.free, held, damping, RIDGE, right, out)


cdef double propose(Explanation* trial, const double* lower, const double* upper, double damping,
                    const Workspace* work) noexcept nogil:
    """Take a damped step. Returns the gain in deviance that it promises."""
    cdef double[PARAMETERS] step
    cdef int[PARAMETERS] held
    cdef const double* gradient = work.gram + work.free * (work.free + 1)
    cdef int i, j, place, last = SIZE + trial.parts * PER_PART
    cdef double gain, shrink = 1
    cdef bint again = True
    memset(held, 0, sizeof(held))
    memcpy(step, gradient, work.free * sizeof(double))
    gain = -1
    # A parameter is held if it is on a bound, and the gradient or the others' step presses it outwards.
    while again:
        again = gain < 0
        for i in range(last):
            place = work.places[i]
            if place >= 0 and not held[place] and lower[i] < upper[i] and (
                trial.theta[i] <= lower[i] if step[place] < 0 else trial.theta[i] >= upper[i]
            ):
                held[place] = again = True
        if again:
            gain = solve(work, held, damping, gradient, step)
    for j in range(trial.parts):
        i = work.places[LOCATION + j * PER_PART]
        shrink = max(shrink, fabs(step[i]) / (LONGEST_MOVE * exp(trial.theta[WIDTH + j * PER_PART])))
        i = work.places[WIDTH + j * PER_PART]
        shrink = max(shrink, fabs(step[i]) / LONGEST_STRETCH if i >= 0 else 0)
    for i in range(last):
        if work.places[i] >= 0:
            trial.theta[i] += step[work.places[i]] / shrink
    return gain


cdef void fit(Explanation* explanation, const Cells* cells, double bar, double haste, Workspace* work) noexcept nogil:
    """Climb until a step would gain less than TOLERANCE, plus ``haste`` times the deviance's lag behind ``bar``."""
    cdef const Family* family = &work.families[explanation.family]
    cdef double[PARAMETERS] lower, upper, trial_lower, trial_upper
    cdef double damping = FIRST_DAMPING, tolerance
    cdef bint stalled = False
    cdef Explanation trial
    cdef int _
    constrain(explanation, cells, family, lower, upper)
    explanation.deviance, explanation.converged = deviance(explanation, cells, work), True
    inform(explanation, cells, work)
    for _ in range(MOST_STEPS):
        trial = explanation[0]
        explanation.is_rough = explanation.deviance > bar
        tolerance = TOLERANCE + (haste * (explanation.deviance - bar) if explanation.is_rough else 0)
        if stalled or damping > MOST_DAMPING or not propose(&trial, lower, upper, damping, work) > tolerance:
            return
        constrain(&trial, cells, family, trial_lower, trial_upper)
        trial.deviance = deviance(&trial, cells, work)
        if trial.deviance < explanation.deviance:
            stalled = damping > FIRST_DAMPING and explanation.deviance - trial.deviance < tolerance
            explanation[0] = trial
            memcpy(lower, trial_lower, sizeof(lower))
            memcpy(upper, trial_upper, sizeof(upper))
            inform(explanation, cells, work)
            damping *= EASING
        else:
            damping = BRAKING * max(damping, FIRST_DAMPING)
    explanation.converged = False


cdef void variances(Explanation* explanation, const Cells* cells, Workspace* work, double* out) noexcept nogil:
    """The sampling variances of the majority's size and location, with every other parameter free. Also leaves the
    masses and the expected counts in the workspace."""
    cdef double[PARAMETERS] unit, column
    cdef int[PARAMETERS] held
    cdef int i
    memset(held, 0, sizeof(held))
    deviance(explanation, cells, work)
    inform(explanation, cells, work)
    for i in range(2):
        memset(unit, 0, sizeof(unit))
        unit[work.places[SIZE + i]] = 1
        out[i] = solve(work, held, RIDGE, unit, column)
