/* The part of vector_math.c that serves the fit to one feature. */

/* Runs this long are sorted by counting, which takes n^2 comparisons but has no branch and fills every lane. */
#define SORTED_RUN (16 * WIDTH)

/* Cells that `integrate` holds on the stack at a time. */
#define CELL_RUN 256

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

static void locate(const double *values, const double *inverse_scales, double center, double step, double width,
                   ptrdiff_t size, ptrdiff_t n, double *z, int32_t *cells) {
    const double density = 1 / width, middle = size / 2.0, last = size - 1.0, per_step = step > 0 ? 1 / step : 0;
    SIMD for (ptrdiff_t i = 0; i < n; i++) {
        z[i] = standardise(values[i], center, inverse_scales[i]);
        const double steps = (standardise(values[i], center, per_step) + ROUNDER) - ROUNDER;
        const double u = step > 0 ? steps * (step * inverse_scales[i]) : z[i];
        cells[i] = (int32_t)within(middle + u * density / (1 + fabs(u) / MSF_SQUASH), 0, last);
    }
}

/* The three coefficients from each lane's node on. They share a cache line, so plain loads beat three gathers. */
static inline void neighbours(const double *table, const int32_t *nodes, pack near[3]) {
#if WIDTH >= 4
    pack square[WIDTH];
    for (int l = 0; l < WIDTH; l++) square[l] = *(const pack *)(table + nodes[l]);
    transpose(square);
    for (int c = 0; c < 3; c++) near[c] = square[c];
#else
    for (int c = 0; c < 3; c++) {
        double values[WIDTH];
        for (int l = 0; l < WIDTH; l++) values[l] = table[nodes[l] + c];
        near[c] = *(const pack *)values;
    }
#endif
}

static inline void differences(const double *at_edges, const double *shares, ptrdiff_t n, double *out) {
    for (ptrdiff_t i = 0; i < n; i += WIDTH) {
        const pack rise = *(const pack *)(at_edges + i + 1) - *(const pack *)(at_edges + i);
        *(pack *)(out + i) = *(const pack *)(shares + i) * rise;
    }
}

/* A table holds the coefficients of a quadratic B-spline in v, which is smooth, and monotone if they are. */
static void integrate(const double *const *tables, int count, const double *edges, const double *shares, ptrdiff_t n,
                      double location, double width, double *const *out) {
    const double inverse_scale = 1 / width, density = (MSF_NODES - 3) / (2 * MSF_SQUASH);
    double u[CELL_RUN + WIDTH], shrink[CELL_RUN + WIDTH], past[CELL_RUN + WIDTH];
    double at_edges[MSF_MOST_TABLES + 2][CELL_RUN + WIDTH];
    int32_t nodes[CELL_RUN + WIDTH];
    for (ptrdiff_t start = 0; start < n; start += CELL_RUN) {
        const ptrdiff_t run = n - start < CELL_RUN ? n - start : CELL_RUN;
        for (ptrdiff_t first = 0; first <= run; first += WIDTH) SIMD for (int l = 0; l < WIDTH; l++) {
            const ptrdiff_t i = first + l;
            u[i] = standardise(edges[start + i], location, inverse_scale);
            shrink[i] = MSF_SQUASH / (MSF_SQUASH + fabs(u[i]));
            past[i] = (u[i] * shrink[i] + MSF_SQUASH) * density + 0.5;
        }
        SIMD for (ptrdiff_t i = 0; i < run + WIDTH; i++) {
            nodes[i] = (int32_t)past[i];
            past[i] -= nodes[i];
        }
        for (int table = 0; table < count; table++)
            for (ptrdiff_t i = 0; i <= run; i += WIDTH) {
                pack near[3];
                neighbours(tables[table], nodes + i, near);
                const pack t = *(pack *)(past + i), rise = near[1] - near[0], bend = near[2] - near[1] - rise;
                *(pack *)(at_edges[2 + table] + i) = near[0] + rise * (0.5 + t) + 0.5 * t * t * bend;
                if (table == 0) {
                    const pack descent = -density * (rise + t * bend) * *(pack *)(shrink + i) * *(pack *)(shrink + i);
                    *(pack *)(at_edges[0] + i) = descent * inverse_scale;
                    *(pack *)(at_edges[1] + i) = descent * *(pack *)(u + i);
                }
            }
        for (int row = 0; row < 2 + count; row++) differences(at_edges[row], shares + start, run, out[row] + start);
    }
}

static void blend(const double *corner, ptrdiff_t down, ptrdiff_t across, double s, double t, double *out) {
    for (ptrdiff_t i = 0; i < MSF_NODES; i += WIDTH) {
        pack first = *(const pack *)(corner + i), rise = *(const pack *)(corner + down + i) - first;
        if (across) {
            const pack lean = *(const pack *)(corner + across + i) - first;
            const pack twist = *(const pack *)(corner + down + across + i) - first - rise - lean;
            *(pack *)(out + 2 * MSF_NODES + i) = lean + s * twist;
            first += t * lean;
            rise += t * twist;
        }
        *(pack *)(out + i) = first + s * rise;
        *(pack *)(out + MSF_NODES + i) = rise;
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

/* Keeps the logarithm of an empty cell finite. */
#define LEAST_EXPECTED 1e-12

static double poisson(const double *counts, const double *expected, ptrdiff_t n, double *roots, double *residuals) {
    pack sum = zero;
    for (ptrdiff_t start = 0; start < n; start += MSF_LANES) {
        double terms[MSF_LANES];
        SIMD for (ptrdiff_t i = start; i < start + MSF_LANES; i++) {
            const double mean = at_least(expected[i], LEAST_EXPECTED);
            const double inverse = 1 / mean, ratio = counts[i] * inverse;
            terms[i - start] = counts[i] * vector_log(ratio > 0 ? ratio : 1.0) + mean - counts[i];
            /* Fisher's information, unless the count is so far above its mean that this would understate the curvature. */
            roots[i] = sqrt(inverse * at_least(ratio / 2, 1));
            residuals[i] = (ratio - 1) / roots[i];
        }
        EACH_PACK(l) sum += ((const pack *)terms)[l];
    }
    return 2 * total(sum);
}
