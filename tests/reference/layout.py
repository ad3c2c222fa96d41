"""From values to a histogram."""

from types import SimpleNamespace

import numpy as np
from scipy import special

from meanshift_fast._model.settings import one_feature as rules

SIDE = 12 * 16
_OUTWARDS = np.r_[0, np.cumsum(2.0 ** (np.arange(SIDE + 1) // 12))]
_PADDED = np.r_[-_OUTWARDS[:0:-1], _OUTWARDS]
_BELOW = np.diff(_PADDED)[:-1]
_ABOVE = np.diff(_PADDED)[1:]
PLACES = _PADDED[1:-1]
WIDTHS = (_BELOW + _ABOVE) / 2
STARTS = PLACES - _BELOW / 2
# The mean and the variance of the values that a node takes from a flat density.
CENTROIDS = PLACES + (_ABOVE - _BELOW) / 3
BLURS = (_BELOW**2 + _BELOW * _ABOVE + _ABOVE**2) / 18
ROUNDING = 1e-3


def ramp(statistic, ends):
    return np.clip((statistic - ends[0]) / (ends[1] - ends[0]), 0, 1)


def sample_indices(n):
    size = min(n, rules.sample_size)
    strata = np.arange(size + 1) * n // size
    offsets = np.arange(size) * (5**0.5 - 1) / 2 % 1
    return strata[:-1] + (offsets * np.diff(strata)).astype(int)


def _runs(x, half):
    runs = np.lib.stride_tricks.sliding_window_view(x, half)
    lengths = runs[:, -1] - runs[:, 0]
    shortest = runs[lengths.argmin()]
    ratios = np.divide(lengths.min(), lengths, out=np.ones(len(runs)), where=lengths > 0)
    return SimpleNamespace(
        values=x,
        run=shortest,
        length=lengths.min(),
        center=np.average((runs[:, -1] + runs[:, 0]) / 2, weights=ratios**rules.shortness_power),
        joining=np.diff(runs).max(axis=1, initial=0).min(),
        pile=np.nan,
        padding=0.0,
    )


def shortest_half(values):
    x = np.sort(values)
    half = len(x) // 2 + 1
    whole = _runs(x, half)
    levels, counts = np.unique(x, return_counts=True)
    top = counts.max()
    second = np.sort(np.r_[0, counts])[-2]
    excess = top - int(min(rules.pile_ratio * second, top))
    if top >= half or excess == 0:
        return whole
    whole.pile = levels[counts.argmax()]
    thinned = np.delete(x, np.flatnonzero(x == whole.pile)[:excess])
    rest = _runs(thinned, max((half - 1) * len(thinned) // len(x), len(thinned) // 2) + 1)
    overlaps = rest.run[0] <= whole.run[-1] and whole.run[0] <= rest.run[-1]
    if not overlaps or rest.joining > whole.length:
        return whole
    rest.pile = whole.pile
    rest.padding = ramp(top / second, rules.padding_ratio) * (len(levels) > rules.padding_distinct)
    return rest


def is_last_digit(length):
    return (length <= 1 + ROUNDING) & (np.abs(length / 10 ** np.rint(np.log10(length)) - 1) < ROUNDING)


def _three_levels(x, level, step, blur):
    held = np.array([np.sum(np.abs(x - level - k * step) <= blur) for k in range(-2, 3)])
    if np.sum(np.abs(x - level) <= 2.5 * step) - held[2] > 2 * (held.sum() - held[2]):
        return False
    return held[0] * held[1] + held[1] * held[3] + held[3] * held[4] > 0


def distance_from_pile(x, pile, share):
    distances = np.sort(np.abs(x[x != pile] - pile))
    return distances[int(share * len(distances))] if len(distances) else 0.0


def levels(half, may_be_coded=False):
    """The step, or zero."""
    x = half.values
    middle = half.run[len(half.run) // 2]
    if half.length == 0:
        step = distance_from_pile(x, middle, 0)
        if not step:
            return 0.0
        if not is_last_digit(step):
            nearer = np.unique(np.abs(x - middle))[: rules.nearer_levels + 2]
            step = min(distance_from_pile(x, middle, rules.pile_quantile), nearer[-1])
        return step * bool(may_be_coded or is_last_digit(step) or _three_levels(x, middle, step, ROUNDING * step))
    if 2 * np.sum(np.diff(half.run) == 0) >= len(half.run):
        return half.joining
    blur = rules.level_blur
    if abs(middle - np.rint(middle)) < blur and (half.length < 2 * blur or abs(half.joining - 1) < 2 * blur):
        return float(_three_levels(x, np.rint(middle), 1, blur))
    return 0.0


def grid(values, scale, least_step):
    half = shortest_half(values)
    step = 0.0 if least_step else levels(half)
    half.joining = max(half.joining, least_step)
    size = len(half.values)
    spread = half.length / (2 * special.ndtri(0.75)) * (1 + rules.few_values_stretch / size)
    if scale and spread:
        slack, smaller, larger = rules.scale_slack
        spread = np.clip(scale, spread / np.exp(slack + larger / size), spread * np.exp(slack + smaller / size))
    spread = spread or scale
    center = half.center
    spacing = max(spread / rules.nodes_per_spread, rules.least_spacing * half.joining, least_step, 1e-300)
    if step:
        middle = half.run[len(half.run) // 2]
        spacing = step * max(np.rint(spread / rules.nodes_per_spread / step), 1)
        center = middle + step * np.rint((center - middle) / step)
    offsets = half.values - half.pile
    flanks = [np.sum((side * offsets > 0) & (side * offsets <= spread)) for side in (-1, 1)]
    return SimpleNamespace(
        center=center,
        spacing=spacing,
        spread=max(spread, rules.least_spread * max(step, half.joining), spacing) / spacing,
        reach=half.length / 2 / spacing,
        step=step / spacing,
        level_step=max(step, least_step),
        majority=center if half.length == 0 else np.nan,
        split=half.joining / half.length if half.length and not (step or least_step) else 0.0,
        pile=half.pile,
        padding=half.padding * ramp(min(flanks) / (max(flanks) + 1), rules.padding_balance),
        identical=not (spread or step or least_step),
        error=1.0,
        per_octave=0,
    )


def grid_with_errors(values, errors, n, scale, least_step=0.0):
    error = np.sort(errors)[len(errors) // 2]
    first = grid(values, scale * error, least_step)
    first.error = error
    if first.identical or np.ptp(errors) == 0:
        return first
    precisions = error / errors
    center = first.center
    typical = np.sort(np.abs(values - center) * precisions)[len(values) // 2]
    reach = rules.first_reach * min(typical, scale * error or np.inf)
    for _ in range(rules.first_steps if reach else 0):
        center = np.average(values, weights=(precisions / (1 + ((values - center) * precisions / reach) ** 2)) ** 2)
    second = grid((values - center) * precisions, scale * error, first.level_step)
    second.reach += abs(second.center) / second.spacing
    vars(second).update(center=center, step=0.0, error=error, per_octave=1 + (n >= rules.fine_classes_from))
    vars(second).update(pile=first.pile, padding=first.padding, level_step=first.level_step, majority=first.majority)
    return second


def histogram(values, errors, grid):
    """Classes by nodes: the sums of 1, p², p t and t²."""
    p = grid.error / errors
    t = np.clip((values - grid.center) / grid.spacing * p, PLACES[0], PLACES[-1])
    classes = np.clip(np.floor(np.log2(p ** max(grid.per_octave, 1)) + 0.5), -6, 5)
    classes = np.unique(classes, return_inverse=True)[1]
    position = np.interp(t, PLACES, np.arange(len(PLACES)))
    below = np.minimum(position.astype(int), len(PLACES) - 2)
    terms = np.array([np.ones(len(t)), p**2, p * t, t**2]) * (1 - grid.padding * (values == grid.pile))
    sums = np.zeros((4, classes.max() + 1, len(PLACES)))
    np.add.at(sums, (slice(None), classes, below), terms * (below + 1 - position))
    np.add.at(sums, (slice(None), classes, below + 1), terms * (position - below))
    count, mass, moment, squares = sums[:, sums[0].any(axis=1)]
    precisions = np.sqrt(mass.sum(axis=1) / count.sum(axis=1))[:, None]
    return SimpleNamespace(count=count, mass=mass, moment=moment, squares=squares, precisions=precisions)
