/* Compiled once for each instruction set, with MSF_BUILD as its name. */
#include "vector_math.h"

#include <math.h>

#include "elementary.h"
#include "packs.h"
#include "lanewise.h"
#include "load.h"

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

#define REAL double
#define PACK pack
#define COUNT WIDTH
#define UNZIPPED UNZIP
#define NAMED(name) name
#include "products.h"

static void multiply(const double *a, const double *b, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}

static void root(const double *a, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = sqrt(a[i]);
}

static void decay(const double *norms, double rate, double offset, double low, double high, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) {
        const double weight = vector_exp(offset - rate * norms[i]);
        out[i] = ((norms[i] >= low) & (norms[i] <= high)) ? weight : 0.0;
    }
}

static double biweight(const double *a, double factor, const double *shares, ptrdiff_t n, double *out) {
    pack sum = zero;
    for (ptrdiff_t i = 0; i < n; i += WIDTH) {
        const pack u = factor * DOUBLES(a + i), v = most(1 - u * u, 0), weight = DOUBLES(shares + i) * v * v;
        DOUBLES(out + i) = weight;
        sum += weight * v;
    }
    return total(sum);
}

static void place(const double *t, double density, double origin, double last, ptrdiff_t n, int32_t *nodes, double *past) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) {
        const double position = within(t[i] * density + origin, 0, last);
        nodes[i] = (int32_t)position;
        past[i] = position - nodes[i];
    }
}

static void add_scaled(const double *a, double factor, ptrdiff_t n, double *out) {
    SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] += factor * a[i];
}

/* Chances below this are zero, so that no product of two is subnormal. */
#define LEAST_LOG_CHANCE -100.0

static void softmax(double *tile, ptrdiff_t ld, ptrdiff_t k, ptrdiff_t n, double *totals, double *logs) {
    memcpy(logs, tile, n * sizeof *logs);
    memset(totals, 0, n * sizeof *totals);
    for (double *row = tile + ld; row < tile + k * ld; row += ld)
        SIMD for (ptrdiff_t i = 0; i < n; i++) logs[i] = row[i] > logs[i] ? row[i] : logs[i];
    for (double *row = tile; row < tile + k * ld; row += ld)
        SIMD for (ptrdiff_t i = 0; i < n; i++) {
            const double power = vector_exp(row[i] - logs[i]);
            totals[i] += row[i] = row[i] - logs[i] > LEAST_LOG_CHANCE ? power : 0.0;
        }
    SIMD for (ptrdiff_t i = 0; i < n; i++) {
        logs[i] += vector_log(totals[i]);
        totals[i] = 1 / totals[i];
    }
    for (double *row = tile; row < tile + k * ld; row += ld) multiply(row, totals, n, row);
}

#include "triangles.h"
#include "single_math.h"
#include "sort.h"
#include "one_feature/halves.h"
#include "one_feature/histogram.h"
#include "one_feature/cuts.h"
#include "one_feature/centre.h"
#include "one_feature/curves.h"
#include "one_feature/curve_fits.h"

/* With AVX-512's registers our products keep up with BLAS for as long as a tile fits the L2 cache. */
#define FEW_FEATURES (WIDTH == 8 ? 1024 : 96)

#define TABLE(build) JOIN(msf_build_, build)
#define QUOTE(text) #text
#define NAME(build) QUOTE(build)

const msf_vector_math TABLE(MSF_BUILD) = {
    NAME(MSF_BUILD), FEW_FEATURES, load_float64, load_float32, squared_distance, combine, transform, dot, add_products,
    multiply, root, decay, biweight, place, add_scaled, softmax,
    factorise, solve_lower, solve_upper, invert_factor,
    SINGLE_WIDTH, sort, shortest_run, count_beyond, look_up, bin_values, find_cuts, find_moments, find_centres, shape_losses,
    gather_bins, find_excess, fit_curves, find_posterior, find_chances, add_to_targets, move_to_targets,
    narrow, transform_singles, add_products_singles, assign_three,
};
