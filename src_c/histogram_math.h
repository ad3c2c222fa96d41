/* The part of vector_math.c that serves the fit to one feature: its histogram, and the curves fitted to that. */

/* Values placed at a time. */
#define BINNED_RUN 256

static inline double position_of(double t) {
    /* For y >= 1, the bits of y less those of 1 are its exponent plus its mantissa, in units of 2^-52. */
    const uint64_t bits = to_bits(1 + fabs(t) / MSF_OCTAVE_NODES);
    const double exponent = from_bits(to_bits(ROUNDER) + (bits >> 52)) - (ROUNDER + 1024.0);
    const double octaves = exponent + from_bits((bits & (UINT64_MAX >> 12)) | ONE_BITS);
    return MSF_SIDE_NODES + MSF_OCTAVE_NODES * copysign(octaves, t);
}

static void locate(const double *t, ptrdiff_t n, double *positions) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) positions[i] = position_of(within(t[i], -MSF_FARTHEST, MSF_FARTHEST));
}

static void bin_values(const double *values, const double *precisions, const int32_t *classes, ptrdiff_t n, double center,
                       double inverse_spacing, double pile, double pile_weight, double *histogram, int *occupied) {
    double t[BINNED_RUN], above[BINNED_RUN], below[BINNED_RUN];
    int32_t nodes[BINNED_RUN], first = occupied[0], last = occupied[1];
    for (ptrdiff_t start = 0; start < n; start += BINNED_RUN) {
        const ptrdiff_t run = n - start < BINNED_RUN ? n - start : BINNED_RUN;
        const double *x = values + start, *p = precisions ? precisions + start : NULL;
        SIMD for (ptrdiff_t i = 0; i < run; i++) t[i] = (x[i] - center) * inverse_spacing;
        if (p) SIMD for (ptrdiff_t i = 0; i < run; i++) t[i] *= p[i];
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            t[i] = within(t[i], -MSF_FARTHEST, MSF_FARTHEST);
            const double position = position_of(t[i]);
            const double weight = x[i] == pile ? pile_weight : 1.0;
            nodes[i] = (int32_t)position;
            above[i] = weight * (position - nodes[i]);
            below[i] = weight - above[i];
        }
        for (ptrdiff_t i = 0; i < run; i++) {
            first = nodes[i] < first ? nodes[i] : first;
            last = nodes[i] + 1 > last ? nodes[i] + 1 : last;
        }
        for (ptrdiff_t i = 0; i < run; i++) {
            const double precision = p ? p[i] : 1.0;
            const double terms[MSF_SUMS] = {1, precision * precision, precision * t[i], t[i] * t[i]};
            double *sums = histogram + MSF_SUMS * (nodes[i] + (p ? MSF_HISTOGRAM_NODES * classes[start + i] : 0));
            SIMD for (int l = 0; l < MSF_SUMS; l++) sums[l] += below[i] * terms[l];
            SIMD for (int l = 0; l < MSF_SUMS; l++) sums[MSF_SUMS + l] += above[i] * terms[l];
        }
    }
    occupied[0] = first;
    occupied[1] = last;
}

/* A skew nearer to zero than this is raised to it, where log(1 + skew z) / skew is z to a few parts in 10^5. */
#define LEAST_SKEW 1e-5

static void add_curve(const msf_bins *bins, const msf_curve *curve, double *expected, double *const *slopes) {
    const double *places = bins->places, *precisions = bins->precisions, *blurs = bins->blurs, *exposures = bins->exposures;
    const double location = curve->location, variance = curve->width * curve->width, height = curve->height;
    const double skew = fabs(curve->skew) < LEAST_SKEW ? LEAST_SKEW : curve->skew, tail = curve->tail;
    const double smear = bins->smear * location, per_skew = 1 / skew, per_tail = 1 / tail;
    double *by_height = slopes[0], *by_location = slopes[1], *by_width = slopes[2], *by_skew = slopes[3], *by_tail = slopes[4];
#define STANDARDISE                                                                                       \
    const double p = precisions[i], inverse = 1 / sqrt(variance + blurs[i] + smear * location * p * p); \
    const double z = (places[i] - location * p) * inverse
#define STORE(value, score)                                                  \
    const double stretch = value * (score * z - 1) * inverse * inverse;     \
    expected[i] += value;                                                   \
    by_height[i] = value;                                                   \
    by_location[i] = value * score * p * inverse + stretch * smear * p * p; \
    by_width[i] = stretch * variance
    if (!by_skew) {
        SIMD for (ptrdiff_t i = 0; i < bins->size; i++) {
            STANDARDISE;
            const double value = exposures[i] * inverse * vector_exp(height - z * z / 2);
            STORE(value, z);
        }
        return;
    }
    SIMD for (ptrdiff_t i = 0; i < bins->size; i++) {
        STANDARDISE;
        const double u = at_least(1 + skew * z, 1e-30), y = vector_log(u) * per_skew, base = 1 + y * y / 2;
        const double log_base = vector_log(base), power = vector_exp(within(tail * log_base, 0, 30));
        const double loss = (power - 1) * per_tail, slope = y * power / (base * u);
        const double value = (u > 1e-30 ? exposures[i] : 0.0) * inverse * vector_exp(height - loss);
        STORE(value, slope);
        by_skew[i] += value * slope * (y * u - z) * per_skew;
        by_tail[i] += value * (loss - power * log_base);
    }
#undef STANDARDISE
#undef STORE
}

static double poisson_deviance(const double *counts, const double *expected, ptrdiff_t n, double *roots, double *residuals) {
    pack sum = zero;
    for (ptrdiff_t start = 0; start < n; start += MSF_LANES) {
        double terms[MSF_LANES];
        SIMD for (ptrdiff_t i = start; i < start + MSF_LANES; i++) {
            const double mean = at_least(expected[i], 1e-12), inverse = 1 / mean, ratio = counts[i] * inverse;
            terms[i - start] = counts[i] * vector_log(at_least(ratio, 1e-300)) + mean - counts[i];
            roots[i] = sqrt(inverse * at_least(ratio / 2, 1));
            residuals[i] = (ratio - 1) / roots[i];
        }
        EACH_PACK(l) sum += ((const pack *)terms)[l];
    }
    return 2 * total(sum);
}
