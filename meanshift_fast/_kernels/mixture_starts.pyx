"""Starting points for a mixture with one part more. The optimiser and the penalty decide among them."""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.dense cimport MOST_ENTRIES, MOST_ORDER, eigen, inner, invert_root, rank
from meanshift_fast._kernels.mixture cimport Likelihood
from meanshift_fast._kernels.mixture_parts cimport CLOUD, COPY, MEAN, SCALE, WEIGHT
from meanshift_fast._kernels.sheet cimport Sheet, scratch_for
from meanshift_fast._kernels.simd cimport Memory, zeros

cdef enum:
    # Points tried as the centre of a new copy: some at random, and some of those that fit worst.
    RANDOM_SEEDS = 32
    WORST_SEEDS = 12
    SEEDS = RANDOM_SEEDS + WORST_SEEDS
    RANKING_POINTS = 16384  # the most that they are ranked on
    LONGEST_PART = MEAN + MOST_ORDER + MOST_ENTRIES

# A seed is ranked as if the copy had this weight or, if outlying, this many rows.
cdef double TRIAL_WEIGHT = 0.02
cdef double RARE_ROWS = 8
# The seeds left after each round of ranking.
cdef tuple SEED_SURVIVORS = (16, 12, 12)
# Seeds nearer than this, in standard deviations, mark one group. It is beyond doubt at this many standard errors.
cdef double SAME_SEED = 2.0
cdef double CLEAR_SCORE = 5.0
# The share of rows, worst fitted first, that a new cloud starts from.
cdef double WORST_SHARE = 0.05
# A copy is tried as a cloud when its rows are this many standard errors too wide.
cdef double WIDENING_SCORE = 2.0
# Ways to divide a Gaussian into copies along one axis: (weights, offsets in its standard deviations).
# The offsets have mean zero and take over about 60% and 70% of the variance.
cdef tuple ONE_SIDED = ((0.7, 0.3), (-0.5, 7 / 6.0))
cdef tuple TWO_SIDED = ((0.68, 0.19, 0.13), (-0.1, 1.33, -1.42))
cdef double TINY = 1e-300


cdef struct Seed:
    double centre[MOST_ORDER]
    double weight
    double score  # by how many standard errors it claims more rows than its weight


cpdef tuple proposals(Optimiser optimiser, Parts parts, rng, Py_ssize_t room):
    """The starting points, with at most ``room`` new copies, and the clearest sign of misfit, in standard errors."""
    cdef Likelihood points = optimiser.points
    all_masses, all_log_densities = points.posteriors(parts)
    cdef const double[:, ::1] masses = all_masses
    cdef const Py_ssize_t[::1] worst = all_log_densities.argsort()
    cdef double[LONGEST_PART] part
    cdef Py_ssize_t i, count = 0
    cdef double held = 0
    while count < points.n and held < WORST_SHARE * points.total:
        held += points.count[worst[count]]
        count += 1
    describe(points, &points.count[0], &worst[0], count, part)
    part[WEIGHT] = WORST_SHARE
    for i in range(parts.cov, parts.length):
        part[i] += parts.theta[i]
    cdef list found = [parts.plus(part, CLOUD)]
    if parts.k == 0:
        return found, INFINITY

    cdef Seed[SEEDS] seeds
    count = find_seeds(points, parts, all_log_densities, worst[:count], rng.random(RANDOM_SEEDS), seeds)
    found += with_seeds(parts, seeds, min(count, room))
    cdef double misfit = max(seeds[0].score, widen(points, parts, masses, found))
    if parts.clouds():
        found += halved(points, parts)
    if points.bounds.free:
        misfit = max(misfit, split_majority(points, parts, &masses[0, 0], found))
    return found, misfit


cdef void describe(Likelihood points, const double* mass, const Py_ssize_t* which, Py_ssize_t count,
                   double* part) noexcept nogil:
    """The total, scale, mean and covariance of so many points under a mass: those listed, or else the first."""
    cdef Py_ssize_t at, i, a, b, k = points.k
    cdef double[MOST_ORDER] centred
    cdef double* cov = part + points.cov
    memset(part, 0, points.length * sizeof(double))
    for at in range(count):
        i = which[at] if which else at
        part[WEIGHT] += mass[i]
        part[SCALE] += mass[i] * points.residual[i]
        for a in range(k):
            part[MEAN + a] += mass[i] * points.y[a, i]
    cdef double inverse_total = 1 / max(part[WEIGHT], TINY)
    part[SCALE] = part[SCALE] * inverse_total / points.p if points.p else 1
    for a in range(k):
        part[MEAN + a] *= inverse_total
    for at in range(count):
        i = which[at] if which else at
        for a in range(k):
            centred[a] = points.y[a, i] - part[MEAN + a]
            for b in range(a + 1):
                cov[a * k + b] += mass[i] * centred[a] * centred[b]
    for a in range(k):
        for b in range(a + 1):
            cov[b * k + a] = cov[a * k + b] = cov[a * k + b] * inverse_total


