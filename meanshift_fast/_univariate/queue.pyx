"""From histograms to answers, a bundle at a time: cuts, copies, and the centre of what is left.

A deeper search costs many times more, so the slices that need one wait for a full bundle of their own.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport log
from libc.string cimport memcpy, memset

from meanshift_fast._native.bundle cimport CENTRE, CLASSES, Centres
from meanshift_fast._native.simd cimport CACHE_LINE, active, on_cache_line
from meanshift_fast._univariate.copies cimport Verdict, find_needs, honours_scale, remove_copies
from meanshift_fast._univariate.explanations cimport NONE, RICH
from meanshift_fast._univariate.fence cimport check
from meanshift_fast._univariate.histogram cimport clear, nodes
from meanshift_fast._univariate.passes cimport is_misplaced
from meanshift_fast._univariate.reading cimport conclude, contradicts, describe, read, read_identical

cdef double OCTAVE_VARIANCE = log(2) ** 2 / 12  # of the log of the precisions within an octave


@cython.final
cdef class Queue:
    """Its memory is megabytes, of which a fit touches little. So that is not cleared."""

    def __cinit__(self):
        cdef size_t size = sizeof(Bundle) + sizeof(Bins) + MOST_JOBS * sizeof(Histogram)
        self.storage = PyMem_Malloc(size + (MOST_JOBS + 2) * CACHE_LINE * sizeof(double))
        if self.storage == NULL:
            raise MemoryError("no room for the fit to one feature")
        self.bundle = <Bundle*> on_cache_line(self.storage)
        self.bins = <Bins*> on_cache_line(self.bundle + 1)
        self.bundle.nodes, self.bundle.rules, self.spare = nodes(), &self.rules, MOST_JOBS
        cdef void* end = self.bins + 1
        for k in range(MOST_JOBS):
            self.histograms[k] = <Histogram*> on_cache_line(end)
            self.histograms[k].ready = 0
            end = self.histograms[k] + 1

    def __dealloc__(self):
        PyMem_Free(self.storage)

    cdef Histogram* histogram(self, bint has_errors) noexcept nogil:
        """An empty one, for the job that is submitted next."""
        cdef Histogram* histogram = self.histograms[self.spare - 1]
        clear(histogram, has_errors)
        return histogram

    cdef void submit(self, Job* job) noexcept nogil:
        """All jobs up to the next `finish` have the same side and target, and all have errors or none."""
        self.spare -= 1
        job.histogram = self.histograms[self.spare]
        job.passes = job.passes + 1
        job.contradicted = False
        if job.grid.identical:
            read_identical(job, &self.settings)
            self.close(job, 0)
            return
        join(&self.lines[<int> NONE], job)
        cdef int depth
        for depth in range(DEPTHS):
            while self.lines[depth].size >= active().bundled:
                self.serve(&self.lines[depth], <Depth> depth)

    cdef void finish(self) noexcept nogil:
        """Answer every job. Lanes are spare now, so each goes as deep as it needs at once."""
        cdef Line* last = &self.lines[<int> RICH]
        cdef int depth
        for depth in range(RICH):
            while self.lines[depth].size:
                self.lines[depth].size -= 1
                join(last, self.lines[depth].jobs[self.lines[depth].size])
        while last.size:
            self.serve(last, RICH)

    cdef void serve(self, Line* line, Depth depth) noexcept nogil:
        """One bundle from the line."""
        cdef Job* jobs[BUNDLED]
        cdef Verdict[BUNDLED] verdicts
        cdef Centres centres
        cdef const Settings* settings = &self.settings
        cdef const Search* search
        cdef Job* job
        cdef bint is_tested
        cdef int lane, size = min(line.size, active().bundled)
        line.size -= size
        memcpy(jobs, line.jobs + line.size, size * sizeof(Job*))
        memset(verdicts, 0, size * sizeof(Verdict))
        self.fill_bundle(jobs, size)

        active().find_cuts(self.bundle)
        cdef int in_need = find_needs(self.searches, self.bundle, settings)
        if in_need and depth:
            remove_copies(self.searches, self.bundle, self.bins, depth, settings, verdicts)
        if in_need < size or depth:
            active().find_centres(self.bundle, &centres)

        for lane in range(size):
            job, search = jobs[lane], &self.searches[lane]
            is_tested = search.stated.scale > 0 and not honours_scale(search, &verdicts[lane], settings)
            if search.depth > depth:
                join(&self.lines[<int> search.depth], job)
            elif is_tested and contradicts(&centres, lane, search.stated.scale, job.grid.step, settings):
                job.contradicted = True
                join(&self.lines[<int> depth], job)
            else:
                read(job, &centres, lane, search, &verdicts[lane], settings)
                if job.description:
                    describe(job, self.bundle, lane)
                self.close(job, self.bundle.precisions[job.histogram.classes[1]][lane])

    cdef void fill_bundle(self, Job** jobs, int size) noexcept nogil:
        cdef Bundle* bundle = self.bundle
        cdef const Job* job
        cdef Search* search
        cdef int lane
        bundle.size = size
        bundle.side = jobs[0].stated.side
        bundle.plain_mean = jobs[0].stated.plain_mean
        bundle.classes.first = CLASSES
        bundle.classes.last = 0
        bundle.occupied.first = bundle.occupied.last = CENTRE
        for lane in range(active().bundled):
            job, search = jobs[min(lane, size - 1)], &self.searches[lane]
            bundle.histograms[lane] = job.histogram.sums
            bundle.classes.first = min(bundle.classes.first, job.histogram.classes[0])
            bundle.classes.last = max(bundle.classes.last, job.histogram.classes[1])
            bundle.occupied.first = min(bundle.occupied.first, job.histogram.occupied[0])
            bundle.occupied.last = max(bundle.occupied.last, job.histogram.occupied[1])
            search.stated = job.stated
            search.smeared = job.grid.per_octave > 0
            if job.stated.scale:
                search.stated.scale = 0 if job.contradicted else job.stated.scale * job.grid.error / job.grid.spacing
            bundle.n[lane] = search.n = job.n
            bundle.spread[lane] = search.spread = job.grid.spread
            bundle.reach[lane] = job.grid.reach
            bundle.step[lane] = job.grid.step
            bundle.scale[lane] = search.stated.scale
            bundle.smear[lane] = <float> (OCTAVE_VARIANCE / (job.grid.per_octave ** 2)) if search.smeared else 0

    cdef void close(self, Job* job, double most_precision) noexcept nogil:
        job.is_open = is_misplaced(job, most_precision, &self.settings)
        if not job.grid.fence.is_exact:
            check(&job.grid.fence, job.histogram.beyond, job.n)
        if not job.is_open:
            conclude(job, &self.settings)
        self.histograms[self.spare] = job.histogram
        self.spare += 1


cdef inline void join(Line* line, Job* job) noexcept nogil:
    line.jobs[line.size] = job
    line.size += 1
