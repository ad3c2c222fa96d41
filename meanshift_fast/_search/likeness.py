"""Whether a group of rows is a shifted copy of the rest. Once centred, a copy looks the same; a natural group does not."""

import math

import numpy as np

from .._kernels.arrays import Array
from .._reduce.columns import NORMAL_MAD
from .._reduce.coordinates import TAIL_DOF

# Rows of each group that are compared.
COMPARED_ROWS = 1024
# Fewer rows than this have no shape to compare, and are outliers if they are apart.
LEAST_ROWS = 6
# A row past this multiple of its group's median squared length is left out: the rest's tail falls into the group too.
STRAY = 4.0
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


def spread(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values)))) / NORMAL_MAD


def allowed_unlikeness(distance: float, group: int, rest: int, dimension: int) -> float:
    """It falls to zero as the group nears one half, where setting it aside wrongly would cost most."""
    lead = max(rest - group, 0) / (rest + group)
    chance = (CHANCE + CHANCE_IN_FEW / dimension) * (1 / group + 1 / rest)
    return UNLIKENESS * lead * (min(distance, 1e6) / 4) ** DISTANCE_POWER + chance


def unlikeness(group: Array, rest: Array, along_group: Array, along_rest: Array) -> float:
    """The squared difference of the two covariances over their mean's squared norm, less its chance value: 0 to 4.

    The rows are whitened, and come with their values along the direction that tells them apart.
    """
    if min(len(group), len(rest)) < LEAST_ROWS:
        return 0.0
    sides = []
    for u, along in ((group, along_group), (rest, along_rest)):
        some = slice(None, None, math.ceil(len(u) / COMPARED_ROWS))
        sides.append((u[some], along[some] - np.median(along[some])))
    centres = [np.median(u, axis=0) for u, _ in sides]
    shift = _trimmed_mean(sides[0][0], centres[0]) - _trimmed_mean(sides[1][0], centres[1])
    shift /= np.linalg.norm(shift) or 1
    # In each row, the part along the shift gives way to the value along the direction, on the other coordinates' scale.
    across = [(u - centre) - np.outer((u - centre) @ shift, shift) for (u, _), centre in zip(sides, centres, strict=True)]
    lengths = [np.einsum("ij,ij->i", u, u) for u in across]
    typical = float(np.median(np.concatenate(lengths))) / max(len(shift) - 1, 1) or 1.0
    unit = math.sqrt(typical) / (math.sqrt((spread(sides[0][1]) ** 2 + spread(sides[1][1]) ** 2) / 2) or 1)
    whole = [np.column_stack([u, along * unit]) for u, (_, along) in zip(across, sides, strict=True)]
    return _covariance_gap(across, typical) + ALONG_WEIGHT * _covariance_gap(whole, typical)


def _trimmed_mean(u: Array, centre: Array) -> Array:
    lengths = np.einsum("ij,ij->i", u - centre, u - centre)
    return u[lengths <= STRAY * np.median(lengths)].mean(axis=0)


def _covariance_gap(groups: list[Array], typical: float) -> float:
    grams, squares = [], []
    for u in groups:
        lengths = np.einsum("ij,ij->i", u, u) / typical
        kept = lengths <= max((STRAY + STRAY_IN_FEW / max(u.shape[1] - 1, 1)) * np.median(lengths), np.partition(lengths, LEAST_ROWS - 1)[LEAST_ROWS - 1])
        y = u[kept] / np.sqrt(typical * (TAIL_DOF + lengths[kept]))[:, None]
        y -= y.mean(axis=0)
        n, gram, lengths = len(y), y.T @ y, np.einsum("ij,ij->i", y, y)
        grams.append(gram / (n - 1))
        # The unbiased estimate of the covariance's squared norm (a U-statistic), for centred rows.
        off_diagonal = np.vdot(gram, gram) - lengths @ lengths * n / (n - 2) + lengths.sum() ** 2 / ((n - 1) * (n - 2))
        squares.append(off_diagonal / (n * (n - 3)))
    product = np.vdot(*grams)
    mean_square = (sum(squares) + 2 * product) / 4
    return float(np.clip((sum(squares) - 2 * product) / mean_square, 0, 4)) if mean_square > 0 else 0.0
