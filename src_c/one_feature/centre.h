/* All else stays, and the answer lies from its median to its mean.
 *
 * It is Huber's mean, with a knee that grows as the root of the count. A long tail or a shoulder draws it to the median.
 */

#define NORMAL_IQR 1.3489795003921634
#define TINY 1e-300
/* Newton's steps from the median. Clipped values keep this share of their weight in the slope, which bounds a step. */
#define HUBER_STEPS 2
#define LEAST_SLOPE 0.2
/* A quantile passes a node as the running count passes the node's own and this much more. So it crosses an empty stretch by
 * degrees. It is under half of a value, so that no empty stretch outside the values has a say. */
#define TRACE 0.4

#define SUM(name) DOUBLES(b->sums[c][j][name] + at)
#define KEPT widened(b->kept[reading][c][j] + at)

enum { MEDIAN, LOWER_QUARTILE, UPPER_QUARTILE, BELOW_MEDIAN, ABOVE_MEDIAN, QUANTILES };

/* With each node's count spread evenly over its width. */
static inline void find_quantiles(const msf_bundle *b, const pack *counts, pack total, pack quantiles[QUANTILES]) {
    const double span = b->rules->density_span, levels[QUANTILES] = {0.5, 0.25, 0.75, 0.5 - span, 0.5 + span};
    pack below = zero, wanted[QUANTILES];
    for (int q = 0; q < QUANTILES; q++) {
        wanted[q] = levels[q] * total + TRACE / 2;
        quantiles[q] = zero + b->nodes[b->held.first].start;
    }
    EACH_NODE(b->held, j) {
        const pack per_count = 1 / (counts[j] + TRACE);
        UNROLLED for (int q = 0; q < QUANTILES; q++) quantiles[q] += b->nodes[j].width * share((wanted[q] - below) * per_count);
        below += counts[j];
    }
}

INLINED void find_centre(const msf_bundle *b, int at, int reading, pack shoulder, msf_centres *out) {
    const msf_rules *rules = b->rules;
    MSF_ALIGNED pack counts[MSF_HISTOGRAM_NODES];
    pack quantiles[QUANTILES];
    pack count = zero, mass = zero, moment = zero, squares = zero, precision = zero;
    EACH_NODE(b->held, j) counts[j] = zero;
    EACH_CLASS(b, c) {
        pack own = zero;
        EACH_NODE(b->held, j) {
            const pack kept = KEPT, weight = kept * SUM(MSF_COUNT);
            counts[j] += weight;
            own += weight;
            mass += kept * SUM(MSF_MASS);
            moment += kept * SUM(MSF_MOMENT);
            squares += kept * SUM(MSF_SQUARES);
        }
        count += own;
        precision += own * DOUBLES(b->precisions[c] + at);
    }
    precision /= count;
    find_quantiles(b, counts, count, quantiles);

    const pack median = quantiles[MEDIAN] / precision;
    const pack quartiles = (quantiles[UPPER_QUARTILE] - quantiles[LOWER_QUARTILE]) * (1 / NORMAL_IQR);
    const pack robust = least(quartiles, rules->most_deviation * DOUBLES(b->spread + at));
    const pack deviations = rules->knee[b->side ? 2 : 0] + (b->side ? 0 : rules->knee[1]) * square_root(DOUBLES(b->n + at));
    const pack knee = most(deviations * robust, rules->given_knee * DOUBLES(b->scale + at));
    pack huber = median, slope;
    for (int step = 0; step < HUBER_STEPS; step++) {
        pack pull = slope = zero;
        EACH_CLASS(b, c) EACH_NODE(b->held, j) {
            const pack z = most(magnitude(b->nodes[j].place - huber * DOUBLES(b->precisions[c] + at)), knee), kept = KEPT;
            const pack clipped = knee / z, inside = most(1 - (z - knee) * b->nodes[j].per_width, 0);
            pull += kept * clipped * (SUM(MSF_MOMENT) - huber * SUM(MSF_MASS));
            slope += kept * SUM(MSF_MASS) * (inside + LEAST_SLOPE * (clipped - inside));
        }
        huber += pull / slope;
    }

    /* With d the distance from the median, the answer lies d / (1 + excess^2) from it; `follows` is that curve's slope. */
    const pack distance = magnitude(huber - median) * precision / robust, plain = moment / mass;
    const pack excess = most(distance - rules->ordinary_skew[0], 0) * (1 / rules->ordinary_skew[1]);
    const pack way = 1 / (1 + excess * excess);
    const pack follows = (1 - shoulder) * (way - excess * distance * (2 / rules->ordinary_skew[1]) * way * way);
    const pack mean = median + (1 - shoulder) * way * (huber - median), step = DOUBLES(b->step + at);
    /* The median between levels may lie outside what the plain median and the mean span. */
    const pack level = step * ((median / step + ROUNDER) - ROUNDER);
    DOUBLES(out->mean[reading] + at) = pick(step > 0, clip(mean, least(level, plain), most(level, plain)), mean);
    if (reading == MSF_STRICT) return;

    /* The influence of a value: Huber's as far as the answer follows that, and otherwise the median's. */
    const pack sparsity = (quantiles[ABOVE_MEDIAN] - quantiles[BELOW_MEDIAN]) * (0.5 / rules->density_span);
    const pack of_median = (1 - follows) * rules->median_noise * sparsity / (2 * count * precision);
    const pack of_huber = follows / slope, tail_start = rules->long_tail[0] * quartiles;
    pack variance = zero, tail = zero, fourth = zero;
    EACH_CLASS(b, c) EACH_NODE(b->held, j) {
        const pack p = DOUBLES(b->precisions[c] + at), z = b->nodes[j].place - huber * p, weight = KEPT * SUM(MSF_COUNT);
        const pack side = 2 * (b->nodes[j].place - median * p);
        const pack influence = of_huber * p * clip(z, -knee, knee) + of_median * clip(side, -1, 1);
        variance += weight * influence * influence;
        if (reading == MSF_PLAIN) {
            tail += weight * (z - clip(z, -tail_start, tail_start));
            fourth += weight * (z * z) * (z * z);
        }
    }
    const pack spare = most(count - 1, 0.25), own = most(squares - moment * plain, 0) / spare;
    DOUBLES(out->variance[reading] + at) = variance * count / spare;
    if (reading != MSF_PLAIN) return;
    DOUBLES(out->count + at) = count;
    DOUBLES(out->mass + at) = mass;
    DOUBLES(out->deviation + at) = square_root(own);
    DOUBLES(out->kurtosis + at) = fourth / count / most(own * own, TINY);
    DOUBLES(out->tail_pull + at) = tail / (count * quartiles);
}

