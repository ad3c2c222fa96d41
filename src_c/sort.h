/* The part of vector_math.c that sorts a sample: Batcher's bitonic network, which has no branch and fills every lane.
 *
 * Two sorted runs are merged by comparing each with the other's mirror image, and then halves, quarters and so on. Every
 * comparison puts the smaller value first, so those with a place past the end can be left out.
 */

/* Lane l takes lane l ^ pattern. */
INLINED pack permuted(pack a, int pattern) {
#if WIDTH > 1
    pack b;
    UNROLLED for (int l = 0; l < WIDTH; l++) b[l] = a[l ^ pattern];
    return b;
#else
    return a;
#endif
}

/* Compares lanes l and l ^ pattern, where `bit` is the pattern's highest. */
INLINED pack exchanged(pack a, int pattern, int bit) {
    const double halves[3][8] = {{0, 1, 0, 1, 0, 1, 0, 1}, {0, 0, 1, 1, 0, 0, 1, 1}, {0, 0, 0, 0, 1, 1, 1, 1}};
    const pack b = permuted(a, pattern);
    return pick(DOUBLES(halves[bit / 2]) > 0, most(a, b), least(a, b));
}

INLINED pack halved_from(pack a, int bit) {
    UNROLLED for (int step = 4; step > 0; step /= 2) if (step <= bit) a = exchanged(a, step, step);
    return a;
}

static void sort(double *values, ptrdiff_t n) {
    pack *packs = (pack *)values;
    const ptrdiff_t count = (n + WIDTH - 1) / WIDTH;
    for (ptrdiff_t l = 0; l < WIDTH - 1; l++) values[n + l] = INFINITY;
    for (ptrdiff_t i = 0; i < count; i++)
        UNROLLED for (int run = 1; run < WIDTH; run *= 2) packs[i] = halved_from(exchanged(packs[i], 2 * run - 1, run), run / 2);
    for (ptrdiff_t run = 1; run < count; run *= 2) {
        for (ptrdiff_t i = run; i < count; i = (i + 1) | run) {
            const pack low = packs[i ^ (2 * run - 1)], high = permuted(packs[i], WIDTH - 1);
            packs[i ^ (2 * run - 1)] = least(low, high);
            packs[i] = permuted(most(low, high), WIDTH - 1);
        }
        for (ptrdiff_t step = run / 2; step > 0; step /= 2)
            for (ptrdiff_t i = step; i < count; i = (i + 1) | step) {
                const pack low = packs[i - step], high = packs[i];
                packs[i - step] = least(low, high);
                packs[i] = most(low, high);
            }
        for (ptrdiff_t i = 0; i < count; i++) packs[i] = halved_from(packs[i], WIDTH / 2);
    }
}
