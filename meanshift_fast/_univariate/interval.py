"""The interval along one direction, from a sample of the projections and a fine histogram of them all."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._native.arrays import Array
from .inversion import Histogram, hull

# The fine histogram has this many nodes a unit, out to this many units from the median.
NODES_PER_UNIT = 64
HALF_WIDTH = 12
NODES = 2 * HALF_WIDTH * NODES_PER_UNIT + 1
# Bins are this wide. Narrower ones add degrees of freedom, and nothing that a Gaussian blur leaves visible.
BIN_WIDTH = 0.5
# Bins reach this far past the quantile interval, and no further than leaves this many rows in each tail.
BIN_REACH = 4.0
TAIL_ROWS = 10
# An empty stretch up to this long may be the gap between two rounded values.
LONGEST_GAP = 2.5
# The share of the error rate spent on the quantile interval, which bounds the candidates.
QUANTILE_SHARE = 0.1
# The shortest interval with a quarter of the rows is between these multiples of the inliers' standard deviation:
# no mixture is denser than the Gaussian's peak, and the inliers' quartiles enclose a quarter of all rows.
QUARTER_LENGTHS = (0.637, 1.349)
# Its relative sampling error is below this over sqrt(n).
QUARTER_NOISE = 12.0
# Unknown scales are tried this far apart, relatively, over sqrt(n); and at most this many of them.
SCALE_SPACING = 1.0
MOST_SCALES = 120
# The first sweep takes one scale in this many.
SCALE_STRIDE = 8


@dataclass(frozen=True)
class Outline:
    """What a sample says about one direction: where to centre the histogram, its unit, and the quantile interval."""

    center: float
    unit: float
    quantile_interval: tuple[float, float]
    # The range of the inliers' standard deviation, in units.
    scales: tuple[float, float]

    @classmethod
    def of(cls, ordered: Array, scale: float | None, contamination: float, error: float) -> "Outline":
        n = len(ordered)
        # At least (1 - a) / 2 of the distribution lies on each side of the inliers' median.
        rank = int(
            np.searchsorted(
                scipy.special.bdtr(np.arange(n), n, (1 - contamination) / 2), QUANTILE_SHARE * error / 2, "right"
            )
        )
        quantiles = (ordered[rank - 1], ordered[n - rank]) if rank else (-math.inf, math.inf)
        if scale is not None:
            return cls(ordered[n // 2], scale, quantiles, (1.0, 1.0))
        quarter = min(math.ceil(n / 4), n - 1)
        length = (ordered[quarter:] - ordered[: n - quarter]).min()
        # Rounding can lengthen or shorten that interval by one step.
        middle = np.unique(ordered[n // 8 : n - n // 8])
        step = float(np.median(np.diff(middle))) if len(middle) > 1 else 0.0
        unit = max(length, step)
        noise = math.exp(min(QUARTER_NOISE / math.sqrt(n), 2))
        if not 0 < unit < math.inf:
            return cls(ordered[n // 2], 0.0, quantiles, (0.0, 0.0))
        length = length / unit
        step = step / unit
        least = max(length - step, step / 4) / QUARTER_LENGTHS[1]
        most = (length + step) / QUARTER_LENGTHS[0]
        return cls(ordered[n // 2], unit, quantiles, (least / noise, most * noise))

    def before_rounding(self, step: float) -> "Outline":
        """A quantile of rounded values is up to half a step from that of the exact ones."""
        low, high = self.quantile_interval
        return replace(self, quantile_interval=(low - step / 2, high + step / 2))

    def interval(self, fine: Array, contamination: float, error: float) -> tuple[float, float] | None:
        """The interval, or None if no mixture fits. ``fine`` is the histogram of (value - center) / unit."""
        low, high = self.quantile_interval
        if not 0 < self.unit < math.inf or math.isinf(low):
            return (low, high) if low == high or math.isinf(low) else None
        # A mean farther from the median than the window would need more than half of the rows to be shifted.
        within = (max((low - self.center) / self.unit, -HALF_WIDTH), min((high - self.center) / self.unit, HALF_WIDTH))
        histogram = _coarsened(fine, within)
        span = math.log(self.scales[1] / self.scales[0])
        spacing = SCALE_SPACING / math.sqrt(fine.sum())
        count = min(math.ceil(span / spacing), MOST_SCALES) + 1
        kept = None
        # Far-apart scales go first: the hull is then nearly complete, and each later scale has little to test.
        for scale in np.geomspace(*self.scales, count)[np.argsort(np.arange(count) % SCALE_STRIDE, kind="stable")]:
            slack = span / max(count - 1, 1) / 2
            kept = hull(histogram, scale, contamination, (1 - QUANTILE_SHARE) * error, within, kept, slack)
        return kept and (max(self.center + kept[0] * self.unit, low), min(self.center + kept[1] * self.unit, high))


def _coarsened(fine: Array, within: tuple[float, float]) -> Histogram:
    """Wider bins. An edge in a gap moves to its middle, where it cuts rounded values just as it would exact ones."""
    below = np.concatenate([[0], np.cumsum(fine)])  # rows before each node
    targets = np.arange(within[0] - BIN_REACH, within[1] + BIN_REACH, BIN_WIDTH)
    cuts = np.clip(np.round(targets * NODES_PER_UNIT).astype(int) + NODES // 2, 1, NODES - 1)
    tail = min(TAIL_ROWS, below[-1] // 8)
    inner = (below[cuts] >= tail) & (below[-1] - below[cuts] >= tail)
    cuts = cuts[np.convolve(inner, np.ones(3), "same") > 0] if inner.any() else cuts
    first = np.searchsorted(below, below[cuts], "left")
    last = np.searchsorted(below, below[cuts], "right") - 1
    positions = np.unique(np.where(last - first <= LONGEST_GAP * NODES_PER_UNIT, (first + last) / 2, cuts))
    counts = np.diff(below[positions.astype(int)], prepend=0, append=below[-1])
    return Histogram((positions - 0.5 - NODES // 2) / NODES_PER_UNIT, counts)
