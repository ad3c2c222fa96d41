"""Step 4: what joins the majority goes only as far as a shifted copy explains it.

Explanations with one shifted part are set against those with none, and those with more against both.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memset

from meanshift_fast._native.bundle cimport (
    BUNDLED, LOCATION, PLAIN, READINGS, SKEW, STRICT, TAIL, WIDTH, Curves, Moments, Posterior, Singles
)
from meanshift_fast._native.simd cimport active
from meanshift_fast._univariate.curves cimport ANY_LAW, COPIES, bundled, part_at
from meanshift_fast._univariate.explanations cimport (
    ANY_SHIFTS, EXPLANATIONS, NONE, ONE_CLOUD, SIMPLE, beyond_chance, explain, explain_by_any_shifts, majority_margin
)
from meanshift_fast._univariate.rules cimport ramp, share, square, tells_tail_from_shifts, vouches_for_noise

cdef double NODE_BLUR = 1.0 / 6  # the variance that sharing a value between two nodes adds
cdef double TINY = 1e-9


cdef struct Contest:
    # Among one slice's explanations with the same number of parts.
    double[EXPLANATIONS] weights
    double[READINGS] strength  # of their lead over those with fewer
    const Explanation* best
    double sound  # the sum of the weights, as far as they hold
    double variance  # the same sum of the variance that each adds
    double tied  # the sum of the weights of separate copies, as far as none is a majority


cdef int find_needs(Search* searches, const Bundle* bundle, const Settings* settings) noexcept nogil:
    """How far each slice needs explanations. Returns the number that need any."""
    cdef Moments moments
    cdef Search* search
    cdef double flatness, excess
    cdef int lane, count = 0
    for lane in range(bundle.size):
        search = &searches[lane]
        search.need = (1 if search.stated.scale else ramp(search.n, settings.enough_values))
        search.need = search.need * (search.stated.search < INFINITY)
        search.departure = 0
        search.depth = NONE
        count += search.need > 0
    if count == 0:
        return 0
    active().find_moments(bundle, &moments)
    for lane in range(bundle.size):
        search = &searches[lane]
        if not search.need:
            continue
        search.count = moments.count[lane]
        search.mean = moments.mean[lane]
        search.occupied = moments.occupied[lane]
        search.deviation = sqrt(moments.variance[lane])
        search.skewness = moments.third[lane]
        # Kurtosis less squared skewness is least for two groups, but bounded there; its log is not.
        flatness = log(max(1 + (moments.fourth[lane] - square(search.skewness)) / 2, TINY))
        search.departure = (square(search.skewness) + square(flatness)) / 6 + square(moments.fifth[lane]) / 120
        if search.stated.scale:
            excess = moments.variance[lane] / (square(search.stated.scale) + NODE_BLUR) - 1
            search.departure += square(max(excess, 0.0)) / 2
        search.departure *= search.count
        search.need *= ramp(search.departure, settings.not_gaussian)
        if search.need:
            search.depth = SIMPLE
        count -= search.need == 0
    return count


cdef void remove_copies(Search* searches, Bundle* bundle, Bins* bins, Depth depth, const Settings* settings,
                        Verdict* verdicts) noexcept nogil:
    """Lowers what the bundle keeps. The verdicts start as zeros."""
    cdef Search* search
    cdef int lane
    explain(searches, bundle, bins, depth, settings)
    for lane in range(bundle.size):
        if searches[lane].need:
            verdicts[lane].best = best_with_fewer(&searches[lane], 1)
    weigh(1, searches, bundle, bins, settings, verdicts)
    for lane in range(bundle.size):
        search = &searches[lane]
        if search.need and search.depth <= depth:
            explain_by_any_shifts(search, bundle, lane, bins, settings)
            verdicts[lane].against_gaussian = least_deviance(search, False) - least_deviance(search, True)
            verdicts[lane].against_gaussian -= search.n * settings.allowed_misfit[0]
    weigh(2, searches, bundle, bins, settings, verdicts)


cdef bint honours_scale(const Search* search, const Verdict* verdict, const Settings* settings) noexcept nogil:
    """Whether the shifts that stand have the given scale, and lead all that doubt it by twice what that costs. If they
    have gone only in part, the rest is too wide through no fault of the scale."""
    cdef const Explanation* best = verdict.best
    cdef int k
    if best == NULL or not (best.form.parts and best.scale_is_fixed):
        return False
    for k in range(EXPLANATIONS):
        if search.found[k].prior and not search.found[k].scale_is_fixed:
            if search.found[k].score < best.score + 2 * settings.distrust_cost:
                return False
    return True


cdef const Explanation* best_with_fewer(const Search* search, int parts) noexcept nogil:
    """A cloud is a guess at the law of shifts, so it is no rival where any law has been fitted."""
    cdef int k, best = 0
    for k in range(EXPLANATIONS):
        if k == ONE_CLOUD and search.found[<int> ANY_SHIFTS].prior:
            continue
        if search.found[k].form.parts < parts and search.found[k].score < search.found[best].score:
            best = k
    return &search.found[best]


cdef double least_deviance(const Search* search, bint shaped) noexcept nogil:
    cdef int k
    cdef double least = INFINITY
    for k in range(EXPLANATIONS):
        if search.found[k].form.shaped == shaped:
            least = min(least, search.found[k].deviance)
    return least


cdef double lead_over(const Explanation* model, const Explanation* rival, double demanded,
                      const Settings* settings) noexcept nogil:
    """In standard errors. That of a difference in deviance is twice its root."""
    cdef double gain = max(rival.deviance - model.deviance, 0.0)
    return (rival.score - model.score - demanded) / (2 * sqrt(gain + settings.least_lead))


cdef double demand(const Explanation* model, const Explanation* rival, const Search* search,
                   const Settings* settings) noexcept nogil:
    """What a part must gain for it to be no patch on the misfit of a family. With a stated side it is none."""
    if search.stated.side:
        return 0
    cdef bint vouched = vouches_for_noise(search.stated) and not model.form.shaped
    cdef double allowed = search.n * settings.allowed_misfit[vouched or search.smeared]
    cdef double total = settings.misfit_cost * max(beyond_chance(model, settings) - allowed, 0.0)
    if vouched:
        return total
    cdef bint exact = model.form.shifts == COPIES and not model.form.shaped
    cdef double gain = settings.gaussian_gain if exact else settings.shape_gain
    gain *= model.form.parts - rival.form.parts + settings.flat_gain * ramp(model.theta[TAIL], settings.flat_tail)
    return total + search.n * gain + settings.bare_copy * square(ramp(model.shifted_share, settings.bare_majority))


cdef void hold_contest(int parts, const Search* search, const Settings* settings, Contest* contest) noexcept nogil:
    """It starts as zeros."""
    cdef const Explanation* rival = best_with_fewer(search, parts)
    cdef const Explanation* model
    cdef double lead = -INFINITY, total = 0, likelihood
    cdef int k, reading
    for k in range(EXPLANATIONS):
        model = &search.found[k]
        if model.form.parts != parts or not model.prior:
            continue
        lead = max(lead, lead_over(model, rival, demand(model, rival, search, settings), settings))
        if contest.best == NULL or model.score < contest.best.score:
            contest.best = model
        contest.weights[k] = search.need
        if not model.scale_is_fixed:
            contest.weights[k] *= ramp(search.occupied - model.size, settings.spare_bins)
    for reading in range(READINGS):
        contest.strength[reading] = ramp(lead + settings.reading_offset * (reading - PLAIN), settings.evidence)
    for k in range(EXPLANATIONS):
        model = &search.found[k]
        likelihood = 0
        if model.form.parts == parts and contest.strength[STRICT] and model.prior:
            likelihood = exp((contest.best.score - model.score) / settings.temperature)
        total = total + likelihood
        contest.weights[k] = contest.weights[k] * likelihood
    for k in range(EXPLANATIONS):
        contest.weights[k] = contest.weights[k] / total if contest.weights[k] > TINY else 0


cdef inline double as_read(double part, int reading) noexcept nogil:
    """No threshold is exact, so the outer readings take a share in between towards none or all."""
    return part + (reading - PLAIN) * min(part, 1 - part)


cdef double majority(double inliers, const Search* search, const Settings* settings) noexcept nogil:
    """How far so many inliers are one."""
    return share((inliers / search.n - 0.5) / majority_margin(search, settings))


cdef double soundness(const Explanation* model, const Posterior* posterior, int lane, const Search* search,
                      const Settings* settings) noexcept nogil:
    """How far its inliers are a majority, its move is large beside the variance that it adds, and its clouds keep their
    distance."""
    cdef double move = square(model.theta[LOCATION] - search.mean) + square(search.deviation) / search.n
    cdef double sound = majority(posterior.inliers[lane], search, settings)
    if model.form.shifts == ANY_LAW:
        return sound
    sound *= ramp(sqrt(posterior.variance[lane] / move), settings.repeatable)
    if model.form.shifts == COPIES or tells_tail_from_shifts(search.stated):
        return sound
    cdef double apart = ramp(posterior.overlap[lane], settings.cloud_overlap)
    if model.form.shaped:
        odds = max((1 - model.shifted_share) / max(model.shifted_share, TINY), settings.least_odds)
        apart = ramp(posterior.overlap[lane] * odds, settings.shaped_overlap)
    return sound * max(apart, ramp(unlikeness(model), settings.copy_like))


cdef double unlikeness(const Explanation* model) noexcept nogil:
    """Of its clouds to exact copies: the log of their extra width, and any skew of their own."""
    cdef double total = 0 if model.form.shaped else fabs(model.theta[SKEW])
    cdef int part
    for part in range(model.form.parts):
        total += model.theta[part_at(part) + WIDTH]
    return total


cdef bint is_separate(const Explanation* model, const Settings* settings) noexcept nogil:
    cdef double shift = fabs(model.theta[part_at(0) + LOCATION] - model.theta[LOCATION])
    return model.form.shifts == COPIES and shift > settings.separate_copies * exp(model.theta[WIDTH])


cdef void weigh(int parts, Search* searches, Bundle* bundle, Bins* bins, const Settings* settings,
                Verdict* verdicts) noexcept nogil:
    """Move what is kept towards the posteriors of the explanations with so many parts, as far as one of them leads."""
    cdef Contest[BUNDLED] contests
    cdef Singles[READINGS] strengths
    cdef Singles totals
    cdef Contest* contest
    cdef Verdict* verdict
    cdef double sound, taken
    cdef int k, lane, reading
    memset(contests, 0, bundle.size * sizeof(Contest))
    memset(strengths, 0, sizeof(strengths))
    memset(totals, 0, sizeof(totals))
    for lane in range(bundle.size):
        if searches[lane].need:
            hold_contest(parts, &searches[lane], settings, &contests[lane])
    for k in reversed(range(EXPLANATIONS)):  # the last one's counts are still in the bins
        add_posterior(k, searches, bundle, bins, settings, contests)
    for lane in range(bundle.size):
        contest = &contests[lane]
        verdict = &verdicts[lane]
        totals[lane] = <float> contest.sound
        for reading in range(READINGS if contest.sound else 0):
            sound = as_read(min(contest.sound, 1.0), reading)
            strengths[reading][lane] = <float> (contest.strength[reading] * sound / contest.sound)
        taken = contest.sound * contest.strength[PLAIN]
        verdict.variance += contest.variance * contest.strength[PLAIN] - taken * verdict.variance
        verdict.tied = max(verdict.tied * (1 - taken), contest.tied * contest.strength[PLAIN])
        verdict.taken += taken * (1 - verdict.taken)
        if taken > 0.5:
            verdict.best = contest.best
    active().move_to_targets(bundle, bins, totals, strengths)


cdef void add_posterior(int kind, Search* searches, const Bundle* bundle, Bins* bins, const Settings* settings,
                        Contest* contests) noexcept nogil:
    cdef Explanation* models[BUNDLED]
    cdef Curves curves
    cdef Posterior posterior
    cdef Singles weights
    cdef Contest* contest
    cdef double weight = 0
    cdef int lane
    for lane in range(bundle.size):
        models[lane] = &searches[lane].found[kind]
        weight += contests[lane].weights[kind]
    if weight == 0:
        return
    if kind == ANY_SHIFTS:
        active().find_chances(bins, posterior.inliers)
        for lane in range(bundle.size):
            posterior.variance[lane] = <float> searches[lane].deconvolved_variance
    else:
        bundled(models, bundle, settings, &curves)
        active().find_posterior(bundle, bins, &curves, &posterior)
    memset(weights, 0, sizeof(weights))
    for lane in range(bundle.size):
        contest = &contests[lane]
        weight = contest.weights[kind]
        if weight == 0:
            continue
        if is_separate(models[lane], settings):
            contest.tied += weight * (1 - majority(posterior.inliers[lane], &searches[lane], settings))
        weights[lane] = <float> (weight * soundness(models[lane], &posterior, lane, &searches[lane], settings))
        if weights[lane]:
            contest.sound += weights[lane]
            contest.variance += weights[lane] * posterior.variance[lane]
    active().add_to_targets(bins, weights)
