"""What noise of another shape adds to an interval. Skewed noise passes for Gaussian noise with near shifts, and a
few levels pass for one value with copies; so the interval must also cover the mean under those readings."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from .._model import settings
from .._model.feature import CUTS_ONLY, Stated
from .._native.arrays import Array
from .feature import fit_values


@dataclass(frozen=True)
class ShapeBounds:
    """The means that shapes allow, and whether the best explanation is a shape."""

    low: float
    high: float
    fits: bool
    step: float  # of the levels that the values lie on, or zero


def shape_bounds(values: Array, scale: float | None, contamination: float, error: float) -> ShapeBounds:
    rules = settings.discoveries
    fit = fit_values(values, None, Stated(scale or 0.0))
    z = -scipy.special.ndtri(error / 2)
    shaped = fit.noise != "gaussian"
    unseen = shaped * contamination * rules.unseen_shift * fit.scale
    readings = [(fit.mean, z * fit.stderr + unseen)] if shaped else []
    step = fit.histogram.step if fit.histogram else 0.0
    if not fit.histogram or step or fit.evidence.shape_deficit < rules.rival_score:
        # Nothing is shifted, but for what lies beyond a gap.
        own = values[fit_values(values, None, CUTS_ONLY).chance(values) > 0] if fit.histogram else values
        with np.errstate(over="ignore", invalid="ignore"):
            # Wilson's term allows for skew: the furthest value may be more frequent than it was here.
            skew = z**2 * np.abs(own - fit.mean).max() / len(own) / 2
            readings.append((own.mean(), z * own.std() / math.sqrt(max(len(own) - 1, 1)) + skew + unseen))
    low = min((mean - reach if math.isfinite(reach) else -math.inf for mean, reach in readings), default=math.inf)
    high = max((mean + reach if math.isfinite(reach) else math.inf for mean, reach in readings), default=-math.inf)
    return ShapeBounds(
        low, high, (shaped or not fit.histogram) and not fit.saw("no_majority", "cov_contradicted"), step
    )
