"""The maximum-likelihood fit of one form of explanation to each slice of a bundle: a Poisson regression on the bins."""

from libc.math cimport INFINITY, exp, log
from libc.string cimport memset

from meanshift_fast._native.bundle cimport BUNDLED, HEIGHT, LOCATION, MOST_FREE, MOST_PARTS, SKEW, TAIL, WIDTH
from meanshift_fast._native.simd cimport SINGLE_LANES, active

import numpy as np

cdef double MOST_LOG_WIDTH = 12

# The most that is ever free: the inliers' curve and two clouds.
assert <int> MOST_FREE >= 3 + 3 * MOST_PARTS


def curve_at(places, double skew, double tail):
    """The family's curve of height and width one, with its peak at zero."""
    cdef float[::1] values = np.pad(places, (0, SINGLE_LANES - len(places) % SINGLE_LANES)).astype(np.float32)
    active().shape_losses(&values[0], values.shape[0], skew, tail, &values[0])
    return np.exp(-np.asarray(values[: len(places)], float))


cdef void set_bounds(Form form, int side, const Settings* settings, Curves* curves) noexcept nogil:
    """And list the parameters that may move."""
    cdef double[PARAMETERS] low, high
    cdef int i, lane
    for i in range(PARAMETERS):
        low[i] = -INFINITY
        high[i] = INFINITY
    low[SKEW] = high[SKEW] = low[TAIL] = high[TAIL] = 0
    low[WIDTH] = log(settings.least_width)
    high[WIDTH] = MOST_LOG_WIDTH
    if (form.shaped and not side) or form.shifts == SKEWED_CLOUD:
        low[SKEW] = -settings.most_skew
        high[SKEW] = settings.most_skew
    if form.shaped:
        low[TAIL] = settings.log_tails[0]
        high[TAIL] = settings.log_tails[1]
    for i in range(form.parts):
        low[part_at(i) + WIDTH], high[part_at(i) + WIDTH] = 0, 0 if form.shifts == COPIES else MOST_LOG_WIDTH
    curves.size = 0
    for i in range(part_at(form.parts)):
        curves.free[curves.size] = i
        curves.size += low[i] < high[i]
        for lane in range(BUNDLED):
            curves.low[i][lane], curves.high[i][lane] = <float> low[i], <float> high[i]


cdef void bundled(Explanation** models, const Bundle* bundle, const Settings* settings, Curves* curves) noexcept nogil:
    """The explanations, of one form, as the kernels take them."""
    cdef Form form = models[0].form
    cdef const Explanation* model
    cdef int i, lane
    curves.parts = form.parts
    curves.shaped_noise = form.shaped
    curves.shaped_parts = form.shaped or form.shifts == SKEWED_CLOUD
    set_bounds(form, bundle.side, settings, curves)
    memset(curves.theta, 0, sizeof(curves.theta))
    memset(curves.steps, 0, sizeof(curves.steps))
    for lane in range(bundle.size):
        model = models[lane]
        if not model.prior:
            continue
        for i in range(part_at(form.parts)):
            curves.theta[i][lane] = <float> model.theta[i]
        curves.steps[lane] = <float> model.steps
        if model.scale_is_fixed:
            curves.low[WIDTH][lane] = curves.high[WIDTH][lane] = curves.theta[WIDTH][lane]


cdef void fit_curves(Explanation** models, const Bundle* bundle, Bins* bins, const Settings* settings) noexcept nogil:
    cdef Curves curves
    cdef Explanation* model
    cdef int i, lane
    bundled(models, bundle, settings, &curves)
    active().fit_curves(bundle, bins, &curves)
    for lane in range(bundle.size):
        model = models[lane]
        if not model.prior:
            continue
        for i in range(part_at(curves.parts)):
            model.theta[i] = curves.theta[i][lane]
        model.size = curves.size - model.scale_is_fixed
        model.deviance = curves.deviance[lane]
        model.degrees = curves.degrees[lane]
        model.shifted_share = curves.shifted_share[lane]
        if model.form.shifts == COPIES and not bundle.side:
            name_the_majority(model)


cdef void name_the_majority(Explanation* model) noexcept nogil:
    """Of exact copies, the largest is the inliers."""
    cdef int part, at
    cdef double* theta = model.theta
    for part in range(model.form.parts):
        at = part_at(part)
        if theta[at + HEIGHT] > theta[HEIGHT]:
            model.shifted_share = max(1 - (1 - model.shifted_share) * exp(theta[at + HEIGHT] - theta[HEIGHT]), 0.0)
            theta[HEIGHT], theta[at + HEIGHT] = theta[at + HEIGHT], theta[HEIGHT]
            theta[LOCATION], theta[at + LOCATION] = theta[at + LOCATION], theta[LOCATION]
