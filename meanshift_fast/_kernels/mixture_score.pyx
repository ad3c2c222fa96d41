"""The penalised likelihood by which mixtures with different parts are compared."""

from libc.math cimport INFINITY, exp, log

from meanshift_fast._kernels.dense cimport exceeds
from meanshift_fast._kernels.mixture cimport Likelihood
from meanshift_fast._kernels.mixture_parts cimport CAPACITY, SCALE, WEIGHT

# The first copy pays BIC's log n for each parameter, which keeps clean data clean. Once there are shifts, too few
# parts bias the mean, so later parameters pay only this. It measured best among 2, 3, 5 and log n.
cdef double PENALTY = 5.0
# A pursued direction was chosen to look non-Gaussian. On clean data that is worth about this for each dimension.
DIRECTION_PENALTY = 3.0
# Parts further than this show in many directions, which leaves the search free to flatter nearer ones. So both pay.
OVERLAPPING = 4.0
# With a free covariance, a narrower majority plus shifts near zero can mimic a wider one. As is usual for an
# empirical null, we prefer the larger majority, as if this many more rows near it were known to be inliers.
cdef double PRIOR_INLIERS = 20.0
# A free covariance can collapse on repeated rows, whatever that costs elsewhere. Such a fit is barred if those
# rows are less than this share of a majority.
cdef double LEAST_SHARE = 0.8
cdef double LEAST_SCALE = 1e-3


cpdef double score(Optimiser optimiser, Parts parts) except? -1:
    """Penalised deviance, lower is better, with the small-sample factor of corrected AIC."""
    cdef Likelihood points = optimiser.points
    cdef Py_ssize_t j, k = parts.k, shape = k * (k + 1) // 2 + (points.p > 0)
    cdef Py_ssize_t added = (parts.size - 1) * (k + 1) + parts.clouds() * shape, first = min(added, k + 1)
    cdef double penalty = first * max(log(points.total), PENALTY) + (added - first) * PENALTY, nearby = 0
    cdef double[CAPACITY] distances
    if not points.bounds.free:
        return penalty - 2 * parts.log_likelihood
    if parts.share < LEAST_SHARE * points.bounds.least_weight and (
        parts.theta[SCALE] < LEAST_SCALE or not exceeds(parts.theta + parts.cov, points.bounds.least_cov, 2, k)
    ):
        return INFINITY
    parts.measure(distances)
    for j in range(parts.size):
        nearby += parts.part(j)[WEIGHT] * exp(-distances[j] * distances[j] / 2)
    cdef double log_prior = min(PRIOR_INLIERS, points.total / PRIOR_INLIERS) * log(parts.theta[WEIGHT] / nearby)
    # Estimating a covariance and the parts' means uses up rows.
    cdef double spare = max(points.total - k - parts.size, 1.0)
    penalty += direction_charge(optimiser, parts)
    return penalty * points.total / spare - 2 * (parts.log_likelihood + log_prior)


cpdef double direction_charge(Optimiser optimiser, Parts parts) except -1:
    cdef double[CAPACITY] distances
    cdef double overlapping = OVERLAPPING
    cdef Py_ssize_t j, near = 0
    if not (optimiser.points.bounds.free and parts.k):
        return 0
    parts.measure(distances)
    for j in range(1, parts.size):
        near += distances[j] < overlapping
    return <double> DIRECTION_PENALTY * optimiser.points.p * ((near > 0) + (near < parts.size - 1))
