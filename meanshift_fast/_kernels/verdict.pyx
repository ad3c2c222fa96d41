"""From the explanations of a line to one answer.

Each explanation is read for the inliers' mean, scored, and weighted by exp(-score / 2). The answer is the weighted
mean, moved towards the median as far as it takes to be no worse than the median under any plausible explanation.
"""

from libc.math cimport INFINITY, erfc, exp, fabs, log, sqrt

from meanshift_fast._kernels.cells cimport COUNT, FIRST, SECOND, WEIGHT, Cells, middle
from meanshift_fast._kernels.copies cimport (
    GAUSSIAN, LOCATION, PER_PART, SCATTERED, SIZE, WIDTH, Workspace, expect, fit, variances,
)
from meanshift_fast._kernels.growth cimport (
    MOST_EXPLANATIONS, NEARLY_GAUSSIAN, VOUCHED_GAUSSIAN, is_exact, misfit, misfit_charge, score, shift_parameters,
)

# Explanations within this of the best score are plausible: odds of one to ten.
cdef double PLAUSIBLE = 4.5
# Relative weights are cut by this, so that a remote explanation cannot pull the answer by being far from it.
cdef double NEGLIGIBLE = 0.02
# The median is that of the values which some explanation within this of the best score counts as inliers.
cdef double CONCEIVABLE = 30
# What an explanation pays at most for a majority that is not one by count. It stays in the list, to say so.
cdef double MINORITY_CHARGE = 12
# What it pays for each unit of overlap, beyond the free part, where overlap is the share of its shifted values that
# could be inliers. Any misfit of a shape can be patched by a near copy; the Gaussian has no misfit to patch.
cdef double SHAPE_OVERLAP_CHARGE = 60, GAUSSIAN_OVERLAP_CHARGE = 15
cdef double FREE_OVERLAP = 0.15  # that of a Gaussian copy three deviations away
# What a shape pays for the squared distance from its median to its mean, in units. The exponential's is 0.35.
cdef double SKEW_CHARGE = 12
# A variance wrong by less than this, as a logarithm, does no harm, however significant the error.
cdef double VARIANCE_TOLERANCE = 0.05
# What an explanation pays for fitting a given scale anew, and at most for contradicting it: four standard errors.
cdef double REFIT_CHARGE = 2, CONTRADICTION_CHARGE = 16
# For a null, too narrow a majority means false discoveries, so near parts are dearer.
cdef double NULL_OVERLAP_CHARGE = 35
# Overlap is a ratio, so it misses how much is at stake: half of a heavy-tailed null can pass for near parts. A null of
# free width also pays this for each unit of the share of all values that are ambiguous, beyond the free part. Twice as
# much cost a quarter of the true discoveries where 30% of a Gaussian are shifted by two, to both sides.
cdef double NULL_AMBIGUITY_CHARGE = 400
cdef double FREE_AMBIGUITY = 0.12  # a Gaussian copy two deviations away makes at most 0.112
# What a shape pays if the user vouches for the Gaussian: this, and this for each value.
cdef double VOUCHED_CHARGE = 20, VOUCHED_CHARGE_PER_VALUE = 0.005
# The answer is unsettled if the doubt between explanations multiplies its standard error by more than this.
cdef double MOST_DISAGREEMENT = 3
# Nothing fits if the best explanation's misfit passes this for each value, and this many of its standard deviations.
cdef double MOST_MISFIT = 0.03, MISFIT_EVIDENCE = 5
# The bound is tighter for a shape whose centre stands for its mean, since that rests on its tails.
cdef double MOST_CENTRE_MISFIT = 0.005
# Scatter and the inliers' own parts may put this share of all values across a boundary without claiming shifts.
cdef double SPILL = 0.01
# A cloud is a tail if its centre makes less than this share of its shifts' scatter, and they are shorter than this.
cdef double TAIL_OFFSET = 0.1, TAIL_SHIFT = 2.4
cdef double QUANTILE_BRACKET = 0.05  # in units: less than a cell
cdef double MEDIAN_EFFICIENCY = 1.2533141373155001  # the median's standard error over the mean's, for a Gaussian
cdef double NORMAL_IQR = 1.3489795003921634
cdef double TINY = 1e-100

