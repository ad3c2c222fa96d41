/* The part of vector_math.c that works in single precision, which is enough to search for directions. */

#define REAL float
#define PACK single_pack
#define COUNT SINGLE_WIDTH
#define UNZIPPED UNZIP_SINGLES
#define NAMED(name) name##_singles
#include "products.h"

static void narrow(const double *a, ptrdiff_t n, float *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = (float)within(a[i], -MOST_SINGLE, MOST_SINGLE);
}

/* Log odds are cut here, so that a squared probability times a weight is still a normal number. */
#define MOST_LOG_ODDS 25.0f

static inline single_pack odds_of(single_pack log_odds) { return single_exp(clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS)); }

static void assign_three(float *t, const float *weights, ptrdiff_t n, const double *odds, const double *means, int with_logs,
                         double *sums) {
    const float slope_low = odds[0], offset_low = odds[1], slope_high = odds[2], offset_high = odds[3];
    const float mean_low = means[0] - means[1], mean = means[1], mean_high = means[2] - means[1];
    single_pack totals[7] = {single_zero};
    for (ptrdiff_t i = 0; with_logs && i < n; i += SINGLE_WIDTH) {
        const single_pack low = slope_low * SINGLES(t + i) + offset_low, high = slope_high * SINGLES(t + i) + offset_high;
        const single_pack top = clip(most(low, high), 0, MOST_SINGLE);
        totals[6] += SINGLES(weights + i) * (top + single_log(odds_of(-top) + odds_of(low - top) + odds_of(high - top)));
    }
    for (ptrdiff_t i = 0; i < n; i += SINGLE_WIDTH) {
        const single_pack x = SINGLES(t + i), weight = SINGLES(weights + i);
        const single_pack low = odds_of(slope_low * x + offset_low), high = odds_of(slope_high * x + offset_high);
        const single_pack part = weight / (1 + low + high), in_low = part * low, in_high = part * high;
        totals[0] += in_low;
        totals[1] += in_low * x;
        totals[2] += in_high;
        totals[3] += in_high * x;
        totals[4] += weight * x;
        totals[5] += weight * x * x;
        SINGLES(t + i) = weight * mean + in_low * mean_low + in_high * mean_high;
    }
    for (int s = 0; s < 7; s++) {
        pack sum = zero;
        for (int at = 0; at < SINGLE_WIDTH; at += WIDTH) sum += widened((const float *)(totals + s) + at);
        sums[s] += total(sum);
    }
}
