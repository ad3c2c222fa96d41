"""The grid of each pass over a slice. A further pass is made only if the last one's was far from the answer."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from meanshift_fast._native.bundle cimport CENTRE, NODES, Node
from meanshift_fast._native.simd cimport LANES, MOST_SORTED, active
from meanshift_fast._univariate.fence cimport Fence
from meanshift_fast._univariate.grid cimport Grid, lay_out
from meanshift_fast._univariate.halves cimport count_within
from meanshift_fast._univariate.histogram cimport count_at, nodes, total_count
from meanshift_fast._univariate.steps cimport distance_from_pile


cdef bint is_misplaced(Job* job, double most_precision, const Settings* settings) noexcept nogil:
    """If so, the job notes where the grid should lie."""
    cdef Grid* grid = &job.grid
    if job.passes >= settings.most_passes:
        return False
    if grid.per_octave and not grid.identical:
        # The most precise values must not seem far only because the grid's centre is off.
        job.majority = 0
        return fabs(job.answer.mean - grid.center) * most_precision >= grid.spread * grid.spacing
    return job.n > settings.sample_size and misses_the_majority(job)


cdef bint misses_the_majority(Job* job) noexcept nogil:
    """Near a tie, the sample's majority need not be that of all values."""
    cdef const Node* at = nodes()
    cdef double[NODES] counts
    cdef double held = 0, total = total_count(job.histogram), least = INFINITY
    cdef int j, start = job.histogram.occupied[0], low = 0, high = 0
    for j in range(job.histogram.occupied[0], job.histogram.occupied[1] + 1):
        counts[j] = count_at(job.histogram, j)
        held += counts[j]
        while 2 * (held - counts[start]) > total:
            held = held - counts[start]
            start = start + 1
        if 2 * held > total and at[j].place - at[start].place < least:
            low = start
            high = j
            least = at[j].place - at[start].place
            job.majority = held / total
    job.low = at[low - 1].place if low else -INFINITY
    job.high = at[high + 1].place if high < 2 * CENTRE else INFINITY
    if not low <= CENTRE <= high:
        return True
    return least > 0 if job.grid.identical else not job.grid.reach < least + 1 < 4 * job.grid.reach + 4


cdef bint place_grid(Job* job, const double* values, const double* errors, Py_ssize_t size,
                     const Settings* settings) noexcept nogil:
    """From a sample of the slice. False if that has nothing to mend the last grid with."""
    cdef Grid* grid = &job.grid
    if job.passes and not job.majority:
        grid.reach += fabs(job.answer.mean - grid.center) / grid.spacing
        grid.center = job.answer.mean
        return True
    if job.passes:
        return lay_out_within(job, values, errors, size, settings)
    lay_out(values, errors, size, size // 2 + 1, job.n, job.stated, settings, grid)
    if job.stated.plain_mean and not job.stated.scale and take_pile_as_level(job, values, size, settings):
        lay_out(values, errors, size, size // 2 + 1, job.n, job.stated, settings, grid)
        grid.padding = 0
    if size < job.n and not grid.per_octave and grid.split > settings.split_majority[0]:
        suspect_bare_majority(job, values, size, settings)
        lay_out_within(job, values, errors, size, settings)
    return True


cdef bint take_pile_as_level(Job* job, const double* values, Py_ssize_t size, const Settings* settings) noexcept nogil:
    """A majority is data, and so are zeros that a cut or a copy might take. The step from them to the other values
    becomes the least spacing, and only cuts then set values aside. False if there is no such pile."""
    cdef double[MOST_SORTED + LANES] x
    cdef const Grid* grid = &job.grid
    cdef double pile = 0
    cdef bint lies_apart = fabs(grid.center) > settings.separate_copies * grid.spread * grid.spacing
    if grid.majority == grid.majority:
        pile = grid.majority
    elif not (grid.pile == 0 or (lies_apart and count_within(values, size, 0, 0))):
        return False
    memcpy(x, values, size * sizeof(double))
    active().sort(x, size)
    job.stated.step = max(job.stated.step, distance_from_pile(x, size, pile, settings.pile_quantile, size))
    job.stated.search = INFINITY
    return True


cdef void suspect_bare_majority(Job* job, const double* values, Py_ssize_t size,
                                const Settings* settings) noexcept nogil:
    """It may fall short of half of the sample. The job notes where it would lie, and the histogram will check that."""
    cdef double[MOST_SORTED + LANES] x
    cdef double center
    cdef Py_ssize_t held = max(<Py_ssize_t> ((size - settings.sample_shortfall * sqrt(size)) / 2), 2)
    memcpy(x, values, size * sizeof(double))
    active().sort(x, size)
    cdef Py_ssize_t first = active().shortest_run(x, size, held, settings.shortness_power, &center)
    cdef double low = x[first], high = x[first + held - 1]
    job.low = (low - (high - low) - job.grid.center) / job.grid.spacing
    job.high = (high + (high - low) - job.grid.center) / job.grid.spacing
    job.majority = 0.5


cdef bint lay_out_within(Job* job, const double* values, const double* errors, Py_ssize_t size,
                         const Settings* settings) noexcept nogil:
    """From the values that lie where the job has noted the majority, if there are any."""
    cdef double[2][MOST_SORTED] inside
    cdef Py_ssize_t i, found = 0
    for i in range(size):
        inside[0][found] = values[i]
        inside[1][found] = errors[i] if errors else 1
        found += job.low <= (values[i] - job.grid.center) / job.grid.spacing <= job.high
    cdef Py_ssize_t half = min(max(<Py_ssize_t> (found / 2.0 / job.majority), found // 2) + 1, found)
    cdef Fence fence = job.grid.fence
    if found:
        lay_out(inside[0], &inside[1][0] if errors else <double*> NULL, found, half, job.n, job.stated, settings,
                &job.grid)
    job.grid.fence = fence
    return found > 0
