"""The explanations of a histogram: their forms, where their fits start, and their scores."""

from libc.math cimport INFINITY, exp, log, sqrt
from libc.string cimport memset

from meanshift_fast._native.bundle cimport (
    BUNDLED, COUNT, CUBES, HEIGHT, LOCATION, MASS, MOMENT, MOST_PARTS, SKEW, SQUARES, TAIL, WIDTH, Curves, Excess
)
from meanshift_fast._native.simd cimport active
from meanshift_fast._paper.any_shifts cimport Deconvolution, Ladder, deconvolve
from meanshift_fast._univariate.curves cimport ANY_LAW, CLOUDS, COPIES, SKEWED_CLOUD, Form, bundled, fit_curves, part_at
from meanshift_fast._univariate.rules cimport ramp, square, tells_tail_from_shifts, vouches_for_noise

cdef double ROOT_TWO_PI = 2.5066282746310002
cdef double TRACE = 1e-3  # of a count, so that a side with no excess still starts a part
cdef double LEAST_VARIATION = 1e-3  # of lognormal shifts, which are then as good as Gaussian
cdef double HALF_NORMAL_SKEWNESS = 1.0  # which the excess of a wide, symmetric cloud has on one side
cdef double FIRST_SKEW = 0.2  # mild, since a skewed curve ends on one side
cdef double FULL_PARAMETERS = 4  # of a given Gaussian and one copy
cdef double MOST_WIDTH = 1e6  # in nodes; a wild given scale stays in the range of single precision, to be contradicted

cdef Form[EXPLANATIONS] FORMS
FORMS[LONE_GAUSSIAN] = FORMS[GIVEN_SCALE] = Form(0, COPIES, False)
FORMS[LONE_SHAPE] = Form(0, COPIES, True)
FORMS[GAUSSIAN_COPY] = Form(1, COPIES, False)
FORMS[SHAPE_COPY] = Form(1, COPIES, True)
FORMS[SHAPE_CLOUD] = Form(1, CLOUDS, True)
FORMS[ONE_CLOUD] = Form(1, SKEWED_CLOUD, False)
FORMS[TWO_CLOUDS] = Form(2, CLOUDS, False)  # on one side
FORMS[TWO_COPIES] = Form(2, COPIES, False)  # one on each side
FORMS[ANY_SHIFTS] = Form(2, ANY_LAW, False)

assert <int> MOST_PARTS == 2


cdef void explain(Search* searches, const Bundle* bundle, Bins* bins, Depth depth,
                  const Settings* settings) noexcept nogil:
    """Fit and score each explanation that is made of curves, up to the depth, for the slices that need it."""
    cdef Explanation* models[BUNDLED]
    cdef int kind, lane
    cdef bint wanted
    cdef double weight
    active().gather_bins(bundle, bins)
    guess(searches, bundle, bins, settings)
    for kind in range(EXPLANATIONS):
        wanted = False
        for lane in range(bundle.size):
            models[lane] = &searches[lane].found[kind]
            weight = prior(kind, &searches[lane], settings)
            if weight and kind >= SHAPE_COPY:
                searches[lane].depth = RICH
                weight = weight * (depth == RICH)
            if weight:
                start(kind, &searches[lane], settings)
                wanted = True
            models[lane].form = FORMS[kind]
            models[lane].prior = weight
            models[lane].deviance = INFINITY
        if wanted:
            fit_curves(models, bundle, bins, settings)
        for lane in range(bundle.size):
            models[lane].score = score(models[lane], &searches[lane], settings) if models[lane].prior else INFINITY


cdef void explain_by_any_shifts(Search* search, const Bundle* bundle, int lane, Bins* bins,
                                const Settings* settings) noexcept nogil:
    """From the likelier Gaussian with one part. The lane's bins then hold what it expects."""
    cdef double weight = prior_of_any_shifts(search, settings) * left_by_copies(search, settings)
    if not weight:
        return
    cdef const Explanation* first = &search.found[<int> GAUSSIAN_COPY]
    if search.found[<int> ONE_CLOUD].score < first.score:
        first = &search.found[<int> ONE_CLOUD]
    cdef Ladder ladder = Ladder(settings.farthest_gap, settings.rung_ratio, settings.rung_cost, settings.temperature,
                                settings.least_width, settings.least_gain, settings.most_steps)
    cdef Deconvolution fit
    fit.least_inliers = search.n * (0.5 + majority_margin(search, settings))
    fit.smear = bundle.smear[lane]
    fit.least_gap = settings.least_gap[0 if first.scale_is_fixed else 1]
    fit.side = search.stated.side
    fit.width_is_fixed = first.scale_is_fixed
    fit.location = first.theta[LOCATION]
    fit.width = exp(first.theta[WIDTH])
    if not deconvolve(bins, lane, &ladder, &fit):
        return
    cdef Explanation* model = &search.found[<int> ANY_SHIFTS]
    memset(model.theta, 0, sizeof(model.theta))
    model.theta[LOCATION] = fit.location
    model.theta[WIDTH] = log(fit.width)
    model.prior = weight
    model.scale_is_fixed = fit.width_is_fixed
    model.size = fit.size
    model.deviance = fit.deviance
    model.degrees = fit.degrees
    model.shifted_share = fit.shifted_share
    model.score = score(model, search, settings)
    if fit.width_is_fixed:  # a narrow gap can also hide a scale that is too small
        model.score += fit.cost
    search.deconvolved_variance = fit.variance


