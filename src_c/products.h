/* Matrix products on tiles. Included once for each precision, with REAL, its PACK of COUNT lanes, UNZIPPED and NAMED. */

/* As many sums as leave registers for the loads: 16 of AVX-512's 32, and 8 of the others' 16. */
#define OUTPUTS (WIDTH == 8 ? 8 : 4)
#define SPAN 2
#define PATCH_ROWS 4
#define PATCH_COLUMNS (WIDTH == 8 ? 4 : 2)

static void NAMED(transform)(const REAL *matrix, ptrdiff_t q, ptrdiff_t k, int upper, const REAL *tile, ptrdiff_t ld,
                             ptrdiff_t n, REAL *out) {
    static const PACK nothing;
    for (ptrdiff_t p = 0; p < q; p += OUTPUTS) {
        /* A patch that overhangs the matrix repeats its last row, and those sums are dropped. */
        const REAL *rows[OUTPUTS];
        for (int r = 0; r < OUTPUTS; r++) rows[r] = matrix + (p + r < q ? p + r : q - 1) * k;
        for (ptrdiff_t i = 0; i < n; i += SPAN * COUNT) {
            PACK sum[OUTPUTS][SPAN];
            for (int r = 0; r < OUTPUTS; r++)
                for (int c = 0; c < SPAN; c++) sum[r][c] = nothing;
            for (ptrdiff_t j = upper ? p : 0; j < k; j++) {
                const PACK *x = (const PACK *)(tile + j * ld + i);
                for (int r = 0; r < OUTPUTS; r++)
                    for (int c = 0; c < SPAN; c++) sum[r][c] += rows[r][j] * x[c];
            }
            for (int r = 0; r < OUTPUTS; r++)
                for (int c = 0; c < SPAN; c++)
                    if (p + r < q) ((PACK *)(out + (p + r) * ld + i))[c] = sum[r][c];
        }
    }
}

static void NAMED(add_products)(const REAL *a, ptrdiff_t a_ld, ptrdiff_t q, const REAL *b, ptrdiff_t b_ld, ptrdiff_t k,
                                int lower, ptrdiff_t n, double *out) {
    static const PACK nothing;
    for (ptrdiff_t p = 0; p < q; p += PATCH_ROWS)
        for (ptrdiff_t j = 0; j < k && (!lower || j < p + PATCH_ROWS); j += PATCH_COLUMNS) {
            const PACK *left[PATCH_ROWS], *right[PATCH_COLUMNS];
            PACK sum[PATCH_ROWS * PATCH_COLUMNS];
            REAL totals[PATCH_ROWS * PATCH_COLUMNS];
            for (int r = 0; r < PATCH_ROWS; r++) left[r] = (const PACK *)(a + (p + r < q ? p + r : q - 1) * a_ld);
            for (int c = 0; c < PATCH_COLUMNS; c++) right[c] = (const PACK *)(b + (j + c < k ? j + c : k - 1) * b_ld);
            for (int r = 0; r < PATCH_ROWS * PATCH_COLUMNS; r++) sum[r] = nothing;
            for (ptrdiff_t i = 0; i < n / COUNT; i++)
                for (int r = 0; r < PATCH_ROWS; r++)
                    for (int c = 0; c < PATCH_COLUMNS; c++) sum[r * PATCH_COLUMNS + c] += left[r][i] * right[c][i];
            /* Each round adds neighbouring lanes of two packs into one, until a lane holds a whole sum. */
            UNROLLED for (int merged = 2; merged <= COUNT; merged *= 2)
                UNROLLED for (int r = 0; r < PATCH_ROWS * PATCH_COLUMNS / merged; r++)
                    sum[r] = UNZIPPED(sum[2 * r], sum[2 * r + 1], 0) + UNZIPPED(sum[2 * r], sum[2 * r + 1], 1);
            for (int r = 0; r < PATCH_ROWS * PATCH_COLUMNS / COUNT; r++) ((PACK *)totals)[r] = sum[r];
            for (int r = 0; r < PATCH_ROWS && p + r < q; r++)
                for (int c = 0; c < PATCH_COLUMNS; c++)
                    if (j + c < k && (!lower || j + c <= p + r)) out[(p + r) * k + j + c] += totals[r * PATCH_COLUMNS + c];
        }
}

#undef REAL
#undef PACK
#undef COUNT
#undef UNZIPPED
#undef NAMED
