"""Step 2: one pass shares each value between its two nearest nodes. All later steps see only this histogram.

The shares are linear in the value, so the histogram is continuous in it and keeps the mean exactly. Values with
standard errors are standardised, and counted in classes of precision.
"""

from libc.math cimport copysign, frexp, ldexp, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from meanshift_fast._native.simd cimport OCTAVE_NODES, active, padded
from meanshift_fast._univariate.rules cimport square

cdef enum:
    RUN = 256  # values whose precisions are held at a time

cdef double MOST_PRECISION = 1e50  # keeps a sum of squares finite
cdef double OCTAVE_VARIANCE = log(2) ** 2 / 12  # of the log of the precisions within an octave
cdef Nodes table

# Every class may have a bin for every node, and the bins are padded to whole lanes.
assert <int> BIN_ROOM >= padded(CLASSES * HISTOGRAM_NODES) and <int> NODE_ROOM > 2 * CENTRE + 2


cdef double place(int node) noexcept:
    cdef int distance = abs(node - CENTRE), octave = distance // OCTAVE_NODES
    return copysign(ldexp(OCTAVE_NODES + distance % OCTAVE_NODES, octave) - OCTAVE_NODES, node - CENTRE)


cdef void tabulate_nodes() noexcept:
    cdef int j
    cdef double below, above
    for j in range(NODE_ROOM):
        below, above = place(j) - place(j - 1), place(j + 1) - place(j)
        table.places[j], table.widths[j] = place(j), (below + above) / 2
        table.centroids[j] = place(j) + (above - below) / 3
        table.blurs[j] = (below * below + below * above + above * above) / 18


tabulate_nodes()


cdef Nodes* nodes() noexcept nogil:
    return &table


cdef inline Py_ssize_t offset(int of_class, int node) noexcept nogil:
    return (of_class * HISTOGRAM_NODES + node) * NODE_SUMS


cdef void clear(Histogram* histogram) noexcept nogil:
    cdef int k, first = histogram.occupied[0], count = histogram.occupied[1] - first + 1
    for k in range(histogram.classes):
        memset(histogram.sums + offset(k, first), 0, count * NODE_SUMS * sizeof(double))
    histogram.occupied[0] = histogram.occupied[1] = CENTRE
    histogram.classes = 1


cdef void tally(const double* values, const double* errors, Py_ssize_t n, const Grid* grid,
                Histogram* histogram) noexcept nogil:
    cdef double[RUN] precisions
    cdef int32_t[RUN] classes
    cdef Py_ssize_t i, start = 0, run
    cdef int exponent
    cdef double p
    while start < n:
        run = min(<Py_ssize_t> RUN, n - start) if errors else n
        for i in range(run if errors else 0):
            p = precisions[i] = min(max(grid.error / errors[start + i], 1 / MOST_PRECISION), MOST_PRECISION)
            frexp((p * p if grid.per_octave == 2 else p) / sqrt(2.0), &exponent)  # the nearest power of two
            classes[i] = min(max(exponent + CLASSES // 2, 0), CLASSES - 1)
            histogram.classes = max(histogram.classes, classes[i] + 1)
        active().bin_values(values + start, &precisions[0] if errors else <double*> NULL, classes, run, grid.center,
                            1 / grid.spacing, grid.pile, 1 - grid.padding, histogram.sums, histogram.occupied)
        start += run


cdef void pool(const Histogram* histogram, double* counts) noexcept nogil:
    """Each node's count over all classes."""
    cdef int k, j
    memset(counts, 0, NODE_ROOM * sizeof(double))
    for k in range(histogram.classes):
        for j in range(histogram.occupied[0], histogram.occupied[1] + 1):
            counts[j] += histogram.sums[offset(k, j)]


cdef void gather(const Histogram* histogram, const Cuts* cuts, const Grid* grid, double n, const Settings* settings,
                 Bins* bins) noexcept nogil:
    cdef int k, j, reading
    cdef Py_ssize_t i = 0
    cdef double count, mass, precision
    cdef const double* sums
    for k in range(histogram.classes):
        count = mass = 0
        for j in range(histogram.occupied[0], histogram.occupied[1] + 1):
            count, mass = count + histogram.sums[offset(k, j)], mass + histogram.sums[offset(k, j) + 1]
        if count == 0:
            continue
        precision = sqrt(mass / count)
        for j in range(cuts.first, cuts.last + 1):
            sums = histogram.sums + offset(k, j)
            bins.nodes[i], bins.places[i], bins.precisions[i] = j, table.places[j], precision
            bins.seen[i] = cuts.seen[j]
            bins.counts[i], bins.masses[i], bins.moments[i], bins.squares[i] = sums[0], sums[1], sums[2], sums[3]
            for reading in range(READINGS):
                bins.kept[reading][i] = cuts.kept[reading][j]
            bins.centroids[i] = table.centroids[j]
            bins.blurs[i] = max(table.blurs[j] - square(grid.step) / 6, 0.0)  # a value on a node is not blurred
            bins.exposures[i] = cuts.seen[j] * count / n * table.widths[j]
            bins.scatter[i] = cuts.seen[j] * count / n * settings.scatter / grid.spread
            bins.observed[i] = cuts.seen[j] * sums[0]
            i += 1
    bins.size, bins.first, bins.last, bins.n = i, cuts.first, cuts.last, n
    bins.layout = Layout(padded(i), OCTAVE_VARIANCE / square(grid.per_octave) if grid.per_octave else 0,
                         &bins.centroids[0], &bins.precisions[0], &bins.blurs[0], &bins.exposures[0])
    for i in range(bins.size, bins.layout.size):
        bins.centroids[i] = bins.precisions[i] = bins.blurs[i] = 0
        bins.exposures[i] = bins.scatter[i] = bins.observed[i] = 0
