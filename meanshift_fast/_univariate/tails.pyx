"""What an answer keeps of the histogram, so that it can judge values later: its tails, and what lies beyond them."""

from libc.math cimport fabs

from meanshift_fast._native.bundle cimport CENTRE, COUNT, KNOTS, NODES, PLAIN, Node
from meanshift_fast._univariate.histogram cimport nodes, offset
from meanshift_fast._univariate.job cimport Answer
from meanshift_fast._univariate.rules cimport inlier_chance

# An edge moves if what it sets aside is off by this share of what the fit did, and by half a value.
cdef double EDGE_TOLERANCE = 0.02
cdef int HALVINGS = 10
# The edge is sought within so many times its own reach, or the farthest knot's.
cdef double FARTHEST_EDGE = 4


cdef struct Side:
    # The nodes from the centre outwards, with their counts; and the mean's place among them.
    int length
    double total
    double[NODES] counts
    const Node* nodes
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
        gather_side(job, above, centres.mean[PLAIN][lane], &side)
        aside = max(side.total - centres.side_count[above][lane], 0.0)
        answer.aside[above] = <float> aside
        answer.nearest[above] = <float> (innermost(&side, aside) * factor)
        if has_copies and aside > 0.5:
            reach = &answer.reach_above if above else &answer.reach_below
            reach[0] = unit * edge(&side, aside, centres.reach[above][lane], centres.slope[above][lane],
                                   centres.knots[above][KNOTS - 1][lane])


cdef inline void gather_side(const Job* job, bint above, double mean, Side* side) noexcept nogil:
    cdef int direction = 2 * above - 1
    cdef const double* sums
    cdef int of_class, k
    side.length = abs(job.histogram.occupied[above] - CENTRE)
    side.nodes = nodes() + CENTRE
    side.mean = direction * mean
    side.total = 0
    for k in range(side.length + 1):
        side.counts[k] = 0
    for of_class in range(job.histogram.classes[0], job.histogram.classes[1] + 1):
        sums = job.histogram.sums + offset(of_class, CENTRE) + COUNT
        for k in range(1, side.length + 1):
            side.counts[k] += sums[offset(0, direction * k)]
            side.total += sums[offset(0, direction * k)]


cdef inline double distance_of(const Side* side, int k) noexcept nogil:
    return side.nodes[k].place - side.mean


cdef double innermost(const Side* side, double count) noexcept nogil:
    """The distance of the last of so many outermost values."""
    cdef int k = side.length
    cdef double passed = side.counts[k]
    while passed < count - 0.5 and k > 0:
        k -= 1
        passed += side.counts[k]
    return distance_of(side, k)


cdef double set_aside_by(const Side* side, double reach, double slope) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(1, side.length + 1):
        if side.counts[k]:
            total += side.counts[k] * (1 - inlier_chance((distance_of(side, k) - reach) * slope))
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
