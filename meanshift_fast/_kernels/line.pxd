from meanshift_fast._kernels.cells cimport CAPACITY, MOST_SPIKES, SAMPLE_SIZE, SUMS, Cells, Grid
from meanshift_fast._kernels.copies cimport Shapes, Workspace
from meanshift_fast._kernels.growth cimport MOST_EXPLANATIONS, Question, Search
from meanshift_fast._kernels.verdict cimport Answer, Reading


cdef class Line:
    cdef Shapes shapes
    cdef Cells cells
    cdef Workspace work
    cdef Search search
    cdef Reading readings[MOST_EXPLANATIONS]
    cdef double table[CAPACITY * SUMS + MOST_SPIKES]
    cdef double sample[2][SAMPLE_SIZE]

    cdef int answer_table(self, const Grid* grid, const double* table, Question question,
                          Answer* answer) noexcept nogil
    cdef void tabulate(self, const double* values, const double* errors, Py_ssize_t n, Grid* grid) noexcept nogil
    cdef tuple fitted(self, const Grid* grid, const double* table, Question question)
    cdef void answer_values(self, const double* values, const double* errors, Py_ssize_t n, Question question,
                            Answer* answer) noexcept nogil
