/* The part of vector_math.c that sorts a sample. */

/* Runs this long are sorted by counting, which takes n^2 comparisons but has no branch and fills every lane. */
#define SORTED_RUN (16 * WIDTH)

static void sort_run(double *values, ptrdiff_t n, double *scratch) {
    const ptrdiff_t width = (n + MSF_LANES - 1) / MSF_LANES * MSF_LANES;
    for (ptrdiff_t i = 0; i < width; i++) scratch[i] = i < n ? values[i] : 0.0;
    for (ptrdiff_t i = 0; i < n; i++) values[i] = -INFINITY;
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        double ranks[MSF_LANES] = {0};
        for (ptrdiff_t j = 0; j < n; j++) {
            const double other = scratch[j];
            SIMD for (int l = 0; l < MSF_LANES; l++) ranks[l] += other < scratch[i + l] ? 1.0 : 0.0;
        }
        for (ptrdiff_t l = 0; l < MSF_LANES && i + l < n; l++) values[(ptrdiff_t)ranks[l]] = scratch[i + l];
    }
    /* Equal values share a rank, and leave the places after it empty. */
    for (ptrdiff_t i = 1; i < n; i++) values[i] = values[i] > values[i - 1] ? values[i] : values[i - 1];
}

static void sort(double *values, ptrdiff_t n, double *scratch) {
    for (ptrdiff_t i = 0; i < n; i += SORTED_RUN) sort_run(values + i, n - i < SORTED_RUN ? n - i : SORTED_RUN, scratch);
    for (ptrdiff_t run = SORTED_RUN; run < n; run *= 2)
        for (ptrdiff_t start = 0; start + run < n; start += 2 * run) {
            const double *left = scratch, *right = values + start + run;
            const double *end = values + (start + 2 * run < n ? start + 2 * run : n);
            double *out = values + start;
            memcpy(scratch, out, run * sizeof(double));
            while (left < scratch + run && right < end) {
                const int from_right = *right < *left;
                *out++ = *right < *left ? *right : *left;
                right += from_right;
                left += !from_right;
            }
            memcpy(out, left, (scratch + run - left) * sizeof(double));
        }
}
