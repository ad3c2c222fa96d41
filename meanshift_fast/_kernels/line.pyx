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

    cdef void answer_values(self, const double* values, const double* errors, Py_ssize_t n, Question question,
                            Answer* answer) noexcept nogil:
        cdef Grid grid
        cdef Py_ssize_t i, size = min(n, SAMPLE_SIZE)
        cdef const double* sampled_errors = NULL
        if n < FEW:
            fit_few(values, errors, n, question.scale, answer)
            return
        for i in range(size):
            self.sample[0][i] = values[sample_index(i, n)]
        for i in range(size if errors else 0):
            self.sample[1][i], sampled_errors = errors[sample_index(i, n)], self.sample[1]
        lay_out(self.sample[0], sampled_errors, size, n, &grid)
        for i in range(ZOOMS + 1):
            memset(self.table, 0, table_length(&grid) * sizeof(double))
            accumulate(&grid, values, errors, n, self.table)
            if i == ZOOMS or not zoom(&grid, self.table, self.sample[0], size):
                break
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

    def fit_table(self, Grid grid, const double[::1] table, Question question):
        """(the answer, the cells). The latter's rows are each cell's lower and upper edge, precision and count, and
        its expected inliers and values in all, under the weighted explanations."""
        cdef Answer answer
        cdef int i, best
        if table.shape[0] != table_length(&grid):
            raise ValueError("the table does not fit the grid")
        with nogil:
            best = self.answer_table(&grid, &table[0], question, &answer)
        cdef Py_ssize_t j, size = self.cells.size
        cdef double[:, ::1] out = np.zeros((6, size))
        cdef double weight
        for j in range(size):
            out[0, j], out[1, j] = self.cells.edges[j], self.cells.edges[j + 1]
            out[2, j], out[3, j] = self.cells.precisions[j] if self.cells.shares[j] else 0, self.cells.sums[COUNT][j]
        for i in range(self.search.count):
            weight = (i == best) if answer.is_median else self.readings[i].weight
            if weight:
                expect(&self.search.found[i], &self.cells, &self.work)
                split_expected(&self.search, &self.search.found[i], self.work.spare[0])
                for j in range(size):
                    out[4, j] += weight * self.work.spare[0][j]
                    out[5, j] += weight * self.work.expected[j]
        return answer, np.compress(np.asarray(out[2]) > 0, out, axis=1)

    def explanations(self):
        """Those of the last fit, each with its reading, in the grid's units."""
        return [(self.search.found[i], self.readings[i]) for i in range(self.search.count)]
