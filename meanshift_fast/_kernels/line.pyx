"""The whole fit to one feature: reduce the values to cells, fit the explanations, score them, answer."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from meanshift_fast._kernels.cells cimport COUNT, accumulate, gather, lay_out, sample_index, table_length, zoom
from meanshift_fast._kernels.copies cimport expect
from meanshift_fast._kernels.few cimport FEW, fit_few
from meanshift_fast._kernels.growth cimport explore
from meanshift_fast._kernels.verdict cimport IDENTICAL, NO_MAJORITY, SCALE_CONTRADICTED, decide, split_expected

import numpy as np

cdef enum:
    ZOOMS = 3  # each narrows the grid at least twofold, and as a rule to the majority at once

FEW_VALUES, MOST_ZOOMS = FEW, ZOOMS

cdef Answer example
ANSWER = np.asarray(<Answer[:1]> &example).dtype


@cython.final
cdef class Line:
    """The memory for one fit at a time, so each thread needs its own."""

    def __init__(self, Shapes shapes not None):
        self.shapes = shapes
        self.work.families = shapes.families
        self.search.cells, self.search.work, self.search.families = &self.cells, &self.work, shapes.count

    cdef int answer_table(self, const Grid* grid, const double* table, Question question,
                          Answer* answer) noexcept nogil:
        """Returns the index of the explanation that tells the inliers, or -1 if there is none."""
        cdef const double* spike_counts = table + table_length(grid) - MOST_SPIKES
        cdef double unit = grid.unit / grid.error, given = question.scale
        cdef int i, best
        gather(grid, table, &self.cells)
        self.search.count = 0
        for i in range(grid.spikes):
            if 2 * spike_counts[i] > self.cells.n or (self.cells.occupied == 0 and i == grid.spikes - 1):
                memset(answer, 0, sizeof(Answer))
                answer.n, answer.mean = self.cells.n, grid.spike_values[i]
                answer.contamination = 1 - spike_counts[i] / self.cells.n
                answer.seen = IDENTICAL if 2 * spike_counts[i] > self.cells.n else NO_MAJORITY
                answer.slope_below = answer.slope_above = INFINITY
                return -1
        question.scale /= unit
        question.boundary = (question.boundary - grid.center) / grid.unit
        self.search.question = question
        explore(&self.search)
        best = decide(&self.search, self.readings, answer)
        answer.mean, answer.stderr = grid.center + grid.unit * answer.mean, grid.unit * answer.stderr
        answer.scale = given if given and not answer.seen & SCALE_CONTRADICTED else answer.scale * unit
        answer.reach_below, answer.reach_above = answer.reach_below * unit, answer.reach_above * unit
        answer.slope_below, answer.slope_above = answer.slope_below / unit, answer.slope_above / unit
        return best

    cdef void tabulate(self, const double* values, const double* errors, Py_ssize_t n, Grid* grid) noexcept nogil:
        cdef Py_ssize_t i, size = min(n, SAMPLE_SIZE)
        cdef const double* sampled_errors = NULL
        for i in range(size):
            self.sample[0][i] = values[sample_index(i, n)]
        for i in range(size if errors else 0):
            self.sample[1][i], sampled_errors = errors[sample_index(i, n)], self.sample[1]
        lay_out(self.sample[0], sampled_errors, size, n, grid)
        for i in range(ZOOMS + 1):
            memset(self.table, 0, table_length(grid) * sizeof(double))
            accumulate(grid, values, errors, n, self.table)
            if i == ZOOMS or not zoom(grid, self.table, self.sample[0], size):
                break

    cdef void answer_values(self, const double* values, const double* errors, Py_ssize_t n, Question question,
                            Answer* answer) noexcept nogil:
        cdef Grid grid
        if n < FEW:
            fit_few(values, errors, n, question.scale, answer)
        else:
            self.tabulate(values, errors, n, &grid)
            self.answer_table(&grid, self.table, question, answer)

    def fit_slices(self, const double[:, :] values, const double[:, :] errors, const double[:] scales, int noise):
        """An array of answers, one for each row of values. NaN in a value or an error leaves the value out."""
        cdef Py_ssize_t i, j, kept, count = values.shape[0], n = values.shape[1]
        cdef bint weighted = errors is not None
        if scales.shape[0] != count or (weighted and (errors.shape[0] != count or errors.shape[1] != n)):
            raise ValueError("the errors or scales do not fit the values")
        cdef Answer[::1] answers = np.zeros(count, ANSWER)
        cdef double[:, ::1] present = np.empty((2, n + 1))
        cdef const double* present_errors = NULL
        if weighted:
            present_errors = &present[1, 0]
        with nogil:
            for j in range(count):
                kept = 0
                for i in range(n):
                    present[0, kept] = values[j, i]
                    if weighted:
                        present[1, kept] = errors[j, i]
                    kept += values[j, i] == values[j, i] and (not weighted or errors[j, i] == errors[j, i])
                if kept:
                    self.answer_values(&present[0, 0], present_errors, kept, Question(scales[j], INFINITY, 0, noise),
                                       &answers[j])
                else:
                    answers[j].mean = answers[j].scale = answers[j].stderr = answers[j].contamination = NAN
        return np.asarray(answers.base)

    def fit_values(self, const double[::1] values, Question question):
        """The grid for the values, and what ``fit_table`` gives for their table."""
        cdef Grid grid
        if values.shape[0] == 0:
            raise ValueError("an empty array does not fit a line")
        with nogil:
            self.tabulate(&values[0], NULL, values.shape[0], &grid)
        return grid, *self.fitted(&grid, self.table, question)

    def fit_table(self, Grid grid, const double[::1] table, Question question):
        """(the answer, the cells of each class). The latter are their edges, their counts, the inliers and the values
        in all that the weighted explanations expect there, and the class's precision."""
        if table.shape[0] != table_length(&grid):
            raise ValueError("the table does not fit the grid")
        return self.fitted(&grid, &table[0], question)

    cdef tuple fitted(self, const Grid* grid, const double* table, Question question):
        cdef Answer answer
        cdef Py_ssize_t i, j, first, last, best
        cdef double weight
        with nogil:
            best = self.answer_table(grid, table, question, &answer)
        cdef Py_ssize_t size = self.cells.size
        result = np.zeros((4, size))
        cdef double[:, ::1] out = result
        for j in range(size):
            out[0, j], out[1, j] = self.cells.edges[j], self.cells.sums[COUNT][j]
        for i in range(self.search.count):
            weight = (i == best) if answer.is_median else self.readings[i].weight
            if weight:
                expect(&self.search.found[i], &self.cells, &self.work)
                split_expected(&self.search, &self.search.found[i], self.work.spare[0])
                for j in range(size):
                    out[2, j] += weight * self.work.spare[0][j]
                    out[3, j] += weight * self.work.expected[j]
        classes = []
        for i in range(self.cells.classes):
            first = last = self.cells.starts[i]
            while self.cells.shares[last]:
                last += 1
            classes.append((result[0, first:last + 1], *result[1:, first:last], self.cells.precisions[first]))
        return answer, classes

    def explanations(self):
        """Those of the last fit, each with its reading, in the grid's units."""
        return [(self.search.found[i], self.readings[i]) for i in range(self.search.count)]
