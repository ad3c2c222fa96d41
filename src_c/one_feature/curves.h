/* The counts that an explanation expects in the bins, their deviance, and the information in them.
 *
 * A curve is exp(height - ((1 + y^2 / 2)^tail - 1) / tail) / width, for y = log(1 + skew z) / skew and z = (t - location)
 * / width. Its height is free, so it needs no normalising constant, and a cut needs only a lower exposure.
 */

/* Bins at a time, whose slopes stay in the first cache. */
#define CHUNK 24
/* These keep every product of two slopes a normal number in single precision. */
#define LEAST_LOG_COUNT -25.0f
#define LEAST_COUNT 1e-10f
#define MOST_LOG_POWER 12.0f
#define MOST_PRECISION 1e8f
#define FARTHEST_Z 1e6f
/* The curve ends where 1 + skew z falls to this. */
#define CURVE_END 1e-6f
/* A skew nearer to zero than this is raised to it, where y is z to a few parts in 10^5. */
#define LEAST_SKEW 1e-5f
/* A bin that expects this count adds half as much to the deviance as a full one does. */
#define HALF_FULL 0.1f

#define PART(index) (MSF_FIRST_PART + 3 * (index))

typedef struct {
    single_pack skew, per_skew, tail, per_tail;
} shape;

typedef struct {
    single_pack height, location, variance, smear;
} curve;

/* For a chunk of standardised places z: minus the log of the curve, its derivative by z, and those of the curve's log by the
 * skew and the tail's log. */
typedef struct {
    MSF_ALIGNED single_pack z[CHUNK], loss[CHUNK], score[CHUNK], by_skew[CHUNK], by_tail[CHUNK];
} profile;

typedef struct {
    MSF_ALIGNED single_pack deviance, degrees, inliers, total;
    /* The lower triangle, and then the gradient as a further row. */
    single_pack information[MSF_MOST_FREE + 1][MSF_MOST_FREE];
} evaluation;

static void gather_bins(const msf_bundle *b, msf_bins *out) {
    const single_pack step = narrowed(b->step), scatter = b->rules->scatter / narrowed(b->spread);
    out->size = 0;
    EACH_CLASS(b, c) EACH_NODE(b->within, j) {
        msf_bin *bin = out->bins + out->size;
        const single_pack seen = SINGLES(b->seen[j]), exposed = seen * narrowed(b->shares[c]);
        out->nodes[out->size] = b->nodes + j;
        out->centroids[out->size] = (float)b->nodes[j].centroid;
        out->blur_changes[out->size++] = j == b->within.first || b->nodes[j].blur != b->nodes[j - 1].blur;
        SINGLES(bin->exposure) = exposed * (float)b->nodes[j].width;
        SINGLES(bin->observed) = single_zero;
        if (b->held.first <= j && j <= b->held.last) SINGLES(bin->observed) = seen * narrowed(b->sums[c][j][MSF_COUNT]);
        SINGLES(bin->scatter) = exposed * scatter;
        SINGLES(bin->blur) = most((float)b->nodes[j].blur - step * step / 6, 0); /* a value on a node is not blurred */
        SINGLES(bin->precision) = clip(narrowed(b->precisions[c]), 1 / MOST_PRECISION, MOST_PRECISION);
        SINGLES(bin->target) = single_zero;
    }
}

static inline shape shape_of(single_pack skew, single_pack log_tail) {
    const single_pack raised = pick(magnitude(skew) >= LEAST_SKEW, skew, LEAST_SKEW), tail = single_exp(log_tail);
    return (shape){raised, 1 / raised, tail, 1 / tail};
}

