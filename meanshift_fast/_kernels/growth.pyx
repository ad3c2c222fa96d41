"""The search for explanations of a line, and the penalised deviance by which they are compared."""

from enum import IntEnum

from libc.math cimport INFINITY, exp, fabs, log, sqrt

from meanshift_fast._kernels.copies cimport GAUSSIAN, LOCATION, MOST_PARTS, PER_PART, SIZE, WIDTH, fit
from meanshift_fast._kernels.starts cimport (
    add_cloud, add_copy, alone, halved, led_by, looks_gaussian, narrowed, with_family, without,
)

Noise = IntEnum(
    "Noise",
    {"UNKNOWN": UNKNOWN, "VOUCHED_GAUSSIAN": VOUCHED_GAUSSIAN, "NOT_EXACTLY_GAUSSIAN": NOT_EXACTLY_GAUSSIAN,
     "NEARLY_GAUSSIAN": NEARLY_GAUSSIAN},
    module=__name__,
)

# A change must gain this much in the score, so that a fit's last digits cannot keep the search going.
cdef double LEAST_GAIN = 0.04
# A fit that lags is given up when, at its pace, it would take this many steps to come within MARGIN of the best.
cdef double PATIENCE = 50
# A parameter pays BIC's log n. But once Gaussian noise has one shifted part, too few parts bias the mean, so its later
# parameters pay at most this. It measured best among 2, 3, 5 and log n.
cdef double LATER_PENALTY = 5.0
# With few values, a shape and a shifted group look alike, and the group is far commoner. A shape pays this over n.
cdef double FEW_VALUES_CHARGE = 200
# No family is exactly right. A shape's misfit D is charged what so many more parameters of unknown size would cost,
# k log(1 + D / k), plus its deviance on this many values, which keeps a gross misfit dear.
cdef double MISFIT_PARAMETERS = 6
cdef double MISFIT_VALUES = 2500
# An explanation this far behind the best has no weight, so a start that cannot come nearer is not fitted.
cdef double MARGIN = 6.0
# How far one more fit may get below the best deviance seen, by chance.
cdef double LUCK = 1.5
# A part with this share of the values is tried as the majority.
cdef double RIVAL_SHARE = 0.25
# Majorities nearer than this, in widths, are the same.
cdef double SAME_PLACE = 0.1


cdef inline int shape_parameters(const Search* search, int family) noexcept nogil:
    return (search.work.families[family].strengths > 1) + (search.work.families[family].leans > 1)


cdef bint is_exact(const Search* search, const Explanation* explanation) noexcept nogil:
    """Whether its noise shape may be exactly right, so that any misfit is due to shifts."""
    return explanation.family == GAUSSIAN and search.question.noise != NOT_EXACTLY_GAUSSIAN


cdef int shift_parameters(const Explanation* explanation) noexcept nogil:
    cdef int j, count = explanation.scattered
    for j in range(1, explanation.parts):
        count += 2 + explanation.cloud[j]
    return count


cdef double penalty(const Search* search, const Explanation* explanation) noexcept nogil:
    cdef int shifts = shift_parameters(explanation)
    cdef double log_n = search.cells.log_n
    cdef int shape = shape_parameters(search, explanation.family)
    if is_exact(search, explanation) and search.question.noise != NEARLY_GAUSSIAN:
        return min(shifts, 2) * log_n + max(shifts - 2, 0) * min(log_n, LATER_PENALTY)
    return (shifts + shape) * log_n + (shape > 0) * FEW_VALUES_CHARGE / search.cells.n


cdef double score(const Search* search, const Explanation* explanation) noexcept nogil:
    return explanation.deviance + penalty(search, explanation)


cdef double misfit(const Search* search, const Explanation* explanation) noexcept nogil:
    """The deviance that a perfect explanation would save."""
    return explanation.deviance - min(search.least_deviance, explanation.deviance, search.cells.occupied)


cdef double misfit_charge(const Search* search, const Explanation* explanation) noexcept nogil:
    cdef double excess = misfit(search, explanation)
    return min(excess,
               MISFIT_PARAMETERS * log(1 + excess / MISFIT_PARAMETERS) + MISFIT_VALUES * excess / search.cells.n)


cdef inline bint fits(const Search* search, const Explanation* explanation) noexcept nogil:
    """Whether its deviance is within three standard deviations of chance."""
    return explanation.deviance < search.cells.occupied + 3 * sqrt(2.0 * search.cells.occupied)


cdef bint hopeless(const Search* search, const Explanation* start) noexcept nogil:
    """Whether its penalty would leave it out of the running even if it fitted as well as anything can."""
    cdef int free = 3 + shift_parameters(start) + shape_parameters(search, start.family)
    cdef double floor = max(min(search.least_deviance, search.cells.occupied - free) - LUCK, 0.0)
    return floor + penalty(search, start) > search.best_score + MARGIN


cdef bint same(const Explanation* one, const Explanation* other) noexcept nogil:
    return (
        one.family == other.family and one.given_width == other.given_width
        and shift_parameters(one) == shift_parameters(other)
        and fabs(one.theta[LOCATION] - other.theta[LOCATION]) < SAME_PLACE * exp(one.theta[WIDTH])
    )


