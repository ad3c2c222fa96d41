/* The histogram of one slice, and what the kernels on bundles of them share. */

#define CENTRE MSF_SIDE_NODES
#define CLASS_SIZE (MSF_HISTOGRAM_NODES * MSF_SUMS)
#define EACH_NODE(range, j) for (int j = (range).first; j <= (range).last; j++)
#define EACH_CLASS(bundle, c) EACH_NODE((bundle)->classes, c)
#define EACH_READING(r) UNROLLED for (int r = 0; r < MSF_READINGS; r++)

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

/* Keeps a sum of squares finite. */
#define MOST_BINNED_PRECISION 1e50
#define SQRT_TWO 1.4142135623730951

INLINED void bin_run(const double *x, const double *errors, int n, const msf_placing *placing, double *histogram, int *classes,
                     int *occupied) {
    double t[BINNED_RUN], p[BINNED_RUN], above[BINNED_RUN], below[BINNED_RUN];
    int32_t nodes[BINNED_RUN], own[BINNED_RUN];
    const double center = placing->center, inverse_spacing = placing->inverse_spacing, error = placing->error;
    const double pile = placing->pile, pile_weight = placing->pile_weight;
    const int fine = placing->per_octave == 2;
    SIMD for (int i = 0; i < n; i++) {
        if (errors) {
            p[i] = within(error / errors[i], 1 / MOST_BINNED_PRECISION, MOST_BINNED_PRECISION);
            /* The exponent of the nearest power of two. */
            const int32_t exponent = (int32_t)(to_bits(p[i] * (fine ? p[i] : 1) * SQRT_TWO) >> 52) - 1023 + MSF_CLASSES / 2;
            own[i] = exponent < 0 ? 0 : exponent < MSF_CLASSES ? exponent : MSF_CLASSES - 1;
        }
        t[i] = within((x[i] - center) * inverse_spacing * (errors ? p[i] : 1), -MSF_FARTHEST, MSF_FARTHEST);
        const double position = position_of(t[i]), weight = x[i] == pile ? pile_weight : 1.0;
        nodes[i] = (int32_t)position;
        above[i] = weight * (position - nodes[i]);
        below[i] = weight - above[i];
    }
    int first = occupied[0], last = occupied[1], lowest = classes[0], highest = classes[1];
    for (int i = 0; i < n; i++) {
        const double precision = errors ? p[i] : 1.0;
        const double terms[MSF_SUMS] = {1, precision * precision, precision * t[i], t[i] * t[i]};
        double *sums = histogram + MSF_SUMS * nodes[i] + (errors ? CLASS_SIZE * own[i] : 0);
        SIMD for (int l = 0; l < MSF_SUMS; l++) sums[l] += below[i] * terms[l];
        SIMD for (int l = 0; l < MSF_SUMS; l++) sums[MSF_SUMS + l] += above[i] * terms[l];
        first = nodes[i] < first ? nodes[i] : first;
        last = nodes[i] >= last ? nodes[i] + 1 : last;
        lowest = !errors ? 0 : own[i] < lowest ? own[i] : lowest;
        highest = errors && own[i] > highest ? own[i] : highest;
    }
    occupied[0] = first, occupied[1] = last, classes[0] = lowest, classes[1] = highest;
}

static void bin_values(const double *values, const double *errors, ptrdiff_t n, const msf_placing *placing, double *histogram,
                       int *classes, int *occupied) {
    for (ptrdiff_t start = 0; start < n; start += BINNED_RUN) {
        const int run = n - start < BINNED_RUN ? (int)(n - start) : BINNED_RUN;
        if (errors)
            bin_run(values + start, errors + start, run, placing, histogram, classes, occupied);
        else
            bin_run(values + start, NULL, run, placing, histogram, classes, occupied);
    }
}
