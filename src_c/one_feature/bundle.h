/* The fit to one feature works on a bundle of slices at once, with a slice in each lane of the vector registers.
 *
 * Loops run over the nodes that any slice needs. A slice adds exact zeros at the others, so its answer has the same bits
 * in any company. Sums that set the answer are doubles. The search for what to keep is in single precision.
 */
#ifndef MSF_BUNDLE_H
#define MSF_BUNDLE_H

/* The most slices that any build bundles. */
#define MSF_BUNDLED 16
/* On a cache line, so that no vector straddles two. */
#define MSF_ALIGNED _Alignas(64)
typedef double msf_doubles[MSF_BUNDLED];
typedef float msf_singles[MSF_BUNDLED];

/* A histogram's nodes lie one apart at first. Their spacing doubles after every MSF_OCTAVE_NODES, on either side. */
#define MSF_OCTAVE_NODES 12
#define MSF_OCTAVES 16
#define MSF_SIDE_NODES (MSF_OCTAVE_NODES * MSF_OCTAVES)
#define MSF_FARTHEST (MSF_OCTAVE_NODES * ((1 << MSF_OCTAVES) - 1.0))
/* Both sides, the centre, and a spare node that takes the last one's zero share. */
#define MSF_HISTOGRAM_NODES (2 * MSF_SIDE_NODES + 2)
/* Values with standard errors are counted in classes of precision. */
#define MSF_CLASSES 12
#define MSF_MOST_BINS (MSF_CLASSES * MSF_HISTOGRAM_NODES)

/* At each node, for values t of precision p: the sums of 1, p^2, p t and t^2. */
enum { MSF_COUNT, MSF_MASS, MSF_MOMENT, MSF_SQUARES, MSF_SUMS };

/* All evidence is read three times: weaker, as it is, and stronger. The readings stand for the samples that might have been
 * drawn, so their answers' scatter is the doubt about what to set aside. */
enum { MSF_LENIENT, MSF_PLAIN, MSF_STRICT, MSF_READINGS };

typedef struct {
    double place, start, width, per_width; /* it stands for the stretch of this width from the start */
    double centroid, blur; /* the mean and the variance of the values that it takes from a flat density */
} msf_node;

/* A value x of standard error e has the precision p = error / e, and lies at t = (x - center) * inverse_spacing * p. A value
 * equal to `pile` has its own weight. */
typedef struct {
    double center, inverse_spacing, error;
    int per_octave; /* classes of precision: two, or else one */
    double pile, pile_weight;
} msf_placing;

/* The fields of `_model.settings.OneFeature` that these kernels read. */
typedef struct {
    float gap[2], gap_growth[2], reading_offset, spread_noise, valley[2], valley_noise[2], floor_growth, thin_valley[2], bare_majority[2], bare_valley;
    int group_nodes;
    float scatter, first_excess[2], least_gain;
    double knee, short_knee[2], given_knee, long_tail[3];
} msf_rules;

/* The first and the last index. */
typedef struct {
    int first, last;
} msf_range;

typedef struct {
    /* Given. Lengths are in units of t. A lane beyond `size` repeats a slice. */
    const msf_node *nodes;
    const msf_rules *rules;
    int size, side, plain_mean;
    const double *histograms[MSF_BUNDLED]; /* classes by nodes by sums */
    msf_range classes, occupied;
    MSF_ALIGNED msf_doubles n, spread, reach, step, scale;
    msf_singles smear; /* the variance of the log of the precisions within a class */

    /* Found. The nodes up to the cuts, and those of them with values that may be kept. */
    msf_range within, held;
    MSF_ALIGNED msf_doubles precisions[MSF_CLASSES], shares[MSF_CLASSES];
    msf_doubles sums[MSF_CLASSES][MSF_HISTOGRAM_NODES][MSF_SUMS];
    /* The share of a node's values that is not beyond a gap, and the share that is kept. */
    msf_singles seen[MSF_HISTOGRAM_NODES], kept[MSF_READINGS][MSF_CLASSES][MSF_HISTOGRAM_NODES];
} msf_bundle;

