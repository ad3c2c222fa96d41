"""The kernels' view of a bundle of slices. src_c/one_feature/bundle.h explains the fields."""

cdef extern from "one_feature/bundle.h" nogil:
    enum:
        BUNDLED "MSF_BUNDLED"
        OCTAVE_NODES "MSF_OCTAVE_NODES"
        CENTRE "MSF_SIDE_NODES"
        NODES "MSF_HISTOGRAM_NODES"
        CLASSES "MSF_CLASSES"
        COUNT "MSF_COUNT"
        MASS "MSF_MASS"
        MOMENT "MSF_MOMENT"
        SQUARES "MSF_SQUARES"
        SUMS "MSF_SUMS"
        CUBES "MSF_CUBES"
        LENIENT "MSF_LENIENT"
        PLAIN "MSF_PLAIN"
        STRICT "MSF_STRICT"
        READINGS "MSF_READINGS"
        KNOTS "MSF_KNOTS"
        MOST_PARTS "MSF_MOST_PARTS"
        HEIGHT "MSF_HEIGHT"
        LOCATION "MSF_LOCATION"
        WIDTH "MSF_WIDTH"
        SKEW "MSF_SKEW"
        TAIL "MSF_TAIL"
        FIRST_PART "MSF_FIRST_PART"
        PARAMETERS "MSF_PARAMETERS"
        MOST_FREE "MSF_MOST_FREE"

    ctypedef double Doubles "msf_doubles"[BUNDLED]
    ctypedef float Singles "msf_singles"[BUNDLED]
    ctypedef Singles Excess "msf_excess"[CUBES + 1]

    ctypedef struct Node "msf_node":
        double place, start, width, per_width, centroid, blur

    ctypedef struct Rules "msf_rules":
        int group_nodes
        float reading_offset, spread_noise, floor_growth, bare_valley, scatter, least_gain
        float[2] gap, gap_growth, valley, valley_noise, thin_valley, bare_majority, first_excess
        double knee, given_knee
        double[2] short_knee
        double[3] long_tail

    ctypedef struct Range "msf_range":
        int first, last

    ctypedef struct Bundle "msf_bundle":
        const Node* nodes
        const Rules* rules
        int size, side, plain_mean
        (const double*)[BUNDLED] histograms
        Range classes, occupied, within
        Doubles n, spread, reach, step, scale
        Singles smear
        Doubles[CLASSES] precisions, shares
        Singles[NODES] seen
        Singles[READINGS][CLASSES][NODES] kept

    ctypedef struct Moments "msf_moments":
        Doubles count, mean, variance, third, fourth, fifth, occupied

    ctypedef struct Centres "msf_centres":
        Doubles[READINGS] mean
        Doubles variance, knee, stiffness, drift, skew, count, mass, deviation, kurtosis, tail_pull, clean_deviation
        Singles[2] reach, slope, side_count
        Singles[2][KNOTS] knots
        Singles central

    ctypedef struct Curves "msf_curves":
        int parts, shaped_noise, shaped_parts, size
        int[PARAMETERS] free
        Singles[PARAMETERS] theta, low, high
        Singles steps, deviance, degrees, shifted_share

    ctypedef struct Posterior "msf_posterior":
        Singles inliers, overlap, variance

    ctypedef struct Bin "msf_bin":
        Singles exposure, observed, scatter, blur, precision, inliers, expected

    ctypedef struct Bins "msf_bins":
        Bin* bins
        float* centroids
        int size

    ctypedef struct Placing "msf_placing":
        double center, inverse_spacing, error
        int per_octave
        double pile, pile_weight
