/* The most likely parameters of an explanation, by Levenberg and Marquardt's method, and its posterior. */

/* These shape the path to the optimum, not the optimum. */
#define FIRST_DAMPING 1e-3f
#define LEAST_FAILED_DAMPING 1e-2f
#define MOST_DAMPING 1e3f
#define EASING 0.2f
#define STIFFENING 8.0f
#define LONGEST_SKEW_STEP 0.3f
/* No pivot is less than the first, or than the second share of its diagonal entry, which is what rounding leaves. */
#define RIDGE 1e-9f
#define RELATIVE_RIDGE 1e-6f

static inline int is_location(int i) { return i == MSF_LOCATION || (i >= MSF_FIRST_PART && (i - MSF_FIRST_PART) % 3 == MSF_LOCATION); }

/* Solves (I + damping diag(I)) out = right for the information I, with the `held` unknowns at zero. Returns right . out. */
static single_pack solve(const evaluation *at, int n, const single_lanes *held, single_pack damping, const single_pack *right,
                         single_pack *out) {
    MSF_ALIGNED single_pack rows[MSF_MOST_FREE][MSF_MOST_FREE], inverses[MSF_MOST_FREE];
    single_pack gain = single_zero;
    for (int a = 0; a < n; a++) {
        for (int c = 0; c <= a; c++) rows[a][c] = at->information[a][c];
        out[a] = right[a];
    }
    for (int a = n - 1; a >= 0; a--) {
        const single_pack diagonal = at->information[a][a], ridge = RIDGE + RELATIVE_RIDGE * diagonal;
        inverses[a] = pick(held[a], single_zero, 1 / most(rows[a][a] + damping * diagonal + ridge, ridge));
        gain += out[a] * inverses[a] * out[a];
        for (int c = 0; c < a; c++) {
            const single_pack factor = rows[a][c] * inverses[a];
            for (int d = 0; d <= c; d++) rows[c][d] -= factor * rows[a][d];
            out[c] -= factor * out[a];
        }
    }
    for (int a = 0; a < n; a++) {
        out[a] *= inverses[a];
        for (int c = a + 1; c < n; c++) out[c] -= rows[c][a] * out[a];
    }
    return gain;
}

/* No curve moves by more than its own width. With a stated side, a part stays on it by its own extra width. */
static void take_step(const msf_bundle *b, const msf_curves *form, const single_pack *from, const single_pack *step, single_pack *to) {
    single_pack length = single_zero + 1;
    for (int a = 0; a < form->size; a++) {
        const int i = form->free[a];
        single_pack unit = single_zero + (i == MSF_SKEW ? LONGEST_SKEW_STEP : 1);
        if (is_location(i)) unit = width_of(from, i - MSF_LOCATION);
        length = most(magnitude(step[a]) / unit, length);
    }
    memcpy(to, from, MSF_PARAMETERS * sizeof *to);
    for (int a = 0; a < form->size; a++) {
        const int i = form->free[a];
        to[i] = clip(from[i] + step[a] / length, SINGLES(form->low[i]), SINGLES(form->high[i]));
    }
    for (int k = 0; b->side && k < form->parts; k++) {
        const single_pack extra = square_root(single_exp(2 * to[PART(k) + MSF_WIDTH]) - 1);
        const single_pack shift = (float)b->side * (to[PART(k) + MSF_LOCATION] - to[MSF_LOCATION]);
        const single_pack nearest = width_of(to, 0) * extra;
        to[PART(k) + MSF_LOCATION] = to[MSF_LOCATION] + (float)b->side * most(shift, nearest);
    }
}

static void parameters_of(const msf_curves *form, single_pack *theta) {
    for (int i = 0; i < MSF_PARAMETERS; i++) theta[i] = SINGLES(form->theta[i]);
}

