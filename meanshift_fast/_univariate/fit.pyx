"""The fit to one feature: a grid, a histogram, cuts, copies, and the centre of what is left. This feeds it slices."""

cimport cython
from libc.math cimport NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from meanshift_fast._native.bundle cimport CENTRE, CLASSES, NODES, SUMS, Rules
from meanshift_fast._native.simd cimport LANES, MOST_SORTED, Memory, active, zeros
from meanshift_fast._univariate.fence cimport BOUNDS, Fence, exact_fence
from meanshift_fast._univariate.grid cimport Grid, sample_index
from meanshift_fast._univariate.histogram cimport HISTOGRAM_SIZE, Histogram, nodes, tally
from meanshift_fast._univariate.job cimport begin
from meanshift_fast._univariate.neighbours cimport choose_anchors, follow
from meanshift_fast._univariate.passes cimport place_grid
from meanshift_fast._univariate.reading cimport conclude
from meanshift_fast._univariate.rules cimport Settings

import numpy as np

cdef enum:
    BATCH = 1024  # slices in hand at a time; the last bundle of each batch may be part empty

cdef struct Report:
    Evidence evidence
    Description description

cdef Answer an_answer
cdef Evidence some_evidence
ANSWER, EVIDENCE = np.asarray(<Answer[:1]> &an_answer).dtype, np.asarray(<Evidence[:1]> &some_evidence).dtype
PLACES = np.array([nodes()[j].place for j in range(NODES)])
PLACES.flags.writeable = False


