"""The answer in the values' units, its standard error, and the doubts about it."""

from libc.math cimport INFINITY, NAN, copysign, exp, fabs, log, sqrt
from libc.string cimport memset

from meanshift_fast._native.bundle cimport CENTRE, COUNT, KNOTS, LENIENT, LOCATION, PLAIN, SKEW, STRICT, TAIL, WIDTH
from meanshift_fast._univariate.curves cimport Explanation
from meanshift_fast._univariate.explanations cimport LONE_GAUSSIAN, LONE_SHAPE, beyond_chance
from meanshift_fast._univariate.fence cimport sure_step, within
from meanshift_fast._univariate.histogram cimport count_at, offset
from meanshift_fast._univariate.job cimport Answer, Description, Evidence
from meanshift_fast._univariate.rules cimport share, square, vouches_for_noise
from meanshift_fast._univariate.tails cimport read_tails

cdef double ROUNDING = 1e-9  # of a sum of shares


cdef void begin(Job* job, const Settings* settings) noexcept nogil:
    cdef Answer* answer = &job.answer
    answer.n = job.n
    answer.seen = FEW_VALUES * (job.n < settings.enough_values[1])
    answer.error = job.grid.error
    answer.padding = job.grid.pile if job.grid.padding > 0.5 else NAN
    answer.seen |= SCALE_CONTRADICTED * job.contradicted


cdef void read_identical(Job* job, const Settings* settings) noexcept nogil:
    cdef Answer* answer = &job.answer
    memset(answer, 0, sizeof(Answer))
    begin(job, settings)
    answer.mean = job.grid.center
    answer.contamination = 1 - count_at(job.histogram, CENTRE) / job.n
    answer.slope_below = answer.slope_above = INFINITY
    answer.kept = <float> count_at(job.histogram, CENTRE)
    answer.seen = answer.seen | IDENTICAL
    answer.gaussian = True
    if job.description:
        job.description.classes = job.description.first = job.description.length = 0
    if job.evidence:
        begin_evidence(job, 0, 1)


cdef bint contradicts(const Centres* centres, int lane, double scale, double step,
                      const Settings* settings) noexcept nogil:
    """The scale may be that before rounding, and a few values on levels may all be equal."""
    cdef double count = centres.count[lane]
    if count <= 1:
        return False
    cdef const double* limits = &settings.contradiction[0]
    cdef double allowed = limits[0] + limits[1] * sqrt(max(min(centres.kurtosis[lane], count) - 1, 2.0) / 4 / count)
    cdef double variance = square(centres.deviation[lane]), rounding = square(step) / 12
    if log(variance / (square(scale) + rounding)) / 2 > allowed:
        return True
    if variance == 0 and count < settings.enough_values[1]:
        return False
    return log(square(scale) / (variance + rounding / count)) / 2 > allowed + limits[2] / (count - 1)


cdef double variance_if_known(const Centres* centres, int lane, const Search* search,
                              const Settings* settings) noexcept nogil:
    """Of the answer, if there were no doubt about what to keep."""
    cdef double variance = centres.variance[lane], count = centres.count[lane], spare = max(count - 1, 1.0)
    if search.stated.scale:
        return max(variance, square(search.stated.scale) / centres.mass[lane])
    cdef double selection = 1 + settings.student_widening[1] * (search.n - count) / spare
    return variance * square(1 + settings.student_widening[0] / spare * selection)


cdef double doubt_between_readings(const Centres* centres, int lane, const Settings* settings) noexcept nogil:
    """As far as what is kept leans towards what was set aside, that may have been its own tail."""
    cdef double lenient = centres.mean[LENIENT][lane] - centres.mean[PLAIN][lane]
    cdef double strict = centres.mean[STRICT][lane] - centres.mean[PLAIN][lane]
    cdef double leaning = max(centres.skew[lane] * copysign(1, lenient), 0.0)
    cdef const double* weights = &settings.reading_weights[0]
    cdef double tail = lenient * sqrt(weights[0] + weights[1] * square(leaning))
    return square(tail + centres.drift[lane]) + weights[2] * square(strict)


cdef double deviation(const Centres* centres, int lane, const Search* search, const Settings* settings) noexcept nogil:
    """With a stated side the noise is symmetric, so it is no wider than its clean side allows."""
    if not search.stated.side:
        return centres.deviation[lane]
    cdef double slack = 1 + settings.clean_side_errors / sqrt(centres.count[lane])
    return min(centres.deviation[lane], slack * centres.clean_deviation[lane])


cdef void read(Job* job, const Centres* centres, int lane, const Search* search, const Verdict* verdict,
               const Settings* settings) noexcept nogil:
    cdef Answer* answer = &job.answer
    cdef double n = search.n, count = centres.count[lane], mean = centres.mean[PLAIN][lane]
    cdef double spacing = job.grid.spacing, unit = spacing / job.grid.error
    cdef double known = variance_if_known(centres, lane, search, settings)
    cdef double doubt = verdict.variance + doubt_between_readings(centres, lane, settings)

    begin(job, settings)
    answer.mean = job.grid.center + spacing * mean
    answer.stderr = spacing * sqrt(known + doubt)
    answer.scale = job.stated.scale if search.stated.scale else deviation(centres, lane, search, settings) * unit
    answer.contamination = 1 - count / n if n - count > ROUNDING * n else 0
    answer.tail_pull = fabs(centres.tail_pull[lane])
    answer.widening = sqrt(1 + doubt / known) if known else 1
    answer.knee = centres.knee[lane] * unit
    answer.stiffness = centres.stiffness[lane]
    answer.gaussian = verdict.best == NULL or not verdict.best.form.shaped
    answer.reach_below = centres.reach[0][lane] * unit
    answer.reach_above = centres.reach[1][lane] * unit
    answer.slope_below = centres.slope[0][lane] / unit
    answer.slope_above = centres.slope[1][lane] / unit
    answer.seen |= doubts(answer, job.grid.split, search, verdict, settings)
    read_tails(job, centres, lane, search.stated, verdict.taken > 0)
    if vouches_for_noise(search.stated) and answer.gaussian and not answer.seen & NOT_GAUSSIAN:
        answer.tail_dof = <float> (INFINITY if search.stated.scale else count - 1)
    if job.evidence:
        begin_evidence(job, search.departure, centres.central[lane])
        if verdict.best:
            add_evidence(job, search, verdict, settings)