static void fit_curves(const msf_bundle *b, msf_bins *bins, msf_curves *form) {
    single_pack theta[MSF_PARAMETERS], trial[MSF_PARAMETERS], step[MSF_MOST_FREE], damping = single_zero + FIRST_DAMPING;
    single_lanes held[MSF_MOST_FREE], moving = SINGLES(form->steps) > 0;
    evaluation best, next;
    const single_pack *gradient = best.information[form->size];
    parameters_of(form, theta);
    evaluate(b, bins, form, theta, form->parts, &best);
    for (float taken = 0;; taken++) {
        for (int a = 0; a < form->size; a++) {
            const int i = form->free[a];
            held[a] = ((theta[i] <= SINGLES(form->low[i])) & (gradient[a] <= 0)) | ((theta[i] >= SINGLES(form->high[i])) & (gradient[a] >= 0));
        }
        moving &= (SINGLES(form->steps) > taken) & (damping <= MOST_DAMPING);
        moving &= solve(&best, form->size, held, damping, gradient, step) > b->rules->least_gain;
        if (!any_ps(moving)) break;
        take_step(b, form, theta, step, trial);
        evaluate(b, bins, form, trial, form->parts, &next);

        const single_lanes better = moving & (next.deviance < best.deviance);
#define ACCEPT(field) best.field = pick(better, next.field, best.field)
        ACCEPT(deviance), ACCEPT(degrees), ACCEPT(inliers), ACCEPT(total);
        for (int a = 0; a <= form->size; a++)
            for (int c = 0; c <= a && c < form->size; c++) ACCEPT(information[a][c]);
#undef ACCEPT
        for (int i = 0; i < MSF_PARAMETERS; i++) theta[i] = pick(better, trial[i], theta[i]);
        damping = pick(better, most(damping * EASING, RIDGE), most(damping * STIFFENING, LEAST_FAILED_DAMPING));
    }
    for (int i = 0; i < MSF_PARAMETERS; i++) SINGLES(form->theta[i]) = theta[i];
    SINGLES(form->deviance) = best.deviance;
    SINGLES(form->degrees) = best.degrees;
    SINGLES(form->shifted_share) = 1 - best.inliers / best.total;
}

static void find_excess(const msf_bundle *b, msf_bins *bins, const msf_curves *form, msf_excess sides[2]) {
    single_pack theta[MSF_PARAMETERS], sums[2][MSF_CUBES + 1] = {{single_zero}};
    evaluation unused;
    parameters_of(form, theta);
    evaluate(b, bins, form, theta, 0, &unused);
    const single_pack per_width = 1 / width_of(theta, 0);
    for (int i = 0; i < bins->size; i++) {
        msf_bin *bin = bins->bins + i;
        const float t = bins->centroids[i];
        const single_pack p = SINGLES(bin->precision);
        const single_pack excess = most(SINGLES(bin->observed) - SINGLES(bin->expected), 0) * ramp(fabsf(t) * per_width, b->rules->first_excess);
        single_pack *own = sums[t > 0];
        own[MSF_COUNT] += SINGLES(bin->inliers) = excess;
        own[MSF_MASS] += excess * p * p;
        own[MSF_MOMENT] += excess * p * t;
        own[MSF_SQUARES] += excess * t * t;
    }
    single_pack means[2];
    for (int k = 0; k < 2; k++) means[k] = sums[k][MSF_MOMENT] / most(sums[k][MSF_MASS], LEAST_COUNT);
    for (int i = 0; i < bins->size; i++) {
        const int k = bins->centroids[i] > 0;
        const single_pack offset = clip(bins->centroids[i] - means[k] * SINGLES(bins->bins[i].precision), -FARTHEST_Z, FARTHEST_Z);
        sums[k][MSF_CUBES] += SINGLES(bins->bins[i].inliers) * offset * offset * offset;
    }
    for (int k = 0; k < 2; k++)
        for (int l = 0; l <= MSF_CUBES; l++) SINGLES(sides[k][l]) = sums[k][l];
}

/* A value takes its chance from two nodes, which lets shifted values leak in. That is a diffusion of the chance c under
 * the density f by the blur b, so one step back, c - b (f c')' / f, leaves the inliers' mean unbiased. */
