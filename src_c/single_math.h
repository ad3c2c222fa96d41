/* The part of vector_math.c that works in single precision, which is enough to search for directions. */

#define REAL float
#define PACK single_pack
#define COUNT SINGLE_WIDTH
#define UNZIPPED UNZIP_SINGLES
#define NAMED(name) name##_singles
#include "products.h"

/* Millions of products of two such values still have a finite sum. */
#define MOST_SINGLE 1e15

static void narrow(const double *a, ptrdiff_t n, float *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = (float)within(a[i], -MOST_SINGLE, MOST_SINGLE);
}

/* Log odds are cut here, so that a squared probability times a weight is still a normal number. */
#define MOST_LOG_ODDS 25.0f
#define SINGLE_ROUNDER 0x1.8p23f

/* To a relative 3e-6, for |x| <= MOST_LOG_ODDS. */
static inline float single_exp(float x) {
    const float rounded = x * (float)LOG2_E + SINGLE_ROUNDER, r = x - (rounded - SINGLE_ROUNDER) * (float)LN2_HIGH;
    uint32_t bits;
    float power;
    memcpy(&bits, &rounded, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof power);
    return power * (1 + r * (1 + r * (1.0f / 2 + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120))))));
}

static inline float bounded_odds(float x) { return single_within(x, -MOST_LOG_ODDS, MOST_LOG_ODDS); }

static void logistic(float *t, float offset, const float *weights, ptrdiff_t n, double *sums, double *entropy) {
    float first[SINGLE_WIDTH] = {0}, second[SINGLE_WIDTH] = {0}, doubt[SINGLE_WIDTH] = {0};
    for (ptrdiff_t i = 0; entropy && i < n; i += SINGLE_WIDTH) SIMD for (int l = 0; l < SINGLE_WIDTH; l++) {
        /* With e = exp(-|x|), the entropy is log(1 + e) + |x| e / (1 + e), and log(1 + e) = 2 atanh(e / (2 + e)). */
        const float x = fabsf(bounded_odds(t[i + l] + offset)), e = single_exp(-x), v = e / (2 + e), s = v * v + 1e-10f;
        doubt[l] += weights[i + l] * (v * (2 + s * (2.0f / 3 + s * (2.0f / 5 + s * (2.0f / 7)))) + x * e / (1 + e));
    }
    for (ptrdiff_t i = 0; i < n; i += SINGLE_WIDTH) SIMD for (int l = 0; l < SINGLE_WIDTH; l++) {
        const float chance = 1 / (1 + single_exp(-bounded_odds(t[i + l] + offset)));
        t[i + l] = weights[i + l] * chance;
        first[l] += t[i + l];
        second[l] += t[i + l] * chance;
    }
    UNROLLED for (int half = SINGLE_WIDTH / 2; half > 0; half /= 2) SIMD for (int l = 0; l < half; l++) {
        first[l] += first[l + half];
        second[l] += second[l + half];
        doubt[l] += doubt[l + half];
    }
    sums[0] += first[0];
    sums[1] += second[0];
    if (entropy) *entropy += doubt[0];
}

static void nearest_nodes(const float *t, float step, int size, ptrdiff_t n, uint8_t *nodes) {
    const float density = 1 / step, middle = size / 2.0f;
    SIMD for (ptrdiff_t i = 0; i < n; i++) nodes[i] = (uint8_t)(int32_t)single_within(t[i] * density + middle, 0, size - 1);
}
