"""P-values and rates of false discovery under fitted nulls. Values come as a matrix with a row for each null."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from .._model import settings
from .._native.arrays import Array, Mask
from .curves import curve_at
from .rates import local_rates, q_values, student_tail

# Values are counted between edges this many to a standard deviation, so that a p-value changes by a few percent from
# one to the next; and out to so many standard deviations, where the outermost bins take all that is further.
EDGES_PER_UNIT = 64
REACH = 12
EDGES = np.arange(-REACH * EDGES_PER_UNIT, REACH * EDGES_PER_UNIT + 1) / EDGES_PER_UNIT
OUTER_EDGES = np.pad(EDGES, 1, constant_values=(-math.inf, math.inf))
BINS = len(EDGES) + 1
# A learned shape is summed over places that are evenly spaced in asinh, out to a thousand widths.
SHAPE_PLACES = np.sinh(np.linspace(-7.6, 7.6, 1521))


@dataclass(frozen=True)
class Nulls:
    mean: Array
    scale: Array
    stderr: Array
    fraction: Array  # of the values that follow it
    mean_variance: Array  # in its own variances
    dof: Array  # of the scale
    side: Any
    shaped: Mask  # whether it is the curve, and not a Gaussian
    curve: Array  # its peak and width in the null's units, its skew and its tail
    half_step: Array  # between the values' levels, standardised for the typical error
    error: Array  # that one
    expected: Array  # nulls among the values that were counted
    # Those values: the null's mean and scale in the units of `EDGES`, the rising bins, and their counts.
    frame: Array
    bins: Any
    counts: Any

    def __getitem__(self, which: Any) -> "Nulls":
        return Nulls(**{name: values[which] for name, values in vars(self).items()})

    def standardised(self, values: Array, errors: Array | None) -> Array:
        return standardised(values, errors, self.mean[:, None], self.scale[:, None])

    def tails(self, values: Array, errors: Array | None) -> tuple[Array, Array]:
        """The chances of a value as low or lower, and of one as high or higher. A level stands for its whole step."""
        u = self.standardised(values, errors)
        half_step = self._half_step(errors)
        low, high = self._scores(u - half_step, u + half_step)
        from_low = self._outer_tail(low)
        from_high = self._outer_tail(high) if self.half_step.any() else from_low
        return np.where(high < 0, from_high, 1 - from_high), np.where(low < 0, 1 - from_low, from_low)

    def qvalues(self, values: Array, errors: Array | None) -> Array:
        """A bin counts at its largest p-value, so no rate is too low."""
        side = self.side[:, None]
        scores, low, high = self._scores(self._inner_edges(values, errors), *self._edges())
        inner = np.minimum(np.maximum(low, 0), high)
        if side.any():
            inner = np.where(side > 0, low, np.where(side < 0, high, inner))
        return q_values(self._pvalues(inner), self.counts.astype(float), self.expected, self._pvalues(scores))

    def local_fdr(self, values: Array, errors: Array | None) -> Array:
        """Each side is read inwards. Where no fitted value lay, the rate is at most what one by itself would have."""
        scores, low, high = self._scores(self._inner_edges(values, errors), *self._edges())
        outer = self._outer_tail(scores)
        inner = np.clip(0, low, high)
        tails = self._outer_tail(inner)
        rates = []
        for sign in (1, -1):
            is_own = sign * inner < 0
            seen = (self.counts * is_own)[:, ::sign].cumsum(axis=1, dtype=float)
            rates.append(local_rates(np.where(is_own, tails, 0.5)[:, ::sign].copy(), seen, self.expected, outer))
        own = np.minimum(np.where(scores < 0, *rates), 2 * self.expected[:, None] * outer)
        return np.where(np.sign(scores) * self.side[:, None] < 0, 1.0, own)

    def _half_step(self, errors: Array | None) -> Array:
        own = self.half_step[:, None]
        return own if errors is None else own * (self.error[:, None] / errors)

    def _inner_edges(self, values: Array, errors: Array | None) -> Array:
        """Of the values' steps, standardised."""
        u = self.standardised(values, errors)
        half_step = self._half_step(errors)
        return u - np.clip(u, -half_step, half_step) if self.half_step.any() else u

    def _edges(self) -> tuple[Array, Array]:
        """Of the bins, standardised, with the steps of the values in them."""
        mean, scale = self.frame.T[:, :, None]
        bins = self.bins.astype(np.intp)
        low = (OUTER_EDGES[:-1].take(bins) - mean) / scale
        high = (OUTER_EDGES[1:].take(bins) - mean) / scale
        if not self.half_step.any():
            return low, high
        return low - self.half_step[:, None], high + self.half_step[:, None]

    def _scores(self, *standard: Array) -> tuple[Array, ...]:
        """Standardised values become the Gaussian ones with the same tails."""
        for j in np.flatnonzero(self.shaped):
            table = _normal_scores(*self.curve[j])
            for u in standard:
                u[j] = np.where(np.isinf(u[j]), u[j], np.interp(u[j], *table))
        return standard

    def _outer_tail(self, scores: Array) -> Array:
        """Student's t allows for the scale's uncertainty."""
        return student_tail(scores, np.sqrt(1 + self.mean_variance), self.dof)

    def _pvalues(self, scores: Array) -> Array:
        outer = self._outer_tail(scores)
        side = self.side[:, None]
        if not side.any():
            return 2 * outer
        return np.where(side == 0, 2 * outer, np.where(np.sign(scores) == side, outer, 1 - outer))


def standardised(values: Array, errors: Array | None, mean: Array, scale: Array) -> Array:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        offsets = values - mean
        return np.where(offsets == 0, 0.0, offsets / (scale if errors is None else scale * errors))


def _normal_scores(location: float, width: float, skew: float, tail: float) -> tuple[Array, Array]:
    """Under a learned shape: places, and the scores at them."""
    mass = curve_at((SHAPE_PLACES[1:] + SHAPE_PLACES[:-1]) / 2, skew, tail) * np.diff(SHAPE_PLACES)
    below = mass.cumsum()[:-1] / mass.sum()
    above = mass[::-1].cumsum()[::-1][1:] / mass.sum()
    below = _power_tail(below, -SHAPE_PLACES[1:-1])
    above = _power_tail(above[::-1], SHAPE_PLACES[-2:0:-1])[::-1]
    scores = np.where(below < above, scipy.special.ndtri(below), -scipy.special.ndtri(above))
    return location + width * SHAPE_PLACES[1:-1], scores


def _power_tail(tails: Array, distances: Array) -> Array:
    """Rising tail chances, at falling distances. Few values speak for the far end, so it falls at most as a power."""
    k = tails.searchsorted(settings.discoveries.power_tail) + 1
    exponent = math.log(tails[k] / tails[k - 1]) / math.log(distances[k] / distances[k - 1])
    return np.concatenate([np.maximum(tails[:k], tails[k] * (distances[:k] / distances[k]) ** exponent), tails[k:]])
