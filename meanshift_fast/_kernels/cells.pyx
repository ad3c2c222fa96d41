"""From any number of values of one feature to a few dozen cells.

A sample lays out the grid, one pass adds the values to a table, and its empty stretches are merged. Cells are even
in v = z / (1 + |z| / SQUASH): fine at the centre, and wide in the tails. Values in the two end cells are set aside.
"""

from libc.math cimport INFINITY, ceil, fabs, floor, log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from meanshift_fast._kernels.simd cimport SQUASH, active

import numpy as np

cdef enum:
    RUN = 256  # values located at a time
    # A few values are spikes if each is this many times as frequent as any of so many others. Rounding never leaves
    # such a gap, since neighbouring values are then frequent too.
    SPIKE_GAP = 8
    LEAST_OTHER_VALUES = 20
    # Values lie on a lattice if one in so many repeats another.
    TIE_RARITY = 50
    # Its step is read off the values with at least this fraction of the second highest count, which leaves out
    # the stray points of a shifted copy.
    FREQUENT_FRACTION = 3
    EMPTY_RUN = 4  # empty cells that are merged into one; longer runs would blur the edge of a gap

SPIKE_RULE = SPIKE_GAP, MOST_SPIKES, LEAST_OTHER_VALUES

cdef double GOLDEN_RATIO = 0.6180339887498949
cdef double NORMAL_HALF = 1.3489795003921634  # the length of the shortest interval with half of a standard normal
# Central cells are this wide times n^(-1/4), so that the bias from merging values, of order width², stays below the
# noise. Wider cells than the bound would lose more than 2% of the information.
cdef double CELL_WIDTH = 2.0
cdef double WIDEST_CELL = 0.45
# A grid has missed the majority if half of the values span less than this many central cells' worth of units.
cdef double LEAST_HALF_SPAN = 0.45
# With this many values, the bias from coarse classes would show. Finer ones span errors within this ratio.
cdef double MANY_VALUES = 5000, CLOSE_ERRORS = 64
# The standard deviation of log precision within an octave, log(2) / sqrt(12).
cdef double CLASS_SPREAD = 0.2
# A grid is moved if its centre is off by more than this many standard errors of the most precise class, as judged by
# the values within the second number of units.
cdef double OFF_CENTRE = 1.5, CENTRAL = 2.0
# The least unit whose inverse is finite.
cdef double LEAST_UNIT = 1e-300