cdef double majority_margin(const Search* search, const Settings* settings) noexcept nogil:
    """By which the inliers' share must pass one half."""
    return min(settings.majority_lead[0] / sqrt(search.n), settings.majority_lead[1])


cdef void guess(Search* searches, const Bundle* bundle, Bins* bins, const Settings* settings) noexcept nogil:
    """Narrow inliers at the grid's centre, and a part for what exceeds them on each side."""
    cdef Explanation* models[BUNDLED]
    cdef Search* search
    cdef Explanation* first
    cdef Curves curves
    cdef Excess[2] sides
    cdef double width
    cdef int lane
    for lane in range(bundle.size):
        search = &searches[lane]
        first = models[lane] = &search.first
        memset(first, 0, sizeof(Explanation))
        if not search.need:
            continue
        search.parameter_cost = settings.parameter_cost * log(search.n)
        first.steps = min(settings.few_steps[0] + settings.few_steps[1] * search.n, <double> settings.most_steps)
        first.prior = 1
        first.scale_is_fixed = search.stated.scale > 0
        first.theta[HEIGHT] = log(settings.first_share * search.count / ROOT_TWO_PI)
        width = search.stated.scale or settings.first_width * min(search.spread, search.deviation)
        first.theta[WIDTH] = log(min(max(width, 1 / MOST_WIDTH), MOST_WIDTH))
    bundled(models, bundle, settings, &curves)
    active().find_excess(bundle, bins, &curves, sides)
    for lane in range(bundle.size):
        if searches[lane].need:
            start_parts(&searches[lane], sides, lane, settings)


cdef void start_parts(Search* search, const Excess* sides, int lane, const Settings* settings) noexcept nogil:
    """The heavier side's comes first."""
    cdef double count, mass, moment, variance, width = exp(search.first.theta[WIDTH])
    cdef double* part
    cdef int k, side
    search.side = search.stated.side or (1 if sides[1][SQUARES][lane] > sides[0][SQUARES][lane] else -1)
    for k in range(2):
        side = 2 * k - 1
        part = search.first.theta + part_at(2 * k - 1 != search.side)
        count = sides[k][COUNT][lane] + TRACE
        mass = sides[k][MASS][lane] + TRACE
        moment = sides[k][MOMENT][lane]
        part[HEIGHT] = log(count / ROOT_TWO_PI)
        part[LOCATION] = side * max(side * moment / mass, settings.first_excess[1] * width)
        if side == search.side:
            variance = max((sides[k][SQUARES][lane] - square(moment) / mass) / count, 1.1 * square(width))
            part[WIDTH] = log(variance / square(width)) / 2
            search.excess_skewness = side * sides[k][CUBES][lane] / (count * variance * sqrt(variance))


cdef double beyond_chance(const Explanation* model, const Settings* settings) noexcept nogil:
    cdef double usual = settings.chance_deviance * (model.degrees - model.size)
    return model.deviance - usual - settings.chance_noise * sqrt(2 * model.degrees)


cdef double prior(int kind, const Search* search, const Settings* settings) noexcept nogil:
    """A cloud needs enough values. A shape's part and a second part also need a misfit to explain."""
    if not search.need or kind == ANY_SHIFTS or (kind == TWO_COPIES and search.stated.side):
        return 0
    cdef bint keeps_tails = search.stated.plain_mean or search.stated.is_null
    if keeps_tails and FORMS[kind].shifts != COPIES and not tells_tail_from_shifts(search.stated):
        return 0  # a smooth tail counts in full
    if kind == SHAPE_CLOUD and search.stated.gaussian:
        return 0
    if kind <= GAUSSIAN_COPY:
        return kind != GIVEN_SCALE or search.stated.scale > 0
    cdef double weight = ramp(search.n, settings.values_for_clouds)
    if kind == ONE_CLOUD:
        return weight
    if kind == SHAPE_COPY:
        return weight * left_unexplained(search, ONE_CLOUD, settings)
    if kind == TWO_CLOUDS:
        weight *= 1 - prior_of_any_shifts(search, settings)
    return weight * left_unexplained(search, SHAPE_CLOUD, settings)


cdef double prior_of_any_shifts(const Search* search, const Settings* settings) noexcept nogil:
    """They can pass for any long tail, so the user must have vouched for the noise."""
    if search.stated.any_shifts and vouches_for_noise(search.stated):
        return ramp(search.n, settings.values_for_any_shifts)
    return 0


