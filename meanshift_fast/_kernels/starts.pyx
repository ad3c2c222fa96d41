"""Starting points for the fit of a line: explanations that differ from a given one in one respect."""

from libc.math cimport exp, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.cells cimport COUNT, middle
from meanshift_fast._kernels.copies cimport LEAN, LOCATION, PER_PART, SIZE, STRENGTH, WIDTH, expect

# A majority that has swallowed a near group keeps about this share of its size and of its width without it.
cdef double NARROWING = 0.7
# A copy that falls further short of its penalty than this gets no weight, and a shape alone changes no mean.
cdef double SEARCH_SLACK = 3.5
cdef double WORTH_A_SEARCH = 3.0  # with the fewest values
# Values this many widths away are set aside by every explanation, and up to this share of them changes no fit.
cdef double STRAY = 6.0
cdef double MOST_STRAYS = 0.1


cdef Explanation alone(int family, double given_width, const Cells* cells, const Workspace* work) noexcept nogil:
    cdef Explanation start
    memset(&start, 0, sizeof(start))
    start.parts, start.theta[SIZE] = 1, cells.n
    start = with_family(&start, family, work)
    start.given_width, start.theta[WIDTH] = given_width, log(given_width) if given_width else 0
    return start


cdef Explanation with_family(const Explanation* explanation, int family, const Workspace* work) noexcept nogil:
    cdef Explanation start = explanation[0]
    start.family = family
    start.theta[STRENGTH] = (work.families[family].strengths - 1) / 2.0
    start.theta[LEAN] = (work.families[family].leans - 1) / 2.0
    return start


cdef bint looks_gaussian(const Explanation* single, const Cells* cells) noexcept nogil:
    """Whether the score tests of a lone Gaussian leave nothing to search for: Hermite's polynomials of degree 2 to 4
    have mean zero under it. Values that it cannot have produced are left out, and must be few."""
    cdef Py_ssize_t i
    cdef double u, count, strays = 0, inverse_scale = exp(-single.theta[WIDTH]), second = 0, third = 0, fourth = 0
    for i in range(cells.size):
        u = (middle(cells, i) - single.theta[LOCATION] * cells.precisions[i]) * inverse_scale
        count = cells.sums[COUNT][i]
        if u * u > STRAY * STRAY:
            strays += count
        else:
            second += count * (u * u - 1)
            third += count * u * (u * u - 3)
            fourth += count * (u * u * (u * u - 6) + 3)
    return (
        strays < MOST_STRAYS * cells.n and single.deviance < 2 * cells.occupied + strays * STRAY * STRAY
        and (second * second / 2 + third * third / 6 + fourth * fourth / 24) / cells.n
        < max(2 * cells.log_n - SEARCH_SLACK, WORTH_A_SEARCH)
    )


cdef void add_part(Explanation* explanation, double size, double location, double log_width, bint cloud) noexcept nogil:
    cdef double* part = explanation.theta + explanation.parts * PER_PART
    part[SIZE], part[LOCATION], part[WIDTH] = size, location, log_width
    explanation.cloud[explanation.parts] = cloud
    explanation.parts += 1


cdef bint add_copy(Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil:
    """Add a copy where a window two widths long has the most significant excess of values, if one has any."""
    cdef Py_ssize_t i, first = 0
    cdef double count = 0, mean = 0, moment = 0, evidence, most = 0, size = 0, location = 0
    cdef double length = 2 * exp(explanation.theta[WIDTH])
    cdef const double* counts = cells.sums[COUNT]
    expect(explanation, cells, work)
    for i in range(cells.size):
        if cells.shares[i] == 0:
            first, count, mean, moment = i + 1, 0, 0, 0
            continue
        count, mean, moment = count + counts[i], mean + work.expected[i], moment + counts[i] * middle(cells, i)
        while middle(cells, i) - middle(cells, first) > length:
            count, mean = count - counts[first], mean - work.expected[first]
            moment -= counts[first] * middle(cells, first)
            first += 1
        if count > mean > 0:
            evidence = count * log(count / mean) - count + mean
            if evidence > most:
                most, size, location = evidence, (count - mean) / cells.shares[i], moment / count / cells.precisions[i]
    if most > 0:
        add_part(explanation, min(size, cells.n / 2), location, explanation.theta[WIDTH], False)
    return most > 0


cdef bint add_cloud(Explanation* explanation, const Cells* cells, Workspace* work) noexcept nogil:
    """Add a cloud with the moments of the values in excess, each cell counting by the share that is unexplained."""
    cdef Py_ssize_t i
    cdef double size = 0, first = 0, second = 0, excess, place
    expect(explanation, cells, work)
    for i in range(cells.size):
        if cells.sums[COUNT][i] > work.expected[i]:
            excess = (cells.sums[COUNT][i] - work.expected[i]) ** 2 / cells.sums[COUNT][i]
            place = middle(cells, i) / cells.precisions[i]
            size, first, second = size + excess, first + excess * place, second + excess * place * place
    if size > 0:
        add_part(explanation, min(size, cells.n / 2), first / size,
                 log(max(second / size - (first / size) ** 2, 0.0) + exp(2 * explanation.theta[WIDTH])) / 2, True)
    return size > 0


cdef Explanation narrowed(const Explanation* explanation, const Workspace* work) noexcept nogil:
    """A majority that has swallowed a near group leaves no excess to start a copy on. This puts it back on the core."""
    cdef Explanation start = with_family(explanation, explanation.family, work)
    cdef int j
    start.theta[SIZE], start.theta[LOCATION] = NARROWING * start.theta[SIZE], 0
    for j in range(start.parts if start.given_width == 0 else 0):
        if not start.cloud[j]:
            start.theta[WIDTH + j * PER_PART] = min(explanation.theta[WIDTH], 0.0) + log(NARROWING)
    return start


cdef Explanation halved(const Explanation* explanation, int j) noexcept nogil:
    """Cloud j as two copies with the same mean and variance."""
    cdef Explanation start = explanation[0]
    cdef double* part = start.theta + j * PER_PART
    cdef double gap = sqrt(max(exp(2 * part[WIDTH]) - exp(2 * start.theta[WIDTH]), 0.0))
    start.cloud[j] = False
    part[SIZE] /= 2
    add_part(&start, part[SIZE], part[LOCATION] + gap, part[WIDTH], False)
    part[LOCATION] -= gap
    return start


cdef Explanation without(const Explanation* explanation, int j) noexcept nogil:
    cdef Explanation start = explanation[0]
    start.parts -= 1
    start.cloud[j] = explanation.cloud[start.parts]
    memcpy(start.theta + SIZE + j * PER_PART, explanation.theta + SIZE + start.parts * PER_PART,
           PER_PART * sizeof(double))
    return start


cdef Explanation led_by(const Explanation* explanation, int j) noexcept nogil:
    """With part j as the majority, and the reverse."""
    cdef Explanation start = explanation[0]
    memcpy(start.theta + SIZE, explanation.theta + SIZE + j * PER_PART, PER_PART * sizeof(double))
    memcpy(start.theta + SIZE + j * PER_PART, explanation.theta + SIZE, PER_PART * sizeof(double))
    return start