cdef int doubts(const Answer* answer, double split, const Search* search, const Verdict* verdict,
                const Settings* settings) noexcept nogil:
    cdef double n = search.n
    cdef int seen = (
        NO_MAJORITY * ((split - settings.split_majority[0]) * n > settings.split_majority[1])
        | NOT_GAUSSIAN * (search.stated.gaussian and verdict.against_gaussian > square(settings.contradiction[1]))
        | PADDING * (answer.padding == answer.padding)
    )
    if n < settings.doubts_from:
        return seen
    cdef bint is_unsettled = answer.widening > settings.unsettled[0] and search.departure > settings.unsettled[1]
    cdef bint tail_is_in_doubt = not (search.stated.side or search.stated.plain_mean)
    return (
        seen
        | NO_MAJORITY * (verdict.tied > 0.5)
        | NO_MAJORITY * (1 - answer.contamination < min(settings.slim_majority, 0.5 + 1.5 / sqrt(n)))
        | UNSETTLED * (is_unsettled and not vouches_for_noise(search.stated))
        | LONG_TAIL * (answer.tail_pull > settings.long_tail[1] + settings.long_tail[2] / n and tail_is_in_doubt)
    )


cdef void conclude(Job* job, const Settings* settings) noexcept nogil:
    """After the last pass. The job is open again if it needs the exact fence."""
    cdef Answer* answer = &job.answer
    job.is_open = job.needs_fence = False
    if job.stated.plain_mean:
        return
    cdef double scale = 0 if job.contradicted else job.stated.scale * job.grid.error
    cdef double least_distance = max(sure_step(&job.grid.fence, job.grid.level_step), scale)
    cdef double fenced = within(&job.grid.fence, answer.mean, least_distance, settings)
    if fenced != fenced and not job.grid.fence.is_exact:
        job.is_open = job.needs_fence = True
    elif fenced != answer.mean:
        move_mean(job, fenced)
        answer.seen |= FENCED * (job.n >= settings.doubts_from)


cdef void move_mean(Job* job, double mean) noexcept nogil:
    """What is measured from it stays where it is."""
    cdef double move = (mean - job.answer.mean) / job.grid.error
    job.answer.mean = mean
    job.answer.reach_below = max(job.answer.reach_below + move, 0.0)
    job.answer.reach_above = max(job.answer.reach_above - move, 0.0)
    cdef int k
    for k in range(KNOTS if job.answer.scale else 0):
        job.answer.knots[0][k] += <float> (move / job.answer.scale)
        job.answer.knots[1][k] -= <float> (move / job.answer.scale)
    if job.evidence:
        job.evidence.curve[0] -= move


cdef void describe(Job* job, const Bundle* bundle, int lane) noexcept nogil:
    """Out to the first node on each side of which nothing is seen."""
    cdef Description* out = job.description
    cdef int k, j, i = 0, first = CENTRE, last = CENTRE
    while bundle.seen[first][lane] > 0:
        first -= 1
    while bundle.seen[last][lane] > 0:
        last += 1
    out.classes = 0
    out.first = first
    out.length = last - first + 1
    for k in range(job.histogram.classes[0], job.histogram.classes[1] + 1):
        if bundle.shares[k][lane] == 0:
            continue
        out.precisions[out.classes] = bundle.precisions[k][lane]
        out.classes += 1
        for j in range(first, last + 1):
            out.counts[i] = job.histogram.sums[offset(k, j) + COUNT]
            out.kept[i] = share(bundle.kept[PLAIN][k][j][lane])
            i += 1


cdef void begin_evidence(Job* job, double departure, double central) noexcept nogil:
    cdef Evidence* found = job.evidence
    memset(found, 0, sizeof(Evidence))
    found.departure = departure
    found.central = central
    found.pile = job.grid.pile
    found.error = job.grid.error
    found.step = job.grid.level_step
    found.curve[1] = found.curve[3] = 1


cdef void add_evidence(Job* job, const Search* search, const Verdict* verdict, const Settings* settings) noexcept nogil:
    cdef const Explanation* best = verdict.best
    cdef Evidence* found = job.evidence
    cdef double unit = job.grid.spacing / job.grid.error
    found.gain = search.found[LONE_GAUSSIAN].deviance - best.deviance if verdict.taken else 0
    found.over_shape = search.found[LONE_SHAPE].deviance - best.deviance if not best.form.shaped else 0
    found.shape_deficit = search.found[LONE_SHAPE].score - best.score
    found.misfit = beyond_chance(best, settings) / job.n
    found.curve[0] = (job.grid.center - job.answer.mean) / job.grid.error + best.theta[LOCATION] * unit
    found.curve[1] = exp(best.theta[WIDTH]) * unit
    found.curve[2] = best.theta[SKEW]
    found.curve[3] = exp(best.theta[TAIL])
