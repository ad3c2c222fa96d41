"""How long a Gaussian row can be."""

import math

import numpy as np
import scipy

from .._model import settings
from .._native.arrays import Array

# The chance that any inlier of a data set is called far.
FAR_PROBABILITY = 0.01


def far_distance(dof: int, n: float) -> float:
    """The squared length that none of n standard rows should pass."""
    return float(scipy.special.chdtri(dof, FAR_PROBABILITY / n))


def taper(squares: Array, dof: int) -> Array:
    """Weights by squared distance. They fade so slowly that a smear of shifts stays a mixture of Gaussians."""
    margin, width = settings.mixtures.taper
    start = math.sqrt(dof) + margin
    weights = np.ones(len(squares))
    far = np.flatnonzero(squares > start**2)
    weights[far] = np.exp(-(((np.sqrt(squares[far]) - start) / width) ** 2) / 2)
    return weights
