"""Step 4: what joins the majority goes only as far as a shifted copy explains it.

Explanations with one shifted part are set against those with none, and those with two against both. The scale that is
stated here is in the grid's units.
"""

from libc.math cimport INFINITY, exp, log, sqrt
from libc.string cimport memset

from meanshift_fast._univariate.curves cimport (
    CLOUDS, COPIES, HEIGHT, LOCATION, MOST_PARTS, SKEW, SKEWED_CLOUD, TAIL, WIDTH, expect, fit_curves, part_at,
    posterior
)
from meanshift_fast._univariate.rules cimport PLAIN, ramp, share, square

cdef double ROOT_TWO_PI = 2.5066282746310002
cdef double NODE_BLUR = 1.0 / 6  # the variance that sharing a value between two nodes adds
cdef double TINY = 1e-9

# `explain` adds three explanations with no parts, three with one, and two with two; `start_parts` starts two parts.
assert <int> MOST_EXPLANATIONS >= 3 + 3 + 2 and <int> MOST_PARTS == 2


cdef struct Moments:
    double count, mean, deviation, skewness
    double departure  # from the Gaussian: chi-square, with three degrees of freedom
    double occupied  # bins


cdef Verdict remove_copies(Bins* bins, const Grid* grid, Stated stated, const Settings* settings,
                           Search* search) noexcept nogil:
    """Lowers ``bins.kept``."""
    cdef Verdict verdict
    memset(&verdict, 0, sizeof(verdict))
    verdict.best, search.count = -1, 0
    cdef double need = 1 if stated.scale else ramp(bins.n, settings.enough_values)
    if need == 0 or stated.search == INFINITY:
        return verdict
    cdef Moments moments = moments_of(bins, stated.scale)
    verdict.departure = moments.departure
    need *= ramp(moments.departure, settings.not_gaussian)
    if need == 0:
        return verdict
    explain(bins, grid, &moments, stated, settings, search)
    verdict.best = best_with_fewer(search, 1)
    cdef int parts
    for parts in range(1, MOST_PARTS + 1):
        weigh(parts, need, &moments, bins, stated, settings, search, &verdict)
    verdict.against_gaussian = least_deviance(search, False) - least_deviance(search, True)
    verdict.against_gaussian -= bins.n * settings.allowed_misfit[0]
    return verdict


cdef Moments moments_of(const Bins* bins, double scale) noexcept nogil:
    cdef Py_ssize_t i
    cdef double count = 0, mass = 0, moment = 0, squares = 0, third = 0, fourth = 0, fifth = 0, occupied = 0, z, c
    for i in range(bins.size):
        count, mass = count + bins.observed[i], mass + bins.seen[i] * bins.masses[i]
        moment, squares = moment + bins.seen[i] * bins.moments[i], squares + bins.seen[i] * bins.squares[i]
        occupied += min(1.5 * bins.observed[i], 1.0)
    cdef double mean = moment / mass, variance = max(squares - moment * mean, 0.0) / count + NODE_BLUR
    cdef double inverse = 1 / sqrt(variance)
    for i in range(bins.size):  # Hermite's polynomials
        z, c = (bins.places[i] - mean * bins.precisions[i]) * inverse, bins.observed[i] / count
        third += c * z * (z * z - 3)
        fourth += c * (z * z * (z * z - 6) + 3)
        fifth += c * z * (z * z * (z * z - 10) + 15)
    # Kurtosis less squared skewness is least for two groups, but bounded there; its log is not.
    cdef double departure = (square(third) + square(log(max(1 + (fourth - square(third)) / 2, TINY)))) / 6
    departure += square(fifth) / 120
    if scale:
        departure += square(max(variance / (square(scale) + NODE_BLUR) - 1, 0.0)) / 2
    return Moments(count, mean, sqrt(variance), third, count * departure, occupied)


