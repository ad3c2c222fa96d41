"""Gaussian noise and shifts of any law, for one feature: Kiefer and Wolfowitz's likelihood on a histogram.

The bins expect the inliers' Gaussian, and a copy of it at each of many shifts. The likelihood is concave in the copies'
counts, so each of Newton's steps is a non-negative least squares, with the inliers' place and width as free unknowns.

Only a gap about the inliers tells them from shifts that are nearly zero. The fit goes down a ladder of narrower gaps.
Each rung pays a cost, and the rungs are averaged by their likelihoods.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from meanshift_fast._native.bundle cimport Bin
from meanshift_fast._native.simd cimport active, padded
from meanshift_fast._paper.nonnegative cimport MOST_UNKNOWNS, Quadratic, first_variance, minimise

cdef enum:
    # The unknowns: the changes of the location and of the log width, the inliers' count, and then each copy's.
    LOCATION, WIDTH, INLIERS, FIRST_COPY
    # Copies lie at a geometric series of shifts, and so many of them make a rung.
    COPIES_PER_RUNG = 2
    SHIFTS = (MOST_UNKNOWNS - FIRST_COPY) // 2
    MOST_RUNGS = 12
    ROWS = 12  # that a table points to, up to its curves

cdef double ROOT_TWO_PI = 2.5066282746310002
cdef double LEAST_COUNT = 1e-10
cdef double HALF_FULL = 0.1  # a bin that expects this count adds half as much to the deviance as a full one does
cdef double FARTHEST_SQUARE = 100  # in variances, beyond which a curve is zero
# These shape the path to the optimum, not the optimum. No step moves the location by more than the first in widths, or
# the log width by more than the second. One that loses is halved so often.
cdef double LONGEST_MOVE = 0.5, LONGEST_STRETCH = 0.25
cdef int MOST_HALVINGS = 4
# A rung that scores so many temperatures worse than the best has next to no weight.
cdef double NEGLIGIBLE = 2
# Bins that lie so many widths out bear on no inlier, and count as explained.
cdef double FARTHEST_BIN = 14
# Further apart, in widths, copies could not stand for a shift between them to the precision of a million values.
cdef double WIDEST_SPACING = 0.5
# The copies are laid again, at most so often, if the gap's edges have moved by this share of it.
cdef int MOST_LAYINGS = 3
cdef double MOVED_EDGE = 0.1


cdef struct Table:
    # For each bin that is exposed and near, in rows of `ld` values.
    int size, ld
    double smear, least_inliers
    double far_count, far_degrees  # of the other bins
    double* index  # among all bins
    double* place
    double* precision
    double* exposure
    double* observed
    double* scatter
    double* blur
    double* expected
    double* scratch
    double* inliers_sum  # over the rungs, by their weights
    double* expected_sum
    double* curves  # a row for each unknown
    double* weighted  # the same, times the root of each bin's curvature


cdef struct Law:
    # Of one rung. Copies stay where they are while the inliers move.
    int size
    double location, width, deviance
    double score  # with the rung's cost
    double used, variance  # unknowns off their bounds; and the location's, beyond what it has with known inliers
    double[MOST_UNKNOWNS] shifts, spacings, counts


cdef inline bint is_near(const Bins* bins, int i, int lane, const Deconvolution* fit) noexcept nogil:
    cdef double offset = bins.centroids[i] - fit.location * bins.bins[i].precision[lane]
    return bins.bins[i].exposure[lane] > 0 and fabs(offset) < FARTHEST_BIN * fit.width


cdef bint gather(const Bins* bins, int lane, const Deconvolution* fit, Table* table) noexcept nogil:
    """False without the memory for it."""
    cdef const Bin* source
    cdef int i, at = 0
    memset(table, 0, sizeof(Table))
    table.smear = fit.smear
    table.least_inliers = fit.least_inliers
    for i in range(bins.size):
        table.size += is_near(bins, i, lane, fit)
    table.ld = padded(table.size)
    cdef double** rows[ROWS]
    rows[:] = [&table.index, &table.place, &table.precision, &table.exposure, &table.observed, &table.scatter,
               &table.blur, &table.expected, &table.scratch, &table.inliers_sum, &table.expected_sum, &table.curves]
    cdef double* memory = <double*> calloc((ROWS + 2 * MOST_UNKNOWNS) * table.ld + 1, sizeof(double))
    if memory == NULL:
        return False
    for i in range(ROWS):
        rows[i][0] = memory + i * table.ld
    table.weighted = table.curves + MOST_UNKNOWNS * table.ld
    for i in range(bins.size):
        source = &bins.bins[i]
        if not is_near(bins, i, lane, fit):
            table.far_count += source.observed[lane]
            table.far_degrees += min(source.observed[lane], 1.0)
            continue
        table.index[at] = i
        table.place[at] = bins.centroids[i]
        table.precision[at] = source.precision[lane]
        table.exposure[at] = source.exposure[lane]
        table.observed[at] = source.observed[lane]
        table.scatter[at] = source.scatter[lane]
        table.blur[at] = source.blur[lane]
        at += 1
    return True


cdef void lay_copies(const Table* table, double gap, double ratio, int side, Law* law) noexcept nogil:
    """From the gap out to the farthest value, on each side that shifts may take."""
    cdef double[2] ends = [0, 0]
    cdef double offset, shift, spacing
    cdef int i, j, k, direction
    for i in range(table.size):
        offset = table.place[i] / table.precision[i] - law.location
        if table.observed[i] > 0:
            ends[offset > 0] = max(ends[offset > 0], fabs(offset))
    law.size = FIRST_COPY
    law.shifts[INLIERS] = law.location
    law.spacings[INLIERS] = 0
    for k in range(2):
        direction = 2 * k - 1
        shift = gap * law.width
        for j in range(SHIFTS if side != -direction else 0):
            law.shifts[law.size] = law.location + direction * shift
            spacing = min((ratio - 1) * shift, max(WIDEST_SPACING * law.width, (ends[k] - shift) / (SHIFTS - j)))
            law.spacings[law.size] = spacing
            law.counts[law.size] = 0
            law.size += 1
            if shift > ends[k]:
                break
            shift += spacing


cdef inline double variance_of(const Table* table, const Law* law, int k, int i) noexcept nogil:
    """A shift between two copies is their blend, which is wider by up to a quarter of their squared spacing. So copies
    are narrower by a little more, until they are so far apart that they must be wider to overlap."""
    cdef double spacing = law.spacings[k] * table.precision[i], centre = law.shifts[k] * table.precision[i]
    cdef double own = max(law.width * law.width - spacing * spacing / 3, spacing * spacing / 3)
    return own + table.blur[i] + table.smear * centre * centre


cdef void find_curve(Table* table, const Law* law, int k) noexcept nogil:
    """What one value of this shift adds to each bin."""
    cdef double* curve = table.curves + k * table.ld
    cdef double variance, offset, inverse = 0, known = 0
    cdef int i
    for i in range(table.size):
        variance = variance_of(table, law, k, i)
        if variance != known:
            known = variance
            inverse = 1 / sqrt(variance)
        offset = (table.place[i] - law.shifts[k] * table.precision[i]) * inverse
        curve[i] = offset * offset
        table.scratch[i] = table.exposure[i] * inverse * (1 / ROOT_TWO_PI)
    active().decay(curve, 0.5, 0, 0, FARTHEST_SQUARE, table.ld, curve)
    active().multiply(curve, table.scratch, table.ld, curve)


cdef void evaluate(Table* table, Law* law, bint all_curves) noexcept nogil:
    """The expected counts and the deviance. The copies' curves change only with the width."""
    cdef int i, k
    cdef double observed, expected
    law.shifts[INLIERS] = law.location
    for k in range(INLIERS, law.size if all_curves else FIRST_COPY):
        find_curve(table, law, k)
    active().combine(table.curves + INLIERS * table.ld, table.ld, law.size - INLIERS, law.counts + INLIERS, 0, table.ld,
                     table.expected)
    law.deviance = 0
    for i in range(table.size):
        table.expected[i] = expected = max(table.expected[i] + table.scatter[i], LEAST_COUNT)
        observed = table.observed[i]
        law.deviance += 2 * (expected - observed)
        if observed > 0:
            law.deviance += 2 * observed * log(observed / expected)


