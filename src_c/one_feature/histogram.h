/* The histogram of one slice, and what the kernels on bundles of them share. */

#define CENTRE MSF_SIDE_NODES
#define CLASS_SIZE (MSF_HISTOGRAM_NODES * MSF_SUMS)
#define EACH_NODE(range, j) for (int j = (range).first; j <= (range).last; j++)
#define EACH_CLASS(bundle, c) EACH_NODE((bundle)->classes, c)
#define EACH_READING(r) UNROLLED for (int r = 0; r < MSF_READINGS; r++)

/* Values placed at a time. */
#define BINNED_RUN 256

/* For y >= 1, the bits of y less those of 1 are its exponent plus its mantissa, in units of 2^-52. */
static inline double position_of(double t) {
    const uint64_t bits = to_bits(1 + fabs(t) / MSF_OCTAVE_NODES);
    const double exponent = from_bits(to_bits(ROUNDER) + (bits >> 52)) - (ROUNDER + 1024.0);
    const double octaves = exponent + from_bits((bits & (UINT64_MAX >> 12)) | ONE_BITS);
    return MSF_SIDE_NODES + MSF_OCTAVE_NODES * copysign(octaves, t);
}

static void look_up(const double *table, ptrdiff_t size, double first, const double *values, double center, double factor,
                    ptrdiff_t n, double *out) {
    const double origin = position_of(first), last = (double)(size - 1);
    for (ptrdiff_t start = 0; start < n; start += BINNED_RUN) {
        const ptrdiff_t run = n - start < BINNED_RUN ? n - start : BINNED_RUN;
        double past[BINNED_RUN];
        int32_t nodes[BINNED_RUN];
        SIMD for (ptrdiff_t i = 0; i < run; i++) {
            const double t = within((values[start + i] - center) * factor, -MSF_FARTHEST, MSF_FARTHEST);
            const double position = within(position_of(t) - origin, 0, last);
            nodes[i] = (int32_t)(position < last - 1 ? position : last - 1);
            past[i] = position - nodes[i];
        }
        for (ptrdiff_t i = 0; i < run; i++) out[start + i] = table[nodes[i]] + past[i] * (table[nodes[i] + 1] - table[nodes[i]]);
    }
}

/* Keeps a sum of squares finite. */
#define MOST_BINNED_PRECISION 1e50
#define SQRT_TWO 1.4142135623730951

/* A whole pack from a run that may end within it. The last value fills the rest. */
static inline pack pack_from(const double *values, int i, int n) {
#if WIDTH > 1
    pack whole;
    if (i + WIDTH > n) {
        UNROLLED for (int l = 0; l < WIDTH; l++) whole[l] = values[i + l < n ? i + l : n - 1];
        return whole;
    }
#endif
    return DOUBLES(values + i);
}

INLINED void bin_run(const double *values, const double *errors, int n, const msf_placing *placing, double *histogram,
                     int *classes, int *occupied) {
    MSF_ALIGNED double t[BINNED_RUN], p[BINNED_RUN], above[BINNED_RUN], below[BINNED_RUN], positions[WIDTH];
    MSF_ALIGNED int64_t nodes[BINNED_RUN], own[BINNED_RUN];
    const msf_placing grid = *placing;
    for (int i = 0; i < n; i += WIDTH) {
        const pack x = pack_from(values, i, n);
        pack precision = zero + 1;
        if (errors) {
            DOUBLES(p + i) = precision = clip(grid.error / pack_from(errors, i, n), 1 / MOST_BINNED_PRECISION, MOST_BINNED_PRECISION);
            SIMD for (int l = i; l < i + WIDTH; l++) { /* the exponent of the nearest power of two */
                const int64_t exponent = (int64_t)(to_bits(p[l] * (grid.per_octave == 2 ? p[l] : 1) * SQRT_TWO) >> 52) - 1023 + MSF_CLASSES / 2;
                own[l] = exponent < 0 ? 0 : exponent < MSF_CLASSES ? exponent : MSF_CLASSES - 1;
            }
        }
        DOUBLES(t + i) = clip((x - grid.center) * grid.inverse_spacing * precision, -MSF_FARTHEST, MSF_FARTHEST);
        SIMD for (int l = 0; l < WIDTH; l++) positions[l] = position_of(t[i + l]);
        const pack nearest = (DOUBLES(positions) + ROUNDER) - ROUNDER, node = pick(nearest > DOUBLES(positions), nearest - 1, nearest);
        const pack weight = pick(x == grid.pile, zero + grid.pile_weight, 1), bits = node + ROUNDER;
        DOUBLES(above + i) = weight * (DOUBLES(positions) - node);
        DOUBLES(below + i) = weight - DOUBLES(above + i);
        memcpy(nodes + i, &bits, sizeof bits);
    }
    /* The four terms as one polynomial, so that they are made in a register. */
    static const double ones[MSF_SUMS] = {1, 0, 0, 0}, masses[MSF_SUMS] = {0, 1, 0, 0};
    static const double moments[MSF_SUMS] = {0, 0, 1, 0}, squares[MSF_SUMS] = {0, 0, 0, 1};
    int first = occupied[0], last = occupied[1] - 1, lowest = classes[0], highest = classes[1];
    for (int i = 0; i < n; i++) {
        const int node = (int)(nodes[i] & UINT16_MAX), c = errors ? (int)own[i] : 0;
        const double precision = errors ? p[i] : 1.0, place = t[i], low = below[i], high = above[i];
        double *sums = histogram + MSF_SUMS * node + CLASS_SIZE * c;
        SIMD for (int l = 0; l < MSF_SUMS; l++) {
            const double term = (squares[l] * place + moments[l] * precision) * place + (masses[l] * precision * precision + ones[l]);
            sums[l] += low * term;
            sums[MSF_SUMS + l] += high * term;
        }
        first = node < first ? node : first, last = node > last ? node : last;
        lowest = c < lowest ? c : lowest, highest = c > highest ? c : highest;
    }
    occupied[0] = first, occupied[1] = last + 1, classes[0] = lowest, classes[1] = highest;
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
