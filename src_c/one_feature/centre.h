/* All else stays, and the answer is Huber's mean of it, or its plain mean.
 *
 * Huber's mean m solves sum clip(x - m, -k, k) = 0, where the knee k is a multiple of the median distance D from m.
 */

#define TINY 1e-300
/* The knee of the plain mean, beyond every node. */
#define NO_KNEE 1e30
/* No step of Newton's is longer than one over this times that of iterated clipping. */
#define LEAST_SLOPE 0.3
/* A quantile passes a node as the running count passes the node's own and this much more. So it crosses an empty stretch by
 * degrees. */
#define TRACE 0.4f

#define SUM(name) DOUBLES(b->sums[c][j][name] + at)
#define KEPT widened(b->kept[reading][c][j] + at)

/* The quantiles at 1/8 to 7/8. A half reaches from one of the first three to that four places on. */
enum { HALVES = 3, MEDIAN = 3, EIGHTHS = 7 };

/* Of what a reading keeps, with each node's count spread evenly over its width. No empty stretch outside the values has a say. */
static void find_eighths(const msf_bundle *b, int reading, msf_singles eighths[EIGHTHS]) {
    MSF_ALIGNED single_pack counts[MSF_HISTOGRAM_NODES];
    single_pack total = single_zero, below = single_zero, wanted[EIGHTHS], found[EIGHTHS];
    EACH_NODE(b->held, j) {
        counts[j] = single_zero;
        EACH_CLASS(b, c) counts[j] += SINGLES(b->kept[reading][c][j]) * narrowed(b->sums[c][j][MSF_COUNT]);
        total += counts[j];
    }
    for (int q = 0; q < EIGHTHS; q++) {
        wanted[q] = clip((float)(q + 1) / 8 * total + TRACE / 2, TRACE, total);
        found[q] = single_zero;
    }
    /* From the centre, so that the nodes which other slices need add exact zeros. */
    EACH_NODE(b->held, j) {
        const single_pack per_count = 1 / (counts[j] + TRACE);
        const float width = (float)b->nodes[j].width, passed = j < CENTRE;
        UNROLLED for (int q = 0; q < EIGHTHS; q++) found[q] += width * (share((wanted[q] - below) * per_count) - passed);
        below += counts[j];
    }
    for (int q = 0; q < EIGHTHS; q++) SINGLES(eighths[q]) = found[q] + (float)b->nodes[CENTRE].start;
}

/* The median distance from a place is the radius of the half that is centred there. That is read off between three halves. */
typedef struct {
    pack median, middles[HALVES], radius, slopes[HALVES - 1];
    pack growth;   /* the mean of those slopes: zero for symmetric values, and a half for exponential ones */
    pack sparsity; /* one over the sum of the densities at the ends of a half */
} halves;

INLINED halves halves_of(const msf_singles *all, int at) {
    halves found;
    pack eighths[EIGHTHS], radii[HALVES];
    for (int q = 0; q < EIGHTHS; q++) eighths[q] = widened(all[q] + at);
    found.median = eighths[MEDIAN];
    for (int h = 0; h < HALVES; h++) {
        found.middles[h] = (eighths[h + 4] + eighths[h]) / 2;
        radii[h] = (eighths[h + 4] - eighths[h]) / 2;
    }
    for (int h = 0; h < HALVES - 1; h++)
        found.slopes[h] = (radii[h + 1] - radii[h]) / most(found.middles[h + 1] - found.middles[h], TINY);
    const pack lower = eighths[2] - eighths[0], upper = eighths[6] - eighths[4];
    found.growth = (found.slopes[0] + found.slopes[1]) / 2;
    found.radius = radii[0];
    found.sparsity = 4 * lower * upper / most(lower + upper, TINY);
    return found;
}

static inline pack median_distance(const halves *known, pack place) {
    pack radius = known->radius;
    for (int h = 0; h < HALVES - 1; h++)
        radius += known->slopes[h] * (clip(place, known->middles[h], known->middles[h + 1]) - known->middles[h]);
    return radius;
}

/* Of what the plain reading keeps. */
typedef struct {
    pack count, mass, moment, squares, precision;
} totals;

