"""Whether a group is a shifted copy of the rest. Once centred, a copy looks the same; a natural group does not."""

import math

import numpy as np

from .._kernels.arrays import Array, Indices
from .._kernels.sides import Side
from .._reduce.columns import spread_of_sorted, upper_median
from .._reduce.coordinates import TAIL_DOF

# Rows of each group that are compared.
COMPARED_ROWS = 1024
# Fewer rows than this have no shape to compare, and are outliers if they are apart.
LEAST_ROWS = 6
# A row past this multiple of its group's median squared length is left out: the rest's tail falls into the group too.
STRAY = 4.0
TRIMMING_STEPS = 2
# In few dimensions the lengths vary more, so this over the dimension is added.
STRAY_IN_FEW = 12.0
# The spread along the shift is cut by the split itself, and varies where shifts do, so it counts this much.
ALONG_WEIGHT = 1 / 3
# A small group, four standard deviations away, may be this unlike the rest. On public tables, planted copies stayed
# below it and natural groups mostly passed it. The bound rises with this power of the distance, so that what is far
# enough goes whatever it looks like.
UNLIKENESS = 0.3
DISTANCE_POWER = 1.3
# Chance moves the unlikeness by about 2 / rows of either group, and further in few dimensions. This much is allowed,
# plus the second over the dimension.
CHANCE = 5.0
CHANCE_IN_FEW = 20.0


def allowed_unlikeness(distance: float, group: int, rest: int, dimension: int) -> float:
    """It falls to zero as the group nears one half, where setting it aside wrongly would cost most."""
    lead = max(rest - group, 0) / (rest + group)
    chance = (CHANCE + CHANCE_IN_FEW / dimension) * (1 / min(group, COMPARED_ROWS) + 1 / min(rest, COMPARED_ROWS))
    return UNLIKENESS * lead * (min(distance, 1e6) / 4) ** DISTANCE_POWER + chance


def unlikeness(u: Array, sides: list[tuple[Indices, Array]]) -> float:
    """The squared difference of two sides' covariances over their mean's squared norm, less its chance value: 0 to 4.

    A side is some of the whitened rows u, with their values along the direction that tells the sides apart.
    """
    if min(len(rows) for rows, _ in sides) < LEAST_ROWS:
        return 0.0
    groups, spreads, d = [], [], u.shape[1]
    for rows, values in sides:
        some = slice(None, None, math.ceil(len(rows) / COMPARED_ROWS))
        ordered = np.sort(values[some])
        groups.append(Side(u, rows[some], values[some] - ordered[len(ordered) // 2]))
        spreads.append(spread_of_sorted(ordered))
    centres = [group.trimmed_mean(STRAY / 2, TRIMMING_STEPS) for group in groups]
    shift = centres[0] - centres[1]
    shift /= np.linalg.norm(shift) or 1
    lengths = np.concatenate([group.flatten(centre, shift) for group, centre in zip(groups, centres, strict=True)])
    typical = upper_median(lengths) / max(d - 1, 1) or 1.0
    # In each row, the part along the shift gives way to the value along the direction, on the other coordinates' scale.
    unit = math.sqrt(2 * typical) / (math.hypot(*spreads) or 1)
    return _covariance_gap(groups, typical, 0, d - 1) + ALONG_WEIGHT * _covariance_gap(groups, typical, unit, d)


def _covariance_gap(groups: list[Side], typical: float, unit: float, dimension: int) -> float:
    grams, squares = [], []
    for group in groups:
        y, n, lengths = group.bounded(unit, STRAY + STRAY_IN_FEW / max(dimension, 1), LEAST_ROWS, TAIL_DOF * typical)
        gram = y @ y.T
        grams.append(gram / (n - 1))
        # The unbiased estimate of the covariance's squared norm (a U-statistic), for centred rows.
        off_diagonal = np.vdot(gram, gram) - lengths @ lengths * n / (n - 2) + lengths.sum() ** 2 / ((n - 1) * (n - 2))
        squares.append(off_diagonal / (n * (n - 3)))
    product = np.vdot(*grams)
    mean_square = (sum(squares) + 2 * product) / 4
    return min(max(float((sum(squares) - 2 * product) / mean_square), 0.0), 4.0) if mean_square > 0 else 0.0
