"""What an answer keeps of the histogram, so that it can judge values later: its tails, and what lies beyond them."""

from libc.math cimport exp, fabs

from meanshift_fast._native.bundle cimport CENTRE, KNOTS, PLAIN
from meanshift_fast._univariate.histogram cimport count_at, nodes
from meanshift_fast._univariate.job cimport Answer

# An edge moves if what it sets aside is off by this share of what the fit did, and by half a value.
cdef double EDGE_TOLERANCE = 0.02
cdef int HALVINGS = 10
# The edge is sought within so many times its own reach, or the farthest knot's.
cdef double FARTHEST_EDGE = 4


cdef struct Side:
    # Nodes from the centre outwards, and the mean's place among them.
    const Job* job
    int direction, length
    double mean


cdef void read_tails(Job* job, const Centres* centres, int lane, Stated stated, bint has_copies) noexcept nogil:
    """A level stands for its whole step, so the knots lie beyond that. A stated side takes those of the clean one."""
    cdef Answer* answer = &job.answer
    cdef double unit = job.grid.spacing / job.grid.error
    cdef double factor = unit / answer.scale if answer.scale else 0
    cdef double aside
    cdef double* reach
    cdef Side side
    cdef int above, source, k
    answer.kept = <float> centres.count[lane]
    answer.tail_dof = 0
    for above in range(2):
        source = stated.side < 0 if stated.side else above
        for k in range(KNOTS):
            answer.knots[above][k] = <float> ((centres.knots[source][k][lane] + job.grid.step / 2) * factor)
        answer.aside[above] = answer.nearest[above] = 0
        if not answer.contamination:
            continue
        side = Side(job, 2 * above - 1, abs(job.histogram.occupied[above] - CENTRE), centres.mean[PLAIN][lane])
        aside = max(count_of(&side) - centres.side_count[above][lane], 0.0)
        answer.aside[above] = <float> aside
        answer.nearest[above] = <float> (innermost(&side, aside) * factor)
        if has_copies:
            reach = &answer.reach_above if above else &answer.reach_below
            reach[0] = unit * edge(&side, aside, centres.reach[above][lane], centres.slope[above][lane],
                                   centres.knots[above][KNOTS - 1][lane])


cdef inline double count_on(const Side* side, int k) noexcept nogil:
    return count_at(side.job.histogram, CENTRE + side.direction * k)


cdef inline double distance_of(const Side* side, int k) noexcept nogil:
    return nodes()[CENTRE + k].place - side.direction * side.mean


cdef double count_of(const Side* side) noexcept nogil:
    cdef double count = 0
    cdef int k
    for k in range(1, side.length + 1):
        count += count_on(side, k)
    return count


cdef double innermost(const Side* side, double count) noexcept nogil:
    """The distance of the last of so many outermost values."""
    cdef int k = side.length
    cdef double passed = count_on(side, k)
    while passed < count - 0.5 and k > 0:
        k -= 1
        passed += count_on(side, k)
    return distance_of(side, k)


cdef double set_aside_by(const Side* side, double reach, double slope) noexcept nogil:
    cdef double total = 0
    cdef double count
    cdef int k
    for k in range(1, side.length + 1):
        count = count_on(side, k)
        if count:
            total += count / (1 + exp((reach - distance_of(side, k)) * slope))
    return total


cdef double edge(const Side* side, double aside, double reach, double slope, double knot) noexcept nogil:
    """The reach at which the logistic curve sets aside this count. It moves where a copy has gone only in part."""
    if fabs(set_aside_by(side, reach, slope) - aside) < 0.5 + EDGE_TOLERANCE * aside:
        return reach
    cdef double low = 0
    cdef double high = FARTHEST_EDGE * max(reach, knot)
    for _ in range(HALVINGS):
        reach = (low + high) / 2
        if set_aside_by(side, reach, slope) > aside:
            low = reach
        else:
            high = reach
    return (low + high) / 2
