/* The part of vector_math.c that sorts a sample, and solves a small system. */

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

/* Elimination from the last unknown to the first, which reads only the lower triangle, and in whole packs. What those
 * leave past the diagonal is never used. */
static double solve(const double *matrix, ptrdiff_t ld, ptrdiff_t n, const int *held, double damping, double ridge,
                    const double *right, double *out) {
    pack rows[MSF_MOST_UNKNOWNS][MSF_MOST_UNKNOWNS / WIDTH];
    double inverses[MSF_MOST_UNKNOWNS], gain = 0;
    for (ptrdiff_t a = 0; a < n; a++) {
        for (ptrdiff_t l = 0; l * WIDTH < n; l++) rows[a][l] = ((const pack *)(matrix + a * ld))[l];
        out[a] = right[a];
    }
    for (ptrdiff_t a = n - 1; a >= 0; a--) {
        const double *row = (const double *)rows[a];
        inverses[a] = held[a] ? 0 : 1 / at_least(row[a] + damping * matrix[a * ld + a] + ridge, ridge);
        gain += out[a] * out[a] * inverses[a];
        for (ptrdiff_t l = 0; l * WIDTH < a; l++) {
            const pack scaled = rows[a][l] * inverses[a];
            for (ptrdiff_t b = l * WIDTH; b < a; b++) rows[b][l] -= row[b] * scaled;
        }
        const double share = out[a] * inverses[a];
        for (ptrdiff_t b = 0; b < a; b++) out[b] -= row[b] * share;
    }
    for (ptrdiff_t a = 0; a < n; a++) {
        out[a] *= inverses[a];
        for (ptrdiff_t b = a + 1; b < n; b++) out[b] -= ((const double *)rows[b])[a] * out[a];
    }
    return gain;
}