cdef void explain(const Bins* bins, const Grid* grid, const Moments* moments, Stated stated, const Settings* settings,
                  Search* search) noexcept nogil:
    """Fit and score each explanation."""
    cdef Explanation model, first
    memset(&first, 0, sizeof(first))
    first.side, first.theta[HEIGHT] = stated.side, log(moments.count / ROOT_TWO_PI)
    first.theta[LOCATION], first.theta[WIDTH] = moments.mean, log(moments.deviation)

    model = add(first, bins, grid, stated, settings, search)[0]  # Gaussian
    model.shaped, model.theta[SKEW] = True, 0 if stated.side else min(max(moments.skewness / 4, -0.3), 0.3)
    cdef double unexplained = add(model, bins, grid, stated, settings, search).deviance

    first.scale_is_fixed, first.theta[LOCATION] = stated.scale > 0, 0
    first.theta[WIDTH] = log(stated.scale or settings.first_width * min(grid.spread, moments.deviation))
    if stated.scale:
        add(first, bins, grid, stated, settings, search)
    first.theta[HEIGHT] += log(settings.first_share)
    cdef int side = start_parts(&first, bins, settings, &search.work)

    model, model.parts = first, 1
    model.theta[part_at(0) + WIDTH] = 0
    model = add(model, bins, grid, stated, settings, search)[0]  # Gaussian, and a copy
    unexplained = min(unexplained, model.deviance)
    model.shaped, model.scale_is_fixed = True, False
    add(model, bins, grid, stated, settings, search)

    model, model.parts, model.shifts = first, 1, SKEWED_CLOUD
    model.theta[SKEW] = side * settings.first_skew
    model = add(model, bins, grid, stated, settings, search)[0]
    if min(unexplained, model.deviance) < moments.occupied / 2 + settings.parameter_cost * log(bins.n):
        return  # too little is left to pay for a second part

    split_cloud(&model, side)
    add(model, bins, grid, stated, settings, search)
    if not stated.side:
        first.parts, first.theta[part_at(0) + WIDTH], first.theta[part_at(1) + WIDTH] = 2, 0, 0
        add(first, bins, grid, stated, settings, search)  # a copy on each side


cdef Explanation* add(Explanation start, const Bins* bins, const Grid* grid, Stated stated, const Settings* settings,
                      Search* search) noexcept nogil:
    cdef Explanation* model = &search.found[search.count]
    search.count += 1
    model[0] = start
    model.least_width = settings.least_width[1] if model.shaped or model.side else settings.least_width[0] * grid.spread
    fit_curves(model, bins, settings, &search.work)
    model.score = model.deviance + settings.parameter_cost * log(bins.n) * model.size
    if model.parts and not (stated.side or model.scale_is_fixed):
        model.score += settings.search_cost + stated.search
    if model.shaped:
        model.score += settings.wild_shape_cost * square(model.theta[SKEW] * min(model.theta[TAIL], 0.0))
    model.score += settings.distrust_cost * ((stated.gaussian and model.shaped)
                                             + (stated.scale > 0 and not model.scale_is_fixed))
    return model


cdef int start_parts(Explanation* model, const Bins* bins, const Settings* settings, Work* work) noexcept nogil:
    """Describe what exceeds the inliers' curve on each side, the heavier first. Returns that side."""
    cdef double[2][3] parts
    cdef double[2] weights
    cdef double count, mass, moment, excess, p, z, width = exp(model.theta[WIDTH])
    cdef int k, side
    cdef Py_ssize_t i
    expect(model, model.theta, 0, bins, work)
    for k in range(2):
        side, count, mass, moment, weights[k] = 2 * k - 1, 1e-3, 1e-3, 0, 0
        for i in range(bins.size):
            z, p = bins.centroids[i], bins.precisions[i]
            excess = max(bins.observed[i] - work.expected[i], 0.0) * ramp(side * z / width, settings.first_excess)
            count, mass, moment = count + excess, mass + excess * p * p, moment + excess * p * z
            weights[k] += excess * z * z
        parts[k][HEIGHT] = log(count / ROOT_TWO_PI)
        parts[k][LOCATION] = side * max(side * moment / mass, settings.first_excess[1] * width)
        parts[k][WIDTH] = log(max((weights[k] - square(moment) / mass) / count / square(width), 1.1)) / 2
    side = model.side or (1 if weights[1] > weights[0] else -1)
    for k in range(3):
        model.theta[part_at(0) + k], model.theta[part_at(1) + k] = parts[side > 0][k], parts[side < 0][k]
    return side


cdef void split_cloud(Explanation* model, int side) noexcept nogil:
    """Into halves, half of its extra width to each side. The nearer is narrower, and stays two widths out."""
    cdef double* near = model.theta + part_at(0)
    cdef double* far = model.theta + part_at(1)
    cdef double width = exp(model.theta[WIDTH]), apart = width * sqrt(exp(2 * near[WIDTH]) - 0.75) / 2
    cdef double shift = side * (near[LOCATION] - model.theta[LOCATION])
    model.parts, model.shifts, model.theta[SKEW] = 2, CLOUDS, 0
    near[HEIGHT] = far[HEIGHT] = near[HEIGHT] - log(2)
    far[LOCATION] = near[LOCATION] + side * apart
    near[LOCATION] = model.theta[LOCATION] + side * max(shift - apart, 2 * width)
    far[WIDTH], near[WIDTH] = near[WIDTH], near[WIDTH] / 2


cdef int best_with_fewer(const Search* search, int parts) noexcept nogil:
    cdef int k, best = 0
    for k in range(search.count):
        if search.found[k].parts < parts and search.found[k].score < search.found[best].score:
            best = k
    return best


cdef double least_deviance(const Search* search, bint shaped) noexcept nogil:
    cdef int k
    cdef double least = INFINITY
    for k in range(search.count):
        if search.found[k].shaped == shaped:
            least = min(least, search.found[k].deviance)
    return least


