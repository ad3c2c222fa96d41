"""The choice of parts: add the best proposal while a penalised likelihood improves, and simplify after each."""

from libc.math cimport log

from meanshift_fast._kernels.dense cimport rank
from meanshift_fast._kernels.mixture cimport Effort, Likelihood
from meanshift_fast._kernels.mixture_parts cimport CAPACITY, COPY, WEIGHT, Parts
from meanshift_fast._kernels.mixture_problem cimport Optimiser
from meanshift_fast._kernels.mixture_score cimport score
from meanshift_fast._kernels.mixture_starts cimport proposals

cdef enum:
    MOST_PARTS = CAPACITY - 2  # enough for a dozen separate groups; clouds absorb any more, and a proposal adds two
    # A proposal gets about this many point-steps, within these bounds on its steps, to show its worth.
    TRIAL_WORK = 50000
    LEAST_TRIAL_STEPS = 13
    MOST_TRIAL_STEPS = 200
    # Where steps are dear, all proposals run one short heat and only the best go on.
    HEAT_STEPS = 4
    FINALISTS = 2
    DROPPED_PARTS = 2  # tried for dropping
    HOPELESS_PARTS = 2

cdef double TRIAL_TOLERANCE = 0.03
# In standard errors; the best of a few dozen seeds seldom reaches it by chance.
cdef double MISFIT_SCORE = 3.5
# A challenger that recovers this share of its penalty may still win once it is simplified.
cdef double PROMISING_SHARE = 1 / 3.0
# Simplifying may overrun the budget by this factor, so that the last part added can still be taken back.
cdef double OVERRUN = 2
# A cloud is tried as a copy unless that would lose this many times the penalty saved.
cdef double NARROWING_SLACK = 3.0
# A part is tried for dropping only if it is sure of less than this share of its rows.
cdef double SURE_SHARE = 0.6
# A fit with more than HOPELESS_PARTS parts, whose largest holds less than this share of a majority, has failed.
cdef double HOPELESS_SHARE = 0.85
# A change must gain this much in the score, so that the optimiser's last digits cannot keep the search going.
cdef double LEAST_GAIN = 0.1
# A part this heavy might be the true majority.
RIVAL_WEIGHT = 0.2


cpdef bint futile(Optimiser optimiser, Parts parts) except -1:
    """Whether to stop refining: the budget is spent, or several parts have left no majority to find."""
    return optimiser.spent() > 1 or (
        parts.size > HOPELESS_PARTS and parts.share < HOPELESS_SHARE * optimiser.points.bounds.least_weight
    )


cdef Effort trial_effort(Optimiser optimiser) noexcept:
    cdef Py_ssize_t steps = TRIAL_WORK // max(optimiser.points.n, 1)
    return Effort(TRIAL_TOLERANCE, min(max(steps, LEAST_TRIAL_STEPS), MOST_TRIAL_STEPS))


cpdef Parts tried(Optimiser optimiser, Parts start):
    """Fitted for long enough to show its worth."""
    return optimiser.run(start, trial_effort(optimiser))


cdef list best_fits(Optimiser optimiser, list starts, Effort effort, Py_ssize_t count):
    cdef list fits = [optimiser.run(start, effort) for start in starts]
    cdef list ranks = sorted([(score(optimiser, fit), i) for i, fit in enumerate(fits)])
    return [fits[i] for _, i in ranks[:count]]


def grown(Optimiser optimiser not None, Parts best not None, rng, bint only_on_misfit):
    cdef Effort effort = trial_effort(optimiser)
    cdef Parts challenger
    cdef double gain
    while best.size < MOST_PARTS and (best.size == 1 or not futile(optimiser, best)):
        starts, misfit = proposals(optimiser, best, rng, MOST_PARTS - best.size)
        if only_on_misfit and misfit < MISFIT_SCORE:
            break
        if effort.steps == LEAST_TRIAL_STEPS:
            starts = best_fits(optimiser, starts, Effort(TRIAL_TOLERANCE, HEAT_STEPS), FINALISTS)
        challenger = best_fits(optimiser, starts, effort, 1)[0]
        gain = 2 * (challenger.log_likelihood - best.log_likelihood)
        if not gain > PROMISING_SHARE * (score(optimiser, challenger) - score(optimiser, best) + gain):
            break
        challenger = simplified(optimiser, settled(optimiser, challenger))
        if not score(optimiser, challenger) < score(optimiser, best) - LEAST_GAIN:
            break
        best = challenger
    return best


cdef Parts settled(Optimiser optimiser, Parts parts):
    cdef Parts further = optimiser.fit(parts, TRIAL_TOLERANCE, 2 * trial_effort(optimiser).steps)
    return parts if score(optimiser, parts) < score(optimiser, further) else further


cpdef Parts simplified(Optimiser optimiser, Parts parts):
    """Drop parts, narrow clouds to copies and change the majority, for as long as the score improves."""
    cdef Parts trial
    while True:
        for neighbour in simpler(optimiser.points, parts):
            trial = tried(optimiser, neighbour)
            if score(optimiser, trial) < score(optimiser, parts) - LEAST_GAIN:
                parts = settled(optimiser, trial)
                break
            if optimiser.spent() > OVERRUN:
                return parts
        else:
            return parts


cdef list simpler(Likelihood points, Parts parts):
    """The changes that have a chance, by cheap estimates of what each would lose."""
    if parts.size == 1:
        return []
    cdef const double[:, ::1] masses = points.posteriors(parts)[0]
    cdef double[CAPACITY] own, sizes, doubts
    cdef Py_ssize_t[CAPACITY] order
    cdef Py_ssize_t i, j
    cdef double affordable = (parts.k + 1) * (parts.k + 2) * log(max(points.total, 2.0)), rival = RIVAL_WEIGHT
    cdef list found = []
    for j in range(1, parts.size):
        # The rows that a part is sure of; losing it costs at least about one in log-likelihood for each.
        own[j] = sizes[j] = 0
        for i in range(points.n):
            sizes[j] += masses[j, i]
            own[j] += masses[j, i] * masses[j, i] / points.count[i]
        sizes[j] = max(sizes[j], 1.0)
        doubts[j - 1] = -own[j] / sizes[j]
    for j in range(1, parts.size if parts.k else 0):
        if parts.theta[WEIGHT] < points.bounds.least_weight + rival and parts.part(j)[WEIGHT] > rival:
            found.append(parts.led_by(j))
    for j in range(1, parts.size if parts.k else 0):
        if parts.kinds[j] != COPY and own[j] * parts.misshape(parts.part(j), points.p) < NARROWING_SLACK * affordable:
            found.append(parts.with_kind(j, COPY))
    rank(doubts, parts.size - 1, order)
    for i in range(min(DROPPED_PARTS, parts.size - 1)):
        j = order[i] + 1
        if own[j] < max(SURE_SHARE * sizes[j], affordable):
            found.append(parts.without(j))
    return found
