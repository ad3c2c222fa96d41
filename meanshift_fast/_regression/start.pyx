"""Step 1: a line that half of the rows cannot spoil. It is an S-estimate, found as in Salibian-Barrera and Yohai's
fast-S. The rows come in random order, so the first few are a sample."""

from libc.math cimport INFINITY, fabs, pow, sqrt
from libc.string cimport memcpy, memset

from meanshift_fast._native.simd cimport LANES, MOST_SORTED, active, padded

cdef enum:
    MEDIAN_ROWS = 63  # give a first scale
    SCALE_STEPS = 3

cdef double NORMAL_MAD = 0.6744897501960817
cdef double LEAST = 1e-200


cdef void find_start(Design design, const double* present, const Py_ssize_t[:, ::1] subsets, const double* central,
                     const Settings* settings, double* work, double* coef) noexcept nogil:
    """It leaves its weights. ``present`` and ``central`` are one for the rows that have a response,
    and whose predictors are innermost. ``work`` has room for (subsets + 2) (p + 1) values."""
    cdef Py_ssize_t i, k, p = design.p, n = design.n, count = subsets.shape[0] + 2, best = 0
    cdef Py_ssize_t few = min(n, padded(max(settings.screened_rows, settings.screened_rows_per_column * p)))
    cdef Py_ssize_t more = min(n, padded(max(settings.refined_rows, few)))
    cdef double* scales = work + count * p
    cdef double scale, least = INFINITY
    memset(work, 0, 2 * p * sizeof(double))
    huber(design, present, settings, work)
    for k in range(1, count):
        memcpy(work + k * p, work, p * sizeof(double))
        design.subtract(work, more if k == 1 else few)
        for i in range(more if k == 1 else few):
            design.weights[i] = present[i] * central[i] if k == 1 else 0
        for i in range(subsets.shape[1] if k > 1 else 0):
            design.weights[subsets[k - 2, i] % few] = present[subsets[k - 2, i] % few]
        design.step(more if k == 1 else few, work + k * p)
        scales[k] = descend(design, present, few, settings.screening_steps, settings, work + k * p)

    # The first two are always finalists. Huber's line is the steadiest, so another must beat it clearly. A tilted
    # line can have the lower S-scale if a third of the rows are wild, and the lower trimmed squares by chance. So they
    # are judged by a geometric mean of both.
    scales[1] = 0
    for _ in range(settings.finalists):
        scale = descend(design, present, more, settings.refining_steps, settings, work + best * p)
        scale = pow(scale, settings.scale_weight) * pow(trimmed_size(design, present, more), 1 - settings.scale_weight)
        if scale * (settings.start_gain if best else 1) < least:
            least = scale
            memcpy(coef, work + best * p, p * sizeof(double))
        scales[best] = INFINITY
        for k in range(count):
            best = k if scales[k] < scales[best] else best
    descend(design, present, n, 1, settings, coef)


cdef void huber(Design design, const double* present, const Settings* settings, double* coef) noexcept nogil:
    """From zero, which is the responses' median, so that no wild one enters in full."""
    cdef Py_ssize_t i
    cdef double knee
    for _ in range(settings.huber_steps):
        design.subtract(coef, design.n)
        knee = settings.knee * first_scale(design, present, design.n)
        for i in range(design.n):
            design.weights[i] = present[i] * knee / max(fabs(design.residuals[i]), knee)
        design.step(design.n, coef)


cdef double first_scale(Design design, const double* present, Py_ssize_t m) noexcept nogil:
    """The median of a few residuals' sizes, beyond the p that any line can make zero."""
    cdef double[MEDIAN_ROWS + LANES] sizes
    cdef Py_ssize_t i, count = 0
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
    return max(sizes[i] / NORMAL_MAD, LEAST)


cdef double trimmed_size(Design design, const double* present, Py_ssize_t m) noexcept nogil:
    """The length of the smaller half of the residuals, and of p / 2 more."""
    cdef double[MOST_SORTED + LANES] sizes
    cdef Py_ssize_t i, count = 0
    cdef double total = 0
    for i in range(min(m, <Py_ssize_t> MOST_SORTED)):
        sizes[count] = design.residuals[i] * design.residuals[i]
        count += present[i] > 0
    active().sort(sizes, count)
    for i in range(min((count + design.p * count // m + 1) // 2, count)):
        total += sizes[i]
    return sqrt(total)


cdef double descend(Design design, const double* present, Py_ssize_t m, int steps, const Settings* settings,
                    double* coef) noexcept nogil:
    """Lower the scale at which the mean of Tukey's loss is one half. Returns it."""
    cdef const double* residuals = design.residuals
    cdef double* weights = design.weights
    cdef double scale = 0, loss, inverse, inside, count = 0
    cdef Py_ssize_t i
    cdef int turn
    for i in range(m):
        count += present[i]
    for turn in range(steps + 1):
        design.subtract(coef, m)
        scale = scale or first_scale(design, present, m)
        for _ in range(SCALE_STEPS if turn in (0, steps) else 1):
            loss, inverse = count, 1 / (settings.tuning * scale)
            for i in range(m):
                inside = min(fabs(residuals[i]) * inverse, 1.0)
                weights[i] = present[i] * (1 - inside * inside) * (1 - inside * inside)
                design.scores[i] = inside * inside - 1
            loss += active().dot(weights, design.scores, padded(m))
            scale = max(scale * sqrt(max(2 * loss, 0.0) / max(count - design.p, 1.0)), LEAST)
        if turn < steps:
            design.step(m, coef)
    return scale
