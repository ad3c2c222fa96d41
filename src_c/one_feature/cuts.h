/* What lies beyond a gap or a valley goes, whatever its shape. Each side is walked outwards from the majority.
 *
 * Densities are compared by their roots, since the root of a count has a standard error of one half.
 */

/* No threshold is exact, so the outer readings take a share in between towards none or all. */
static inline single_pack as_read(single_pack cut, int reading) { return cut + (float)(reading - MSF_PLAIN) * least(cut, 1 - cut); }

/* Turns the slices' histograms into the bundle's lanes, and describes each class. */
static void interleave(msf_bundle *b) {
    const int per_square = WIDTH > MSF_SUMS ? WIDTH / MSF_SUMS : 1, first = b->occupied.first / per_square * per_square;
    EACH_CLASS(b, c) for (int at = 0; at < SINGLE_WIDTH; at += WIDTH) {
        msf_doubles *sums = (msf_doubles *)b->sums[c];
        for (int i = first * MSF_SUMS; i < (b->occupied.last + 1) * MSF_SUMS; i += WIDTH) {
            pack square[WIDTH];
            for (int l = 0; l < WIDTH; l++) square[l] = DOUBLES(b->histograms[at + l] + c * CLASS_SIZE + i);
            transpose(square);
            for (int l = 0; l < WIDTH; l++) DOUBLES(sums[i + l] + at) = square[l];
        }
        pack count = zero, mass = zero;
        EACH_NODE(b->occupied, j) {
            count += DOUBLES(b->sums[c][j][MSF_COUNT] + at);
            mass += DOUBLES(b->sums[c][j][MSF_MASS] + at);
        }
        DOUBLES(b->precisions[c] + at) = pick(count > 0, square_root(mass / count), 1);
        DOUBLES(b->shares[c] + at) = count / DOUBLES(b->n + at);
    }
}

/* Sets the node at which nothing more is kept, and the last one before it that has values. The outermost node of all,
 * which holds whatever is further, is never kept. */
static void walk(msf_bundle *b, int side, int *last_within, int *last_held) {
    const msf_rules own = *b->rules, *rules = &own; /* a copy, which no store can change */
    const float growth = rules->gap_growth[b->plain_mean], valley_noise = rules->valley_noise[b->plain_mean];
    const msf_range classes = b->classes;
    const msf_node *nodes = b->nodes + CENTRE; /* by their distance from the centre, as are the counts */
    const int outermost = side > 0 ? b->occupied.last - CENTRE : CENTRE - b->occupied.first;
    MSF_ALIGNED single_pack counts[CENTRE + 3], beyond[CENTRE + 3];
    single_pack sum = single_zero;
    counts[outermost + 1] = beyond[outermost + 1] = single_zero;
    for (int k = outermost; k >= 0; k--) {
        counts[k] = single_zero;
        EACH_NODE(classes, c) counts[k] += narrowed(b->sums[c][CENTRE + side * k][MSF_COUNT]);
        beyond[k] = sum += counts[k];
    }

    const single_pack n = narrowed(b->n), root_n = square_root(n), per_root_n = 1 / root_n;
    const single_pack spread = narrowed(b->spread), reach = narrowed(b->reach);
    const single_pack noisier = 1 + rules->reading_offset * rules->spread_noise * per_root_n;
    const single_pack stretch[MSF_READINGS] = {1 / noisier, single_zero + 1, noisier};
    single_pack empty = single_zero, hidden = single_zero, held = single_zero, thinnest = single_zero + INFINITY;
    single_pack cut[MSF_READINGS], bottom[MSF_READINGS];
    EACH_READING(r) cut[r] = single_zero, bottom[r] = thinnest;
    int k = 0;
    do {
        if (++k > outermost) counts[k] = beyond[k] = single_zero;
        const float place = (float)nodes[k].place, width = (float)nodes[k].width;
        const single_pack outside = share(place - reach); /* no cut may divide the shortest half */
        empty = empty * share(1 - counts[k - 1]) + outside * width / (spread + growth * place);
        EACH_READING(r) cut[r] = most(cut[r], ramp(empty * stretch[r], rules->gap));
        hidden = most(hidden, ramp(empty, rules->gap));
        if (k == CENTRE) {
            hidden = single_zero + 1;
            EACH_READING(r) cut[r] = hidden;
        } else if (k <= outermost) {
            /* Weights of 1, 2 and 1 count as two thirds of their sum. */
            const float per_width = 1 / (float)(nodes[k - 1].width + 2 * nodes[k].width + nodes[k + 1].width);
            const float noise = sqrtf(per_width * 3 / 8);
            const single_pack density = (counts[k - 1] + 2 * counts[k] + counts[k + 1]) * per_width;
            thinnest = least(thinnest, density + (1 - outside) * n);
            /* Below its noise the root is made linear, or the least share of a value would move it. */
            const single_pack root = density / square_root(density + noise * noise) + (1 - outside) * root_n;
            const single_pack bareness = ramp(beyond[k] * (per_root_n * per_root_n), rules->bare_majority);
            single_pack group = single_zero;
            const int end = k + rules->group_nodes <= CENTRE ? k + rules->group_nodes : CENTRE + 1;
            for (int i = k; i < end && i <= outermost; i++) group += counts[i];
            /* Densities count per unit that grows outwards, so the start of a long flat floor is a valley too. */
            const single_pack unit = spread + rules->floor_growth * place, root_unit = square_root(unit);
            const single_pack per_group = square_root((float)(nodes[end].start - nodes[k].start) / (group * unit));
            EACH_READING(r) {
                const single_pack lower = least(bottom[r], root_unit * (root + (valley_noise + rules->reading_offset * (float)(MSF_PLAIN - r)) * noise));
                const single_pack depth = lower * per_group + rules->bare_valley * per_root_n * bareness * bareness;
                const single_pack valley = pick(group > 0, ramp(depth, rules->valley), 0);
                bottom[r] = pick(group > 0, lower, bottom[r]);
                cut[r] = most(cut[r], valley);
                if (r == MSF_PLAIN) hidden = most(hidden, valley * ramp(thinnest * spread * per_root_n, rules->thin_valley));
            }
            held = pick((counts[k] > 0) & (least(hidden, cut[MSF_LENIENT]) < 1), single_zero + (float)k, held);
        }
        SINGLES(b->seen[CENTRE + side * k]) = 1 - hidden;
        EACH_NODE(classes, c) EACH_READING(r) SINGLES(b->kept[r][c][CENTRE + side * k]) = 1 - as_read(cut[r], r);
    } while (any_ps((hidden < 1) | ((cut[MSF_LENIENT] < 1) & (beyond[k] > 0))));
    *last_within = CENTRE + side * k;

    float furthest = 0;
    for (int l = 0; l < SINGLE_WIDTH; l++) furthest = ((float *)&held)[l] > furthest ? ((float *)&held)[l] : furthest;
    *last_held = CENTRE + side * (int)furthest;
}

static void find_cuts(msf_bundle *b) {
    interleave(b);
    SINGLES(b->seen[CENTRE]) = single_zero + 1;
    EACH_READING(r) EACH_CLASS(b, c) SINGLES(b->kept[r][c][CENTRE]) = single_zero + 1;
    walk(b, -1, &b->within.first, &b->held.first);
    walk(b, 1, &b->within.last, &b->held.last);
}