cdef inline void whiten(Likelihood points, const double* whitener, Py_ssize_t i, double* z) noexcept nogil:
    cdef Py_ssize_t a, b
    for a in range(points.k):
        z[a] = 0
        for b in range(a + 1):
            z[a] += whitener[a * points.k + b] * points.y[b, i]


cdef Py_ssize_t place_seeds(Likelihood points, const Py_ssize_t[::1] worst, const double[::1] draws,
                            const double* whitener, Seed* seeds) except -1:
    """At random, by the root of the count, and at ranks among the worst points that grow geometrically."""
    cdef Memory memory = zeros(points.n)
    cdef double* chances = memory.doubles
    cdef double total = 0
    cdef Py_ssize_t i, low, high, last = -1, count = RANDOM_SEEDS
    for i in range(points.n):
        total += sqrt(points.count[i])
        chances[i] = total
    for i in range(RANDOM_SEEDS):
        low, high = 0, points.n - 1
        while low < high:
            if chances[(low + high) // 2] < draws[i] * total:
                low = (low + high) // 2 + 1
            else:
                high = (low + high) // 2
        whiten(points, whitener, low, seeds[i].centre)
    for i in range(WORST_SEEDS):
        low = <Py_ssize_t> (<double> worst.shape[0]) ** (i / (WORST_SEEDS - 1.0)) - 1
        if low > last:
            whiten(points, whitener, worst[low], seeds[count].centre)
            last, count = low, count + 1
    return count


cdef Py_ssize_t find_seeds(Likelihood points, Parts parts, const double[::1] log_density, const Py_ssize_t[::1] worst,
                           const double[::1] draws, Seed* seeds) except -1:
    """Where a small copy would claim more rows than its weight, best first. Returns how many places there are."""
    cdef Py_ssize_t i, j, a, k = parts.k, every = (points.n - 1) // RANKING_POINTS + 1
    cdef double[MOST_ENTRIES] whitener
    cdef double[MOST_ORDER] z
    cdef double scale = parts.theta[SCALE], total = 0
    cdef double constant = -invert_root(parts.theta + parts.cov, k, whitener) - points.p / 2 * log(scale)
    cdef Py_ssize_t count = place_seeds(points, worst, draws, whitener, seeds)

    # The log odds of a copy against the mixture are linear in z and in a term of the point's own.
    cdef Sheet judges = Sheet((points.n - 1) // every + 1, k + 2)
    for j in range(judges.n):
        i = j * every
        whiten(points, whitener, i, z)
        for a in range(k):
            judges.at(j, a)[0] = z[a]
        judges.at(j, k)[0] = constant - (inner(z, z, k) + points.residual[i] / scale) / 2 - log_density[i]
        judges.at(j, k + 1)[0] = points.count[i]
        total += points.count[i]
    for j in range(count):
        seeds[j].weight = TRIAL_WEIGHT if j < RANDOM_SEEDS else min(RARE_ROWS / total, TRIAL_WEIGHT)

    cdef Memory scratch = zeros(scratch_for(SEEDS, k + 1))
    cdef double[SEEDS] claimed
    for j in SEED_SURVIVORS:
        with nogil:
            count = rank_seeds(judges, total, seeds, count, j, scratch.doubles, claimed)

    cdef Py_ssize_t distinct = 0
    cdef Seed[SEEDS] ranked
    memcpy(ranked, seeds, count * sizeof(Seed))
    for j in range(count):
        for i in range(j):
            for a in range(k):
                z[a] = ranked[j].centre[a] - ranked[i].centre[a]
            if inner(z, z, k) < SAME_SEED * SAME_SEED:
                break
        else:
            seeds[distinct].score = ranked[j].score
            seeds[distinct].weight = min(max(claimed[j] / total, ranked[j].weight), 0.5)
            for a in range(k):  # back to the points' coordinates
                seeds[distinct].centre[a] = (
                    ranked[j].centre[a] - inner(&whitener[a * k], seeds[distinct].centre, a)) / whitener[a * k + a]
            distinct += 1
    return distinct


cdef Py_ssize_t rank_seeds(Sheet judges, double total, Seed* seeds, Py_ssize_t count, Py_ssize_t survivors,
                           double* scratch, double* claimed) noexcept nogil:
    """Keep the best, with the rows that they claim. A row lies about sqrt(k) from its group's centre, so each moves to
    the mean of those rows."""
    cdef Py_ssize_t j, a, at, k = judges.d - 2
    cdef double[SEEDS * (MOST_ORDER + 1)] slopes, sums
    cdef double[SEEDS] offsets, scores, weights
    cdef double[2 * SEEDS] totals
    cdef Py_ssize_t[SEEDS] order
    cdef double rows, expected
    for j in range(count):
        memcpy(&slopes[j * (k + 1)], seeds[j].centre, k * sizeof(double))
        slopes[j * (k + 1) + k], weights[j] = 1, seeds[j].weight
        offsets[j] = log(weights[j]) - inner(seeds[j].centre, seeds[j].centre, k) / 2
    judges.claim(slopes, offsets, count, scratch, sums, totals, NULL)
    for j in range(count):
        rows, expected = totals[2 * j], weights[j] * total
        scores[j] = (rows - expected) / sqrt(max(totals[2 * j + 1] - weights[j] * (2 * rows - expected), 0.0) + 1)
    rank(scores, count, order)
    for j in range(min(count, survivors)):
        at = order[j]
        seeds[j].weight, seeds[j].score, claimed[j] = weights[at], scores[at], totals[2 * at]
        for a in range(k):
            seeds[j].centre[a] = sums[at * (k + 1) + a] / max(claimed[j], TINY)
    return min(count, survivors)


cdef list with_seeds(Parts parts, const Seed* seeds, Py_ssize_t count):
    """The best seed as a copy and as a cloud; and, so that many groups take one round, all clear ones together."""
    cdef double[LONGEST_PART] part
    cdef Parts together = parts
    cdef Py_ssize_t i
    memcpy(part, parts.theta, parts.length * sizeof(double))
    for i in range(count):
        if seeds[i].score > CLEAR_SCORE:
            part[WEIGHT] = seeds[i].weight
            memcpy(&part[MEAN], seeds[i].centre, parts.k * sizeof(double))
            together = together.plus(part, COPY)
    part[WEIGHT] = seeds[0].weight
    memcpy(&part[MEAN], seeds[0].centre, parts.k * sizeof(double))
    cdef list found = [parts.plus(part, COPY)]
    for i in range(parts.cov, parts.length):
        part[i] *= 2
    found.append(parts.plus(part, CLOUD))
    return found + [together] if together.size > parts.size + 2 else found


cdef double widen(Likelihood points, Parts parts, const double[:, ::1] masses, list found) except? -1:
    """Propose a cloud for the copy whose rows have least its shape. Returns that misfit in standard errors."""
    cdef double[LONGEST_PART] part
    cdef double terms = parts.k * (parts.k + 1) / 2.0 + (points.p > 0), misfit, most = 0
    cdef Py_ssize_t j, widest = 0
    for j in range(1, parts.size):
        if parts.kinds[j] == COPY:
            describe(points, &masses[j, 0], NULL, points.n, part)
            misfit = (part[WEIGHT] * parts.misshape(part, points.p) - terms) / sqrt(2 * terms)
            if part[WEIGHT] > parts.k + 1 and misfit > most:
                most, widest = misfit, j
    if most > WIDENING_SCORE:
        found.append(parts.with_kind(widest, CLOUD))
    return most


cdef list halved(Likelihood points, Parts parts):
    """The heaviest cloud as two clouds and as two copies, side by side along its longest axis beyond the majority's."""
    cdef double[MOST_ENTRIES] vectors
    cdef double[MOST_ORDER] values
    cdef Py_ssize_t i, j = 0, k = parts.k
    for i in range(1, parts.size):
        if parts.kinds[i] != COPY and (j == 0 or parts.part(i)[WEIGHT] > parts.part(j)[WEIGHT]):
            j = i
    for i in range(k * k):
        vectors[i] = parts.part(j)[parts.cov + i] - parts.theta[parts.cov + i]
    if not eigen(vectors, points.identity, k, values):
        return []
    cdef double offset = sqrt(fabs(values[k - 1]) / 2)
    cdef Parts halves = parts.divided(j, &vectors[(k - 1) * k], (0.5, 0.5), (-offset, offset))
    return [halves, halves.with_kind(j, COPY).with_kind(parts.size, COPY)]


cdef double split_majority(Likelihood points, Parts parts, const double* mass, list found) except? -1:
    """A free covariance swallows overlapping groups, and no single new copy then gains; so divide the majority along
    its least Gaussian axis. Returns that departure in standard errors."""
    cdef const double* cov = parts.theta + parts.cov
    cdef double[MOST_ORDER] unit
    cdef double total = 0, skewness, kurtosis, departure, most = -1, sign = 1, inverse_deviation, t
    cdef Py_ssize_t i, a, axis = 0, k = parts.k
    for a in range(k):
        total, skewness, kurtosis, inverse_deviation = TINY, 0, 0, 1 / sqrt(cov[a * k + a])
        for i in range(points.n):
            t = (points.y[a, i] - parts.theta[MEAN + a]) * inverse_deviation
            total += mass[i]
            skewness += mass[i] * t * (t * t - 3)
            kurtosis += mass[i] * (t * t * (t * t - 6) + 3)
        departure = (skewness * skewness / 6 + kurtosis * kurtosis / 24) / total
        if departure > most:
            most, axis, sign = departure, a, copysign(1, skewness)
    for a in range(k):
        unit[a] = sign * cov[axis * k + a] / sqrt(cov[axis * k + axis])
    found += [parts.divided(0, unit, weights, offsets) for weights, offsets in (ONE_SIDED, TWO_SIDED)]
    return sqrt(max(most, 0.0))
