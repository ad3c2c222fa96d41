"""What is far: the one definition, for Gaussian rows and for heavy tails."""

import math
from functools import lru_cache

import numpy as np
import scipy

from .._kernels.arrays import Array

# The chance that any inlier of a data set is called far.
FAR_PROBABILITY = 0.01
# Tails are matched to Student's t with one of these degrees of freedom. With fewer, nothing would ever be far.
TAIL_DOFS = np.geomspace(3, 3000, 31)
# The levels whose distances give the tails' weight: first from the near half, which far rows cannot reach, and then
# from the rows that this leaves.
TAIL_LEVELS = ((0.15, 0.5), (0.5, 0.9), (0.5, 0.9))


def far_distance(dof: int, n: float, tail_dof: float = math.inf) -> float:
    """The squared length that none of n standard rows should pass, if they follow Student's t."""
    chance = FAR_PROBABILITY / n
    if math.isinf(tail_dof):
        return float(scipy.special.chdtri(dof, chance))
    # 1 / (1 + length² / tail_dof) is Beta(tail_dof / 2, dof / 2).
    return float(tail_dof * (1 / scipy.special.betaincinv(tail_dof / 2, dof / 2, chance) - 1))


def far_from_fitted(dof: int, n: float, fitted: float) -> float:
    """The same for Gaussian rows, whitened by the mean and covariance of ``fitted`` others: Hotelling's law."""
    spare = max(fitted - dof, 1)
    return (fitted + 1) / spare * far_distance(dof, n, spare)


@lru_cache(maxsize=len(TAIL_LEVELS))
def _quantiles(dof: int, levels: tuple[float, float]) -> Array:
    """Of the squared length: levels by tails."""
    return np.asarray(dof * scipy.special.fdtri(dof, TAIL_DOFS, np.array(levels)[:, None]))


def far_for_sample(squared_lengths: Array, dof: int, n: float) -> float:
    """The same for rows whose scale and tails are read off a sample of their squared lengths."""
    ordered = np.sort(squared_lengths)
    far, least = math.inf, ordered[len(ordered) // 2]
    for levels in TAIL_LEVELS:
        near, outer = ordered[(np.searchsorted(ordered, far, "right") * np.array(levels)).astype(int)]
        nearer, further = _quantiles(dof, levels)
        # The lightest tails that spread the two levels as far apart as the sample does.
        match = max(int(np.count_nonzero(further * near >= nearer * outer)) - 1, 0)
        # A quantile of few rows is itself uncertain, as the covariance is in Hotelling's law.
        tail_dof = 1 / (1 / TAIL_DOFS[match] + 2 / len(ordered))
        far = max(outer / further[match] * far_distance(dof, n, tail_dof), least)
    return float(far)
