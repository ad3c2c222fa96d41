/* Compiled once for each instruction set, with MSF_BUILD as its name. */
#include "vector_math.h"

#include <math.h>

#include "elementary.h"

#if defined(__GNUC__)
#define SIMD _Pragma("omp simd")
#else
#define SIMD
#endif

#define EACH_LANE(l) SIMD for (int l = 0; l < MSF_LANES; l++)

/* Rows transposed together: their values of one feature fill a cache line of the tile. */
#define STRIP 8

/* Values that softmax holds on the stack at a time. */
#define SOFTMAX_RUN 256

static inline double standardise(double value, double center, double gain) {
    double x = (value - center) * gain;
    x = x < MSF_CLAMP ? x : MSF_CLAMP;
    return x > -MSF_CLAMP ? x : -MSF_CLAMP;
}

#define DEFINE_LOAD(name, type)                                                                                     \
    static void name(const void *source, ptrdiff_t row_stride, ptrdiff_t column_stride, ptrdiff_t rows,             \
                     ptrdiff_t columns, const double *center, const double *gain, double *tile, ptrdiff_t ld) {     \
        const type *values = source;                                                                                \
        if (row_stride != 1) {                                                                                      \
            ptrdiff_t i = 0;                                                                                        \
            for (; i + STRIP <= rows; i += STRIP)                                                                   \
                for (ptrdiff_t j = 0; j < columns; j++) {                                                           \
                    const type *from = values + i * row_stride + j * column_stride;                                 \
                    const double c = center[j], g = gain[j];                                                        \
                    double *to = tile + j * ld + i;                                                                 \
                    SIMD for (int l = 0; l < STRIP; l++) to[l] = standardise(from[l * row_stride], c, g);           \
                }                                                                                                   \
            for (; i < rows; i++)                                                                                   \
                for (ptrdiff_t j = 0; j < columns; j++)                                                             \
                    tile[j * ld + i] = standardise(values[i * row_stride + j * column_stride], center[j], gain[j]); \
            return;                                                                                                 \
        }                                                                                                           \
        for (ptrdiff_t j = 0; j < columns; j++) {                                                                   \
            const type *from = values + j * column_stride;                                                          \
            const double c = center[j], g = gain[j];                                                                \
            SIMD for (ptrdiff_t i = 0; i < rows; i++) tile[j * ld + i] = standardise(from[i], c, g);                \
        }                                                                                                           \
    }

DEFINE_LOAD(load_float64, double)
DEFINE_LOAD(load_float32, float)

static void squared_distance(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *center, ptrdiff_t n,
                             double *out) {
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        double sum[MSF_LANES] = {0};
        for (ptrdiff_t j = 0; j < k; j++) {
            const double *x = tile + j * ld + i, c = center[j];
            EACH_LANE(l) sum[l] += (x[l] - c) * (x[l] - c);
        }
        EACH_LANE(l) out[i + l] = sum[l];
    }
}

static void combine(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *factors, double offset, ptrdiff_t n,
                    double *out) {
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) {
        double sum[MSF_LANES];
        EACH_LANE(l) sum[l] = offset;
        for (ptrdiff_t j = 0; j < k; j++) {
            const double *x = tile + j * ld + i, factor = factors[j];
            EACH_LANE(l) sum[l] += factor * x[l];
        }
        EACH_LANE(l) out[i + l] = sum[l];
    }
}

static double dot(const double *a, const double *b, ptrdiff_t n) {
    double sum[MSF_LANES] = {0};
    for (ptrdiff_t i = 0; i < n; i += MSF_LANES) EACH_LANE(l) sum[l] += a[i + l] * b[i + l];
    double quarter[4];
    for (int l = 0; l < 4; l++) quarter[l] = (sum[l] + sum[l + 4]) + (sum[l + 8] + sum[l + 12]);
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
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
    double total[SOFTMAX_RUN];
    for (ptrdiff_t start = 0; start < n; start += SOFTMAX_RUN) {
        const ptrdiff_t run = n - start < SOFTMAX_RUN ? n - start : SOFTMAX_RUN;
        double *top = log_total + start;
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            top[i] = tile[start + i];
            total[i] = 0.0;
        }
        for (ptrdiff_t j = 1; j < k; j++) {
            const double *x = tile + j * ld + start;
            SIMD for (ptrdiff_t i = 0; i < run; i++) top[i] = x[i] > top[i] ? x[i] : top[i];
        }
        for (ptrdiff_t j = 0; j < k; j++) {
            double *x = tile + j * ld + start;
            SIMD for (ptrdiff_t i = 0; i < run; i++) {
                x[i] = vector_exp(x[i] - top[i]);
                total[i] += x[i];
            }
        }
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            top[i] += vector_log(total[i]);
            total[i] = mass[start + i] / total[i];
        }
        for (ptrdiff_t j = 0; j < k; j++) multiply(tile + j * ld + start, total, run, tile + j * ld + start);
    }
}

#define JOIN(a, b) a##b
#define TABLE(build) JOIN(msf_build_, build)
#define QUOTE(text) #text
#define NAME(build) QUOTE(build)

const msf_vector_math TABLE(MSF_BUILD) = {
    NAME(MSF_BUILD), load_float64, load_float32, squared_distance, combine, dot, multiply, root, decay, softmax,
};
