/* Vector maths on tiles, in one build for each instruction set.
 *
 * A tile holds a few hundred data rows feature by feature: value i of feature j is tile[j * ld + i].
 * Every length n is a multiple of MSF_LANES, so no loop has a tail and sums have one fixed order.
 */
#ifndef MSF_VECTOR_MATH_H
#define MSF_VECTOR_MATH_H

#include <stddef.h>
#include <stdint.h>

/* Four AVX2 registers: enough independent sums to hide the latency of a fused multiply-add. */
#define MSF_LANES 16
#define MSF_SINGLE_LANES 32

/* Loaded values are clamped here, so that their squares stay finite even after whitening. */
#define MSF_CLAMP 1e100

/* The most that `solve` takes. */
#define MSF_MOST_UNKNOWNS 16

/* The most values that `sort` takes. */
#define MSF_MOST_SORTED 2048

/* A histogram's nodes lie one apart at first. Their spacing doubles after every MSF_OCTAVE_NODES, on either side. */
#define MSF_OCTAVE_NODES 12
#define MSF_OCTAVES 10
#define MSF_SIDE_NODES (MSF_OCTAVE_NODES * MSF_OCTAVES)
#define MSF_FARTHEST (MSF_OCTAVE_NODES * ((1 << MSF_OCTAVES) - 1.0))
/* Both sides, the centre, and a spare node that takes the last one's zero share. */
#define MSF_HISTOGRAM_NODES (2 * MSF_SIDE_NODES + 2)
/* At each node, for values t of precision p: the sums of 1, p^2, p t and t^2. */
#define MSF_SUMS 4

/* What a curve is fitted to. A bin's values are blurred by a variance of blurs[i] + smear * (location * precisions[i])^2. */
typedef struct {
    ptrdiff_t size;
    double smear;
    double *places, *precisions, *blurs, *exposures;
} msf_bins;

/* exp(height - ((1 + y^2 / 2)^tail - 1) / tail) / width, for y = log(1 + skew z) / skew and z = (t - location) / width */
typedef struct {
    double height, location, width, skew, tail;
} msf_curve;

/* tile[j][i] = clamp((source[i][j] - center[j]) * inverse_scale[j]), for any number of rows. Strides count elements. */
typedef void (*msf_load)(const void *source, ptrdiff_t row_stride, ptrdiff_t column_stride, ptrdiff_t rows,
                         ptrdiff_t columns, const double *center, const double *inverse_scale, double *tile, ptrdiff_t ld);

