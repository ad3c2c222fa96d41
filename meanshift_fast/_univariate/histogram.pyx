"""Step 2: one pass shares each value between its two nearest nodes. All later steps see only this histogram.

The shares are linear in the value, so the histogram is continuous in it and keeps the mean exactly. Values with
standard errors are standardised, and counted in classes of precision.
"""

from libc.math cimport copysign, ldexp
from libc.string cimport memset

from meanshift_fast._native.bundle cimport CENTRE, COUNT, OCTAVE_NODES, Placing
from meanshift_fast._native.simd cimport active
from meanshift_fast._univariate.fence cimport count_beyond

cdef Node[NODES] table


cdef double place(int node) noexcept:
    cdef int distance = abs(node - CENTRE), octave = distance // OCTAVE_NODES
    return copysign(ldexp(OCTAVE_NODES + distance % OCTAVE_NODES, octave) - OCTAVE_NODES, node - CENTRE)


cdef void tabulate_nodes() noexcept:
    cdef int j
    cdef double below, above
    for j in range(NODES):
        below = place(j) - place(j - 1)
        above = place(j + 1) - place(j)
        table[j].place = place(j)
        table[j].width = (below + above) / 2
        table[j].start = place(j) - below / 2
        table[j].per_width = 1 / table[j].width
        table[j].centroid = place(j) + (above - below) / 3
        table[j].blur = (below * below + below * above + above * above) / 18


tabulate_nodes()


cdef const Node* nodes() noexcept nogil:
    return table


cdef void clear(Histogram* histogram, bint has_errors) noexcept nogil:
    """Only what has been or will be used is touched, since that is a small part."""
    cdef int k, needed = CLASSES if has_errors else 1
    cdef int first = histogram.occupied[0], count = histogram.occupied[1] - first + 1
    if histogram.ready < needed:
        memset(histogram.sums, 0, offset(needed, 0) * sizeof(double))
        histogram.ready = needed
    else:
        for k in range(histogram.classes[0], histogram.classes[1] + 1):
            memset(histogram.sums + offset(k, first), 0, count * SUMS * sizeof(double))
    memset(histogram.beyond, 0, sizeof(histogram.beyond))
    histogram.occupied[0] = histogram.occupied[1] = CENTRE
    histogram.classes[0] = needed - 1
    histogram.classes[1] = 0


cdef void tally(const double* values, const double* errors, Py_ssize_t n, const Grid* grid,
                Histogram* histogram) noexcept nogil:
    cdef Placing placing = Placing(grid.center, 1 / grid.spacing, grid.error, grid.per_octave, grid.pile,
                                   1 - grid.padding)
    active().bin_values(values, errors, n, &placing, histogram.sums, histogram.classes, histogram.occupied)
    if not grid.fence.is_exact:
        count_beyond(&grid.fence, values, n, histogram.beyond)


cdef double count_at(const Histogram* histogram, int node) noexcept nogil:
    """Over all classes."""
    cdef int k
    cdef double count = 0
    for k in range(histogram.classes[0], histogram.classes[1] + 1):
        count += histogram.sums[offset(k, node) + COUNT]
    return count


cdef double total_count(const Histogram* histogram) noexcept nogil:
    cdef int node
    cdef double count = 0
    for node in range(histogram.occupied[0], histogram.occupied[1] + 1):
        count += count_at(histogram, node)
    return count
