"""The rows that are near enough to a centre to be modelled, and the centre that they lead to."""

import math

import scipy

from .._data.whitening import Whitening
from .._model.spectrum import VARIANCE_TOLERANCE
from .._native.arrays import Array
from .._native.sums import reweighted_sums
from .spectrum import bandwidth
from .tails import far_distance

# Half of the inliers lie within the chi-square median, and so a quarter of all rows. Half of that means trouble.
LEAST_CENTRAL_SHARE = 0.125
# Each step to the weighted mean removes most of the warm start's error.
SETTLING_STEPS = 4
# The good event fails for an inlier with probability at most n to the minus this power.
GOOD_EVENT_POWER = 4
# Groups out to about nine standard deviations are modelled, since their near tails still mix with the inliers.
SHELL_MARGIN = 50
# The warm start averages 40% of the rows, so its variance is 2.5 / n; this leaves room.
CENTRE_NOISE = 4


def good_event_norm(k: int, n: int) -> float:
    """The least |u|² in the paper's good event: P(chi2_k < k - 2 sqrt(k t)) <= exp(-t), and a shift only adds to it."""
    return k - 2 * math.sqrt(k * GOOD_EVENT_POWER * math.log(n))


def shell(k: int, n: int) -> tuple[float, float]:
    """The range of |u|² for rows worth modelling, about a centre that may be a few units from the mean.

    A centre fitted to part of the same rows is nearer to those, and further from the others, by order k / n.
    """
    low = good_event_norm(k, max(n, 2)) * max(1 - CENTRE_NOISE / n, 0)
    return low, (far_distance(k, n) + 8 * math.sqrt(k) + SHELL_MARGIN) * (1 + CENTRE_NOISE / n)


def settle(sample: Array, whitening: Whitening) -> Whitening:
    """Re-centre on the sample's weighted mean."""
    b = bandwidth(whitening.dof, len(sample))
    low, high = shell(whitening.dof, len(sample))
    for _ in range(SETTLING_STEPS):
        total, _, first, _ = reweighted_sums(sample, whitening, 1 / b, whitening.dof / b, low, high, False)
        if total > 0:
            whitening = whitening.moved(first / total)
    return whitening


def has_central_rows(sample: Array, whitening: Whitening) -> bool:
    """Whether the covariance has the right order of magnitude, without which no weight would mean anything."""
    low, high = shell(whitening.dof, len(sample))
    norms = whitening.squared_norms(sample)
    # Far rows say nothing about the scale, as long as a good share of the rows is near.
    judged = max((norms <= high).sum(), len(sample) / 4)
    central = ((norms >= low) & (norms <= scipy.special.chdtri(whitening.dof, 0.5) * VARIANCE_TOLERANCE**2)).sum()
    modelled = ((norms >= low) & (norms <= high)).any()
    return bool(modelled and central + 2 * math.sqrt(central) + 1 >= LEAST_CENTRAL_SHARE * judged)