INLINED totals totals_of(const msf_bundle *b, int at) {
    const int reading = MSF_PLAIN;
    totals kept = {zero};
    EACH_CLASS(b, c) {
        pack own = zero;
        EACH_NODE(b->held, j) {
            const pack chance = KEPT;
            own += chance * SUM(MSF_COUNT);
            kept.mass += chance * SUM(MSF_MASS);
            kept.moment += chance * SUM(MSF_MOMENT);
            kept.squares += chance * SUM(MSF_SQUARES);
        }
        kept.count += own;
        kept.precision += own * DOUBLES(b->precisions[c] + at);
    }
    kept.precision /= kept.count;
    return kept;
}

typedef struct {
    pack mean;
    /* Where the step began: the median distance, the knee, and the slopes of the pull by the place and by that distance. */
    pack distance, knee, by_place, by_distance;
} huber;

/* One of Newton's steps, with a knee of so many median distances. */
INLINED huber huber_step(const msf_bundle *b, int at, int reading, const totals *kept, const halves *known, pack from, pack multiple) {
    const pack least_knee = most(multiple * DOUBLES(b->step + at), b->rules->given_knee * DOUBLES(b->scale + at));
    const pack distance = median_distance(known, from * kept->precision), knee = most(multiple * distance, least_knee);
    pack pull = zero, slope = zero, lean = zero;
    EACH_CLASS(b, c) EACH_NODE(b->held, j) {
        const pack p = DOUBLES(b->precisions[c] + at), z = b->nodes[j].place - from * p, chance = KEPT;
        const pack inside = chance * share(0.5 + (knee - magnitude(z)) * b->nodes[j].per_width);
        const pack outside = (chance - inside) * SUM(MSF_COUNT) * p;
        pull += inside * (SUM(MSF_MOMENT) - from * SUM(MSF_MASS)) + outside * clip(z, -knee, knee);
        slope += inside * SUM(MSF_MASS);
        lean += outside * clip(z, -1, 1);
    }
    /* The median distance changes with the place, and takes the knee along as far as it is above the least. */
    const pack by_distance = multiple * lean * share(multiple * distance - least_knee);
    const pack by_place = most(slope - by_distance * known->growth * kept->precision, LEAST_SLOPE * kept->mass);
    return (huber){from + pull / by_place, distance, knee, by_place, by_distance};
}

/* The root mean square of the offsets from the median on the clean side. A long tail on the other hardly moves that. */
INLINED pack clean_deviation(const msf_bundle *b, int at, pack median) {
    const int reading = MSF_PLAIN;
    pack count = zero, squares = zero;
    EACH_CLASS(b, c) EACH_NODE(b->held, j) {
        const pack z = b->nodes[j].place - median * DOUBLES(b->precisions[c] + at);
        const pack weight = KEPT * SUM(MSF_COUNT) * share(0.5 - (double)b->side * z * b->nodes[j].per_width);
        count += weight;
        squares += weight * z * z;
    }
    return square_root(squares / most(count, TINY));
}