/* The share that is kept falls linearly between two nodes, and by at least this much. */
#define LEAST_DROP 0.01f

static void find_edges(const msf_bundle *b, msf_centres *out) {
    single_pack typical = single_zero, central = single_zero, nearest = single_zero + INFINITY;
    EACH_CLASS(b, c) {
        const single_pack p = narrowed(b->precisions[c]), ratio = least(most(p, 1 / p), MOST_SINGLE);
        const single_lanes nearer = (ratio < nearest) & (narrowed(b->shares[c]) > 0);
        typical = pick(nearer, single_zero + (float)c, typical);
        nearest = pick(nearer, ratio, nearest);
    }
    for (int side = -1; side <= 1; side += 2) {
        const int last = side > 0 ? b->within.last - CENTRE : CENTRE - b->within.first;
        const single_pack mean = (float)side * narrowed(out->mean[MSF_PLAIN]);
        single_pack inner = single_zero + 1, outer = single_zero, place = mean, length = inner, further = outer;
        /* Inwards, so that the nearest fall stands. */
        for (int k = last; k >= 0; k--) {
            single_pack kept = single_zero;
            EACH_CLASS(b, c) kept = pick(typical == (float)c, SINGLES(b->kept[MSF_PLAIN][c][CENTRE + side * k]), kept);
            if (k < last) {
                const float from = (float)b->nodes[CENTRE + k].place, to = (float)b->nodes[CENTRE + k + 1].place;
                const single_lanes falls = (further < 0.5f) & (mean <= to);
                central = pick((mean >= from) & (mean < to), kept + (further - kept) * (mean - from) * (1 / (to - from)), central);
                inner = pick(falls, kept, inner);
                outer = pick(falls, further, outer);
                place = pick(falls, single_zero + from, place);
                length = pick(falls, single_zero + (to - from), length);
            }
            further = kept;
        }
        const single_pack excess = most(inner - 0.5f, 0), drop = excess + most(0.5f - outer, LEAST_DROP);
        SINGLES(out->reach[side > 0]) = most(place - mean + length * excess / drop, 0);
        SINGLES(out->slope[side > 0]) = 4 * drop / length; /* a logistic curve falls by a quarter of its slope */
    }
    SINGLES(out->central) = central;
}

static void find_centres(const msf_bundle *b, const msf_doubles *shoulders, msf_centres *out) {
    for (int at = 0; at < b->size; at += WIDTH) EACH_READING(r) find_centre(b, at, r, DOUBLES(shoulders[r] + at), out);
    find_edges(b, out);
}

/* The variance that sharing a value between two nodes adds. */
#define NODE_BLUR (1.0 / 6)
/* A bin counts as occupied in proportion to its count, and in full from this one on. */
#define FULL_BIN (2.0 / 3)

static void find_moments(const msf_bundle *b, msf_moments *out) {
    for (int at = 0; at < b->size; at += WIDTH) {
        pack count = zero, mass = zero, moment = zero, squares = zero, occupied = zero;
        EACH_CLASS(b, c) EACH_NODE(b->held, j) {
            const pack seen = widened(b->seen[j] + at);
            count += seen * SUM(MSF_COUNT);
            mass += seen * SUM(MSF_MASS);
            moment += seen * SUM(MSF_MOMENT);
            squares += seen * SUM(MSF_SQUARES);
            occupied += least(seen * SUM(MSF_COUNT), FULL_BIN);
        }
        const pack mean = moment / mass, variance = most(squares - moment * mean, 0) / count + NODE_BLUR;
        const pack inverse = 1 / square_root(variance);
        pack third = zero, fourth = zero, fifth = zero;
        EACH_CLASS(b, c) EACH_NODE(b->held, j) {
            const pack z = (b->nodes[j].place - mean * DOUBLES(b->precisions[c] + at)) * inverse, s = z * z;
            const pack weight = widened(b->seen[j] + at) * SUM(MSF_COUNT);
            third += weight * z * (s - 3);
            fourth += weight * (s * (s - 6) + 3);
            fifth += weight * z * (s * (s - 10) + 15);
        }
        DOUBLES(out->count + at) = count;
        DOUBLES(out->mean + at) = mean;
        DOUBLES(out->variance + at) = variance;
        DOUBLES(out->third + at) = third / count;
        DOUBLES(out->fourth + at) = fourth / count;
        DOUBLES(out->fifth + at) = fifth / count;
        DOUBLES(out->occupied + at) = occupied * (1 / FULL_BIN);
    }
}

#undef SUM
#undef KEPT
