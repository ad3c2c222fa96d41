/* Compiled once for each instruction set, with MSF_BUILD as its name. */
#include "vector_math.h"

#include <math.h>

#include "elementary.h"

#if defined(__GNUC__)
#define SIMD _Pragma("omp simd")
#else
#define SIMD
#endif

/* Rows transposed together: their values of one feature fill a cache line of the tile. */
#define STRIP 8

/* Values that softmax holds on the stack at a time. */
#define SOFTMAX_RUN 256

static inline double standardise(double value, double center, double inverse_scale) {
    double x = (value - center) * inverse_scale;
    x = x < MSF_CLAMP ? x : MSF_CLAMP;
    return x > -MSF_CLAMP ? x : -MSF_CLAMP;
}

#define DEFINE_LOAD(name, type)                                                                                     \
    static void name(const void *source, ptrdiff_t row_stride, ptrdiff_t column_stride, ptrdiff_t rows,             \
                     ptrdiff_t columns, const double *center, const double *inverse_scale, double *tile, ptrdiff_t ld) {     \
        const type *values = source;                                                                                \
        if (row_stride != 1) {                                                                                      \
            ptrdiff_t i = 0;                                                                                        \
            for (; i + STRIP <= rows; i += STRIP)                                                                   \
                for (ptrdiff_t j = 0; j < columns; j++) {                                                           \
                    const type *from = values + i * row_stride + j * column_stride;                                 \
                    const double c = center[j], g = inverse_scale[j];                                                        \
                    double *to = tile + j * ld + i;                                                                 \
                    SIMD for (int l = 0; l < STRIP; l++) to[l] = standardise(from[l * row_stride], c, g);           \
                }                                                                                                   \
            for (; i < rows; i++)                                                                                   \
                for (ptrdiff_t j = 0; j < columns; j++)                                                             \
                    tile[j * ld + i] = standardise(values[i * row_stride + j * column_stride], center[j], inverse_scale[j]); \
            return;                                                                                                 \
        }                                                                                                           \
        for (ptrdiff_t j = 0; j < columns; j++) {                                                                   \
            const type *from = values + j * column_stride;                                                          \
            const double c = center[j], g = inverse_scale[j];                                                                \
            SIMD for (ptrdiff_t i = 0; i < rows; i++) tile[j * ld + i] = standardise(from[i], c, g);                \
        }                                                                                                           \
    }

DEFINE_LOAD(load_float64, double)
DEFINE_LOAD(load_float32, float)

/* Running sums live in registers only if the compiler sees them as whole vectors, so GCC and Clang are told. */
#if defined(__GNUC__)
#if defined(__AVX512F__)
#define WIDTH 8
#elif defined(__AVX__)
#define WIDTH 4
#else
#define WIDTH 2
#endif
typedef double pack __attribute__((vector_size(WIDTH * sizeof(double)), aligned(sizeof(double)), may_alias));
#else
#define WIDTH 1
typedef double pack;
#endif

#define PACKS (MSF_LANES / WIDTH)
#define EACH_PACK(l) for (int l = 0; l < PACKS; l++)

static const pack zero;

static inline double total(pack sum) {
    double lanes[WIDTH];
    memcpy(lanes, &sum, sizeof lanes);
    for (int half = WIDTH / 2; half > 0; half /= 2)
        for (int l = 0; l < half; l++) lanes[l] += lanes[l + half];
    return lanes[0];
}

static void squared_distance(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *center, ptrdiff_t n,
                             double *out) {
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        pack sum[PACKS];
        EACH_PACK(l) sum[l] = zero;
        for (ptrdiff_t j = 0; j < k; j++) {
            const pack *x = (const pack *)(tile + j * ld + i);
            EACH_PACK(l) sum[l] += (x[l] - center[j]) * (x[l] - center[j]);
        }
        pack *to = (pack *)(out + i);
        EACH_PACK(l) to[l] = sum[l];
    }
}

static void combine(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *factors, double offset, ptrdiff_t n,
                    double *out) {
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        pack sum[PACKS];
        EACH_PACK(l) sum[l] = zero + offset;
        for (ptrdiff_t j = 0; j < k; j++) {
            const pack *x = (const pack *)(tile + j * ld + i);
            EACH_PACK(l) sum[l] += factors[j] * x[l];
        }
        pack *to = (pack *)(out + i);
        EACH_PACK(l) to[l] = sum[l];
    }
}

/* As many sums as leave registers for the loads: 16 of AVX-512's 32, and 8 of the others' 16. */
#define OUTPUTS (WIDTH == 8 ? 8 : 4)
#define SPAN 2

