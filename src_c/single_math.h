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

static void assign_three(float *t, const float *weights, ptrdiff_t n, const double *odds, const double *means, int with_logs,
                         double *sums) {
    const float slope_low = odds[0], offset_low = odds[1], slope_high = odds[2], offset_high = odds[3];
    const float mean_low = means[0] - means[1], mean = means[1], mean_high = means[2] - means[1];
    float lanes[6][SINGLE_WIDTH] = {{0}};
    double logs[SINGLE_WIDTH] = {0};
    for (ptrdiff_t i = 0; with_logs && i < n; i += SINGLE_WIDTH) SIMD for (int l = 0; l < SINGLE_WIDTH; l++) {
        const float low = slope_low * t[i + l] + offset_low, high = slope_high * t[i + l] + offset_high;
        const float top = single_within(low > high ? low : high, 0, MOST_SINGLE);
        const float total = single_exp(bounded_odds(-top)) + single_exp(bounded_odds(low - top)) + single_exp(bounded_odds(high - top));
        logs[l] += weights[i + l] * (top + vector_log(total));
    }
    for (ptrdiff_t i = 0; i < n; i += SINGLE_WIDTH) SIMD for (int l = 0; l < SINGLE_WIDTH; l++) {
        const float x = t[i + l], weight = weights[i + l];
        const float low = single_exp(bounded_odds(slope_low * x + offset_low));
        const float high = single_exp(bounded_odds(slope_high * x + offset_high));
        const float share = weight / (1 + low + high), in_low = share * low, in_high = share * high;
        lanes[0][l] += in_low;
        lanes[1][l] += in_low * x;
        lanes[2][l] += in_high;
        lanes[3][l] += in_high * x;
        lanes[4][l] += weight * x;
        lanes[5][l] += weight * x * x;
        t[i + l] = weight * mean + in_low * mean_low + in_high * mean_high;
    }
    for (int s = 0; s < 6; s++) {
        UNROLLED for (int half = SINGLE_WIDTH / 2; half > 0; half /= 2)
            SIMD for (int l = 0; l < half; l++) lanes[s][l] += lanes[s][l + half];
        sums[s] += lanes[s][0];
    }
    for (int l = 0; with_logs && l < SINGLE_WIDTH; l++) sums[6] += logs[l];
}