static void find_chances(msf_bins *bins, float *counts) {
    single_pack inflow = single_zero, count = single_zero;
    for (msf_bin *bin = bins->bins; bin < bins->bins + bins->size; bin++)
        SINGLES(bin->inliers) = share(SINGLES(bin->inliers) / SINGLES(bin->expected));
    for (int i = 0; i < bins->size; i++) {
        msf_bin *bin = bins->bins + i;
        const single_pack expected = SINGLES(bin->expected), chance = SINGLES(bin->inliers);
        single_pack outflow = single_zero;
        if (i + 1 < bins->size && bins->nodes[i + 1] > bins->nodes[i]) {
            const float length = (float)(bins->nodes[i + 1]->place - bins->nodes[i]->place);
            const single_pack between = square_root(expected * SINGLES(bin->blur) * SINGLES(bin[1].expected) * SINGLES(bin[1].blur));
            outflow = between * (SINGLES(bin[1].inliers) - chance) * (1 / (length * length));
        }
        SINGLES(bin->inliers) = share(chance + (inflow - outflow) / expected);
        count += SINGLES(bin->inliers) * SINGLES(bin->observed);
        inflow = outflow;
    }
    SINGLES(counts) = count;
}

static void find_posterior(const msf_bundle *b, msf_bins *bins, const msf_curves *form, msf_posterior *out) {
    MSF_ALIGNED single_pack theta[MSF_PARAMETERS], gradient[MSF_MOST_FREE], solution[MSF_MOST_FREE], slopes[MSF_PARAMETERS][CHUNK];
    single_pack mass = single_zero, moment = single_zero, known = single_zero, sure = single_zero;
    single_lanes held[MSF_MOST_FREE];
    evaluation whole;
    parameters_of(form, theta);
    evaluate(b, bins, form, theta, form->parts, &whole);
    for (int i = 0; i < bins->size; i++) {
        const single_pack p = SINGLES(bins->bins[i].precision), weight = SINGLES(bins->bins[i].inliers) * p;
        mass += weight * p;
        moment += weight * bins->centroids[i];
        sure += SINGLES(bins->bins[i].inliers) * share(SINGLES(bins->bins[i].inliers) / SINGLES(bins->bins[i].expected));
    }
    SINGLES(out->overlap) = 1 - sure / whole.inliers;
    find_chances(bins, out->inliers);

    /* The delta method, for the mean of the inliers' curve. */
    const shape s = shape_of(theta[MSF_SKEW], theta[MSF_TAIL]);
    const curve inliers = curve_of(b, theta, 0);
    const single_pack per_mass = 1 / mass, mean = moment * per_mass;
    for (int a = 0; a < form->size; a++) {
        const int i = form->free[a], is_extra_width = i >= MSF_FIRST_PART && (i - MSF_FIRST_PART) % 3 == MSF_WIDTH;
        gradient[a] = single_zero;
        held[a] = SINGLES(form->low[i]) == SINGLES(form->high[i]);
        if (is_extra_width) held[a] = theta[i] == 0;
    }
    for (int start = 0; start < bins->size; start += CHUNK) {
        const int size = bins->size - start < CHUNK ? bins->size - start : CHUNK;
        find_slopes(bins, start, size, form, 0, &inliers, &s, slopes);
        for (int i = 0; i < size; i++) {
            const single_pack p = SINGLES(bins->bins[start + i].precision);
            const single_pack lever = p * (bins->centroids[start + i] - mean * p) * per_mass;
            known += slopes[MSF_HEIGHT][i] * lever * lever;
            for (int a = 0; a < form->size && form->free[a] < (form->shaped_noise ? MSF_FIRST_PART : MSF_SKEW); a++)
                gradient[a] += slopes[form->free[a]][i] * lever;
        }
    }
    SINGLES(out->variance) = most(solve(&whole, form->size, held, single_zero, gradient, solution) - known, 0);
}

static void add_to_targets(msf_bins *bins, const float *weights) {
    for (msf_bin *bin = bins->bins; bin < bins->bins + bins->size; bin++) SINGLES(bin->target) += SINGLES(weights) * SINGLES(bin->inliers);
}

static void move_to_targets(msf_bundle *b, msf_bins *bins, const float *total, const msf_singles *strengths) {
    msf_bin *bin = bins->bins;
    EACH_CLASS(b, c) EACH_NODE(b->within, j) {
        const single_pack target = SINGLES(bin->target) * SINGLES(b->seen[j]);
        EACH_READING(r) SINGLES(b->kept[r][c][j]) += SINGLES(strengths[r]) * (target - SINGLES(total) * SINGLES(b->kept[r][c][j]));
        SINGLES(bin++->target) = single_zero;
    }
}