INLINED void find_centre(const msf_bundle *b, int at, msf_singles (*eighths)[EIGHTHS], msf_centres *out) {
    const msf_rules *rules = b->rules;
    const totals kept = totals_of(b, at);
    const pack target_knee = zero + (b->plain_mean ? NO_KNEE : rules->knee);
    const pack short_knee = rules->short_knee[0] + rules->short_knee[1] * square_root(DOUBLES(b->n + at));
    const pack multiple = b->plain_mean ? target_knee : least(short_knee, target_knee);

    /* The readings are compared after one step from their medians. Only the answer needs a second. */
    halves known[MSF_READINGS];
    pack first[MSF_READINGS];
    EACH_READING(r) {
        known[r] = halves_of(eighths[r], at);
        first[r] = huber_step(b, at, r, &kept, known + r, known[r].median / kept.precision, multiple).mean;
    }
    const int reading = MSF_PLAIN;
    const huber fit = huber_step(b, at, reading, &kept, known + reading, first[reading], multiple);
    EACH_READING(r) DOUBLES(out->mean[r] + at) = fit.mean + (first[r] - first[reading]);
    pack drift = zero;
    if (any_pd(multiple < target_knee)) drift = huber_step(b, at, reading, &kept, known + reading, fit.mean, target_knee).mean - fit.mean;
    DOUBLES(out->drift + at) = pick(multiple < target_knee, drift, 0);

    /* A value's influence is its own pull, and that through the median distance. */
    const pack through_distance = fit.by_distance * known[reading].sparsity / kept.count;
    const pack tail_start = rules->long_tail[0] * fit.distance;
    pack variance = zero, tail = zero, fourth = zero;
    EACH_CLASS(b, c) EACH_NODE(b->held, j) {
        const pack p = DOUBLES(b->precisions[c] + at), z = b->nodes[j].place - fit.mean * p, weight = KEPT * SUM(MSF_COUNT);
        const pack further = clip((magnitude(z) - fit.distance) * b->nodes[j].per_width, -0.5, 0.5);
        const pack influence = p * clip(z, -fit.knee, fit.knee) + through_distance * further;
        variance += weight * influence * influence;
        tail += weight * (z - clip(z, -tail_start, tail_start));
        fourth += weight * (z * z) * (z * z);
    }
    const pack spare = most(kept.count - 1, 0.25), own = most(kept.squares - kept.moment * kept.moment / kept.mass, 0) / spare;
    DOUBLES(out->variance + at) = variance * kept.count / (spare * fit.by_place * fit.by_place);
    DOUBLES(out->knee + at) = fit.knee;
    DOUBLES(out->stiffness + at) = fit.by_place;
    DOUBLES(out->skew + at) = known[reading].growth;
    DOUBLES(out->count + at) = kept.count;
    DOUBLES(out->mass + at) = kept.mass;
    DOUBLES(out->deviation + at) = square_root(own);
    if (b->side) DOUBLES(out->clean_deviation + at) = clean_deviation(b, at, known[reading].median / kept.precision);
    DOUBLES(out->kurtosis + at) = fourth / kept.count / most(own * own, TINY);
    DOUBLES(out->tail_pull + at) = tail / (kept.count * fit.distance);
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

/* Quantiles as in find_eighths. Each side is counted from its own end, where a few values are not lost in rounding. */
static void find_tails(const msf_bundle *b, msf_centres *out) {
    MSF_ALIGNED single_pack counts[MSF_HISTOGRAM_NODES];
    single_pack total = single_zero, precision = single_zero, wanted[MSF_KNOTS];
    EACH_NODE(b->held, j) {
        counts[j] = single_zero;
        EACH_CLASS(b, c) {
            const single_pack own = SINGLES(b->kept[MSF_PLAIN][c][j]) * narrowed(b->sums[c][j][MSF_COUNT]);
            counts[j] += own;
            precision += own * narrowed(b->precisions[c]);
        }
        total += counts[j];
    }
    const single_pack mean = narrowed(out->mean[MSF_PLAIN]) * precision / total;
    const single_pack ratio = square_root(square_root(least(MSF_LAST_KNOT * 4 / total, 1)));
    wanted[0] = total / 4;
    for (int q = 1; q < MSF_KNOTS; q++) wanted[q] = wanted[q - 1] * ratio;
    for (int side = -1; side <= 1; side += 2) {
        single_pack beyond = single_zero, own_side = single_zero, found[MSF_KNOTS] = {single_zero};
        for (int k = 0; k <= b->held.last - b->held.first; k++) {
            const int j = side > 0 ? b->held.last - k : b->held.first + k;
            const single_pack per_count = 1 / (counts[j] + TRACE), start = TRACE / 2 - beyond;
            const float width = (float)b->nodes[j].width, passed = side * (j - CENTRE) > 0;
            UNROLLED for (int q = 0; q < MSF_KNOTS; q++) found[q] += width * (passed - share((wanted[q] + start) * per_count));
            beyond += counts[j];
            own_side += passed * counts[j];
        }
        const single_pack origin = (float)b->nodes[CENTRE].width / 2 - (float)side * mean;
        for (int q = 0; q < MSF_KNOTS; q++) SINGLES(out->knots[side > 0][q]) = found[q] + origin;
        SINGLES(out->side_count[side > 0]) = own_side;
    }
}

static void find_centres(const msf_bundle *b, msf_centres *out) {
    MSF_ALIGNED msf_singles eighths[MSF_READINGS][EIGHTHS];
    for (int r = 0; r < MSF_READINGS; r++) find_eighths(b, r, eighths[r]);
    for (int at = 0; at < b->size; at += WIDTH) find_centre(b, at, eighths, out);
    find_edges(b, out);
    find_tails(b, out);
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
