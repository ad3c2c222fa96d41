"""The fit to one feature, from top to bottom: a grid, a histogram, cuts, copies, and the centre of what is left."""

cimport cython
from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport HISTOGRAM_NODES, MOST_SORTED, NODE_SUMS
from meanshift_fast._univariate.centre cimport Centre, centre_of
from meanshift_fast._univariate.copies cimport LONE_GAUSSIAN, LONE_SHAPE, beyond_chance, remove_copies
from meanshift_fast._univariate.curves cimport LOCATION, SKEW, TAIL, WIDTH, Explanation
from meanshift_fast._univariate.cuts cimport find_cuts
from meanshift_fast._univariate.grid cimport lay_out, sample_index
from meanshift_fast._univariate.histogram cimport (
    CENTRE, CLASSES, HISTOGRAM_SIZE, NODE_ROOM, clear, gather, nodes, pool, tally
)
from meanshift_fast._univariate.rules cimport LENIENT, PLAIN, STRICT, square

import numpy as np

cdef Answer example
ANSWER = np.asarray(<Answer[:1]> &example).dtype


@cython.final
cdef class Fitter:
    """The memory for one fit at a time, so each thread needs its own."""

    def __init__(self):
        clear(&self.histogram)

    def configure(self, Settings settings):
        if not 0 < settings.sample_size <= <int> MOST_SORTED:
            raise ValueError(f"a sample of {settings.sample_size} values does not fit")
        self.settings = settings

    cdef void fit_values(self, const double* values, const double* errors, Py_ssize_t n, Stated stated, Grid* grid,
                         Answer* answer) noexcept nogil:
        cdef double[2][MOST_SORTED] drawn
        cdef const double* sample = values
        cdef const double* sampled_errors = errors
        cdef Py_ssize_t i, size = min(n, <Py_ssize_t> self.settings.sample_size)
        cdef int passes
        if size < n:
            for i in range(size):
                drawn[0][i] = values[sample_index(i, size, n)]
                drawn[1][i] = errors[sample_index(i, size, n)] if errors else 1
            sample, sampled_errors = drawn[0], &drawn[1][0] if errors else <double*> NULL
        lay_out(sample, sampled_errors, size, size // 2 + 1, n, stated.scale, &self.settings, grid)
        for passes in range(1, self.settings.most_passes + 1):
            clear(&self.histogram)
            tally(values, errors, n, grid, &self.histogram)
            self.read(grid, n, stated, answer)
            if passes == self.settings.most_passes:
                break
            if not self.regrid(sample, sampled_errors, size, n, stated, answer, grid):
                break

    cdef void read(self, const Grid* grid, double n, Stated stated, Answer* answer) noexcept nogil:
        """The answer from the histogram."""
        cdef const Settings* settings = &self.settings
        cdef Bins* bins = &self.bins
        cdef double[NODE_ROOM] counts
        memset(answer, 0, sizeof(Answer))
        answer.n, answer.seen = <long long> n, FEW_VALUES * (n < settings.enough_values[1])
        answer.padding = grid.pile if grid.padding > 0.5 else NAN
        if grid.identical:
            pool(&self.histogram, counts)
            answer.mean, answer.contamination, answer.gaussian = grid.center, 1 - counts[CENTRE] / n, True
            answer.slope_below = answer.slope_above = INFINITY
            answer.seen |= IDENTICAL
            bins.size = self.search.count = 0
            memset(&self.verdict, 0, sizeof(Verdict))
            return

        cdef double given = stated.scale, unit = grid.spacing / grid.error
        stated.scale /= unit
        find_cuts(&self.histogram, grid, n, settings, &self.cuts)
        gather(&self.histogram, &self.cuts, grid, n, settings, bins)
        cdef Verdict verdict = remove_copies(bins, grid, stated, settings, &self.search)
        cdef Centre centre = centre_of(bins, bins.kept[PLAIN], verdict.shoulder[PLAIN], grid, stated, settings)
        if given and contradicts(&centre, stated.scale, grid.step, settings):
            stated.scale = 0
            self.read(grid, n, stated, answer)
            answer.seen |= SCALE_CONTRADICTED
            return

        cdef Centre lenient = reread(bins, LENIENT, &verdict, &centre, grid, stated, settings)
        cdef Centre strict = reread(bins, STRICT, &verdict, &centre, grid, stated, settings)
        cdef double known = max(centre.variance, lenient.variance), spare
        cdef const double* widening = &settings.student_widening[0]
        if given:
            known = max(known, square(stated.scale) / centre.mass)
        else:
            spare = max(centre.count - 1, 1.0)
            known *= square(1 + widening[0] / spare * (1 + widening[1] * (n - centre.count) / spare))
        cdef double doubt = (square(lenient.mean - centre.mean) + square(strict.mean - centre.mean)) / 2
        doubt += verdict.variance

        self.verdict = verdict
        answer.mean, answer.stderr = grid.center + grid.spacing * centre.mean, grid.spacing * sqrt(known + doubt)
        answer.scale, answer.contamination = given or centre.deviation * unit, share_left_out(centre.count, n)
        answer.tail_pull, answer.widening = fabs(centre.tail_pull), sqrt(1 + doubt / known) if known else 1
        answer.gaussian = verdict.best < 0 or not self.search.found[verdict.best].shaped
        answer.seen |= doubts(answer, grid, &verdict, stated, settings)
        self.place_edges(grid, centre.mean, answer)

    cdef void place_edges(self, const Grid* grid, double mean, Answer* answer) noexcept nogil:
        """In the class of the typical error."""
        cdef const Bins* bins = &self.bins
        cdef Py_ssize_t i, start = 0, length = bins.last - bins.first + 1
        cdef double[2] reaches, slopes
        cdef double drop, step, unit = grid.spacing / grid.error
        cdef int k, side
        for k in range(1, bins.size // length):
            if fabs(log(bins.precisions[k * length])) < fabs(log(bins.precisions[start])):
                start = k * length
        cdef const double* kept = bins.kept[PLAIN] + start
        cdef const double* places = bins.places + start
        for k in range(2):
            side, i = 2 * k - 1, CENTRE - bins.first
            while 0 < i + side < length - 1 and (kept[i + side] >= 0.5 or side * (places[i + side] - mean) < 0):
                i += side
            step = fabs(places[i + side] - places[i])
            drop = max(kept[i], 0.5) - min(kept[i + side], 0.49)
            reaches[k] = max(side * (places[i] - mean) + step * (max(kept[i], 0.5) - 0.5) / drop, 0.0) * unit
            slopes[k] = 4 * drop / step / unit  # a logistic curve falls by a quarter of its slope
        answer.reach_below, answer.reach_above = reaches[0], reaches[1]
        answer.slope_below, answer.slope_above = slopes[0], slopes[1]

    cdef bint regrid(self, const double* values, const double* errors, Py_ssize_t size, double n, Stated stated,
                     const Answer* answer, Grid* grid) noexcept nogil:
        """Improve a grid that the sample has misplaced. False if it stands."""
        cdef double[NODE_ROOM] counts
        cdef double[2][MOST_SORTED] inside
        cdef const double* places = nodes().places
        cdef double held = 0, total = 0, least = INFINITY, best = 0, t
        cdef int j, start = 0, low = 0, high = 0
        cdef Py_ssize_t i, found = 0
        if grid.per_octave and not grid.identical:
            # The most precise values must not seem far only because the grid's centre is off.
            if fabs(answer.mean - grid.center) * self.bins.precisions[self.bins.size - 1] < grid.spread * grid.spacing:
                return False
            grid.reach += fabs(answer.mean - grid.center) / grid.spacing
            grid.center = answer.mean
            return True
        if size == n:
            return False
        # Near a tie, the sample's majority need not be that of all values.
        pool(&self.histogram, counts)
        for j in range(HISTOGRAM_NODES):
            total += counts[j]
        for j in range(HISTOGRAM_NODES):
            held += counts[j]
            while 2 * (held - counts[start]) > total:
                held, start = held - counts[start], start + 1
            if 2 * held > total and places[j] - places[start] < least:
                low, high, least, best = start, j, places[j] - places[start], held
        if low <= CENTRE <= high and (least == 0 if grid.identical else grid.reach < least + 1 < 4 * grid.reach + 4):
            return False
        for i in range(size):
            t = min(max((values[i] - grid.center) / grid.spacing, places[0]), places[2 * CENTRE])
            if (low == 0 or t > places[low - 1]) and t < places[high + 1]:
                inside[0][found], inside[1][found] = values[i], errors[i] if errors else 1
                found += 1
        if found == 0:
            return False
        size = min(max(<Py_ssize_t> (found * total / 2 / best), found // 2) + 1, found)
        errors = &inside[1][0] if errors else <double*> NULL
        lay_out(inside[0], errors, found, size, n, stated.scale, &self.settings, grid)
        return True

    cdef tuple described(self, const Grid* grid, const Answer* answer):
        """(the answer; the evidence; the grid; for each class and node: the place, precision, count and share kept)."""
        cdef Py_ssize_t i, length = self.bins.last - self.bins.first + 1 if self.bins.size else 1
        table = np.empty((4, self.bins.size))
        cdef double[:, ::1] out = table
        for i in range(self.bins.size):
            out[0, i], out[1, i], out[2, i] = self.bins.places[i], self.bins.precisions[i], self.bins.counts[i]
            out[3, i] = min(max(self.bins.kept[PLAIN][i], 0.0), 1.0)
        return answer[0], self.evidence(grid, answer), grid[0], table.reshape(4, self.bins.size // length, length)

    cdef tuple evidence(self, const Grid* grid, const Answer* answer):
        """The fields of `Evidence`."""
        if not self.search.count:
            return (self.verdict.departure,)
        cdef const Explanation* best = &self.search.found[self.verdict.best]
        cdef double unit = grid.spacing / grid.error
        return (
            self.verdict.departure,
            self.verdict.shoulder[PLAIN],
            self.search.found[LONE_GAUSSIAN].deviance - best.deviance if self.verdict.taken else 0,
            self.search.found[LONE_SHAPE].deviance - best.deviance if not best.shaped else 0,
            self.search.found[LONE_SHAPE].score - best.score,
            beyond_chance(best, &self.settings) / answer.n,
            ((grid.center - answer.mean) / grid.error + best.theta[LOCATION] * unit, exp(best.theta[WIDTH]) * unit,
             best.theta[SKEW], exp(best.theta[TAIL])),
        )

    def fit_ranges(self, const double[:, :] values, const double[:, :] errors, partition, const double[:, :] scales,
                   Stated stated):
        """An answer for each row of values and each range of the partition. NaN in a value or an error leaves the
        value out."""
        cdef const Py_ssize_t[::1] starts = partition.starts, stops = partition.stops
        cdef Py_ssize_t i, j, r, kept, longest = 0, count = values.shape[0], least = partition.least
        cdef bint weighted = errors is not None, fits = starts.shape[0] == stops.shape[0] == scales.shape[1]
        for r in range(starts.shape[0] if fits else 0):
            fits, longest = fits and 0 <= starts[r] <= stops[r] <= values.shape[1], max(longest, stops[r] - starts[r])
        if not fits or scales.shape[0] != count or (weighted and np.shape(errors) != np.shape(values)):
            raise ValueError("the errors, ranges or scales do not fit the values")
        cdef Answer[:, ::1] answers = np.zeros((count, starts.shape[0]), ANSWER)
        cdef double[:, ::1] present = np.empty((2, longest + 1))
        cdef const double* own_errors = &present[1, 0] if weighted else <double*> NULL
        cdef Grid grid
        with nogil:
            for j in range(count):
                for r in range(starts.shape[0]):
                    kept, stated.scale = 0, scales[j, r]
                    for i in range(starts[r], stops[r]):
                        present[0, kept] = values[j, i]
                        if weighted:
                            present[1, kept] = errors[j, i]
                        kept += values[j, i] == values[j, i] and (not weighted or errors[j, i] == errors[j, i])
                    if kept and kept >= least:
                        self.fit_values(&present[0, 0], own_errors, kept, stated, &grid, &answers[j, r])
                    else:
                        answers[j, r].mean = answers[j, r].scale = NAN
                        answers[j, r].stderr = answers[j, r].contamination = NAN
        return np.asarray(answers.base)

    def fit(self, const double[::1] values, const double[::1] errors, Stated stated):
        """The description of the fit to these values."""
        cdef const double* own_errors = checked(values, errors)
        cdef Grid grid
        cdef Answer answer
        with nogil:
            self.fit_values(&values[0], own_errors, values.shape[0], stated, &grid, &answer)
        return self.described(&grid, &answer)

    def fit_in_passes(self, Py_ssize_t n, take, tallied, Stated stated):
        """The same for values that are not at hand. ``take(indices)`` gives some with their errors, and
        ``tallied(grid)`` the sum of `histogram_of` over all."""
        cdef Py_ssize_t i, size = min(n, <Py_ssize_t> self.settings.sample_size)
        cdef const double[::1] values, errors, sums
        cdef Settings settings = self.settings  # the callbacks may use this fitter
        values, errors = take(np.array([sample_index(i, size, n) for i in range(size)], np.intp))
        cdef const double* own_errors = checked(values, errors)
        cdef Grid grid
        cdef Answer answer
        if values.shape[0] != size:
            raise ValueError("the sample does not fit the indices")
        lay_out(&values[0], own_errors, size, size // 2 + 1, n, stated.scale, &settings, &grid)
        for passes in range(1, settings.most_passes + 1):
            sums, self.settings = tallied(grid), settings
            if sums.shape[0] != HISTOGRAM_SIZE:
                raise ValueError("the histogram does not fit the grid")
            memcpy(self.histogram.sums, &sums[0], sizeof(self.histogram.sums))
            occupied = np.flatnonzero(np.reshape(sums, (CLASSES, HISTOGRAM_NODES, NODE_SUMS)).any(axis=(0, 2)))
            self.histogram.occupied[0] = min(CENTRE, occupied.min())
            self.histogram.occupied[1] = max(CENTRE, occupied.max())
            self.histogram.classes = CLASSES
            self.read(&grid, n, stated, &answer)
            if passes == settings.most_passes:
                break
            if not self.regrid(&values[0], own_errors, size, n, stated, &answer, &grid):
                break
        return self.described(&grid, &answer)

    def histogram_of(self, Grid grid, const double[::1] values, const double[::1] errors):
        """Histograms on one grid add up."""
        clear(&self.histogram)
        cdef const double* own_errors
        if values.shape[0]:
            own_errors = checked(values, errors)
            with nogil:
                tally(&values[0], own_errors, values.shape[0], &grid, &self.histogram)
        return np.array(<double[:HISTOGRAM_SIZE]> self.histogram.sums)


cdef const double* checked(const double[::1] values, const double[::1] errors) except? NULL:
    if values.shape[0] == 0 or (errors is not None and errors.shape[0] != values.shape[0]):
        raise ValueError("the values are empty, or the errors do not fit them")
    if errors is None:
        return NULL
    return &errors[0]


cdef inline double share_left_out(double kept, double n) noexcept nogil:
    """Less the rounding of a sum of shares."""
    return 1 - kept / n if n - kept > 1e-9 * n else 0


cdef Centre reread(const Bins* bins, int reading, const Verdict* verdict, const Centre* plain, const Grid* grid,
                   Stated stated, const Settings* settings) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint differs = verdict.shoulder[reading] != verdict.shoulder[PLAIN]
    for i in range(bins.size):
        differs |= (bins.kept[reading][i] != bins.kept[PLAIN][i]) & (bins.counts[i] > 0)
    if not differs:
        return plain[0]
    return centre_of(bins, bins.kept[reading], verdict.shoulder[reading], grid, stated, settings)


cdef bint contradicts(const Centre* centre, double scale, double step, const Settings* settings) noexcept nogil:
    """The scale may be that before rounding, and a few values on levels may all be equal."""
    if centre.count <= 1:
        return False
    cdef const double* limits = &settings.contradiction[0]
    cdef double noise = sqrt(max(min(centre.kurtosis, centre.count) - 1, 2.0) / 4 / centre.count)
    cdef double allowed = limits[0] + limits[1] * noise
    cdef double variance = square(centre.deviation), rounding = square(step) / 12
    if log(variance / (square(scale) + rounding)) / 2 > allowed:
        return True
    if variance == 0 and centre.count < settings.enough_values[1]:
        return False
    return log(square(scale) / (variance + rounding / centre.count)) / 2 > allowed + limits[2] / (centre.count - 1)


cdef int doubts(const Answer* answer, const Grid* grid, const Verdict* verdict, Stated stated,
                const Settings* settings) noexcept nogil:
    cdef bint enough = answer.n >= settings.doubts_from
    cdef bint split = grid.split > settings.split_majority[0] + settings.split_majority[1] / answer.n
    cdef bint slim = enough and 1 - answer.contamination < min(settings.slim_majority, 0.5 + 1.5 / sqrt(answer.n))
    cdef bint tail = answer.tail_pull > settings.long_tail[1] + settings.long_tail[2] / answer.n
    return (
        NO_MAJORITY * (split or slim)
        | UNSETTLED * (enough and answer.widening > settings.unsettled[0] and verdict.departure > settings.unsettled[1])
        | LONG_TAIL * (enough and tail and not stated.side)
        | NOT_GAUSSIAN * (stated.gaussian and verdict.against_gaussian > square(settings.contradiction[1]))
        | PADDING * (answer.padding == answer.padding)
    )
