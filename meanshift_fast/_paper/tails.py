"""How long a Gaussian row can be."""

import scipy

# The chance that any inlier of a data set is called far.
FAR_PROBABILITY = 0.01


def far_distance(dof: int, n: float) -> float:
    """The squared length that none of n standard rows should pass."""
    return float(scipy.special.chdtri(dof, FAR_PROBABILITY / n))
