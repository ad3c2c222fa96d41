"""What is known of one slice while it is being fitted."""

from meanshift_fast._native.bundle cimport CLASSES, KNOTS, NODES
from meanshift_fast._univariate.grid cimport Grid
from meanshift_fast._univariate.histogram cimport Histogram
from meanshift_fast._univariate.rules cimport Stated


cdef struct Answer:
    double mean, scale, stderr, contamination
    # From the mean, and for a value whose error is one: where the chance of being an inlier passes one half on each
    # side, and the slope of its log odds there.
    double reach_below, reach_above, slope_below, slope_above
    double knee  # Huber's, for such a value
    double stiffness, error  # the slope of the values' pull by the place, in the precision of this typical error
    double padding  # the value that was set aside as that, or NaN
    double tail_pull, widening  # the statistics behind two doubts
    long long n
    # As in `_model.tails.Tails`.
    float[2][KNOTS] knots
    float[2] aside, nearest
    float kept, tail_dof
    int seen
    bint gaussian


cdef struct Evidence:
    # `_model.feature.Evidence` explains them.
    double departure, gain, over_shape, shape_deficit, misfit
    double[4] curve
    double central, pile, error, step


cdef struct Description:
    # More than many fits could keep: for each class that has values, and each node from the first on.
    int classes, first, length
    double[CLASSES] precisions
    double[CLASSES * NODES] counts, kept


cdef struct Job:
    Answer answer
    Evidence* evidence  # or NULL
    Description* description  # or NULL
    Stated stated
    Py_ssize_t n
    Grid grid
    Histogram* histogram
    bint contradicted  # whether a given scale has been dropped
    int passes  # over the values so far
    bint is_open  # whether it needs another
    bint needs_fence  # whether that is only for the exact fence
    # If the sample has misplaced the grid: between which values all have their majority, and its share of them.
    double low, high, majority


cdef inline void begin(Job* job, Py_ssize_t n, Stated stated, Evidence* evidence,
                       Description* description) noexcept nogil:
    job.n = n
    job.stated = stated
    job.passes = 0
    job.is_open = True
    job.needs_fence = False
    job.evidence = evidence
    job.description = description