/* A loop for each log and exp, since the CPU can overlap only short chains of operations. */
static void find_profile(const shape *s, int size, profile *f) {
    MSF_ALIGNED single_pack y[CHUNK], log_base[CHUNK], power[CHUNK];
    for (int i = 0; i < size; i++) {
        const single_pack w = most(s->skew * f->z[i], CURVE_END - 1), u = 1 + w;
        y[i] = (single_log(u) + (w - (u - 1)) * most(2 - u, 0)) * s->per_skew; /* with what the rounding of u has lost */
    }
    for (int i = 0; i < size; i++) log_base[i] = single_log(1 + 0.5f * y[i] * y[i]);
    for (int i = 0; i < size; i++) power[i] = single_exp(least(s->tail * log_base[i], MOST_LOG_POWER));
    for (int i = 0; i < size; i++) {
        const single_pack u = most(1 + s->skew * f->z[i], CURVE_END), loss = (power[i] - 1) * s->per_tail;
        f->loss[i] = pick(u > CURVE_END, loss, MOST_SINGLE);
        f->score[i] = y[i] * power[i] / ((1 + 0.5f * y[i] * y[i]) * u);
        f->by_skew[i] = f->score[i] * (y[i] * u - f->z[i]) * s->per_skew;
        f->by_tail[i] = loss - power[i] * log_base[i];
    }
}

static void shape_losses(const float *places, ptrdiff_t n, double skew, double tail, float *out) {
    const shape s = shape_of(single_zero + (float)skew, single_zero + (float)log(tail));
    profile f;
    for (ptrdiff_t i = 0; i < n; i += SINGLE_WIDTH) {
        f.z[0] = SINGLES(places + i);
        find_profile(&s, 1, &f);
        SINGLES(out + i) = f.loss[0];
    }
}

static inline single_pack width_of(const single_pack *theta, int at) {
    return single_exp(theta[MSF_WIDTH] + (float)(at > 0) * theta[at + MSF_WIDTH]);
}

static inline curve curve_of(const msf_bundle *b, const single_pack *theta, int at) {
    const single_pack width = width_of(theta, at), location = theta[at + MSF_LOCATION];
    return (curve){theta[at + MSF_HEIGHT], location, width * width, SINGLES(b->smear) * location};
}

/* Sets the slopes of the curve's counts by its own parameters, and adds to those by the shared ones.
 * The slope by the height is the count itself. Without a shape, the curve is Gaussian. */
INLINED void add_curve(const msf_bins *all, int start, int size, curve c, const shape *s, int at, single_pack (*slopes)[CHUNK]) {
    MSF_ALIGNED single_pack inverses[CHUNK];
    single_pack inverse = single_zero, *values = slopes[at + MSF_HEIGHT];
    const msf_bin *bins = all->bins + start;
    profile f;
    for (int i = 0; i < size; i++) {
        /* A class's precisions differ, which smears a curve as far as it is from zero. */
        const single_pack p = SINGLES(bins[i].precision), centre = c.location * p;
        if (i == 0 || all->blur_changes[start + i]) inverse = 1 / square_root(c.variance + SINGLES(bins[i].blur) + c.smear * p * centre);
        inverses[i] = inverse;
        f.z[i] = clip((all->centroids[start + i] - centre) * inverse, -FARTHEST_Z, FARTHEST_Z);
        if (!s) f.loss[i] = 0.5f * f.z[i] * f.z[i];
    }
    if (s) find_profile(s, size, &f);
    for (int i = 0; i < size; i++) {
        const single_pack exponent = c.height - f.loss[i];
        values[i] = pick(exponent > LEAST_LOG_COUNT, SINGLES(bins[i].exposure) * inverses[i], 0) * single_exp(most(exponent, LEAST_LOG_COUNT));
    }
    for (int i = 0; i < size; i++) {
        const single_pack score = (s ? f.score : f.z)[i], p = SINGLES(bins[i].precision), thinned = values[i] * inverses[i];
        const single_pack stretch = thinned * inverses[i] * (score * f.z[i] - 1);
        slopes[at + MSF_LOCATION][i] = p * (thinned * score + stretch * c.smear * p);
        slopes[at + MSF_WIDTH][i] = stretch * c.variance;
        if (at) slopes[MSF_WIDTH][i] += stretch * c.variance;
        if (s) slopes[MSF_SKEW][i] += values[i] * f.by_skew[i], slopes[MSF_TAIL][i] += values[i] * f.by_tail[i];
    }
}

/* For the inliers and so many parts, in one chunk. */
static void find_slopes(const msf_bins *all, int start, int size, const msf_curves *form, int parts, const curve *curves,
                        const shape *s, single_pack (*slopes)[CHUNK]) {
    if (form->shaped_noise || form->shaped_parts)
        for (int i = 0; i < size; i++) slopes[MSF_SKEW][i] = slopes[MSF_TAIL][i] = single_zero;
    for (int k = 0; k <= parts; k++) {
        if (k ? form->shaped_parts : form->shaped_noise)
            add_curve(all, start, size, curves[k], s, k ? PART(k - 1) : 0, slopes);
        else
            add_curve(all, start, size, curves[k], NULL, k ? PART(k - 1) : 0, slopes);
    }
}