/* Of what is seen. The higher moments are those of Hermite's polynomials. */
typedef struct {
    msf_doubles count, mean, variance, third, fourth, fifth;
    msf_doubles occupied; /* bins */
} msf_moments;

/* The counts beyond a tail's knots fall geometrically, from a quarter of what is kept to this. */
#define MSF_KNOTS 5
#define MSF_LAST_KNOT 1.5f

/* Of what is kept. */
typedef struct {
    msf_doubles mean[MSF_READINGS];               /* the answer by each reading */
    msf_doubles variance;                         /* of the answer, if what is kept were known */
    msf_doubles knee, stiffness;                  /* the second is the slope of the pull by the place */
    msf_doubles drift;                            /* from the answer to the target, if the knee is a short slice's */
    msf_doubles skew;                             /* the slope of the median distance by the place, from -1 to 1 */
    msf_doubles count, mass, deviation, kurtosis; /* the mass is the sum of the squared precisions */
    msf_doubles clean_deviation;                  /* on the side that shifts do not go to, if one is stated */
    msf_doubles tail_pull;                        /* on the plain mean, in median distances */
    /* Below and above the mean, for a value of the typical error: the distance at which the share kept passes one half,
     * and the slope of its log odds there. */
    msf_singles reach[2], slope[2];
    msf_singles central; /* the share of such values that is kept at the mean */
    /* Below and above: the distances of the tail's knots from the mean, and the count that is kept on that side. */
    msf_singles knots[2][MSF_KNOTS], side_count[2];
} msf_centres;

/* A curve's parameters: the log of its count, its location, and the log of its width. The inliers' come first, then the
 * shape, then the first three again for each shifted part, whose width is relative to theirs. */
#define MSF_MOST_PARTS 2
enum { MSF_HEIGHT, MSF_LOCATION, MSF_WIDTH, MSF_SKEW, MSF_TAIL, MSF_FIRST_PART };
#define MSF_PARAMETERS (MSF_FIRST_PART + 3 * MSF_MOST_PARTS)
/* With more, each part would have its own width and the noise a shape. */
#define MSF_MOST_FREE (MSF_PARAMETERS - 2)

/* One form of explanation, for each slice of a bundle. */
typedef struct {
    int parts, shaped_noise, shaped_parts;
    int size, free[MSF_PARAMETERS]; /* the parameters that may move */
    msf_singles theta[MSF_PARAMETERS], low[MSF_PARAMETERS], high[MSF_PARAMETERS];
    msf_singles steps; /* that its fit may take */
    /* The Poisson deviance, the bins that could have added to it, and the share of the count that is not inliers. */
    msf_singles deviance, degrees, shifted_share;
} msf_curves;

/* A class and node within the cuts. It is exposed only as far as it is seen. */
typedef struct {
    msf_singles exposure, observed, scatter, blur, precision;
    msf_singles inliers, expected; /* by the last curves */
    msf_singles target;            /* the weighted sum of its chances of being an inlier */
} msf_bin;

typedef struct {
    msf_bin bins[MSF_MOST_BINS];
    const msf_node *nodes[MSF_MOST_BINS];
    float centroids[MSF_MOST_BINS];
    char blur_changes[MSF_MOST_BINS]; /* or the class does */
    int size;
} msf_bins;

/* What an explanation says of each slice. */
typedef struct {
    msf_singles inliers;  /* their count */
    msf_singles overlap;  /* the mean chance of being shifted that an inlier gets */
    msf_singles variance; /* that not knowing which they are adds to their mean */
} msf_posterior;

/* What exceeds the inliers' curve on one side: the sums of 1, p^2, p t and t^2, and of its cubed offsets from its mean. */
enum { MSF_CUBES = MSF_SUMS };
typedef msf_singles msf_excess[MSF_CUBES + 1];

#endif