cdef Py_ssize_t sample_index(Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """The i-th of SAMPLE_SIZE places among n: one from each stratum, at an offset that no period can lock on to."""
    if n <= SAMPLE_SIZE:
        return i
    cdef Py_ssize_t first = i * n // SAMPLE_SIZE, last = (i + 1) * n // SAMPLE_SIZE
    return first + <Py_ssize_t> ((i * GOLDEN_RATIO - floor(i * GOLDEN_RATIO)) * (last - first))


cdef Py_ssize_t distinct(const double* ordered, Py_ssize_t size, double* values, int* counts) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    for i in range(size):
        if i == 0 or ordered[i] != ordered[i - 1]:
            values[found], counts[found] = ordered[i], 0
            found += 1
        counts[found - 1] += 1
    return found


cdef void rank_counts(const int* counts, Py_ssize_t size, int* top) noexcept nogil:
    """The MOST_SPIKES + 1 highest counts, in order."""
    cdef Py_ssize_t i, j
    memset(top, 0, (MOST_SPIKES + 1) * sizeof(int))
    for i in range(size):
        j = MOST_SPIKES
        if counts[i] > top[j]:
            while j and counts[i] > top[j - 1]:
                top[j] = top[j - 1]
                j -= 1
            top[j] = counts[i]


cdef bint between_neighbours(const double* values, const int* counts, Py_ssize_t size, int count) noexcept nogil:
    """Whether the value with this count is one of three evenly spaced ones, as the mode of low counts is."""
    cdef Py_ssize_t i
    for i in range(1, size - 1):
        if count == max(counts[i - 1], counts[i], counts[i + 1]):
            if fabs(values[i + 1] - 2 * values[i] + values[i - 1]) < 1e-3 * (values[i + 1] - values[i]):
                return True
    return False


cdef Py_ssize_t read_ties(double* ordered, Py_ssize_t size, Grid* grid) noexcept nogil:
    """Find the spikes and the lattice. The spikes are taken out of the sample, whose new size is returned."""
    cdef double[SAMPLE_SIZE] values
    cdef int[SAMPLE_SIZE] counts
    cdef int[MOST_SPIKES + 1] top
    cdef Py_ssize_t i, _, kept = 0, others = 0, found = distinct(ordered, size, values, counts)
    cdef int least_spike = size + 1, between = 0
    cdef double previous = -INFINITY, step = INFINITY
    if found == size or found == 0:
        return size
    rank_counts(counts, found, top)
    for i in range(min(MOST_SPIKES, found - LEAST_OTHER_VALUES)):
        if top[i] >= SPIKE_GAP * top[i + 1]:
            least_spike = top[i]
    if 2 * top[0] >= size and not between_neighbours(values, counts, found, top[0]):
        least_spike = min(least_spike, top[0])
    for i in range(found):
        if counts[i] >= least_spike:
            grid.spike_values[grid.spikes] = values[i]
            grid.spikes += 1
            continue
        values[others], counts[others] = values[i], counts[i]
        others += 1
        for _ in range(counts[i]):
            ordered[kept] = values[i]
            kept += 1
    if others > 1 and TIE_RARITY * (kept - others) >= kept:
        rank_counts(counts, others, top)
        for i in range(others):
            if FREQUENT_FRACTION * counts[i] < top[1]:
                between += counts[i]
                continue
            if 2 * between < counts[i]:  # two frequent values with many others between them are no neighbours
                step = min(step, values[i] - previous)
            previous, between = values[i], 0
        grid.step = step if LEAST_UNIT < step < INFINITY else 0
    return kept


cdef void centre_on(Grid* grid, const double* ordered, Py_ssize_t size, Py_ssize_t half) noexcept nogil:
    """Take the centre and the unit from the shortest run of ``half`` values. Halves cannot overflow."""
    cdef Py_ssize_t i, first = 0
    cdef double length, shortest = INFINITY
    for i in range(size - half + 1):
        length = ordered[i + half - 1] / 2 - ordered[i] / 2
        if length < shortest:
            first, shortest = i, length
    grid.center = ordered[first + half // 2]
    grid.unit = max(max(shortest, grid.step / 2) * (2 / NORMAL_HALF), LEAST_UNIT)


cdef void lay_out(double* values, const double* errors, Py_ssize_t size, double n, Grid* grid) noexcept nogil:
    """The grid for n values, from a sample of them with room for SAMPLE_SIZE. It is left sorted, without its spikes
    and padded with infinity."""
    cdef double[SAMPLE_SIZE] scratch, original, other
    cdef Py_ssize_t i, kept
    memset(grid, 0, sizeof(Grid))
    grid.error, grid.classes, grid.per_octave = 1, 1, 1
    if errors:
        memcpy(original, values, size * sizeof(double))
        memcpy(other, errors, size * sizeof(double))
        active().sort(other, size, scratch)
        grid.error, grid.classes = other[size // 2], 1 if other[0] == other[size - 1] and size == n else CLASSES
        if n > MANY_VALUES and other[size - 1 - size // 50] < CLOSE_ERRORS * other[size // 50]:
            grid.per_octave = 2
    active().sort(values, size, scratch)
    kept = read_ties(values, size, grid)
    for i in range(kept, size):
        values[i] = INFINITY
    grid.center, grid.unit = grid.spike_values[0], 1
    if kept:
        centre_on(grid, values, kept, min(size // 2 + 1, kept))
    if grid.classes > 1:
        for i in range(size):
            other[i] = fabs(original[i] / 2 - grid.center / 2) * (grid.error / errors[i])
        active().sort(other, size, scratch)
        grid.unit, grid.step = other[size // 2] * (4 / NORMAL_HALF) or grid.unit, 0  # dividing leaves no lattice
    grid.width = max(CELL_WIDTH / sqrt(sqrt(n / grid.classes * grid.per_octave)),
                     2 * SQUASH / min(MOST_CELLS, CAPACITY // grid.classes - LANES))
    grid.width = min(grid.width, WIDEST_CELL)
    grid.size = 2 * <int> (SQUASH / grid.width - 0.5) + 1


cdef Py_ssize_t table_length(const Grid* grid) noexcept nogil:
    """The table is classes by cells by SUMS, followed by the count of each spike."""
    return grid.classes * grid.size * SUMS + MOST_SPIKES


cdef inline Py_ssize_t class_of(double precision, int classes) noexcept nogil:
    """The nearest power of two, read from the exponent's bits, with one in the middle class."""
    cdef int64_t bits
    precision *= sqrt(2.0)
    memcpy(&bits, &precision, sizeof(bits))
    return min(max((bits >> 52) - 1023 + classes // 2, 0), classes - 1)


cdef void accumulate(const Grid* grid, const double* values, const double* errors, Py_ssize_t n,
                     double* table) noexcept nogil:
    cdef double[RUN] inverse_scales, z
    cdef int32_t[RUN] index
    cdef Py_ssize_t i, j, run, start, size
    cdef double precision = 1
    cdef double* spike_counts = table + table_length(grid) - MOST_SPIKES
    cdef double* sums
    for i in range(min(n, RUN)):
        inverse_scales[i] = 1 / grid.unit
    for run in range((n + RUN - 1) // RUN):
        start = run * RUN
        size = min(RUN, n - start)
        for i in range(size if errors else 0):
            inverse_scales[i] = grid.error / errors[start + i] / grid.unit
        active().locate(values + start, inverse_scales, grid.center, grid.step, grid.width, grid.size, size, z, index)
        for j in range(grid.spikes):
            for i in range(size):
                if values[start + i] == grid.spike_values[j]:
                    index[i] = -1
                    spike_counts[j] += 1
        for i in range(size):
            if index[i] < 0:
                continue
            sums = table + index[i] * SUMS
            if errors:
                precision = inverse_scales[i] * grid.unit
                sums += grid.size * SUMS * class_of(precision * precision if grid.per_octave == 2 else precision,
                                                    grid.classes)
            sums[COUNT] += 1
            sums[WEIGHT] += precision * precision
            sums[FIRST] += precision * z[i]
            sums[SECOND] += z[i] * z[i]


cdef double edge(const Grid* grid, Py_ssize_t cell) noexcept nogil:
    """The lower edge of a cell that is not the first. On a lattice it lies midway between two points."""
    cdef double v = (cell - grid.size / 2.0) * grid.width, z = v / (1 - fabs(v) / SQUASH), step = grid.step / grid.unit
    return (ceil(z / step) - 0.5) * step if step else z


cdef bint recentre(Grid* grid, const double* table) noexcept nogil:
    """Move to the weighted mean of the central values, if precise ones would otherwise seem far."""
    cdef Py_ssize_t i, j, reach = <Py_ssize_t> (CENTRAL / grid.width)
    cdef double weight = 0, first = 0, precision = 0
    cdef const double* sums
    for j in range(grid.classes):
        for i in range(grid.size):
            sums = table + (j * grid.size + i) * SUMS
            if sums[COUNT]:
                precision = 2.0 ** ((j - grid.classes // 2) / <double> grid.per_octave)
            if grid.size // 2 - reach <= i <= grid.size // 2 + reach:
                weight, first = weight + sums[WEIGHT], first + sums[FIRST]
    if not fabs(first) * precision > OFF_CENTRE * weight:
        return False
    grid.center += grid.unit * first / weight
    return True


cdef bint zoom(Grid* grid, const double* table, const double* ordered, Py_ssize_t size) noexcept nogil:
    """Move the grid to the majority, if it lies in too few cells. Near a tie, the sample can favour the wrong group."""
    cdef Py_ssize_t i, first = 0, last = 0, count = 0, span = grid.size, low = 0
    cdef double total = 0, held = 0, lower, upper
    cdef Grid zoomed = grid[0]
    if grid.classes > 1:
        return recentre(grid, table)
    for i in range(grid.size):
        total += table[i * SUMS]
    for i in range(grid.size):
        held += table[i * SUMS]
        while 2 * (held - table[first * SUMS]) > total:
            held -= table[first * SUMS]
            first += 1
        if 2 * held > total and i + 1 - first < span:
            low, span = first, i + 1 - first
    if span * grid.width > LEAST_HALF_SPAN + grid.width:
        return False
    lower = grid.center + grid.unit * edge(grid, low) if low else -INFINITY
    upper = grid.center + grid.unit * edge(grid, low + span) if low + span < grid.size else INFINITY
    for i in range(size):
        last += ordered[i] < upper
        count += lower <= ordered[i] < upper
    if count < 2:
        return False
    centre_on(&zoomed, ordered + last - count, count, count // 2 + 1)
    if 2 * zoomed.unit > grid.unit and fabs(zoomed.center - grid.center) < grid.unit:
        return False
    grid[0] = zoomed
    return True


cdef void append(Cells* cells, double lower, double precision, double share, const double* sums) noexcept nogil:
    cdef Py_ssize_t j, i = cells.size
    cells.edges[i], cells.precisions[i], cells.shares[i] = lower, precision, share
    for j in range(SUMS):
        cells.sums[j][i] = sums[j] if sums else 0
    cells.occupied += cells.sums[COUNT][i] > 0
    cells.size += 1


cdef inline double scatter_below(double z) noexcept nogil:
    """Scattered values are even in v."""
    return z / (SQUASH + fabs(z)) / 2


cdef void gather(const Grid* grid, const double* table, Cells* cells) noexcept nogil:
    cdef Py_ssize_t i, j, run
    cdef double count, weight, precision, lower, total = 0
    cdef const double* sums
    for i in range(grid.classes * grid.size):
        total += table[i * SUMS]
    cells.n, cells.size, cells.occupied, cells.step = total, 0, 0, grid.step / grid.unit
    for i in range(grid.spikes):
        cells.n += table[table_length(grid) - MOST_SPIKES + i]
    cells.classes, cells.starts[0], cells.smear = 0, 0, CLASS_SPREAD / grid.per_octave * (grid.classes > 1)
    cells.log_n = log(cells.n)
    for j in range(grid.classes):
        sums, count, weight, run = table + j * grid.size * SUMS, 0, 0, 0
        for i in range(grid.size):
            count += sums[i * SUMS + COUNT]
            weight += sums[i * SUMS + WEIGHT]
        if count == 0:
            continue
        precision = sqrt(weight / count)
        for i in range(1, grid.size - 1):
            run = 0 if sums[i * SUMS + COUNT] else run + 1
            if run == 0 or (run - 1) % EMPTY_RUN == 0:
                lower = edge(grid, i)
                if i > 1 and lower == cells.edges[cells.size - 1] and cells.sums[COUNT][cells.size - 1] == 0:
                    cells.size -= 1  # that cell held no point of the lattice
                append(cells, lower, precision, count / total, sums + i * SUMS)
        append(cells, edge(grid, grid.size - 1), precision, 0, NULL)
        while cells.size % LANES:
            append(cells, 0, precision, 0, NULL)
        cells.classes += 1
        cells.starts[cells.classes] = cells.size
    memset(cells.edges + cells.size, 0, LANES * sizeof(double))
    for i in range(cells.size):
        cells.scatter[i] = cells.shares[i] * (scatter_below(cells.edges[i + 1]) - scatter_below(cells.edges[i]))


cdef const double* address(const double[::1] optional) noexcept nogil:
    if optional is None:
        return NULL
    return &optional[0]


def sample_indices(Py_ssize_t n):
    """The places of the values that lay out the grid for n values."""
    return np.array([sample_index(i, n) for i in range(min(n, SAMPLE_SIZE))], np.intp)


def grid_for(const double[::1] values, const double[::1] errors, double n):
    """(the grid for n values, the sample as ``zoomed`` needs it)."""
    cdef Grid grid
    cdef Py_ssize_t size = values.shape[0]
    if not 0 < size <= SAMPLE_SIZE or (errors is not None and errors.shape[0] != size):
        raise ValueError("the sample or its errors do not fit")
    cdef double[::1] ordered = np.resize(values, SAMPLE_SIZE)
    lay_out(&ordered[0], address(errors), size, n, &grid)
    return grid, np.asarray(ordered[:size])


def tabulate(Grid grid, const double[::1] values, const double[::1] errors):
    """The table of these values. Tables on one grid add up."""
    if errors is not None and errors.shape[0] != values.shape[0]:
        raise ValueError("the errors do not fit the values")
    cdef double[::1] table = np.zeros(table_length(&grid))
    if values.shape[0]:
        with nogil:
            accumulate(&grid, &values[0], address(errors), values.shape[0], &table[0])
    return np.asarray(table)


def zoomed(Grid grid, const double[::1] table, const double[::1] ordered):
    """A better grid, or None if this one resolves the majority."""
    if table.shape[0] != table_length(&grid):
        raise ValueError("the table does not fit the grid")
    return grid if zoom(&grid, &table[0], &ordered[0], ordered.shape[0]) else None
