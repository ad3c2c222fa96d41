/* Where half of the values lie: the runs of `half` neighbours among sorted values, and counts of unsorted ones. */

/* Lengths are cut here, so that their small multiples are finite. */
#define MOST_LENGTH 1e300

static ptrdiff_t shortest_run(const double *x, ptrdiff_t size, ptrdiff_t half, int power, double *center) {
    static const double steps[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const ptrdiff_t count = size - half + 1;
    pack shortest = zero + INFINITY, starts = zero;
    for (ptrdiff_t i = 0; i < count; i += WIDTH) {
        const pack index = DOUBLES(steps) + (double)i, length = DOUBLES(x + i + half - 1) - DOUBLES(x + i);
        const lanes shorter = (length < shortest) & (index < (double)count);
        shortest = pick(shorter, length, shortest);
        starts = pick(shorter, index, starts);
    }
    pack length = shortest;
    UNROLLED for (int bit = 1; bit < WIDTH; bit *= 2) length = least(length, permuted(length, bit));
    starts = pick(shortest == length, starts, INFINITY);
    UNROLLED for (int bit = 1; bit < WIDTH; bit *= 2) starts = least(starts, permuted(starts, bit));
    const ptrdiff_t first = (ptrdiff_t)((double *)&starts)[0];

    pack weights = zero, offsets = zero;
    for (ptrdiff_t i = 0; i < count; i += WIDTH) {
        const pack low = DOUBLES(x + i), high = DOUBLES(x + i + half - 1);
        const lanes is_run = DOUBLES(steps) + (double)i < (double)count;
        pack ratio = least(length / (high - low), 1), weight = zero + 1;
        for (int bits = power; bits; bits >>= 1, ratio *= ratio)
            if (bits & 1) weight *= ratio;
        weight = pick(is_run, weight, 0);
        weights += weight;
        offsets += weight * clip((0.5 * low - 0.5 * x[first]) + (0.5 * high - 0.5 * x[first]), -MOST_LENGTH, MOST_LENGTH);
    }
    *center = x[first] + total(offsets) / total(weights);
    return first;
}

static void count_beyond(const double *x, ptrdiff_t n, const double bounds[4], double counts[4]) {
    const double lowest = bounds[0], low = bounds[1], high = bounds[2], highest = bounds[3];
    int64_t found[4] = {0};
    for (ptrdiff_t i = 0; i < n; i++) {
        found[0] += x[i] < lowest;
        found[1] += x[i] < low;
        found[2] += x[i] > high;
        found[3] += x[i] > highest;
    }
    for (int k = 0; k < 4; k++) counts[k] += (double)found[k];
}
