"""One fit of a mixture, within its bounds and the search's budget."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from meanshift_fast._kernels.mixture_parts cimport CAPACITY, CLOUD, COPY, REMOTE_CLOUD, standard

# A cloud beyond this distance hardly touches the majority, so it may be narrower: a tight group of outliers
# must not drag an estimated covariance down.
cdef double REMOTE = 4.0
# No one run of the optimiser takes more of the budget than this, but each gets a full cycle.
cdef double ONE_FIT_SHARE = 0.25
cdef double LEAST_STEPS = 4


cdef bint sort_clouds(Parts parts, bint may_leave) noexcept nogil:
    """Tell the remote clouds from the others. True if that changed any."""
    cdef double[CAPACITY] distances
    cdef Py_ssize_t j
    cdef bint changed = False
    cdef int kind
    if parts.clouds():
        parts.measure(distances)
    for j in range(parts.size):
        if parts.kinds[j] == REMOTE_CLOUD or (may_leave and parts.kinds[j] != COPY):
            kind = REMOTE_CLOUD if distances[j] > REMOTE else CLOUD
            changed, parts.kinds[j] = changed or kind != parts.kinds[j], kind
    return changed


cdef double step_work(Parts parts, double points) noexcept nogil:
    """Of one EM step, as measured: a density for each part, and a matrix product for each covariance."""
    cdef double k = parts.k, matrices = parts.clouds() + 1
    return points * (3 + parts.size * (2 + k / 4) + matrices * k * k / 5) + matrices * 150 * (k + 1) * (k + 1)


@cython.final
cdef class Optimiser:
    """It takes a likelihood over, and charges its work and failures to a budget."""

    def __init__(self, Likelihood points not None, double total, double least_weight, bint free,
                 const double[:, :] least_cov, budget):
        cdef Py_ssize_t a, b, k = points.k
        if not least_cov.shape[0] == least_cov.shape[1] == k:
            raise ValueError("the bound does not fit the points")
        self.points, self.budget = points, budget
        points.total, points.bounds.least_weight, points.bounds.free = total, least_weight, free
        for a in range(k):
            for b in range(k):
                points.bounds.least_cov[a * k + b] = least_cov[a, b]

    cdef double spent(self) except -1:
        """As a share of the budget."""
        return self.budget.spent / self.budget.allowed

    def single(self, double tolerance, Py_ssize_t steps):
        """The majority alone."""
        return self.fit(standard(self.points.k), tolerance, steps)

    cpdef Parts fit(self, Parts start, double tolerance, Py_ssize_t steps):
        cdef Parts parts = start.copy(start.size)
        cdef double work = step_work(parts, self.points.n), allowed = ONE_FIT_SHARE * self.budget.allowed
        cdef Effort effort = Effort(tolerance, <Py_ssize_t> min(steps, max(allowed / work, LEAST_STEPS)))
        PyErr_CheckSignals()
        sort_clouds(parts, True)
        self.points.lapack_failures = 0
        steps = self.points.climb(parts, effort)
        while sort_clouds(parts, False):  # a remote cloud that came near loses its licence to be narrow
            steps += self.points.climb(parts, effort)
        self.budget.spent += steps * work
        self.budget.lapack_failures += self.points.lapack_failures
        return parts