DISAGREEMENT_BOUND = MOST_DISAGREEMENT


cdef inline bint with_majority(const Search* search, const Explanation* explanation, double place) noexcept nogil:
    cdef double boundary = search.question.boundary
    return fabs(boundary) < INFINITY and (place < boundary) == (explanation.theta[LOCATION] < boundary)


cdef bint is_tail(const Explanation* explanation, int j) noexcept nogil:
    """Whether part j is a cloud round the majority that is not much wider. Given the scale, even that is a shift."""
    cdef const double* part = explanation.theta + j * PER_PART
    cdef double excess = exp(2 * (part[WIDTH] - explanation.theta[WIDTH])) - 1
    cdef double offset = ((part[LOCATION] - explanation.theta[LOCATION]) * exp(-explanation.theta[WIDTH])) ** 2
    return explanation.given_width == 0 and offset < TAIL_OFFSET * excess and offset + excess < TAIL_SHIFT ** 2


cdef inline bint is_on_own_side(const Search* search, const Explanation* explanation, int j) noexcept nogil:
    return with_majority(search, explanation, explanation.theta[LOCATION + j * PER_PART])


cdef int own_parts(const Search* search, const Explanation* explanation) noexcept nogil:
    cdef int j, count = 1
    for j in range(1, explanation.parts):
        count += is_tail(explanation, j) or is_on_own_side(search, explanation, j)
    return count


cdef void split_expected(const Search* search, const Explanation* explanation, double* own) noexcept nogil:
    """The inliers' part of each cell's expected count, after ``expect``."""
    cdef const Cells* cells = search.cells
    cdef Py_ssize_t i
    cdef int j
    for i in range(cells.size):
        own[i] = explanation.theta[SIZE] * search.work.masses[0][i]
        if cells.shares[i] and with_majority(search, explanation, middle(cells, i) / cells.precisions[i]):
            own[i] += explanation.theta[SCATTERED] * cells.scatter[i]
            for j in range(1, explanation.parts):
                if not is_tail(explanation, j) and is_on_own_side(search, explanation, j):
                    own[i] += explanation.theta[SIZE + j * PER_PART] * search.work.masses[j][i]
    for j in range(1, explanation.parts):
        for i in range(cells.size if is_tail(explanation, j) else 0):
            own[i] += explanation.theta[SIZE + j * PER_PART] * search.work.masses[j][i]


cdef double weight_below(const Cells* cells, const double* weights, double place) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0, share
    for i in range(cells.size):
        if weights[i] > 0:
            share = (place * cells.precisions[i] - cells.edges[i]) / (cells.edges[i + 1] - cells.edges[i] + TINY)
            total += weights[i] * min(max(share, 0.0), 1.0)
    return total


cdef double quantile(const Cells* cells, const double* weights, double level) noexcept nogil:
    """With each cell's weight spread evenly over it. Bisection comes within a cell, where the weight is linear."""
    cdef double low = -1, high = 1, half, target = level * weight_below(cells, weights, 1 / TINY)
    while weight_below(cells, weights, low) > target:
        low, high = 2 * low, low
    while weight_below(cells, weights, high) < target:
        low, high = high, 2 * high
    while high - low > QUANTILE_BRACKET * max(1, high, -low):
        half = (low + high) / 2
        low, high = (half, high) if weight_below(cells, weights, half) < target else (low, half)
    cdef double below = weight_below(cells, weights, low)
    return low + (high - low) * (target - below) / (weight_below(cells, weights, high) - below + TINY)


