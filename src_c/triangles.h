/* The part of vector_math.c that solves MSF_LANES small positive definite systems at once, one in each lane.
 *
 * A lower triangle is stored row after row. A Cholesky factor L has the inverses of its diagonal in their place.
 */

/* Of its diagonal entry; less is rounding. */
#define LEAST_PIVOT 1e-12

#define ENTRY(a, b) ((pack *)lower + ((a) * ((a) + 1) / 2 + (b)) * PACKS)
#define VALUE(a) ((pack *)x + (a) * PACKS)

static void factorise(const double *matrix, ptrdiff_t ld, const int32_t *indices, ptrdiff_t m, double *lower) {
    for (ptrdiff_t a = 0; a < m; a++)
        for (int l = 0; l < MSF_LANES; l++) {
            const double *row = matrix + indices[a * MSF_LANES + l] * ld;
            for (ptrdiff_t b = 0; b <= a; b++) ((double *)ENTRY(a, b))[l] = row[indices[b * MSF_LANES + l]];
        }
    for (ptrdiff_t a = 0; a < m; a++)
        for (ptrdiff_t b = 0; b <= a; b++) {
            pack rest[PACKS], *entry = ENTRY(a, b);
            EACH_PACK(l) rest[l] = entry[l];
            for (ptrdiff_t c = 0; c < b; c++) EACH_PACK(l) rest[l] -= ENTRY(a, c)[l] * ENTRY(b, c)[l];
            if (b < a)
                EACH_PACK(l) entry[l] = rest[l] * ENTRY(b, b)[l];
            else
                EACH_PACK(l) entry[l] = pick(entry[l] > 0, 1 / square_root(most(rest[l], LEAST_PIVOT * entry[l])), 0);
        }
}

static void solve_lower(const double *lower, ptrdiff_t m, double *x) {
    for (ptrdiff_t a = 0; a < m; a++) {
        pack rest[PACKS];
        EACH_PACK(l) rest[l] = VALUE(a)[l];
        for (ptrdiff_t b = 0; b < a; b++) EACH_PACK(l) rest[l] -= ENTRY(a, b)[l] * VALUE(b)[l];
        EACH_PACK(l) VALUE(a)[l] = rest[l] * ENTRY(a, a)[l];
    }
}

static void solve_upper(const double *lower, ptrdiff_t m, double *x) {
    for (ptrdiff_t a = m - 1; a >= 0; a--) {
        pack solved[PACKS];
        EACH_PACK(l) VALUE(a)[l] = solved[l] = VALUE(a)[l] * ENTRY(a, a)[l];
        for (ptrdiff_t b = 0; b < a; b++) EACH_PACK(l) VALUE(b)[l] -= ENTRY(a, b)[l] * solved[l];
    }
}

/* First W = inv(L), and then W' W. */
static void invert_factor(double *lower, ptrdiff_t m) {
    pack sum[PACKS];
    for (ptrdiff_t a = 0; a < m; a++)
        for (ptrdiff_t b = 0; b < a; b++) {
            EACH_PACK(l) sum[l] = zero;
            for (ptrdiff_t c = b; c < a; c++) EACH_PACK(l) sum[l] -= ENTRY(a, c)[l] * ENTRY(c, b)[l];
            EACH_PACK(l) ENTRY(a, b)[l] = sum[l] * ENTRY(a, a)[l];
        }
    for (ptrdiff_t a = 0; a < m; a++)
        for (ptrdiff_t b = 0; b <= a; b++) {
            EACH_PACK(l) sum[l] = zero;
            for (ptrdiff_t c = a; c < m; c++) EACH_PACK(l) sum[l] += ENTRY(c, a)[l] * ENTRY(c, b)[l];
            EACH_PACK(l) ENTRY(a, b)[l] = sum[l];
        }
}

#undef ENTRY
#undef VALUE