cdef void find_slopes(Table* table, const Law* law, bint width_is_fixed) noexcept nogil:
    """Of the expected counts, by the location and by the log width."""
    cdef double* by_location = table.curves + LOCATION * table.ld
    cdef double* by_width = table.curves + WIDTH * table.ld
    cdef double count, offset, inverse
    cdef int i, k
    memset(by_location, 0, 2 * table.ld * sizeof(double))
    for k in range(INLIERS, FIRST_COPY if width_is_fixed else law.size):
        for i in range(table.size if law.counts[k] else 0):
            count = law.counts[k] * table.curves[k * table.ld + i]
            offset = table.place[i] - law.shifts[k] * table.precision[i]
            inverse = 1 / variance_of(table, law, k, i)
            if k == INLIERS:
                by_location[i] = count * offset * inverse * table.precision[i]
            if not width_is_fixed and law.spacings[k] * table.precision[i] < sqrt(1.5) * law.width:
                by_width[i] += count * (offset * offset * inverse - 1) * inverse * law.width * law.width


cdef void linearise(Table* table, const Law* law, bint is_first, Quadratic* problem) noexcept nogil:
    """Newton's quadratic. Before there are any copies, the counts themselves stand for what is expected."""
    cdef double* response = table.weighted + law.size * table.ld
    cdef double expected, curvature
    cdef int i, k
    for i in range(table.size):
        expected = table.observed[i] + 1 if is_first else table.expected[i]
        # Fisher's curvature, unless the count is so high that this would understate it.
        curvature = max(table.observed[i] / expected / 2, 1.0) / expected
        table.scratch[i] = sqrt(curvature)
        response[i] = expected - table.scatter[i] + (table.observed[i] / expected - 1) / curvature
        response[i] -= table.least_inliers * table.curves[INLIERS * table.ld + i]
        response[i] *= table.scratch[i]
    memset(response + table.size, 0, (table.ld - table.size) * sizeof(double))
    for k in range(law.size):
        active().multiply(table.curves + k * table.ld, table.scratch, table.ld, table.weighted + k * table.ld)
        problem.right[k] = active().dot(table.weighted + k * table.ld, response, table.ld)
    problem.size = law.size
    problem.unbounded = INLIERS
    memset(problem.gram, 0, law.size * law.size * sizeof(double))
    active().add_products(table.weighted, table.ld, law.size, table.weighted, table.ld, law.size, True, table.ld,
                          problem.gram)