cdef double* count_inliers(const Search* search, const Explanation* explanation) noexcept nogil:
    """Each cell's inliers, after ``expect``. They last until the workspace is next used.

    Faint scatter takes a cell whole or not at all, so that clean values all weigh the same.
    """
    cdef double* inliers = search.work.spare[0]
    cdef const double* expected = search.work.expected
    cdef double faint
    cdef Py_ssize_t i
    split_expected(search, explanation, inliers)
    for i in range(search.cells.size):
        faint = 0 if explanation.scattered else explanation.theta[SCATTERED] * search.cells.scatter[i]
        if 2 * faint >= expected[i]:
            inliers[i] = 2 * inliers[i] > expected[i]
        else:
            inliers[i] = min(max(inliers[i] / (expected[i] - faint), 0.0), 1.0)
        inliers[i] *= search.cells.sums[COUNT][i]
    return inliers


cdef void read(Explanation* explanation, Search* search, Reading* reading) noexcept nogil:
    """Fill in the reading, and add to its score what the explanation pays for saying so."""
    cdef const Cells* cells = search.cells
    cdef Workspace* work = search.work
    cdef const double* inliers
    cdef double[2] sampling
    cdef double given_width = search.question.scale
    cdef int own = own_parts(search, explanation)
    cdef bint use_centre = own == 1 and work.families[explanation.family].use_centre
    cdef bint is_null = search.question.noise == NEARLY_GAUSSIAN
    cdef double size = TINY, weight = TINY, first = 0, second = 0, fourth = 0, chance, mean, variance, excess
    cdef Py_ssize_t i
    variances(explanation, cells, work, sampling)
    inliers = count_inliers(search, explanation)
    for i in range(cells.size):
        chance = inliers[i] / max(cells.sums[COUNT][i], 1.0)
        size += inliers[i]
        weight += chance * cells.sums[WEIGHT][i]
        first += chance * cells.sums[FIRST][i]
        second += chance * cells.sums[SECOND][i]
    mean = first / weight
    variance = max(second - mean * first, TINY) / max(size - 1, 1.0)
    reading.size, reading.deviation, reading.median = size, sqrt(variance), quantile(cells, inliers, 0.5)
    if use_centre:
        reading.mean, reading.stderr = explanation.theta[LOCATION], sqrt(sampling[1])
    else:
        reading.mean = mean
        # The mean of the inliers is no surer than if they were known, nor than the majority's place among its rivals.
        reading.stderr = sqrt(max(sampling[1] if explanation.parts > own == 1 else 0,
                                  (explanation.given_width ** 2 or variance) / weight))
    if explanation.parts > own or (shift_parameters(explanation) and size < (1 - SPILL) * cells.n):
        reading.score += search.question.direction_charge

    # What counts is the majority of these values, so the Poisson part of the size's variance is taken out.
    excess = (size - cells.n / 2 - 0.25) / sqrt(2 * max(sampling[0] - explanation.theta[SIZE], 0.01))
    reading.score += min(-2 * log(erfc(-excess) / 2 + TINY), MINORITY_CHARGE)
    excess = max(explanation.ambiguous / max(cells.n - size, 1.0) - FREE_OVERLAP, 0.0)
    if not is_exact(search, explanation):
        reading.score += SHAPE_OVERLAP_CHARGE * excess + SKEW_CHARGE * (reading.mean - reading.median) ** 2
    elif not explanation.given_width:
        reading.score += (NULL_OVERLAP_CHARGE if is_null else GAUSSIAN_OVERLAP_CHARGE) * excess
    if is_null and not explanation.given_width:
        reading.score += NULL_AMBIGUITY_CHARGE * max(explanation.ambiguous / cells.n - FREE_AMBIGUITY, 0.0)

    if given_width and not explanation.given_width:
        for i in range(cells.size):
            if inliers[i]:
                excess = cells.sums[SECOND][i] - mean * (2 * cells.sums[FIRST][i] - mean * cells.sums[WEIGHT][i])
                fourth += inliers[i] * (excess / cells.sums[COUNT][i] / variance) ** 2
        # The scale may be that before rounding or after it.
        excess = max(log(variance / (given_width ** 2 + cells.step ** 2 / 12)), log(given_width ** 2 / variance))
        reading.scale_evidence = max(excess - VARIANCE_TOLERANCE, 0.0) ** 2 * size / max(fourth / size - 1, 0.5)
        reading.score += REFIT_CHARGE + min(reading.scale_evidence, CONTRADICTION_CHARGE)


