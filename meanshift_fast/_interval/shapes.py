"""What noise of another shape adds to an interval. Skewed noise passes for Gaussian noise with near shifts, whose
majority lies beyond its mode; so the interval must also cover the mean under each shape that fits."""

from dataclasses import dataclass

import numpy as np
import scipy

from .._kernels.arrays import Array
from .._search.line import Question, fit_with_rivals

# A shape counts while its score is within this of the best: odds of one to four hundred.
RIVAL_SCORE = 12.0
# Under a shape, shifts up to this many standard deviations are allowed to go unseen.
UNSEEN_SHIFT = 0.75


@dataclass(frozen=True)
class ShapeBounds:
    """The means that shapes allow, and whether the best explanation is a shape that fits."""

    low: float
    high: float
    fits: bool
    step: float  # of the lattice that the values lie on, or zero


def shape_bounds(values: Array, scale: float | None, contamination: float, error: float) -> ShapeBounds:
    line, rivals = fit_with_rivals(np.ascontiguousarray(values), Question(scale or 0.0))
    z, low, high = -scipy.special.ndtri(error / 2), np.inf, -np.inf
    for rival in rivals:
        if rival.family != "gaussian" and rival.score < RIVAL_SCORE:
            reach = z * rival.stderr + (line.noise != "gaussian") * contamination * UNSEEN_SHIFT * rival.deviation
            low, high = min(low, rival.mean - reach), max(high, rival.mean + reach)
    fits = line.noise != "gaussian" and not line.saw("misfit", "no_majority", "cov_contradicted")
    return ShapeBounds(low, high, fits, line.step)
