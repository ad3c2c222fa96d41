"""From what is kept to the answer, and the whole fit."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from meanshift_fast._model.settings import one_feature as rules

from .copies import contest, departure, explanations
from .curves import bins_of
from .cuts import cuts
from .layout import (
    PLACES,
    SIDE,
    STARTS,
    WIDTHS,
    distance_from_pile,
    grid_with_errors,
    histogram,
    is_last_digit,
    sample_indices,
)

TRACE = 0.4


def _eighths(counts):
    wanted = np.clip(np.arange(1, 8) / 8 * counts.sum() + TRACE / 2, TRACE, counts.sum())
    passed = np.clip((wanted[:, None] - (counts.cumsum() - counts)) / (counts + TRACE), 0, 1)
    return STARTS[0] + passed @ WIDTHS


def _knots(counts, mean):
    """Below and above: the distances of the places with so many values beyond them."""
    wanted = np.geomspace(counts.sum() / 4, min(counts.sum() / 4, 1.5), 5) + TRACE / 2

    def inwards(counts, widths):
        return np.clip((wanted[:, None] - (counts.cumsum() - counts)) / (counts + TRACE), 0, 1) @ widths

    below = STARTS[0] + inwards(counts, WIDTHS)
    above = STARTS[-1] + WIDTHS[-1] - inwards(counts[::-1], WIDTHS[::-1])
    return np.array([mean - below, above - mean])


def _clean_deviation(counts, offsets, side):
    weights = counts * np.clip(0.5 - side * offsets / WIDTHS, 0, 1)
    return (np.sum(weights * offsets**2) / weights.sum()) ** 0.5


def centre(sums, kept, plain, grid, n, stated):
    """By one reading. ``plain`` is what the plain one keeps."""
    p = sums.precisions
    counts = kept * sums.count
    count = counts.sum()
    mass, moment, squares = (np.sum(plain * each) for each in (sums.mass, sums.moment, sums.squares))
    precision = np.sum(plain * sums.count * p) / np.sum(plain * sums.count)
    eighths = _eighths(counts.sum(axis=0))
    middles = (eighths[4:] + eighths[:3]) / 2
    radii = (eighths[4:] - eighths[:3]) / 2
    skew = np.mean(np.diff(radii) / np.maximum(np.diff(middles), 1e-300))

    def step(mean, multiple):
        distance = np.interp(mean * precision, middles, radii)
        least = max(multiple * grid.step, rules.given_knee * stated.scale)
        knee = max(multiple * distance, least)
        z = PLACES - mean * p
        inside = kept * np.clip(0.5 + (knee - np.abs(z)) / WIDTHS, 0, 1)
        outside = (kept - inside) * sums.count * p
        pull = np.sum(inside * (sums.moment - mean * sums.mass) + outside * np.clip(z, -knee, knee))
        by_distance = multiple * np.sum(outside * np.clip(z, -1, 1)) * np.clip(multiple * distance - least, 0, 1)
        by_place = max(np.sum(inside * sums.mass) - by_distance * skew * precision, 0.3 * mass)
        return mean + pull / by_place, distance, knee, by_place, by_distance

    target = multiple = 1e30
    if not stated.plain_mean:
        target = rules.knee
        multiple = min(rules.short_knee[0] + rules.short_knee[1] * n**0.5, target)
    first = step(eighths[3] / precision, multiple)[0]
    mean, distance, knee, by_place, by_distance = step(first, multiple)

    z = PLACES - mean * p
    lower = eighths[2] - eighths[0]
    upper = eighths[6] - eighths[4]
    sparsity = 4 * lower * upper / max(lower + upper, 1e-300)
    further = np.clip((np.abs(z) - distance) / WIDTHS, -0.5, 0.5)
    influence = (p * np.clip(z, -knee, knee) + by_distance * sparsity / count * further) / by_place
    spare = max(count - 1, 0.25)
    variance = max(squares - moment**2 / mass, 0) / spare
    tail_start = rules.long_tail[0] * distance
    return SimpleNamespace(
        first=first,
        mean=mean,
        drift=step(mean, target)[0] - mean if multiple < target else 0.0,
        variance=np.sum(counts * influence**2) * count / spare,
        skew=skew,
        count=count,
        mass=mass,
        deviation=variance**0.5,
        clean_deviation=_clean_deviation(counts, PLACES - eighths[3] / precision * p, stated.side),
        knots=_knots(counts.sum(axis=0), mean * precision) + grid.step / 2,
        kurtosis=np.sum(counts * z**4) / count / max(variance**2, 1e-300),
        tail_pull=abs(np.sum(counts * (z - np.clip(z, -tail_start, tail_start)))) / (count * distance),
    )


def standard_error(lenient, plain, strict, added, n, scale):
    """The variance if what is kept were known, and the doubt about that."""
    spare = max(plain.count - 1, 1)
    widening = 1 + rules.student_widening[0] / spare * (1 + rules.student_widening[1] * (n - plain.count) / spare)
    known = max(plain.variance, scale**2 / plain.mass) if scale else plain.variance * widening**2
    usual, leaning, stricter = rules.reading_weights
    tail = lenient.first - plain.first
    tail *= (usual + leaning * max(plain.skew * np.sign(tail), 0) ** 2) ** 0.5
    return known, added + (tail + plain.drift) ** 2 + stricter * (strict.first - plain.first) ** 2


def contradicts(plain, scale, step):
    if plain.count <= 1:
        return False
    slack, errors, few = rules.contradiction
    allowed = slack + errors * (max(min(plain.kurtosis, plain.count) - 1, 2) / 4 / plain.count) ** 0.5
    rounding = step**2 / 12
    if plain.deviation**2 > (scale**2 + rounding) * np.exp(2 * allowed):
        return True
    if plain.deviation == 0 and plain.count < rules.enough_values[1]:
        return False
    allowed += few / (plain.count - 1)
    return np.log(scale**2 / (plain.deviation**2 + rounding / plain.count + 1e-300)) / 2 > allowed


def doubts(plain, widening, seen, tied, grid, stated):
    n = seen.n
    codes = {"no_majority"} if grid.split > rules.split_majority[0] + rules.split_majority[1] / n else set()
    if n < rules.doubts_from:
        return codes
    if tied > 0.5 or plain.count / n < min(rules.slim_majority, 0.5 + 1.5 / n**0.5):
        codes.add("no_majority")
    is_unsettled = widening > rules.unsettled[0] and seen.departure > rules.unsettled[1]
    if is_unsettled and not (stated.gaussian or stated.scale):
        codes.add("unsettled")
    if plain.tail_pull > rules.long_tail[1] + rules.long_tail[2] / n and not (stated.side or stated.plain_mean):
        codes.add("lopsided_tails")
    return codes


def fence(values, mean, step, scale):
    median = np.median(values)
    distance = np.sort(np.abs(values - median))[len(values) // 2]
    is_sure = step > 0 and (distance == 0 or is_last_digit(step))
    reach = rules.fence * max(distance, step * is_sure, scale)
    return np.clip(mean, median - reach, median + reach)


def _from_histogram(sums, grid, n, stated):
    if grid.identical:
        count = sums.count[:, SIDE].sum()
        return SimpleNamespace(mean=grid.center, stderr=0.0, scale=0.0, count=count, given=0.0, codes=set(), knots=0)
    unit = grid.spacing / grid.error
    own = replace(stated, scale=stated.scale / unit)
    visible, kept = cuts(sums, grid, n, stated.plain_mean)
    seen = departure(sums, visible, n, own)
    added = tied = honours = 0.0
    if seen.need and stated.search < np.inf:
        bins = bins_of(sums, visible, grid, n)
        added, tied, honours = contest(explanations(bins, seen, grid.spread, own), bins, seen, visible, kept, own)
    lenient, plain, strict = (centre(sums, each, kept[1], grid, n, own) for each in kept)
    if own.scale and not honours and contradicts(plain, own.scale, grid.step):
        return _from_histogram(sums, grid, n, replace(stated, scale=0.0))
    known, doubt = standard_error(lenient, plain, strict, added, n, own.scale)
    deviation, knots = plain.deviation, plain.knots
    if stated.side:
        deviation = min(deviation, plain.clean_deviation * (1 + rules.clean_side_errors / plain.count**0.5))
        knots = knots[[int(stated.side < 0)] * 2]
    return SimpleNamespace(
        knots=knots * unit,
        mean=grid.center + grid.spacing * plain.mean,
        stderr=grid.spacing * (known + doubt) ** 0.5,
        scale=stated.scale or deviation * unit,
        count=plain.count,
        given=stated.scale * grid.error,
        codes=doubts(plain, (1 + doubt / known) ** 0.5 if known else 1, seen, tied, grid, stated),
    )


def fit(values, errors, stated):
    """The mean, stderr, scale and contamination, and the codes of the doubts that `doubts` knows."""
    n = len(values)
    errors = np.ones(n) if errors is None else errors
    sampled = sample_indices(n)
    grid = grid_with_errors(values[sampled], errors[sampled], n, stated.scale)
    zeros_apart = abs(grid.center) > rules.separate_copies * grid.spread * grid.spacing and 0 in values[sampled]
    if stated.plain_mean and not stated.scale and (not np.isnan(grid.majority) or grid.pile == 0 or zeros_apart):
        step = distance_from_pile(values[sampled], np.nan_to_num(grid.majority), rules.pile_quantile)
        grid = grid_with_errors(values[sampled], errors[sampled], n, 0.0, step)
        grid.padding = 0.0
        stated = replace(stated, search=np.inf)
    for _ in range(rules.most_passes):
        sums = histogram(values, errors, grid)
        found = _from_histogram(sums, grid, n, stated)
        move = abs(found.mean - grid.center) / grid.spacing
        if not grid.per_octave or move * sums.precisions.max() < grid.spread:
            break
        grid.reach += move
        grid.center = found.mean
    if not stated.plain_mean:
        move = fence(values, found.mean, grid.level_step, found.given) - found.mean
        found.mean += move
        found.knots = found.knots + np.array([[1], [-1]]) * move / grid.error
    found.contamination = 1 - found.count / n
    return found
