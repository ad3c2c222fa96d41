"""What lies beyond a gap or a valley."""

import numpy as np

from meanshift_fast._model.settings import one_feature as rules

from .layout import PLACES, SIDE, WIDTHS, ramp

# Lenient, plain and strict.
READINGS = np.array([-1, 0, 1])


def as_read(share):
    return share + READINGS * np.minimum(share, 1 - share)


def _walk(counts, grid, n, plain_mean):
    """For the nodes from the centre outwards: the share that is hidden, and that which each reading cuts."""
    growth = rules.gap_growth[plain_mean]
    margins = rules.valley_noise[plain_mean] - rules.reading_offset * READINGS
    places = PLACES[SIDE:]
    widths = WIDTHS[SIDE:]
    stretch = (1 + rules.reading_offset * rules.spread_noise / n**0.5) ** READINGS.astype(float)
    hidden = np.ones(SIDE + 1)
    cut = np.ones((SIDE + 1, 3))
    hidden[0] = cut[0] = 0
    empty = 0.0
    thinnest = np.inf
    bottom = np.full(3, np.inf)
    for k in range(1, SIDE):
        outside = np.clip(places[k] - grid.reach, 0, 1)
        empty = empty * np.clip(1 - counts[k - 1], 0, 1) + outside * widths[k] / (grid.spread + growth * places[k])
        cut[k] = np.maximum(cut[k - 1], as_read(ramp(empty * stretch, rules.gap)))
        hidden[k] = max(hidden[k - 1], ramp(empty, rules.gap))

        width = widths[k - 1 : k + 2] @ [1, 2, 1]
        density = counts[k - 1 : k + 2] @ [1, 2, 1] / width
        noise = (3 / 8 / width) ** 0.5
        thinnest = min(thinnest, density + (1 - outside) * n)
        group = slice(k, k + rules.group_nodes)
        if counts[group].any():
            root = density / (density + noise**2) ** 0.5 + (1 - outside) * n**0.5
            unit = grid.spread + rules.floor_growth * places[k]
            bottom = np.minimum(bottom, (root + margins * noise) * unit**0.5)
            depth = bottom / (unit * counts[group].sum() / widths[group].sum()) ** 0.5
            depth += rules.bare_valley / n**0.5 * ramp(counts[k:].sum() / n, rules.bare_majority) ** 2
            valley = as_read(ramp(depth, rules.valley))
            cut[k] = np.maximum(cut[k], valley)
            hidden[k] = max(hidden[k], valley[1] * ramp(thinnest * grid.spread / n**0.5, rules.thin_valley))
        if hidden[k] == cut[k, 0] == 1:
            break
    return hidden, cut


def cuts(sums, grid, n, plain_mean):
    """For each node, the share that is seen; and for each reading, class and node, the share that is kept."""
    counts = sums.count.sum(axis=0)
    below, above = (_walk(counts[SIDE::side], grid, n, plain_mean) for side in (-1, 1))
    hidden, cut = (np.concatenate([lower[:0:-1], upper]) for lower, upper in zip(below, above, strict=True))
    return 1 - hidden, np.repeat(1 - cut.T[:, None], len(sums.count), axis=1)
