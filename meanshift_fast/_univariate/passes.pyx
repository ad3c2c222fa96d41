"""The grid of each pass over a slice. A further pass is made only if the last one's was far from the answer."""

from libc.math cimport INFINITY, fabs

from meanshift_fast._native.bundle cimport CENTRE, NODES, Node
from meanshift_fast._native.simd cimport MOST_SORTED
from meanshift_fast._univariate.grid cimport Grid, lay_out
from meanshift_fast._univariate.histogram cimport count_at, nodes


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
    cdef double held = 0, total = 0, least = INFINITY
    cdef int j, start = 0, low = 0, high = 0
    for j in range(NODES):
        counts[j] = count_at(job.histogram, j)
        total += counts[j]
    for j in range(NODES):
        held += counts[j]
        while 2 * (held - counts[start]) > total:
            held, start = held - counts[start], start + 1
        if 2 * held > total and at[j].place - at[start].place < least:
            low, high, least, job.majority = start, j, at[j].place - at[start].place, held / total
    job.low = at[low - 1].place if low else -INFINITY
    job.high = at[high + 1].place if high < 2 * CENTRE else INFINITY
    if not low <= CENTRE <= high:
        return True
    return least > 0 if job.grid.identical else not job.grid.reach < least + 1 < 4 * job.grid.reach + 4


cdef bint place_grid(Job* job, const double* values, const double* errors, Py_ssize_t size,
                     const Settings* settings) noexcept nogil:
    """From a sample of the slice. False if that has nothing to mend the last grid with."""
    cdef double[2][MOST_SORTED] inside
    cdef Grid* grid = &job.grid
    cdef Py_ssize_t i, half = size // 2 + 1, found = 0
    if job.passes and not job.majority:
        grid.reach += fabs(job.answer.mean - grid.center) / grid.spacing
        grid.center = job.answer.mean
        return True
    if job.passes:
        for i in range(size):
            inside[0][found], inside[1][found] = values[i], errors[i] if errors else 1
            found += job.low <= (values[i] - grid.center) / grid.spacing <= job.high
        if found == 0:
            return False
        values, errors, size = inside[0], &inside[1][0] if errors else <double*> NULL, found
        half = min(max(<Py_ssize_t> (found / 2.0 / job.majority), found // 2) + 1, found)
    lay_out(values, errors, size, half, job.n, job.stated, settings, grid)
    return True
