/* Vector maths on tiles, in one build for each instruction set.
 *
 * A tile holds a few hundred data rows feature by feature: value i of feature j is tile[j * ld + i].
 * Every length n is a multiple of MSF_LANES, so no loop has a tail and sums have one fixed order.
 */
#ifndef MSF_VECTOR_MATH_H
#define MSF_VECTOR_MATH_H

#include <stddef.h>
#include <stdint.h>

#include "one_feature/bundle.h"

/* Four AVX2 registers: enough independent sums to hide the latency of a fused multiply-add. */
#define MSF_LANES 16
#define MSF_SINGLE_LANES 32

/* Loaded values are clamped here, so that their squares stay finite even after whitening. */
#define MSF_CLAMP 1e100

/* The most values that callers of `sort` keep on the stack. */
#define MSF_MOST_SORTED 2048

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
    void (*add_products)(const double *a, ptrdiff_t a_ld, ptrdiff_t q, const double *b, ptrdiff_t b_ld, ptrdiff_t k,
                         int lower, ptrdiff_t n, double *out);
    /* out[i] = a[i] * b[i]; out may be a */
    void (*multiply)(const double *a, const double *b, ptrdiff_t n, double *out);
    /* out[i] = sqrt(a[i]), for any n */
    void (*root)(const double *a, ptrdiff_t n, double *out);
    /* out[i] = exp(offset - rate * norms[i]) where low <= norms[i] <= high, and 0 elsewhere */
    void (*decay)(const double *norms, double rate, double offset, double low, double high, ptrdiff_t n, double *out);
    /* Tukey's weights: out[i] = shares[i] v^2 for v = max(1 - (factor * a[i])^2, 0). Returns the sum of shares[i] v^3. */
    double (*biweight)(const double *a, double factor, const double *shares, ptrdiff_t n, double *out);
    /* nodes[i] + past[i] = t[i] * density + origin, kept from 0 to `last`, for any n; past may be t */
    void (*place)(const double *t, double density, double origin, double last, ptrdiff_t n, int32_t *nodes, double *past);
    /* out[i] += factor * a[i] */
    void (*add_scaled)(const double *a, double factor, ptrdiff_t n, double *out);
    /* logs[i] = log(sum_j exp(tile[j][i])), and tile[j][i] becomes its term's share of that sum */
    void (*softmax)(double *tile, ptrdiff_t ld, ptrdiff_t k, ptrdiff_t n, double *scratch, double *logs);

    /* For MSF_LANES systems of order m, whose entries lie side by side. */
    /* The Cholesky factors L of the matrix's rows and columns at each lane's indices. A row of zeros is left out. */
    void (*factorise)(const double *matrix, ptrdiff_t ld, const int32_t *indices, ptrdiff_t m, double *lower);
    /* x = inv(L) x, and x = inv(L') x */
    void (*solve_lower)(const double *lower, ptrdiff_t m, double *x);
    void (*solve_upper)(const double *lower, ptrdiff_t m, double *x);
    /* L becomes the lower triangle of inv(L L'). */
    void (*invert_factor)(double *lower, ptrdiff_t m);

    /* For the fit to one feature. */
    int bundled; /* slices */
    /* Ascending, for any n, without NaN. The array has room for MSF_LANES more. */
    void (*sort)(double *values, ptrdiff_t n);
    /* Of the runs of `half` neighbours among values that `sort` has left: the start of the first of the shortest. The
     * centre is the mean of all their midpoints, weighted by their lengths to the minus `power`. */
    ptrdiff_t (*shortest_run)(const double *values, ptrdiff_t n, ptrdiff_t half, int power, double *center);
    /* Adds to counts[k] the number of values under bounds[k] for the first two k, and over it for the others, for any n. */
    void (*count_beyond)(const double *values, ptrdiff_t n, const double bounds[4], double counts[4]);
    /* A table for a histogram's nodes from the place `first` on, at each (value - center) * factor, for any n. */
    void (*look_up)(const double *table, ptrdiff_t size, double first, const double *values, double center, double factor,
                    ptrdiff_t n, double *out);
    /* Shares each value between its two nodes, so as to keep its mean, for any n. Without errors, all are in class 0.
     * `classes` and `occupied`, the first and the last class and node with a share, are widened to hold these. */
    void (*bin_values)(const double *values, const double *errors, ptrdiff_t n, const msf_placing *placing, double *histogram,
                       int *classes, int *occupied);
    /* Fills in all that a bundle holds beyond what it is given. */
    void (*find_cuts)(msf_bundle *bundle);
    void (*find_moments)(const msf_bundle *bundle, msf_moments *out);
    void (*find_centres)(const msf_bundle *bundle, msf_centres *out);
    /* Minus the log of the curve of height and width one, whose peak is at zero. n is a multiple of MSF_SINGLE_LANES. */
    void (*shape_losses)(const float *places, ptrdiff_t n, double skew, double tail, float *out);
    void (*gather_bins)(const msf_bundle *bundle, msf_bins *out);
    /* Below and above zero, over the inliers' curve. */
    void (*find_excess)(const msf_bundle *bundle, msf_bins *bins, const msf_curves *curves, msf_excess sides[2]);
    /* From the parameters that they hold. */
    void (*fit_curves)(const msf_bundle *bundle, msf_bins *bins, msf_curves *curves);
    /* Also does what `find_chances` does. */
    void (*find_posterior)(const msf_bundle *bundle, msf_bins *bins, const msf_curves *curves, msf_posterior *out);
    /* Turns each bin's `inliers` into its chance of being one, and counts them by that. */
    void (*find_chances)(msf_bins *bins, float *counts);
    /* Adds those chances to the bins' targets, with a weight for each slice. */
    void (*add_to_targets)(msf_bins *bins, const float *weights);
    /* Moves what is kept towards the targets, whose weights have this total, by each reading's strength; and clears them. */
    void (*move_to_targets)(msf_bundle *bundle, msf_bins *bins, const float *total, const msf_singles *strengths);

    /* In single precision, where n is a multiple of MSF_SINGLE_LANES. */
    /* out[i] = a[i], cut to where sums of squares stay finite in single precision, for any n */
    void (*narrow)(const double *a, ptrdiff_t n, float *out);
    void (*transform_singles)(const float *matrix, ptrdiff_t q, ptrdiff_t k, int upper, const float *tile, ptrdiff_t ld,
                              ptrdiff_t n, float *out);
    void (*add_products_singles)(const float *a, ptrdiff_t a_ld, ptrdiff_t q, const float *b, ptrdiff_t b_ld, ptrdiff_t k,
                                 int lower, ptrdiff_t n, double *out);
    /* An E-step for three groups. Against the middle one, the lower has the log odds odds[0] t + odds[1], and the upper
     * odds[2] t + odds[3]. Each t[i] becomes its weight times its expected group's mean. Adds to `sums` the weighted sums
     * of p and p t for the lower group, the same for the upper, of t and t^2 and, if asked, of log(1 + both odds). */
    void (*assign_three)(float *t, const float *weights, ptrdiff_t n, const double *odds, const double *means,
                         int with_logs, double *sums);
} msf_vector_math;

/* The builds that this CPU can run, slowest first; NULL past the last. */
const msf_vector_math *msf_supported_build(int index);

#endif
