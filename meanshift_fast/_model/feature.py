"""The fit to one feature, as arrays and numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._native.arrays import Array
from .._native.bins import interpolated
from .diagnostics import Diagnostics
from .tails import Tails


@dataclass(frozen=True)
class Stated:
    """What is known of the noise and the shifts."""

    scale: float = 0.0  # or zero
    gaussian: bool = False
    side: int = 0  # 1 if shifts only go up, and -1 if only down
    search: float = 0.0  # the deviance that having chosen this feature among many is worth; infinite for no copies
    step: float = 0.0  # of the levels that the values had before a line was taken off them
    plain_mean: bool = False  # whether the target is that, and not Huber's mean
    any_shifts: bool = True  # whether a stated Gaussian or scale calls up the deconvolution
    is_null: bool = False  # whether a smooth tail is the inliers' own, whatever the target


# A fit that sets aside only what lies beyond a gap or a valley.
CUTS_ONLY = Stated(search=math.inf)


@dataclass(frozen=True)
class Edges:
    """A summary of which values are inliers, small enough to keep for millions of fits: the log odds of being shifted
    pass zero at these distances below and above the mean, with these slopes."""

    reach_below: Any
    reach_above: Any
    slope_below: Any
    slope_above: Any

    def chance(self, offsets: Array) -> Array:
        below = offsets < 0
        beyond = np.abs(offsets) - np.where(below, self.reach_below, self.reach_above)
        with np.errstate(over="ignore", invalid="ignore"):  # an infinite slope is a step, with the edge inside
            log_odds = beyond * np.where(below, self.slope_below, self.slope_above)
            # Where the chance of being shifted rounds to one, that of being an inlier is zero.
            return np.where((offsets == 0) & (beyond == 0), 1.0, 1 - 1 / (1 + np.exp(-log_odds)))


@dataclass(frozen=True)
class Histogram:
    """A value x of standard error e lies at (x - center) / spacing * precision, where its precision is error / e."""

    center: float
    spacing: float
    error: float
    step: float  # of the values' levels, or zero
    places: Array
    precisions: Array  # of each class, rising
    counts: Array  # classes by places
    kept: Array  # the share of each count that is inliers

    def standardised(self, values: Array, errors: Array | None) -> tuple[Array, Array | float]:
        """The values' places and precisions."""
        with np.errstate(over="ignore", invalid="ignore"):
            precisions = self.error if errors is None else self.error / errors
            return (values - self.center) * (precisions / self.spacing), precisions

    def look_up(self, table: Array, values: Array, errors: Array | None) -> Array:
        """A table in the shape of the counts, at each value: in its class, and linear between the places."""
        if errors is None and len(table) == 1:
            own = np.ascontiguousarray(values, float)
            return interpolated(own, table[0], self.places[0], self.center, self.error / self.spacing)
        t, precisions = self.standardised(values, errors)
        found = interpolated(t, table[0], self.places[0])
        for k in range(1, len(table)):
            nearer = np.broadcast_to(precisions > math.sqrt(self.precisions[k - 1] * self.precisions[k]), t.shape)
            found[nearer] = interpolated(t[nearer], table[k], self.places[0])
        return found


class Evidence(NamedTuple):
    """Mostly about the explanation that stands. Where the values look Gaussian, no other is fitted."""

    departure: float  # of the values from a Gaussian, as a chi-square of three degrees
    gain: float = 0.0  # in deviance over a lone Gaussian, if copies were set aside
    over_shape: float = 0.0  # in deviance over a lone shape, if the noise is Gaussian
    shape_deficit: float = 0.0  # how much worse a lone shape scores
    misfit: float = 0.0  # its deviance for each value, beyond chance
    curve: tuple[float, float, float, float] = (0.0, 1.0, 0.0, 1.0)  # the peak from the mean, width, skew and tail
    central: float = 1.0  # the share of the values at the mean that is kept
    pile: float = math.nan  # a value that is far more frequent than any other
    error: float = 1.0  # the typical standard error
    step: float = 0.0  # between the values' levels


@dataclass(frozen=True)
class FeatureFit:
    """In the feature's units."""

    mean: float
    scale: float
    stderr: float
    contamination: float
    n: int
    noise: str
    diagnostics: Diagnostics
    edges: Edges
    histogram: Histogram | None  # none if the majority is one value
    padding: float  # the value that was set aside as that, or NaN
    tail_pull: float  # on the mean, in median distances
    knee: float  # Huber's, for a value whose error is one
    evidence: Evidence
    answer: Mapping[str, Any]  # the kernels' own

    def bounds(self, false_alarm: float) -> Array:
        """How far below and above the mean a value whose error is one may lie without a flag."""
        fields = {name: np.array([value]) for name, value in self.answer.items()}
        return np.asarray(Tails.of(fields, self.scale or 1).bounds(false_alarm)[0] * (self.scale or 1))

    def chance(self, values: Array, errors: Array | None = None) -> Array:
        """Of being an inlier."""
        if self.histogram is None:
            return (values == self.mean).astype(float)
        chances = self.histogram.look_up(self.histogram.kept, values, errors)
        return chances if math.isnan(self.padding) else chances * (values != self.padding)

    def saw(self, *codes: str) -> bool:
        return any(diagnostic.code in codes for diagnostic in self.diagnostics)