cdef double left_unexplained(const Search* search, int kinds, const Settings* settings) noexcept nogil:
    """How far the best of the first so many explanations fits worse than chance allows."""
    cdef double misfit = INFINITY
    cdef int k
    for k in range(kinds):
        if search.found[k].prior:
            misfit = min(misfit, beyond_chance(&search.found[k], settings))
    return ramp(misfit, settings.misfit_left)


cdef double left_by_copies(const Search* search, const Settings* settings) noexcept nogil:
    """The same for those that doubt nothing that was stated, and guess at no law of shifts."""
    cdef const Explanation* model
    cdef double misfit = INFINITY
    cdef int k
    for k in range(ANY_SHIFTS):
        model = &search.found[k]
        if model.prior and model.form.shifts == COPIES and not doubted(model, search.stated):
            misfit = min(misfit, beyond_chance(model, settings))
    return ramp(misfit, settings.misfit_for_any_shifts)


cdef inline int doubted(const Explanation* model, Stated stated) noexcept nogil:
    """How many of the user's statements."""
    return (stated.gaussian and model.form.shaped) + (stated.scale > 0 and not model.scale_is_fixed)


cdef void start(int kind, Search* search, const Settings* settings) noexcept nogil:
    cdef Explanation* model = &search.found[kind]
    model[0] = search.found[LONE_GAUSSIAN] if kind == LONE_SHAPE else search.first
    if FORMS[kind].shaped:
        model.scale_is_fixed = False
    if kind in (LONE_GAUSSIAN, GIVEN_SCALE):
        model.theta[HEIGHT] -= log(settings.first_share)
    if kind == LONE_GAUSSIAN:
        model.scale_is_fixed = False
        model.theta[LOCATION] = search.mean
        model.theta[WIDTH] = log(search.deviation)
    elif kind == LONE_SHAPE and not search.stated.side:
        model.theta[SKEW] = min(max(search.skewness / 4, -0.3), 0.3)
    elif kind in (GAUSSIAN_COPY, SHAPE_COPY, TWO_COPIES):
        model.theta[part_at(0) + WIDTH] = 0
    elif kind == ONE_CLOUD:
        skew_part(model, search.side, search.excess_skewness, settings)
    elif kind == SHAPE_CLOUD and not search.stated.side:
        model.theta[SKEW] = search.side * FIRST_SKEW
    elif kind == TWO_CLOUDS:
        split_part(model, search.side)


cdef void skew_part(Explanation* model, int side, double skewness, const Settings* settings) noexcept nogil:
    """Into lognormal shifts with the same mean and variance, since a long tail's bulk lies far within its mean.

    Their deviation over their mean is sqrt(exp(skew^2) - 1). It is less as far as the part may be symmetric, for a
    skewed curve ends on one side, and no step could reach the values beyond.
    """
    cdef double* part = model.theta + part_at(0)
    cdef double width = exp(model.theta[WIDTH]), shift = side * part[LOCATION] / width
    cdef double deviation = sqrt(exp(2 * part[WIDTH]) - 1)
    cdef double variation = min(deviation / shift, max(skewness - HALF_NORMAL_SKEWNESS, LEAST_VARIATION))
    cdef double skew = min(sqrt(log(1 + square(variation))), settings.most_skew)
    cdef double mean = deviation / variation, mode = mean * exp(-1.5 * square(skew))  # from where the shifts begin
    model.theta[SKEW] = side * skew
    part[HEIGHT] = part[HEIGHT] - square(skew) / 2
    part[LOCATION] = side * width * max(shift - mean + mode, settings.first_excess[1])
    part[WIDTH] = log(1 + square(skew * mode)) / 2


cdef void split_part(Explanation* model, int side) noexcept nogil:
    """Into halves with the same mean and variance. The nearer is an exact copy, and stays two widths out."""
    cdef double* near = model.theta + part_at(0)
    cdef double* far = model.theta + part_at(1)
    cdef double width = exp(model.theta[WIDTH]), extra = exp(2 * near[WIDTH]) - 1, apart = width * sqrt(extra / 2)
    near[HEIGHT] = far[HEIGHT] = near[HEIGHT] - log(2)
    far[LOCATION] = near[LOCATION] + side * apart
    near[LOCATION] = side * max(side * near[LOCATION] - apart, 2 * width)
    far[WIDTH] = log(1 + extra) / 2
    near[WIDTH] = 0


cdef double score(const Explanation* model, const Search* search, const Settings* settings) noexcept nogil:
    cdef Stated stated = search.stated
    cdef double total = model.deviance + search.parameter_cost * model.size
    cdef double wild_cost = settings.wild_shape_cost[0] + settings.wild_shape_cost[1] * search.n
    if model.form.shifts == ANY_LAW:
        total += (settings.copy_cost - search.parameter_cost) * max(model.size - FULL_PARAMETERS, 0.0)
    if model.prior < 1:
        total -= settings.temperature * log(model.prior)
    if model.form.parts and not (stated.side or model.scale_is_fixed):
        total += settings.search_cost + stated.search
    if model.form.shaped:
        total += wild_cost * square(model.theta[SKEW] * min(model.theta[TAIL], 0.0))
    return total + settings.distrust_cost * doubted(model, stated)