cdef double lead_over(const Explanation* model, const Explanation* rival, double demanded,
                      const Settings* settings) noexcept nogil:
    """In standard errors. That of a difference in deviance is twice its root."""
    cdef double gain = max(rival.deviance - model.deviance, 0.0)
    return (rival.score - model.score - demanded) / (2 * sqrt(gain + settings.least_lead))


cdef double beyond_chance(const Explanation* model, const Settings* settings) noexcept nogil:
    cdef double usual = settings.chance_deviance * (model.degrees - model.size)
    return model.deviance - usual - settings.chance_noise * sqrt(2 * model.degrees)


cdef double demand(const Explanation* model, const Explanation* rival, const Bins* bins, Stated stated,
                   const Settings* settings) noexcept nogil:
    """What a part must gain for it to be no patch on the misfit of a family. With a stated side it is none."""
    if stated.side:
        return 0
    cdef bint vouched = (stated.gaussian or stated.scale > 0) and not model.shaped
    cdef double allowed = bins.n * settings.allowed_misfit[vouched or bins.layout.smear > 0]
    cdef double total = settings.misfit_cost * max(beyond_chance(model, settings) - allowed, 0.0)
    if vouched:
        return total
    cdef double gain = settings.gaussian_gain if model.shifts == COPIES and not model.shaped else settings.shape_gain
    gain *= model.parts - rival.parts + settings.flat_gain * ramp(model.theta[TAIL], settings.flat_tail)
    return total + bins.n * gain + settings.bare_copy * square(ramp(model.shifted_share, settings.bare_majority))


cdef void weigh(int parts, double need, const Moments* moments, Bins* bins, Stated stated, const Settings* settings,
                Search* search, Verdict* verdict) noexcept nogil:
    """Move what is kept towards the posteriors of the explanations with so many parts, as far as one of them leads."""
    cdef const Explanation* rival = &search.found[best_with_fewer(search, parts)]
    cdef const Explanation* model
    cdef double[MOST_EXPLANATIONS] weights
    cdef double[READINGS] strength, taken
    cdef double lead = -INFINITY, least = INFINITY, total = 0, variance = 0, shoulder, testable, weight, own, inliers
    cdef double move
    cdef int k, best = 0, reading
    cdef Py_ssize_t i
    for k in range(search.count):
        model, weights[k] = &search.found[k], 0
        if model.parts != parts:
            continue
        lead = max(lead, lead_over(model, rival, demand(model, rival, bins, stated, settings), settings))
        if model.score < least:
            best, least = k, model.score
        weights[k] = need * (1 if model.scale_is_fixed else ramp(moments.occupied - model.size, settings.spare_bins))
        shoulder = lead_over(model, rival, bins.n * settings.shape_gain, settings)
        for reading in range(READINGS if parts == 1 else 0):
            testable = weights[k] * ramp(shoulder + reading - PLAIN, settings.shoulder)
            verdict.shoulder[reading] = max(verdict.shoulder[reading], testable)
    for reading in range(READINGS):
        strength[reading], taken[reading] = ramp(lead + reading - PLAIN, settings.evidence), 0
    if strength[READINGS - 1] == 0:
        return

    for k in range(search.count):
        if search.found[k].parts == parts:
            weight = exp((least - search.found[k].score) / settings.temperature)
            total, weights[k] = total + weight, weights[k] * weight
    for reading in range(READINGS):
        memset(search.changes[reading], 0, bins.size * sizeof(double))
    for k in range(search.count):
        if weights[k] < TINY:
            continue
        own, inliers = posterior(&search.found[k], bins, &search.work, search.chances), 0
        for i in range(bins.size):
            inliers += search.chances[i] * bins.observed[i] / bins.n
        weight = weights[k] / total * share(
            (inliers - 0.5) / min(settings.majority_lead[0] / sqrt(bins.n), settings.majority_lead[1])
        )
        move = search.found[k].theta[LOCATION] - moments.mean
        weight *= ramp(sqrt(own / (square(move) + square(moments.deviation) / bins.n)), settings.repeatable)
        variance += weight * strength[PLAIN] * own
        for reading in range(READINGS):
            taken[reading] += weight * strength[reading]
            for i in range(bins.size):
                own = search.chances[i] * bins.seen[i] - bins.kept[reading][i]
                search.changes[reading][i] += weight * strength[reading] * own
    for reading in range(READINGS):
        verdict.shoulder[reading] *= 1 - taken[reading]
        for i in range(bins.size):
            bins.kept[reading][i] += search.changes[reading][i]
    verdict.variance += variance - taken[PLAIN] * verdict.variance
    verdict.taken += taken[PLAIN] * (1 - verdict.taken)
    if taken[PLAIN] > 0.5:
        verdict.best = best