cdef void forgive_shapes(const Search* search, Reading* readings) noexcept nogil:
    """Shapes with equally many shifts compete in earnest. Against more shifts, their best pays less for misfit."""
    cdef int i, j, best
    cdef double[MOST_EXPLANATIONS] relief
    for i in range(search.count):
        best, relief[i] = i, 0
        if is_exact(search, &search.found[i]):
            continue
        for j in range(search.count):
            if (not is_exact(search, &search.found[j]) and readings[j].score < readings[best].score
                    and shift_parameters(&search.found[j]) == shift_parameters(&search.found[i])):
                best = j
        relief[i] = misfit(search, &search.found[best]) - misfit_charge(search, &search.found[best])
    for i in range(search.count):
        readings[i].score -= relief[i]


cdef int lowest(const Reading* readings, int count) noexcept nogil:
    cdef int i, best = 0
    for i in range(count):
        best = i if readings[i].score < readings[best].score else best
    return best


cdef int weigh(Search* search, Reading* readings, Answer* answer) noexcept nogil:
    """Score and read the explanations. Scores are left relative to the best, whose index is returned."""
    cdef int i, best
    cdef double least, total = 0
    for i in range(search.count):
        readings[i] = Reading(0, 0, 0, 0, 0, 0, score(search, &search.found[i]), 0)
        if search.question.noise == VOUCHED_GAUSSIAN and search.found[i].family != GAUSSIAN:
            readings[i].score += VOUCHED_CHARGE + VOUCHED_CHARGE_PER_VALUE * search.cells.n
    if search.question.noise not in (VOUCHED_GAUSSIAN, NEARLY_GAUSSIAN):
        forgive_shapes(search, readings)
    # Reading only adds to a score, so those left far behind need none.
    while True:
        best, least = -1, INFINITY
        for i in range(search.count):
            if readings[i].size:
                least = min(least, readings[i].score)
            elif best < 0 or readings[i].score < readings[best].score:
                best = i
        if best < 0 or readings[best].score > least + CONCEIVABLE:
            break
        if search.found[best].is_rough:
            readings[best].score -= search.found[best].deviance
            fit(&search.found[best], search.cells, INFINITY, 0, search.work)
            readings[best].score += search.found[best].deviance
        read(&search.found[best], search, &readings[best])
    answer.score = least
    for i in range(search.count):
        readings[i].score -= least
        readings[i].weight = max(exp(-readings[i].score / 2) - NEGLIGIBLE, 0.0)
        total += readings[i].weight
    for i in range(search.count):
        readings[i].weight /= total
    return lowest(readings, search.count)


cdef void find_reach(const Search* search, const Explanation* explanation, Answer* answer) noexcept nogil:
    """Follow the log odds of being shifted outwards from the majority, on each side, to where they pass zero."""
    cdef const Cells* cells = search.cells
    cdef Workspace* work = search.work
    cdef Py_ssize_t i, centre = 0
    cdef int side, direction
    cdef double[2] reaches, slopes
    cdef double own, odds, place, last_odds = 0, last_place = 0
    expect(explanation, cells, work)
    split_expected(search, explanation, work.spare[0])
    for i in range(cells.size):
        if work.masses[0][i] > work.masses[0][centre]:
            centre = i
    for side in range(2):
        direction, i = 2 * side - 1, centre
        odds, place = -INFINITY, 0
        while 0 <= i < cells.size and cells.shares[i] and (odds < 0 or i == centre + direction):
            last_odds, last_place = odds, place
            own = max(work.spare[0][i], TINY)
            odds = log(max(work.expected[i] - own, TINY) / own)
            place = direction * (middle(cells, i) - answer.mean * cells.precisions[i])
            i += direction
        slopes[side] = max((odds - last_odds) / (place - last_place), exp(-explanation.theta[WIDTH]) / 100)
        if odds < 0:  # no tail is followed beyond the grid
            odds, slopes[side] = 0, exp(-explanation.theta[WIDTH])
            place = direction * (cells.edges[i + 1 - side] - answer.mean * cells.precisions[i - direction])
        reaches[side] = place - odds / slopes[side]
    answer.reach_below, answer.reach_above = reaches[0], reaches[1]
    answer.slope_below, answer.slope_above = slopes[0], slopes[1]