typedef struct {
    const char *name;
    /* Up to this many features, `transform` and `add_products` are faster than BLAS, which packs its operands first. */
    ptrdiff_t few_features;
    msf_load load_float64;
    msf_load load_float32;
    /* out[i] = sum_j (tile[j][i] - center[j])^2 */
    void (*squared_distance)(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *center, ptrdiff_t n,
                             double *out);
    /* out[i] = offset + sum_j factors[j] * tile[j][i] */
    void (*combine)(const double *tile, ptrdiff_t ld, ptrdiff_t k, const double *factors, double offset, ptrdiff_t n,
                    double *out);
    /* out[p][i] = sum_j matrix[p * k + j] * tile[j][i] for p < q; if `upper`, only the terms with j >= p count,
     * and out may be the tile */
    void (*transform)(const double *matrix, ptrdiff_t q, ptrdiff_t k, int upper, const double *tile, ptrdiff_t ld,
                      ptrdiff_t n, double *out);
    /* sum_i a[i] * b[i] */
    double (*dot)(const double *a, const double *b, ptrdiff_t n);
    /* out[p * k + j] += sum_i a[p][i] * b[j][i], for p < q and j < k; if `lower`, only for j <= p */
    void (*add_products)(const double *a, ptrdiff_t q, const double *b, ptrdiff_t k, int lower, ptrdiff_t ld, ptrdiff_t n,
                         double *out);
    /* out[i] = a[i] * b[i]; out may be a */
    void (*multiply)(const double *a, const double *b, ptrdiff_t n, double *out);
    /* out[i] = sqrt(a[i]), for any n */
    void (*root)(const double *a, ptrdiff_t n, double *out);
    /* out[i] = exp(offset - rate * norms[i]) where low <= norms[i] <= high, and 0 elsewhere */
    void (*decay)(const double *norms, double rate, double offset, double low, double high, ptrdiff_t n, double *out);
    /* out[i] = 1 where low <= norms[i] <= high, and 0 elsewhere */
    void (*indicate)(const double *norms, double low, double high, ptrdiff_t n, double *out);
    /* nodes[i] + past[i] = t[i] * density + origin, kept from 0 to `last`, for any n; past may be t */
    void (*place)(const double *t, double density, double origin, double last, ptrdiff_t n, int32_t *nodes, double *past);
    /* out[i] += factor * a[i] */
    void (*add_scaled)(const double *a, double factor, ptrdiff_t n, double *out);

    /* For the fit to one feature. */
    /* Ascending, for any n up to MSF_MOST_SORTED, without NaN. Both arrays have room for n rounded up to whole lanes. */
    void (*sort)(double *values, ptrdiff_t n, double *scratch);
    /* Solves (A + damping diag(A) + ridge I) out = right, from the lower triangle of A, with the `held` unknowns at zero.
     * Returns right . out. The matrix is followed by MSF_LANES spare entries. */
    double (*solve)(const double *matrix, ptrdiff_t ld, ptrdiff_t n, const int *held, double damping, double ridge,
                    const double *right, double *out);
    /* positions[i] = the index among a histogram's nodes, with its fraction, of t[i], for any n */
    void (*locate)(const double *t, ptrdiff_t n, double *positions);
    /* Shares each t = (value - center) * inverse_spacing * precision between its two nodes, so as to keep its mean, for
     * any n. Without precisions they are one, and all are in class 0. A value equal to `pile` has its own weight.
     * `occupied`, the first and the last node with a share, is widened to hold these. */
    void (*bin_values)(const double *values, const double *precisions, const int32_t *classes, ptrdiff_t n, double center,
                       double inverse_spacing, double pile, double pile_weight, double *histogram, int *occupied);
    /* Adds the curve, times the exposures, to `expected`. Sets slopes[0..2] to its derivatives by the height, the location
     * and the log of the width, and adds to slopes[3..4] those by the skew and the log of the tail. If these two are
     * NULL, the curve is Gaussian. */
    void (*add_curve)(const msf_bins *bins, const msf_curve *curve, double *expected, double *const *slopes);
    /* The Poisson deviance of the counts. With roots[i]^2 the curvature of bin i's term in expected[i], residuals[i] *
     * roots[i] is its slope. That curvature is Fisher's, unless the count is so high that this would understate it. */
    double (*poisson_deviance)(const double *counts, const double *expected, ptrdiff_t n, double *roots, double *residuals);

    /* In single precision, where n is a multiple of MSF_SINGLE_LANES. */
    /* out[i] = a[i], cut to where sums of squares stay finite in single precision, for any n */
    void (*narrow)(const double *a, ptrdiff_t n, float *out);
    void (*transform_singles)(const float *matrix, ptrdiff_t q, ptrdiff_t k, int upper, const float *tile, ptrdiff_t ld,
                              ptrdiff_t n, float *out);
    void (*add_products_singles)(const float *a, ptrdiff_t q, const float *b, ptrdiff_t k, int lower, ptrdiff_t ld,
                                 ptrdiff_t n, double *out);
    /* An E-step for three groups. Against the middle one, the lower has the log odds odds[0] t + odds[1], and the upper
     * odds[2] t + odds[3]. Each t[i] becomes its weight times its expected group's mean. Adds to `sums` the weighted sums
     * of p and p t for the lower group, the same for the upper, of t and t^2 and, if asked, of log(1 + both odds). */
    void (*assign_three)(float *t, const float *weights, ptrdiff_t n, const double *odds, const double *means,
                         int with_logs, double *sums);
} msf_vector_math;

/* The builds that this CPU can run, slowest first; NULL past the last. */
const msf_vector_math *msf_supported_build(int index);

#endif
