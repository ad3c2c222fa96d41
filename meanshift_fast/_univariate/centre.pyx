"""Step 5: all else stays, and the answer lies from its median to its mean.

It is Huber's mean, with a knee that grows as the root of the count. A long tail or a shoulder draws it to the median.
"""

from libc.math cimport copysign, fabs, rint, sqrt

from meanshift_fast._univariate.histogram cimport NODE_ROOM, Nodes, nodes
from meanshift_fast._univariate.rules cimport share, square

cdef double NORMAL_IQR = 1.3489795003921634
cdef double TINY = 1e-300
# Newton's steps from the median. Clipped values keep this share of their weight in the slope, which bounds a step.
cdef int STEPS = 2
cdef double LEAST_SLOPE = 0.2


cdef double quantile(const double* below, int first, int last, double level) noexcept nogil:
    """With each node's count spread evenly over its width."""
    cdef const Nodes* at = nodes()
    cdef double count = level * below[last + 1]
    cdef int j = first
    while j < last and below[j + 1] < count:
        j += 1
    cdef double start = at.places[j] - at.widths[j] + (at.places[j + 1] - at.places[j]) / 2
    return start + at.widths[j] * (count - below[j]) / max(below[j + 1] - below[j], TINY)


cdef Centre centre_of(const Bins* bins, const double* kept, double shoulder, const Grid* grid, Stated stated,
                      const Settings* settings) noexcept nogil:
    cdef const double* widths = nodes().widths
    cdef double[NODE_ROOM] below
    cdef Py_ssize_t i
    cdef int j, _, first = bins.first, last = bins.last
    cdef double count = 0, mass = 0, moment = 0, squares = 0, precision = 0, pull, slope = 1, z, clipped, weight
    for j in range(first, last + 2):
        below[j] = 0
    for i in range(bins.size):
        weight = kept[i] * bins.counts[i]
        below[bins.nodes[i] + 1] += weight
        count, precision = count + weight, precision + weight * bins.precisions[i]
        mass, moment = mass + kept[i] * bins.masses[i], moment + kept[i] * bins.moments[i]
        squares += kept[i] * bins.squares[i]
    for j in range(first, last + 1):
        below[j + 1] += below[j]
    precision /= count

    cdef double median = quantile(below, first, last, 0.5) / precision, span = settings.density_span
    cdef double quartiles = (quantile(below, first, last, 0.75) - quantile(below, first, last, 0.25)) / NORMAL_IQR
    cdef double robust = min(quartiles, settings.most_deviation * grid.spread)
    cdef double knee = settings.knee[2] if stated.side else settings.knee[0] + settings.knee[1] * sqrt(bins.n)
    knee = max(knee * robust, settings.given_knee * stated.scale)

    cdef double huber = median
    for _ in range(STEPS):
        pull = slope = 0
        for i in range(bins.size):
            z = fabs(bins.places[i] - huber * bins.precisions[i])
            clipped = weight = 1
            if z > knee:
                clipped, weight = knee / z, share(1 - (z - knee) / widths[bins.nodes[i]])
            pull += kept[i] * clipped * (bins.moments[i] - huber * bins.masses[i])
            slope += kept[i] * bins.masses[i] * (weight + LEAST_SLOPE * (clipped - weight))
        huber += pull / slope

    # With d the distance from the median, the answer lies d / (1 + excess²) from it; `follows` is that curve's slope.
    cdef double distance = fabs(huber - median) * precision / robust
    cdef double excess = max(distance - settings.ordinary_skew[0], 0.0) / settings.ordinary_skew[1]
    cdef double way = 1 / (1 + excess * excess)
    cdef double follows = (1 - shoulder) * (way - 2 * excess * distance / settings.ordinary_skew[1] * way * way)
    cdef double mean = median + (1 - shoulder) * way * (huber - median), level
    if grid.step:  # the median between levels may lie outside what the plain median and the mean span
        level = grid.step * rint(median / grid.step)
        mean = min(max(mean, min(level, moment / mass)), max(level, moment / mass))

    cdef double influence, variance = 0, tail = 0, fourth = 0
    cdef double step = (1 - follows) * settings.median_noise / (2 * count * precision)
    if step:  # times the inverse density at the median
        step *= (quantile(below, first, last, 0.5 + span) - quantile(below, first, last, 0.5 - span)) / 2 / span
    for i in range(bins.size):
        z, weight = bins.places[i] - huber * bins.precisions[i], kept[i] * bins.counts[i]
        influence = follows * min(max(z, -knee), knee) * bins.precisions[i] / slope
        influence += step * min(max(2 * (bins.places[i] - median * bins.precisions[i]), -1.0), 1.0)
        variance += weight * influence * influence
        tail += weight * copysign(max(fabs(z) - settings.long_tail[0] * quartiles, 0.0), z)
        fourth += weight * square(z * z)
    cdef double spare = max(count - 1, 0.25), own = max(squares - moment * moment / mass, 0.0) / spare
    return Centre(mean, variance * count / spare, count, mass, sqrt(own), fourth / count / max(own * own, TINY),
                  tail / count / quartiles)