cdef int decide(Search* search, Reading* readings, Answer* answer) noexcept nogil:
    """Fill in the answer, in the grid's units. Returns the index of the explanation that tells the inliers."""
    cdef const Cells* cells = search.cells
    cdef int i, widest = -1, best = weigh(search, readings, answer)
    cdef double average = 0, size = 0, noise = 0, doubt = 0, refitted = 0, low = -INFINITY, high = INFINITY, plain, room
    cdef const Reading* reading
    cdef const double* inliers
    answer.n, answer.family = cells.n, search.found[best].family
    answer.scale, answer.seen = 0, 0
    answer.has_tail = own_parts(search, &search.found[best]) > 1
    answer.one_copy = shift_parameters(&search.found[best]) - search.found[best].scattered <= 2
    for i in range(search.count):
        reading = &readings[i]
        average += reading.weight * reading.mean
        size += reading.weight * reading.size
        noise += reading.weight * reading.stderr ** 2
        answer.scale += reading.weight * reading.deviation
        refitted += reading.weight * (reading.scale_evidence > CONTRADICTION_CHARGE)
        if reading.score < CONCEIVABLE and reading.size > (readings[widest].size if widest >= 0 else cells.n / 2):
            widest = i
    plain = readings[widest].median if widest >= 0 else quantile(cells, cells.sums[COUNT], 0.5)
    for i in range(search.count):
        if readings[i].score < PLAUSIBLE:
            room = max(fabs(plain - readings[i].mean), readings[i].stderr)
            low, high = max(low, readings[i].mean - room), min(high, readings[i].mean + room)

    answer.misfit = misfit(search, &search.found[best]) / cells.n if search.count > 1 else 0
    answer.allowed_misfit = max(MOST_CENTRE_MISFIT if search.work.families[answer.family].use_centre else MOST_MISFIT,
                                MISFIT_EVIDENCE * sqrt(2.0 * cells.occupied) / cells.n)
    if 2 * size <= cells.n:
        answer.seen |= NO_MAJORITY
    elif answer.misfit > answer.allowed_misfit:
        answer.seen |= MISFIT
    answer.is_median = answer.seen != 0
    answer.mean = plain if answer.is_median else min(max(average, low), high)
    for i in range(search.count):
        doubt += readings[i].weight * (readings[i].mean - answer.mean) ** 2
    answer.stderr, answer.disagreement = sqrt(noise + doubt), sqrt(1 + doubt / (noise + TINY))
    if not answer.is_median and (answer.disagreement > MOST_DISAGREEMENT or (answer.mean - average) ** 2 > noise):
        answer.seen |= UNSETTLED
    if answer.is_median:  # no explanation is trusted, so neither are its tails
        if widest >= 0:
            best, size = widest, readings[widest].size
        expect(&search.found[best], cells, search.work)
        inliers = count_inliers(search, &search.found[best])
        answer.scale = (quantile(cells, inliers, 0.75) - quantile(cells, inliers, 0.25)) / NORMAL_IQR
        answer.stderr = max(answer.stderr, MEDIAN_EFFICIENCY * readings[best].stderr)
    if refitted > 0.5:
        answer.seen |= SCALE_CONTRADICTED
    elif search.question.scale:
        answer.scale = search.question.scale
    if search.question.noise == VOUCHED_GAUSSIAN and answer.family != GAUSSIAN:
        answer.seen |= NOT_GAUSSIAN
    if not search.found[best].converged:
        answer.seen |= NOT_CONVERGED
    answer.contamination = max(1 - size / cells.n, 0.0)
    find_reach(search, &search.found[best], answer)
    return best
