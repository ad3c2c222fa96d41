"""A first line, which half of the rows cannot spoil. Candidates descend Tukey's S-scale, as in Salibian-Barrera and
Yohai's fast-S, and are compared by their trimmed squares. The rows come in random order, so the first few are a sample.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport LANES, MOST_SORTED, active, padded

cdef enum:
    MEDIAN_ROWS = 63  # give a first scale
    SCALE_STEPS = 3  # turn that into an S-scale

cdef double NORMAL_MAD = 0.6744897501960817
cdef double LEAST = 1e-200


cdef double find_start(Design design, const double* voters, const Py_ssize_t[:, ::1] subsets, const double* inner,
                       const Settings* settings, double* work, double* coef) except -1 nogil:
    """Returns its S-scale. ``voters`` and ``inner`` are one for the rows that choose among the candidates, and whose
    predictors are innermost. ``work`` has room for (subsets + 2) (p + 1) values."""
    cdef Py_ssize_t p = design.p
    cdef Py_ssize_t count = subsets.shape[0] + 2
    cdef Py_ssize_t few = min(design.n, padded(max(settings.screened_rows, settings.screened_rows_per_column * p)))
    cdef Py_ssize_t more = min(design.n, padded(max(settings.refined_rows, few)))
    cdef double* scales = work + count * p
    cdef Py_ssize_t i, k

    memset(work, 0, p * sizeof(double))
    fit_median_line(design, design.present, design.n, settings, work)
    for k in range(1, count):
        memcpy(work + k * p, work, p * sizeof(double))

    for i in range(more):
        design.spare[i] = voters[i] * inner[i]
    fit_median_line(design, design.spare, more, settings, work + p)

    for k in range(2, count):
        fit_subset(design, voters, &subsets[k - 2, 0], subsets.shape[1], few, work + k * p)
        scales[k] = descend(design, voters, few, settings.screening_steps, settings, work + k * p)

    # The first two are always finalists. The median line is the steadiest, so another must beat it clearly.
    cdef double gain = settings.start_gain
    cdef double least = INFINITY
    cdef double found = 0
    cdef double scale, size
    cdef Py_ssize_t best = 0
    scales[1] = 0
    for _ in range(min(<Py_ssize_t> settings.finalists, count)):
        scale = descend(design, voters, more, settings.refining_steps, settings, work + best * p)
        size = trimmed_size(design, voters, more)
        if best:
            size *= gain
        if size < least or not best:
            least = size
            found = scale
            memcpy(coef, work + best * p, p * sizeof(double))
        scales[best] = INFINITY
        for k in range(count):
            if scales[k] < scales[best]:
                best = k
    return found


cdef int fit_median_line(Design design, const double* present, Py_ssize_t m, const Settings* settings,
                         double* coef) except -1 nogil:
    """Huber's line with a knee of one median distance, which is nearly that of least absolute deviations. It starts
    from zero, which is the responses' median, so that no wild one enters in full."""
    cdef const double* residuals = design.residuals
    cdef double* weights = design.weights
    cdef Py_ssize_t i
    cdef double knee
    for _ in range(settings.median_steps):
        design.subtract(coef, m)
        knee = median_distance(design, present, m)
        for i in range(m):
            weights[i] = present[i] * knee / max(fabs(residuals[i]), knee)
        design.step(m, coef)


cdef int fit_subset(Design design, const double* voters, const Py_ssize_t* draws, Py_ssize_t size, Py_ssize_t m,
                    double* coef) except -1 nogil:
    cdef Py_ssize_t i
    design.subtract(coef, m)
    memset(design.weights, 0, m * sizeof(double))
    for i in range(size):
        design.weights[draws[i] % m] = voters[draws[i] % m]
    design.step(m, coef)


cdef double median_distance(Design design, const double* present, Py_ssize_t m) noexcept nogil:
    """Of a few residuals, beyond the p that any line can make zero. It is positive."""
    cdef double[MEDIAN_ROWS + LANES] sizes
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i
    for i in range(m):
        sizes[count] = fabs(design.residuals[i])
        count += present[i] > 0
        if count == MEDIAN_ROWS:
            break
    if count == 0:
        return LEAST
    active().sort(sizes, count)
    i = min((count + design.p * count // m) // 2, count - 1)
    while i < count - 1 and sizes[i] == 0:
        i += 1
    return max(sizes[i], LEAST)


cdef double trimmed_size(Design design, const double* voters, Py_ssize_t m) noexcept nogil:
    """The length of the smaller half of the residuals, and of p / 2 more."""
    cdef double[MOST_SORTED + LANES] squares
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(min(m, <Py_ssize_t> MOST_SORTED)):
        squares[count] = design.residuals[i] * design.residuals[i]
        count += voters[i] > 0
    active().sort(squares, count)
    for i in range(min((count + design.p * count // m + 1) // 2, count)):
        total += squares[i]
    return sqrt(total)


cdef double weigh_by_tukey(Design design, const double* present, Py_ssize_t m, double reach) noexcept nogil:
    """With u = residual / reach, a row's weight is (1 - u²)², and its loss 1 - (1 - u²)³. Returns the sum of those
    cubes, which is a smooth count of the rows on the line."""
    return active().biweight(design.residuals, 1 / reach, present, padded(m), design.weights)


cdef double descend(Design design, const double* voters, Py_ssize_t m, int steps, const Settings* settings,
                    double* coef) except -1 nogil:
    """Lower the scale at which the mean of Tukey's loss is one half, and return it. It leaves the residuals."""
    cdef double count = active().dot(voters, voters, padded(m))
    design.subtract(coef, m)
    cdef double scale = median_distance(design, voters, m) / NORMAL_MAD
    for _ in range(SCALE_STEPS):
        scale = rescaled(design, voters, m, count, scale, settings)
    for _ in range(steps):
        design.step(m, coef)
        design.subtract(coef, m)
        scale = rescaled(design, voters, m, count, scale, settings)
    return rescaled(design, voters, m, count, scale, settings)


cdef double rescaled(Design design, const double* voters, Py_ssize_t m, double count, double scale,
                     const Settings* settings) noexcept nogil:
    """One step towards the S-scale. It leaves the weights."""
    cdef double loss = max(count - weigh_by_tukey(design, voters, m, settings.tuning * scale), 0.0)
    return max(scale * sqrt(2 * loss / max(count - design.p, 1.0)), LEAST)