cdef void record(Search* search, const Explanation* explanation) noexcept nogil:
    """Keep it, in place of a worse one that says the same or, if there is no room, of the worst."""
    cdef int i, place = search.count
    for i in range(search.count):
        if same(explanation, &search.found[i]):
            place = i
            break
        if search.count == MOST_EXPLANATIONS and (
            i == 0 or score(search, &search.found[i]) > score(search, &search.found[place])
        ):
            place = i
    if place == search.count or score(search, explanation) < score(search, &search.found[place]):
        search.found[place] = explanation[0]
        search.count += place == search.count
    if explanation.given_width == 0:  # the given width may be wrong, and must not discourage the search without it
        search.best_score = min(search.best_score, score(search, explanation))
        search.least_deviance = min(search.least_deviance, explanation.deviance)


cdef void attempt(Search* search, Explanation start, Explanation* best) noexcept nogil:
    # On many values a shape pays for only a share of its misfit, and so lags by less than it seems to.
    cdef double share = 1 if is_exact(search, &start) else min(MISFIT_VALUES / search.cells.n, 1.0)
    if start.parts <= MOST_PARTS and not hopeless(search, &start):
        fit(&start, search.cells, search.best_score + MARGIN - penalty(search, &start), share / PATIENCE, search.work)
        record(search, &start)
        if score(search, &start) < score(search, best):
            best[0] = start


cdef Explanation nothing(const Explanation* like) noexcept nogil:
    cdef Explanation worst = like[0]
    worst.deviance = INFINITY
    return worst


cdef Explanation with_a_copy(Search* search, const Explanation* parent) noexcept nogil:
    cdef Explanation start = parent[0], best = nothing(parent)
    if add_copy(&start, search.cells, search.work):
        attempt(search, start, &best)
    start = narrowed(parent, search.work)
    if add_copy(&start, search.cells, search.work):
        attempt(search, start, &best)
    return best


cdef void enlarge(Search* search, const Explanation* parent, Explanation* best) noexcept nogil:
    """Try the other ways to say more: scattered values, a cloud, a width for a copy, two copies for a cloud."""
    cdef Explanation start = parent[0]
    cdef int j
    if not parent.scattered:
        start.scattered = True
        attempt(search, start, best)
    start = parent[0]
    if parent.parts < MOST_PARTS and add_cloud(&start, search.cells, search.work):
        attempt(search, start, best)
    for j in range(1, parent.parts):
        start = parent[0]
        start.cloud[j] = True
        if not parent.cloud[j]:
            attempt(search, start, best)
        elif parent.parts < MOST_PARTS:
            attempt(search, halved(parent, j), best)
    if parent.parts == 1 and parent.family == GAUSSIAN:  # copies on both sides gain little one at a time
        start = narrowed(parent, search.work)
        if add_copy(&start, search.cells, search.work) and add_copy(&start, search.cells, search.work):
            attempt(search, start, best)


cdef void simplify(Search* search, Explanation* best) noexcept nogil:
    """Try the ways to say less, and another heavy part as the majority."""
    cdef Explanation start, parent = best[0]
    cdef int j
    for j in range(1, parent.parts):
        if parent.theta[SIZE + j * PER_PART] > RIVAL_SHARE * search.cells.n:
            attempt(search, led_by(&parent, j), best)
        if parent.cloud[j]:
            start = parent
            start.cloud[j] = False
            attempt(search, start, best)
        if parent.parts > 2:
            attempt(search, without(&parent, j), best)
    if shift_parameters(best) < shift_parameters(&parent):
        simplify(search, best)


cdef void reshape(Search* search, Explanation structure, Explanation* best) noexcept nogil:
    """Try the same parts with every other shape."""
    cdef int family
    for family in range(GAUSSIAN + 1, search.families):
        if family != structure.family:
            attempt(search, with_family(&structure, family, search.work), best)


cdef Explanation climb(Search* search, Explanation* head) noexcept nogil:
    """Grow the explanation for as long as that improves its score. Returns the first one tried with a copy more."""
    cdef Explanation child, first = nothing(head)
    cdef int _
    for _ in range(2 * MOST_PARTS):
        if not is_exact(search, head) and head.parts > 1 and misfit_charge(search, head) < search.cells.log_n:
            break
        child = with_a_copy(search, head) if head.parts < MOST_PARTS else nothing(head)
        if first.deviance == INFINITY:
            first = child
        enlarge(search, head, &child)
        if score(search, &child) > score(search, head) + MARGIN / 2:
            break
        simplify(search, &child)
        if not score(search, &child) < score(search, head) - LEAST_GAIN:
            break
        head[0] = child
        if child.family != GAUSSIAN:
            reshape(search, child, head)
    return first


cdef void explore(Search* search) noexcept nogil:
    cdef double given_width = search.question.scale
    cdef Explanation start = alone(GAUSSIAN, 0, search.cells, search.work), head = nothing(&start), shaped = head, pair
    search.count, search.best_score, search.least_deviance = 0, INFINITY, INFINITY
    if given_width:
        attempt(search, alone(GAUSSIAN, given_width, search.cells, search.work), &head)
        if looks_gaussian(&head, search.cells):
            return
        climb(search, &head)
        head = nothing(&start)
    attempt(search, start, &head)
    if looks_gaussian(&head, search.cells):
        return
    reshape(search, head, &shaped)
    pair = climb(search, &head)
    # A shape that is fitted alone to two groups has the wrong family, and a poor start for a copy.
    if pair.deviance < shaped.deviance or (pair.deviance < INFINITY and not fits(search, &shaped)):
        reshape(search, pair, &shaped)
    if shaped.deviance < INFINITY:
        simplify(search, &shaped)
        climb(search, &shaped)