static void transform(const double *matrix, ptrdiff_t q, ptrdiff_t k, int upper, const double *tile, ptrdiff_t ld,
                      ptrdiff_t n, double *out) {
    for (ptrdiff_t p = 0; p < q; p += OUTPUTS) {
        /* A patch that overhangs the matrix repeats its last row, and those sums are dropped. */
        const double *rows[OUTPUTS];
        for (int r = 0; r < OUTPUTS; r++) rows[r] = matrix + (p + r < q ? p + r : q - 1) * k;
        for (ptrdiff_t i = 0; i < n; i += SPAN * WIDTH) {
            pack sum[OUTPUTS][SPAN];
            for (int r = 0; r < OUTPUTS; r++)
                for (int c = 0; c < SPAN; c++) sum[r][c] = zero;
            for (ptrdiff_t j = upper ? p : 0; j < k; j++) {
                const pack *x = (const pack *)(tile + j * ld + i);
                for (int r = 0; r < OUTPUTS; r++)
                    for (int c = 0; c < SPAN; c++) sum[r][c] += rows[r][j] * x[c];
            }
            for (int r = 0; r < OUTPUTS; r++)
                for (int c = 0; c < SPAN; c++)
                    if (p + r < q) ((pack *)(out + (p + r) * ld + i))[c] = sum[r][c];
        }
    }
}

static double dot(const double *a, const double *b, ptrdiff_t n) {
    pack sum[PACKS];
    EACH_PACK(l) sum[l] = zero;
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        EACH_PACK(l) sum[l] += ((const pack *)(a + i))[l] * ((const pack *)(b + i))[l];
    }
    pack folded = zero;
    EACH_PACK(l) folded += sum[l];
    return total(folded);
}

/* Eight sums from six loads keep both multiply-add units busy, in the sixteen registers of AVX2.
 * AVX-512 has room for twice as many. */
#define GRAM_ROWS 4
#define GRAM_COLUMNS (WIDTH == 8 ? 4 : 2)

static void add_gram(const double *a, const double *b, ptrdiff_t ld, ptrdiff_t k, ptrdiff_t n, double *out) {
    for (ptrdiff_t p = 0; p < k; p += GRAM_ROWS)
        for (ptrdiff_t q = 0; q < p + GRAM_ROWS && q < k; q += GRAM_COLUMNS) {
            /* A patch that overhangs the matrix repeats the last feature, and those sums are dropped. */
            const pack *left[GRAM_ROWS], *right[GRAM_COLUMNS];
            pack sum[GRAM_ROWS][GRAM_COLUMNS];
            for (int r = 0; r < GRAM_ROWS; r++) left[r] = (const pack *)(a + (p + r < k ? p + r : k - 1) * ld);
            for (int c = 0; c < GRAM_COLUMNS; c++) right[c] = (const pack *)(b + (q + c < k ? q + c : k - 1) * ld);
            for (int r = 0; r < GRAM_ROWS; r++)
                for (int c = 0; c < GRAM_COLUMNS; c++) sum[r][c] = zero;
            for (ptrdiff_t i = 0; i < n / WIDTH; i++)
                for (int r = 0; r < GRAM_ROWS; r++)
                    for (int c = 0; c < GRAM_COLUMNS; c++) sum[r][c] += left[r][i] * right[c][i];
            for (int r = 0; r < GRAM_ROWS; r++)
                for (int c = 0; c < GRAM_COLUMNS; c++)
                    if (p + r < k && q + c <= p + r) out[(p + r) * k + q + c] += total(sum[r][c]);
        }
}

static void multiply(const double *a, const double *b, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}

static void root(const double *a, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = sqrt(a[i]);
}

static void decay(const double *norms, double rate, double offset, double low, double high, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) {
        const double weight = vector_exp(offset - rate * norms[i]);
        out[i] = (norms[i] >= low) & (norms[i] <= high) ? weight : 0.0;
    }
}

static void softmax(double *tile, ptrdiff_t ld, ptrdiff_t k, const double *mass, ptrdiff_t n, double *log_total) {
    double sum[SOFTMAX_RUN];
    for (ptrdiff_t start = 0; start < n; start += SOFTMAX_RUN) {
        const ptrdiff_t run = n - start < SOFTMAX_RUN ? n - start : SOFTMAX_RUN;
        double *top = log_total + start;
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            top[i] = tile[start + i];
            sum[i] = 0.0;
        }
        for (ptrdiff_t j = 1; j < k; j++) {
            const double *x = tile + j * ld + start;
            SIMD for (ptrdiff_t i = 0; i < run; i++) top[i] = x[i] > top[i] ? x[i] : top[i];
        }
        for (ptrdiff_t j = 0; j < k; j++) {
            double *x = tile + j * ld + start;
            SIMD for (ptrdiff_t i = 0; i < run; i++) {
                x[i] = vector_exp(x[i] - top[i]);
                sum[i] += x[i];
            }
        }
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            top[i] += vector_log(sum[i]);
            sum[i] = mass[start + i] / sum[i];
        }
        for (ptrdiff_t j = 0; j < k; j++) multiply(tile + j * ld + start, sum, run, tile + j * ld + start);
    }
}

static void add_scaled(const double *a, double factor, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] += factor * a[i];
}

#include "line_math.h"

#define JOIN(a, b) a##b
#define TABLE(build) JOIN(msf_build_, build)
#define QUOTE(text) #text
#define NAME(build) QUOTE(build)

const msf_vector_math TABLE(MSF_BUILD) = {
    NAME(MSF_BUILD), load_float64, load_float32, squared_distance, combine, transform, dot, add_gram, multiply, root, decay, softmax,
    sort, locate, integrate, poisson, add_scaled,
};