INLINED void add_information(int order, const int *free, single_pack (*slopes)[CHUNK], const single_pack *curvatures,
                             const single_pack *residuals, int size, evaluation *out) {
    single_pack sums[MSF_MOST_FREE + 1][MSF_MOST_FREE];
    const single_pack *rows[MSF_MOST_FREE];
    UNROLLED for (int a = 0; a < order; a++) rows[a] = slopes[free[a]];
    UNROLLED for (int a = 0; a <= order; a++) UNROLLED for (int c = 0; c < order; c++) if (c <= a) sums[a][c] = out->information[a][c];
    for (int i = 0; i < size; i++) UNROLLED for (int a = 0; a <= order; a++) {
        single_pack factor = residuals[i];
        if (a < order) factor = rows[a][i] * curvatures[i];
        UNROLLED for (int c = 0; c < order; c++) if (c <= a) sums[a][c] += factor * rows[c][i];
    }
    UNROLLED for (int a = 0; a <= order; a++) UNROLLED for (int c = 0; c < order; c++) if (c <= a) out->information[a][c] = sums[a][c];
}

static void evaluate(const msf_bundle *b, msf_bins *all, const msf_curves *form, const single_pack *theta, int parts, evaluation *out) {
    const shape s = shape_of(theta[MSF_SKEW], theta[MSF_TAIL]);
    curve curves[1 + MSF_MOST_PARTS];
    MSF_ALIGNED single_pack slopes[MSF_PARAMETERS][CHUNK], curvatures[CHUNK], ratios[CHUNK], residuals[CHUNK];
    single_pack deviance = single_zero, degrees = single_zero, inliers = single_zero, total = single_zero;
    for (int k = 0; k <= parts; k++) curves[k] = curve_of(b, theta, k ? PART(k - 1) : 0);
    for (int a = 0; a <= form->size; a++)
        for (int c = 0; c <= a && c < form->size; c++) out->information[a][c] = single_zero;
    for (int start = 0; start < all->size; start += CHUNK) {
        const int size = all->size - start < CHUNK ? all->size - start : CHUNK;
        find_slopes(all, start, size, form, parts, curves, &s, slopes);
        for (int i = 0; i < size; i++) {
            msf_bin *bin = all->bins + start + i;
            single_pack expected = SINGLES(bin->scatter) + slopes[MSF_HEIGHT][i];
            for (int k = 0; k < parts; k++) expected += slopes[PART(k) + MSF_HEIGHT][i];
            const single_pack inverse = 1 / most(expected, LEAST_COUNT), ratio = SINGLES(bin->observed) * inverse;
            degrees += expected / (expected + HALF_FULL);
            inliers += SINGLES(bin->inliers) = slopes[MSF_HEIGHT][i];
            total += SINGLES(bin->expected) = expected;
            /* Fisher's curvature, unless the count is so high that this would understate it. */
            curvatures[i] = inverse * most(0.5f * ratio, 1);
            residuals[i] = ratio - 1;
            ratios[i] = ratio;
        }
        for (int i = 0; i < size; i++) {
            /* Written in the ratio alone, so that its rounding cancels however large the count. */
            const single_pack expected = SINGLES(all->bins[start + i].expected);
            const single_pack mean = pick(ratios[i] > 0, most(expected, LEAST_COUNT), expected);
            deviance += mean * (ratios[i] * single_log(most(ratios[i], LEAST_COUNT)) - residuals[i]);
        }
        /* With a constant order, the sums stay in registers. */
#define ORDER(order) case order: add_information(order, form->free, slopes, curvatures, residuals, size, out); break
        switch (form->size) { ORDER(3); ORDER(4); ORDER(5); ORDER(6); ORDER(7); ORDER(8); ORDER(9); }
#undef ORDER
    }
    out->deviance = 2 * deviance;
    out->degrees = degrees;
    out->inliers = inliers;
    out->total = total;
}
