"""Step 3: what lies beyond a gap or a valley goes, whatever its shape. Each side is walked outwards from the majority.

Densities are compared by their roots, since the root of a count has a standard error of one half.
"""

from libc.math cimport INFINITY, fabs, sqrt

from meanshift_fast._univariate.histogram cimport CENTRE, NODE_ROOM, Nodes, nodes, pool
from meanshift_fast._univariate.rules cimport LENIENT, PLAIN, READINGS, ramp, share, square


cdef void find_cuts(const Histogram* histogram, const Grid* grid, double n, const Settings* settings,
                    Cuts* cuts) noexcept nogil:
    cdef double[NODE_ROOM] counts
    cdef int reading
    pool(histogram, counts)
    cuts.seen[CENTRE] = 1
    for reading in range(READINGS):
        cuts.kept[reading][CENTRE] = 1
    cuts.first = walk(counts, -1, histogram.occupied[0], grid, n, settings, cuts)
    cuts.last = walk(counts, 1, histogram.occupied[1], grid, n, settings, cuts)


cdef int walk(const double* counts, int side, int outermost, const Grid* grid, double n, const Settings* settings,
              Cuts* cuts) noexcept nogil:
    """Returns the node from which nothing is kept. The last of all, which holds whatever is further, is never kept."""
    cdef const Nodes* at = nodes()
    cdef double[READINGS] bottom, cut, stretch
    cdef int j, k, reading
    cdef double root_n = sqrt(n), beyond = 0, empty = 0, thinnest = INFINITY, hidden = 0
    cdef double outside, gap, width, density, root, noise, per_group, bare, valley
    # The ramps' slopes, since a division for each node and reading would be a tenth of a small fit's time.
    cdef double per_gap = 1 / (settings.gap[1] - settings.gap[0])
    cdef double per_valley = 1 / (settings.valley[1] - settings.valley[0])
    cdef double noisier = 1 + settings.spread_noise / root_n
    for reading in range(READINGS):
        bottom[reading], cut[reading] = INFINITY, 0
        stretch[reading] = 1 if reading == PLAIN else noisier if reading > PLAIN else 1 / noisier
    for k in range(1, side * (outermost - CENTRE) + 1):
        beyond += counts[CENTRE + side * k]
    for k in range(1, CENTRE + 1):
        j = CENTRE + side * k
        outside = share(fabs(at.places[j]) - grid.reach)  # no cut may divide the shortest half
        if outside == 0 and k < CENTRE:
            for reading in range(READINGS):
                cuts.kept[reading][j] = 1
            cuts.seen[j], beyond = 1, beyond - counts[j] if j != outermost else 0
            continue
        empty *= share(1 - counts[j - side])
        empty += outside * at.widths[j] / (grid.spread + settings.gap_growth * fabs(at.places[j]))
        root = noise = per_group = bare = 0
        if beyond > 0 and k < CENTRE:
            width = at.widths[j - 1] + 2 * at.widths[j] + at.widths[j + 1]
            density = (counts[j - 1] + 2 * counts[j] + counts[j + 1]) / width
            thinnest = min(thinnest, density + (1 - outside) * n)
            # Weights of 1, 2 and 1 count as two thirds of their sum.
            noise = 0.5 / sqrt(width * 2 / 3)
            # Below its noise the root is made linear, or the least share of a value would move it.
            root = density / sqrt(density + noise * noise) + (1 - outside) * root_n
            per_group = sqrt(sparsity_ahead(counts, j, side, min(settings.group_nodes, CENTRE + 1 - k)))
            bare = settings.bare_valley * square(ramp(beyond / n, settings.bare_majority)) / root_n
        for reading in range(READINGS):
            gap = share((empty * stretch[reading] - settings.gap[0]) * per_gap) + (k == CENTRE)
            valley = 0
            if per_group:
                bottom[reading] = min(bottom[reading], root + (settings.valley_noise + PLAIN - reading) * noise)
                valley = share((bottom[reading] * per_group + bare - settings.valley[0]) * per_valley)
            cut[reading] = min(max(cut[reading], gap, valley), 1.0)
            cuts.kept[reading][j] = 1 - cut[reading]
            if reading == PLAIN:
                valley *= ramp(thinnest * grid.spread / root_n, settings.thin_valley) if valley else 0
                hidden = min(max(hidden, gap, valley), 1.0)
        cuts.seen[j] = 1 - hidden
        if hidden == 1 and (cut[LENIENT] == 1 or side * (j - outermost) > 0):
            break
        beyond = beyond - counts[j] if j != outermost else 0
    return j


cdef inline double sparsity_ahead(const double* counts, int node, int side, int length) noexcept nogil:
    """One over the density, or zero if nothing is there."""
    cdef const double* widths = nodes().widths
    cdef double count = 0, width = 0
    cdef int k
    for k in range(length):
        count, width = count + counts[node + side * k], width + widths[node + side * k]
    return width / count if count else 0
