"""The maximum-likelihood fit of one explanation to the bins: a Poisson regression, by Levenberg and Marquardt's method.

The curves have free heights, so none needs a normalising constant, and a cut needs only a lower exposure.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport LANES, MOST_UNKNOWNS, Curve, Layout, active
from meanshift_fast._univariate.rules cimport share, square

import numpy as np

# `solve` takes so many unknowns, and reads a matrix in whole lanes.
assert <int> PARAMETERS <= <int> MOST_UNKNOWNS and <int> INFORMATION_ROOM >= (PARAMETERS + 1) ** 2 + <int> LANES

# These shape the path to the optimum, not the optimum.
cdef double FIRST_DAMPING = 1e-3, LEAST_FAILED_DAMPING = 1e-2, MOST_DAMPING = 1e3, EASING = 0.2, STIFFENING = 8
cdef double RIDGE = 1e-9, LONGEST_SKEW_STEP = 0.3, MOST_LOG_WIDTH = 12
# A bin that expects this count adds half as much to the deviance as a full one does.
cdef double HALF_FULL = 0.1


def curve_at(double[::1] places, double skew, double tail):
    """The family's curve of height and width one, with its peak at zero."""
    cdef Py_ssize_t k, size = places.shape[0]
    cdef double[:, ::1] rows = np.zeros((8, size + 1))
    cdef double* slopes[5]
    rows[0, :] = 1
    for k in range(5):
        slopes[k] = &rows[3 + k, 0]
    cdef Curve curve = Curve(0, 0, 1, skew, tail)
    cdef Layout layout = Layout(size, 0, &places[0], &rows[0, 0], &rows[1, 0], &rows[0, 0])
    active().add_curve(&layout, &curve, &rows[2, 0], slopes)
    return np.array(rows[2, :size])


cdef double expect(const Explanation* model, const double* theta, int parts, const Bins* bins,
                   Work* work) noexcept nogil:
    """The expected counts and their slopes, for the inliers and so many parts. Returns the deviance."""
    cdef Py_ssize_t size = bins.layout.size
    cdef double* slopes[5]
    cdef Curve curve
    cdef int part, at, k
    cdef bint shaped
    memcpy(work.expected, bins.scatter, size * sizeof(double))
    memset(work.slopes + SKEW * size, 0, 2 * size * sizeof(double))
    for part in range(-1, parts):
        at = part_at(part) if part >= 0 else 0
        shaped = model.shaped or (model.shifts == SKEWED_CLOUD and part >= 0)
        for k in range(3):
            slopes[k] = work.slopes + (at + k) * size
        slopes[SKEW] = &work.slopes[SKEW * size] if shaped else <double*> NULL
        slopes[TAIL] = work.slopes + TAIL * size
        curve = Curve(theta[at + HEIGHT], theta[at + LOCATION], width_of(theta, at), theta[SKEW],
                      exp(theta[TAIL]) if shaped else 1)
        active().add_curve(&bins.layout, &curve, work.expected, slopes)
        if at:
            active().add_scaled(slopes[WIDTH], 1, size, work.slopes + WIDTH * size)
    return active().poisson_deviance(bins.observed, work.expected, size, work.roots, work.residuals)


cdef inline double width_of(const double* theta, int at) noexcept nogil:
    return exp(theta[WIDTH] + (theta[at + WIDTH] if at else 0))


cdef void inform(const Explanation* model, Py_ssize_t size, Work* work) noexcept nogil:
    """The information and the gradient where ``expect`` was last called."""
    cdef int a, order = model.size + 1
    for a in range(model.size):
        active().multiply(work.slopes + model.free[a] * size, work.roots, size, work.scores + a * size)
    memcpy(work.scores + model.size * size, work.residuals, size * sizeof(double))
    memset(work.information, 0, order * order * sizeof(double))
    active().add_products(work.scores, order, work.scores, order, True, size, size, work.information)


cdef void set_free(Explanation* model, const Settings* settings, double* low, double* high) noexcept nogil:
    """List the parameters that may move, and bound them."""
    cdef int i, part
    for i in range(PARAMETERS):
        low[i], high[i] = -INFINITY, INFINITY
    low[WIDTH], high[WIDTH] = log(model.least_width), MOST_LOG_WIDTH
    low[SKEW], high[SKEW] = -settings.most_skew, settings.most_skew
    low[TAIL], high[TAIL] = settings.log_tails[0], settings.log_tails[1]
    for part in range(model.parts):
        low[part_at(part) + WIDTH], high[part_at(part) + WIDTH] = 0, 0 if model.shifts == COPIES else MOST_LOG_WIDTH
    if model.scale_is_fixed:
        high[WIDTH] = low[WIDTH]
    if not ((model.shaped and not model.side) or model.shifts == SKEWED_CLOUD):
        high[SKEW] = low[SKEW]
    if not model.shaped:
        high[TAIL] = low[TAIL]
    model.size = 0
    for i in range(part_at(model.parts)):
        model.free[model.size] = i
        model.size += low[i] < high[i]


cdef void take_step(const Explanation* model, const double* step, const double* low, const double* high,
                    const Settings* settings, double* theta) noexcept nogil:
    """No curve moves by more than its own width."""
    cdef int a, i, at
    cdef double length = 1, least
    for a in range(model.size):
        i = model.free[a]
        if i == LOCATION or (i >= FIRST_PART and (i - FIRST_PART) % 3 == LOCATION):
            length = max(length, fabs(step[a]) / width_of(model.theta, i - LOCATION))
        else:
            length = max(length, fabs(step[a]) / (LONGEST_SKEW_STEP if i == SKEW else 1))
    memcpy(theta, model.theta, sizeof(model.theta))
    for a in range(model.size):
        i = model.free[a]
        theta[i] = min(max(theta[i] + step[a] / length, low[i]), high[i])
    for a in range(model.parts if model.side else 0):
        at = part_at(a)
        least = width_of(theta, 0) * max(settings.least_sided_shift, sqrt(exp(2 * theta[at + WIDTH]) - 1))
        theta[at + LOCATION] = theta[LOCATION] + model.side * max(model.side * (theta[at + LOCATION] - theta[LOCATION]),
                                                                  least)