cdef void climb(Table* table, const Ladder* ladder, bint width_is_fixed, Law* law, Quadratic* problem) noexcept nogil:
    cdef Law last
    cdef double[MOST_UNKNOWNS] optimum
    cdef double excess, length
    cdef int k, step, _
    evaluate(table, law, True)
    memcpy(optimum, law.counts, law.size * sizeof(double))
    for step in range(ladder.most_steps):
        find_slopes(table, law, width_is_fixed or step == 0)
        linearise(table, law, step == 0, problem)
        optimum[LOCATION] = optimum[WIDTH] = 0
        optimum[INLIERS] -= table.least_inliers
        minimise(problem, optimum)
        optimum[INLIERS] += table.least_inliers
        last = law[0]
        excess = max(fabs(optimum[LOCATION]) / law.width / LONGEST_MOVE, fabs(optimum[WIDTH]) / LONGEST_STRETCH)
        length = 1 / max(excess, 1.0)
        for _ in range(MOST_HALVINGS + 1):
            law.location = last.location + length * optimum[LOCATION]
            law.width = last.width * exp(length * optimum[WIDTH])
            if not width_is_fixed:
                law.width = max(law.width, ladder.least_width)
            for k in range(INLIERS, law.size):
                law.counts[k] = last.counts[k] + length * (optimum[k] - last.counts[k])
            evaluate(table, law, not width_is_fixed)
            if step == 0 or law.deviance < last.deviance:
                break
            length /= 2
        else:
            law[0] = last
            evaluate(table, law, not width_is_fixed)
        if step > 0 and law.deviance > last.deviance - ladder.least_gain:
            break


cdef void fit_rung(Table* table, const Ladder* ladder, int rung, const Deconvolution* fit, Law* law) noexcept nogil:
    """From the law's inliers."""
    cdef Quadratic problem
    cdef double gap = ladder.farthest_gap / ladder.rung_ratio ** rung, location, width, mass = LEAST_COUNT
    cdef int i, _
    for _ in range(MOST_LAYINGS):
        location = law.location
        width = law.width
        lay_copies(table, gap, ladder.rung_ratio ** (1.0 / COPIES_PER_RUNG), fit.side, law)
        climb(table, ladder, fit.width_is_fixed, law, &problem)
        if fabs(law.location - location) / gap + fabs(law.width - width) < MOVED_EDGE * width:
            break
    for i in range(table.size):
        mass += law.counts[INLIERS] * table.curves[INLIERS * table.ld + i] * table.precision[i] ** 2
    law.used = problem.used - fit.width_is_fixed
    law.variance = max(first_variance(&problem) - law.width * law.width / mass, 0.0)
    law.score = law.deviance + rung * ladder.rung_cost