@cython.final
cdef class Fitter:
    """The memory for one call at a time, so each thread needs its own."""

    def __cinit__(self):
        self.queue = Queue()

    def configure(self, settings):
        if not 0 < settings["sample_size"] <= <int> MOST_SORTED:
            raise ValueError(f"a sample of {settings['sample_size']} values does not fit")
        self.queue.settings = <Settings> settings
        self.queue.rules = <Rules> settings

    cdef void make_pass(self, Job* job, const double* values, const double* errors) noexcept nogil:
        """The job has its answer once the queue has finished."""
        cdef double[2][MOST_SORTED] drawn
        cdef const double* sample = values
        cdef const double* sampled_errors = errors
        cdef Py_ssize_t i, size = min(job.n, <Py_ssize_t> self.queue.settings.sample_size)
        if job.needs_fence:
            sort_for_fence(job, values)
            conclude(job, &self.queue.settings)
            return
        if size < job.n:
            for i in range(size):
                drawn[0][i] = values[sample_index(i, size, job.n)]
                drawn[1][i] = errors[sample_index(i, size, job.n)] if errors else 1
            sample, sampled_errors = drawn[0], &drawn[1][0] if errors else <double*> NULL
        if place_grid(job, sample, sampled_errors, size, &self.queue.settings):
            tally(values, errors, job.n, &job.grid, self.queue.histogram(errors != NULL))
            self.queue.submit(job)
        else:
            conclude(job, &self.queue.settings)

    cdef void fit_together(self, Job** jobs, double** values, int count) noexcept nogil:
        """Each job has begun, and has its own values. A bundle has one target, so those take turns."""
        cdef bint is_open = True
        cdef int k, plain_mean
        while is_open:
            for plain_mean in range(2):
                for k in range(count):
                    if jobs[k].is_open and jobs[k].stated.plain_mean == plain_mean:
                        self.make_pass(jobs[k], values[k], NULL)
                self.queue.finish()
            is_open = False
            for k in range(count):
                is_open |= jobs[k].is_open

    def fit_ranges(self, const double[:, :] values, const double[:, :] errors, partition, const double[:, :] scales,
                   Stated stated, Evidence[::1] evidence=None):
        """An answer for each row of values and each range of the partition; and the evidence, if there is room for it.
        NaN in a value or an error leaves the value out."""
        cdef const Py_ssize_t[::1] starts = partition.starts
        cdef const Py_ssize_t[::1] stops = partition.stops
        cdef Py_ssize_t count = values.shape[0] * starts.shape[0]
        cdef Py_ssize_t longest = longest_range(values, errors, starts, stops, scales)
        if evidence is not None and evidence.shape[0] != count:
            raise ValueError("the evidence does not fit the values")
        cdef Answer[::1] answers = np.empty(count, ANSWER)
        if count == 0:
            return np.asarray(answers.base).reshape(values.shape[0], starts.shape[0])
        cdef char[::1] is_own = np.ones(count, np.int8)
        cdef Memory jobs = zeros(min(count, <Py_ssize_t> BATCH) * sizeof(Job) // sizeof(double) + 1)
        cdef Memory present = zeros(2 * (longest + 1))
        cdef Work work = Work(stated, &is_own[0], &answers[0], NULL, <Job*> jobs.doubles, present.doubles, NULL)
        cdef Series series = Series(NULL, NULL, 0, 0, starts.shape[0], max(partition.least, 1), &starts[0], &stops[0])
        cdef bint slides = partition.slides
        cdef Py_ssize_t j
        if evidence is not None:
            work.evidence = &evidence[0]
        if errors is not None:
            work.errors = present.doubles + longest + 1
        with nogil:
            for j in range(values.shape[0] * slides):
                point_at(&series, values, errors, j, False)
                choose_anchors(&series, scales[j], &self.queue.settings, &is_own[j * series.windows])
            self.fit_marked(values, errors, scales, &series, &work)
            for j in range(values.shape[0] * slides):
                point_at(&series, values, errors, j, work.errors != NULL)
                follow(&series, &self.queue.settings, &is_own[j * series.windows], &answers[j * series.windows])
            if slides:
                self.fit_marked(values, errors, scales, &series, &work)
        return np.asarray(answers.base).reshape(values.shape[0], series.windows)

    cdef void fit_marked(self, const double[:, :] values, const double[:, :] errors, const double[:, :] scales,
                         Series* series, Work* work) noexcept nogil:
        cdef Py_ssize_t[BATCH] rows
        cdef Py_ssize_t[BATCH] ranges
        cdef Py_ssize_t j, r
        cdef int size = 0
        for j in range(values.shape[0]):
            for r in range(series.windows):
                rows[size] = j
                ranges[size] = r
                size += work.is_own[j * series.windows + r]
                if size == BATCH:
                    self.fit_batch(values, errors, scales, series, work, rows, ranges, size)
                    size = 0
        self.fit_batch(values, errors, scales, series, work, rows, ranges, size)

    cdef void fit_batch(self, const double[:, :] values, const double[:, :] errors, const double[:, :] scales,
                        Series* series, Work* work, const Py_ssize_t* rows, const Py_ssize_t* ranges,
                        int size) noexcept nogil:
        cdef Job* job
        cdef bint is_open = size > 0
        cdef int k
        for k in range(size):
            begin(&work.jobs[k], 0, work.stated, NULL, NULL)
            if work.evidence:
                work.jobs[k].evidence = &work.evidence[rows[k] * series.windows + ranges[k]]
        while is_open:
            for k in range(size):
                job = &work.jobs[k]
                if not job.is_open:
                    continue
                point_at(series, values, errors, rows[k], work.errors != NULL)
                job.n = gather(series, ranges[k], work.values, work.errors)
                job.stated.scale = scales[rows[k], ranges[k]]
                if job.n >= series.least:
                    self.make_pass(job, work.values, work.errors)
                else:
                    leave_blank(job)
            self.queue.finish()
            is_open = False
            for k in range(size):
                is_open |= work.jobs[k].is_open
        for k in range(size):
            work.answers[rows[k] * series.windows + ranges[k]] = work.jobs[k].answer

    def fit(self, features, const double[::1] errors):
        """The description of the fit to each (values, stated). They share the errors and the side."""
        cdef Py_ssize_t k, count = len(features)
        cdef Memory held = zeros(count * sizeof(Job) // sizeof(double) + 1)
        cdef Job* jobs = <Job*> held.doubles
        cdef char[::1] room = np.empty(count * sizeof(Report) + 1, np.int8)
        cdef Report* reports = <Report*> &room[0]
        cdef const double[::1] values
        cdef const double* own_errors
        for k, (values, stated) in enumerate(features):
            checked(values, errors)
            begin(&jobs[k], values.shape[0], stated, &reports[k].evidence, &reports[k].description)
        while any([jobs[k].is_open for k in range(count)]):
            try:
                for k, (values, _) in enumerate(features):
                    own_errors = checked(values, errors)
                    with nogil:
                        if jobs[k].is_open:
                            self.make_pass(&jobs[k], &values[0], own_errors)
            finally:
                with nogil:
                    self.queue.finish()
        return [described(&jobs[k]) for k in range(count)]

    def fit_in_passes(self, Py_ssize_t n, take, tallied, selected, Stated stated):
        """The same for one feature whose values are not at hand. ``take(indices)`` gives some with their errors,
        ``tallied(grid)`` the sum of `histogram_of` over all, and ``selected()`` the median of all and the median
        distance from it. They may use this fitter."""
        cdef Py_ssize_t i, size = min(n, <Py_ssize_t> self.queue.settings.sample_size)
        cdef const double[::1] values, errors, sums
        values, errors = take(np.array([sample_index(i, size, n) for i in range(size)], np.intp))
        cdef const double* own_errors = checked(values, errors)
        cdef Histogram* histogram
        cdef Report report
        cdef Job job
        if values.shape[0] != size:
            raise ValueError("the sample does not fit the indices")
        begin(&job, n, stated, &report.evidence, &report.description)
        while job.is_open:
            if job.needs_fence:
                median, distance = selected()
                job.grid.fence = Fence(median, median, distance, True)
            if job.needs_fence or not place_grid(&job, &values[0], own_errors, size, &self.queue.settings):
                conclude(&job, &self.queue.settings)
                continue
            sums = tallied(job.grid)
            if sums.shape[0] != HISTOGRAM_SIZE + BOUNDS:
                raise ValueError("the histogram does not fit the grid")
            classes, occupied = np.nonzero(np.reshape(sums[:HISTOGRAM_SIZE], (CLASSES, NODES, SUMS)).any(axis=2))
            histogram = self.queue.histogram(True)
            memcpy(histogram.sums, &sums[0], sizeof(histogram.sums))
            memcpy(histogram.beyond, &sums[HISTOGRAM_SIZE], sizeof(histogram.beyond))
            histogram.classes[0] = classes.min()
            histogram.classes[1] = classes.max()
            histogram.occupied[0] = occupied.min(initial=CENTRE)
            histogram.occupied[1] = occupied.max(initial=CENTRE)
            self.queue.submit(&job)
            self.queue.finish()
        return described(&job)

    def histogram_of(self, Grid grid, const double[::1] values, const double[::1] errors):
        """Histograms on one grid add up."""
        cdef Histogram* histogram = self.queue.histogram(True)
        cdef const double* own_errors
        if values.shape[0]:
            own_errors = checked(values, errors)
            with nogil:
                tally(&values[0], own_errors, values.shape[0], &grid, histogram)
        return np.concatenate([<double[:HISTOGRAM_SIZE]> histogram.sums, <double[:BOUNDS]> histogram.beyond])


cdef Py_ssize_t longest_range(const double[:, :] values, const double[:, :] errors, const Py_ssize_t[::1] starts,
                              const Py_ssize_t[::1] stops, const double[:, :] scales) except -1:
    cdef bint fits = starts.shape[0] == stops.shape[0] == scales.shape[1] and scales.shape[0] == values.shape[0]
    cdef Py_ssize_t longest = 0
    cdef Py_ssize_t r
    for r in range(starts.shape[0] * fits):
        fits &= 0 <= starts[r] <= stops[r] <= values.shape[1]
        longest = max(longest, stops[r] - starts[r])
    if not fits or (errors is not None and np.shape(errors) != np.shape(values)):
        raise ValueError("the errors, ranges or scales do not fit the values")
    return longest


cdef inline void point_at(Series* series, const double[:, :] values, const double[:, :] errors, Py_ssize_t row,
                          bint has_errors) noexcept nogil:
    if values.shape[1] == 0:  # then all ranges are empty
        return
    series.values = &values[row, 0]
    series.stride = values.strides[1] // <Py_ssize_t> sizeof(double)
    if has_errors:
        series.errors = &errors[row, 0]
        series.error_stride = errors.strides[1] // <Py_ssize_t> sizeof(double)


cdef inline Py_ssize_t gather(const Series* series, Py_ssize_t r, double* values, double* errors) noexcept nogil:
    """Those of a range that are present. Returns their count."""
    cdef Py_ssize_t n = 0
    cdef Py_ssize_t i
    for i in range(series.starts[r], series.stops[r]):
        values[n] = series.values[i * series.stride]
        if errors:
            errors[n] = series.errors[i * series.error_stride]
        n += values[n] == values[n] and (errors == NULL or errors[n] == errors[n])
    return n


cdef void sort_for_fence(Job* job, const double* values) noexcept nogil:
    """Without room to sort in, the answer is NaN."""
    cdef double* ordered = <double*> malloc((job.n + LANES) * sizeof(double))
    job.grid.fence = Fence(NAN, NAN, NAN, True)
    if ordered:
        memcpy(ordered, values, job.n * sizeof(double))
        active().sort(ordered, job.n)
        job.grid.fence = exact_fence(ordered, job.n)
    free(ordered)


cdef void leave_blank(Job* job) noexcept nogil:
    memset(&job.answer, 0, sizeof(Answer))
    job.answer.mean = job.answer.scale = job.answer.stderr = job.answer.contamination = NAN
    job.is_open = False


cdef const double* checked(const double[::1] values, const double[::1] errors) except? NULL:
    if values.shape[0] == 0 or (errors is not None and errors.shape[0] != values.shape[0]):
        raise ValueError("the values are empty, or the errors do not fit them")
    if errors is None:
        return NULL
    return &errors[0]


cdef tuple described(const Job* job):
    """(the answer; the evidence; the grid; the nodes' places, the classes' precisions, and for each class and node the
    count and the share kept)."""
    cdef const Description* found = job.description
    cdef Py_ssize_t size = found.classes * found.length
    precisions = np.empty(found.classes)
    table = np.empty((2, found.classes, found.length))
    cdef double[::1] own = precisions
    cdef double[:, :, ::1] out = table
    if size:
        memcpy(&own[0], found.precisions, found.classes * sizeof(double))
        memcpy(&out[0, 0, 0], found.counts, size * sizeof(double))
        memcpy(&out[1, 0, 0], found.kept, size * sizeof(double))
    return job.answer, job.evidence[0], job.grid, (PLACES[found.first : found.first + found.length], precisions, *table)