cdef void fit_curves(Explanation* model, const Bins* bins, const Settings* settings, Work* work) noexcept nogil:
    """From the parameters that it holds."""
    cdef double[PARAMETERS] low, high, trial
    cdef double[MOST_UNKNOWNS] step
    cdef int[MOST_UNKNOWNS] held
    cdef double deviance, damping = FIRST_DAMPING
    cdef int a, i, _
    set_free(model, settings, low, high)
    cdef const double* gradient = work.information + model.size * (model.size + 1)
    accept(model, expect(model, model.theta, model.parts, bins, work), bins, work)
    for _ in range(settings.most_steps):
        for a in range(model.size):
            i = model.free[a]
            held[a] = (model.theta[i] <= low[i] and gradient[a] < 0) or (model.theta[i] >= high[i] and gradient[a] > 0)
        if damping > MOST_DAMPING or not active().solve(work.information, model.size + 1, model.size, held, damping,
                                                        RIDGE, gradient, step) > settings.least_gain:
            break
        take_step(model, step, low, high, settings, trial)
        deviance = expect(model, trial, model.parts, bins, work)
        if deviance < model.deviance:
            memcpy(model.theta, trial, sizeof(trial))
            accept(model, deviance, bins, work)
            damping *= EASING
        else:
            damping = max(damping * STIFFENING, LEAST_FAILED_DAMPING)
    if model.shifts == COPIES and not model.side:
        name_the_majority(model)


cdef void accept(Explanation* model, double deviance, const Bins* bins, Work* work) noexcept nogil:
    cdef Py_ssize_t i
    cdef double inliers = 0, total = 0, degrees = 0
    for i in range(bins.size):
        inliers, total = inliers + work.slopes[i], total + work.expected[i]
        degrees += work.expected[i] / (work.expected[i] + HALF_FULL)
    model.deviance, model.degrees, model.shifted_share = deviance, degrees, 1 - inliers / total
    inform(model, bins.layout.size, work)


cdef void name_the_majority(Explanation* model) noexcept nogil:
    """Of exact copies, the largest is the inliers."""
    cdef int part, at
    cdef double* theta = model.theta
    for part in range(model.parts):
        at = part_at(part)
        if theta[at + HEIGHT] > theta[HEIGHT]:
            model.shifted_share = max(1 - (1 - model.shifted_share) * exp(theta[at + HEIGHT] - theta[HEIGHT]), 0.0)
            theta[HEIGHT], theta[at + HEIGHT] = theta[at + HEIGHT], theta[HEIGHT]
            theta[LOCATION], theta[at + LOCATION] = theta[at + LOCATION], theta[LOCATION]


cdef void unblur(const Bins* bins, const double* expected, double* chances) noexcept nogil:
    """A value takes its chance from two nodes, which lets shifted values leak in. That is a diffusion of the chance c
    under the density f by the blur b, so one step back, c - b (f c')' / f, leaves the inliers' mean unbiased."""
    cdef Py_ssize_t i
    cdef double inflow = 0, outflow
    for i in range(bins.size):
        outflow = 0
        if i + 1 < bins.size and bins.nodes[i + 1] > bins.nodes[i]:
            outflow = sqrt(expected[i] * expected[i + 1] * bins.blurs[i] * bins.blurs[i + 1])
            outflow *= (chances[i + 1] - chances[i]) / square(bins.places[i + 1] - bins.places[i])
        if expected[i]:
            chances[i] = share(chances[i] + (inflow - outflow) / expected[i])
        inflow = outflow


cdef double posterior(const Explanation* model, const Bins* bins, Work* work, double* chances) noexcept nogil:
    """Each bin's chance of being an inlier. Returns the variance that not knowing this adds to the inliers' mean."""
    cdef Py_ssize_t i, size = bins.layout.size
    cdef double[MOST_UNKNOWNS] gradient, solution
    cdef int[MOST_UNKNOWNS] held
    cdef double mass = 0, moment = 0, known = 0, lever
    cdef int a, k
    expect(model, model.theta, model.parts, bins, work)
    inform(model, size, work)
    for i in range(bins.size):
        chances[i] = work.slopes[i] / work.expected[i] if work.expected[i] else 0
        mass += work.slopes[i] * square(bins.precisions[i])
        moment += work.slopes[i] * bins.precisions[i] * bins.centroids[i]
    unblur(bins, work.expected, chances)
    if not mass > 0:
        return 0
    expect(model, model.theta, 0, bins, work)
    for a in range(model.size):
        k = model.free[a]
        gradient[a], held[a] = 0, k >= FIRST_PART and (k - FIRST_PART) % 3 == WIDTH and model.theta[k] == 0
    for i in range(bins.size):  # the delta method, for the mean of the inliers' curve
        lever = bins.precisions[i] * (bins.centroids[i] - moment / mass * bins.precisions[i]) / mass
        known += work.slopes[i] * lever * lever
        for a in range(model.size):
            if model.free[a] < (FIRST_PART if model.shaped else SKEW):
                gradient[a] += work.slopes[model.free[a] * size + i] * lever
    cdef double whole = active().solve(work.information, model.size + 1, model.size, held, 0, RIDGE, gradient, solution)
    return max(whole - known, 0.0)