cdef int descend(Table* table, const Ladder* ladder, const Deconvolution* fit, Law* laws) noexcept nogil:
    """Each rung starts from the one before. Returns how many were worth fitting."""
    cdef Law law
    cdef int rung = 0
    law.location = fit.location
    law.width = fit.width
    law.counts[INLIERS] = fit.least_inliers
    while rung < MOST_RUNGS and ladder.farthest_gap / ladder.rung_ratio ** rung >= fit.least_gap:
        fit_rung(table, ladder, rung, fit, &law)
        laws[rung] = law
        rung += 1
        if law.score > best_score(laws, rung) + NEGLIGIBLE * ladder.temperature and law.deviance < table.size:
            break
    return rung


cdef void ascend(Table* table, const Ladder* ladder, const Deconvolution* fit, Law* laws, int rungs) noexcept nogil:
    """A wide gap can have a local optimum, which the fit with the next narrower one has passed."""
    cdef Law law
    cdef double worth
    cdef int rung
    for rung in reversed(range(rungs - 1)):
        law = laws[rung + 1]
        worth = best_score(laws, rungs) + NEGLIGIBLE * ladder.temperature
        if law.score < min(laws[rung].score, worth + ladder.rung_cost):
            fit_rung(table, ladder, rung, fit, &law)
            if law.score < laws[rung].score:
                laws[rung] = law


cdef double best_score(const Law* laws, int rungs) noexcept nogil:
    cdef double best = INFINITY
    cdef int rung
    for rung in range(rungs):
        best = min(best, laws[rung].score)
    return best


cdef void average(Table* table, const Ladder* ladder, Law* laws, int rungs, Deconvolution* fit) noexcept nogil:
    """Of the rungs, by their tempered likelihoods."""
    cdef double[MOST_RUNGS] weights
    cdef double best = best_score(laws, rungs), total = 0, squares = 0, weight
    cdef Law* law
    cdef int rung
    for rung in range(rungs):
        weights[rung] = exp((best - laws[rung].score) / ladder.temperature)
        total += weights[rung]
    fit.location = fit.width = fit.size = fit.cost = fit.variance = 0
    fit.deviance = table.far_degrees
    for rung in range(rungs):
        law = &laws[rung]
        weight = weights[rung] / total
        if weight < LEAST_COUNT:
            continue
        evaluate(table, law, True)
        active().add_scaled(table.curves + INLIERS * table.ld, weight * law.counts[INLIERS], table.ld,
                            table.inliers_sum)
        active().add_scaled(table.expected, weight, table.ld, table.expected_sum)
        fit.location += weight * law.location
        squares += weight * law.location * law.location
        fit.width += weight * law.width
        fit.deviance += weight * law.deviance
        fit.size += weight * law.used
        fit.cost += weight * (law.score - law.deviance)
        fit.variance += weight * law.variance
    fit.variance += squares - fit.location * fit.location


cdef void report(const Table* table, Bins* bins, int lane, Deconvolution* fit) noexcept nogil:
    cdef double inliers = 0, total = table.far_count
    cdef Bin* target
    cdef int i
    fit.degrees = table.far_degrees
    for i in range(bins.size):
        bins.bins[i].inliers[lane] = 0
        bins.bins[i].expected[lane] = bins.bins[i].observed[lane]
    for i in range(table.size):
        target = &bins.bins[<int> table.index[i]]
        target.inliers[lane] = <float> table.inliers_sum[i]
        target.expected[lane] = <float> table.expected_sum[i]
        inliers += table.inliers_sum[i]
        total += table.expected_sum[i]
        fit.degrees += table.expected_sum[i] / (table.expected_sum[i] + HALF_FULL)
    fit.shifted_share = 1 - inliers / total


cdef bint deconvolve(Bins* bins, int lane, const Ladder* ladder, Deconvolution* fit) noexcept nogil:
    """Leaves what the lane's bins expect, in all and of inliers. False without the memory for it."""
    cdef Table table
    cdef Law[MOST_RUNGS] laws
    if not gather(bins, lane, fit, &table):
        return False
    cdef int rungs = descend(&table, ladder, fit, laws)
    ascend(&table, ladder, fit, laws, rungs)
    average(&table, ladder, laws, rungs, fit)
    report(&table, bins, lane, fit)
    free(table.index)
    return True
