/* The part of vector_math.c that reads the user's rows into a tile. */

static inline double standardise(double value, double center, double inverse_scale) {
    return within((value - center) * inverse_scale, -MSF_CLAMP, MSF_CLAMP);
}

/* Unzipping rotates the bits of a value's index by one, so log2(WIDTH) rounds exchange its row and its column. */
static inline void transpose(pack square[WIDTH]) {
    for (int round = 1; round < WIDTH; round *= 2) {
        pack before[WIDTH];
        for (int r = 0; r < WIDTH; r++) before[r] = square[r];
        for (int r = 0; r < WIDTH / 2; r++) {
            square[r] = UNZIP(before[2 * r], before[2 * r + 1], 0);
            square[r + WIDTH / 2] = UNZIP(before[2 * r], before[2 * r + 1], 1);
        }
    }
}

/* Rows read together where no square is transposed: their values of one feature fill a cache line of the tile. */
#define STRIP 8

/* A square reads from WIDTH places at once, which hides from the CPU that the rows follow each other. So it is told of
 * those this many bytes ahead. */
#define AHEAD 4096
#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch((const void *)((uintptr_t)(address) + AHEAD))
#else
#define PREFETCH(address)
#endif

#define DEFINE_LOAD(name, type)                                                                                       \
    static void name(const void *source, ptrdiff_t row_stride, ptrdiff_t column_stride, ptrdiff_t rows,               \
                     ptrdiff_t columns, const double *center, const double *inverse_scale, double *tile,              \
                     ptrdiff_t ld) {                                                                                  \
        const type *values = source;                                                                                  \
        ptrdiff_t i = 0;                                                                                              \
        if (row_stride == 1) {                                                                                        \
            for (ptrdiff_t j = 0; j < columns; j++) {                                                                 \
                const type *from = values + j * column_stride;                                                        \
                const double c = center[j], g = inverse_scale[j];                                                     \
                SIMD for (ptrdiff_t l = 0; l < rows; l++) tile[j * ld + l] = standardise(from[l], c, g);              \
            }                                                                                                         \
            return;                                                                                                   \
        }                                                                                                             \
        for (; column_stride == 1 && columns >= WIDTH && i + WIDTH <= rows; i += WIDTH)                               \
            for (ptrdiff_t next = 0; next < columns; next += WIDTH) {                                                 \
                const ptrdiff_t j = next + WIDTH <= columns ? next : columns - WIDTH; /* the last square overlaps */  \
                pack square[WIDTH];                                                                                   \
                for (int r = 0; r < WIDTH; r++) {                                                                     \
                    const type *from = values + (i + r) * row_stride + j;                                             \
                    double row[WIDTH];                                                                                \
                    PREFETCH(from + WIDTH * row_stride);                                                              \
                    SIMD for (int l = 0; l < WIDTH; l++)                                                              \
                        row[l] = standardise(from[l], center[j + l], inverse_scale[j + l]);                           \
                    square[r] = *(const pack *)row;                                                                   \
                }                                                                                                     \
                transpose(square);                                                                                    \
                for (int r = 0; r < WIDTH; r++) *(pack *)(tile + (j + r) * ld + i) = square[r];                       \
            }                                                                                                         \
        for (; i + STRIP <= rows; i += STRIP)                                                                         \
            for (ptrdiff_t j = 0; j < columns; j++) {                                                                 \
                const type *from = values + i * row_stride + j * column_stride;                                       \
                const double c = center[j], g = inverse_scale[j];                                                     \
                double *to = tile + j * ld + i;                                                                       \
                SIMD for (int l = 0; l < STRIP; l++) to[l] = standardise(from[l * row_stride], c, g);                 \
            }                                                                                                         \
        for (; i < rows; i++)                                                                                         \
            for (ptrdiff_t j = 0; j < columns; j++)                                                                   \
                tile[j * ld + i] = standardise(values[i * row_stride + j * column_stride], center[j], inverse_scale[j]); \
    }

DEFINE_LOAD(load_float64, double)
DEFINE_LOAD(load_float32, float)
