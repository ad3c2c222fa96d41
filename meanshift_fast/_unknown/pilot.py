"""A first whitening that plainly far rows cannot spoil."""

from dataclasses import dataclass

import numpy as np
import scipy

from .._data.frame import Frame, gain_for, symmetric
from .._data.rows import ArrayRows, Rows
from .._kernels.sums import weighted_sums
from .._spectral.warm_start import warm_start
from .._types import Array, Block

# The median absolute deviation of a standard normal.
NORMAL_MAD = 0.6744897501960817
# The pilot need only shed far rows, which the first steps do.
CONCENTRATION_STEPS = 3
# Rows are admitted again until fewer than this share change sides, or for this many steps.
SETTLED_SHARE = 0.002
GROWTH_STEPS = 8
# The chance that any inlier of a data set passes the quantile in ``far_norm``.
FAR_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Columns:
    """Each column's median and robust scale, and the least spread that its rounding lets a fit claim."""

    median: Array
    scale: Array
    resolution: Array

    @classmethod
    def of(cls, values: Block) -> "Columns":
        ordered = np.array(values.T, dtype=float, order="C")
        ordered.sort()
        n = len(values)
        median = ordered[:, (n - 1) // 2] / 2 + ordered[:, n // 2] / 2
        # Halves, so that values near the largest float cannot overflow.
        ordered /= 2
        resolution = np.zeros(len(median))
        for j in np.flatnonzero(np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1) >= n // 2):
            gaps = np.diff(np.unique(ordered[j]))
            if len(gaps):
                # A Gaussian half a step wide hides the grid. A nearly constant column has less spread than that.
                differing = np.mean(ordered[j] != median[j] / 2)
                resolution[j] = np.sort(gaps)[(len(gaps) - 1) // 2] * min(1, 2 * np.sqrt(differing))
        ordered -= median[:, None] / 2
        np.abs(ordered, out=ordered)
        ordered.partition(n // 2)
        scale = np.maximum(ordered[:, n // 2] / (NORMAL_MAD / 2), resolution)
        return cls(median, scale, resolution)

    def frame(self) -> Frame:
        return Frame.scaling(self.median, gain_for(self.scale))


def far_norm(dof: int, fitted: int, n: int) -> float:
    """The |u|² past which a row is plainly far, when the covariance comes from ``fitted`` rows."""
    spare, chance = max(fitted - dof, 1), FAR_PROBABILITY / n
    # For a new row, 1 / (1 + |u|² / (fitted + 1)) is about Beta(spare / 2, dof / 2): Hotelling's distribution.
    predictive = (fitted + 1) * (1 / scipy.special.betaincinv(spare / 2, dof / 2, chance) - 1)
    return float(max(2 * scipy.special.chdtri(dof, chance), predictive))


def pilot(rows: Rows, sample: Array, columns: Columns, rng: np.random.Generator) -> tuple[Frame, float]:
    """The frame that whitens the rows that are not plainly far, and the |u|² past which a row is."""
    scaled = warm_start(rows, sample, columns.frame(), rng)
    sampled = ArrayRows(sample, rows.workers)
    rounding = np.diag((columns.resolution * scaled.gain) ** 2)

    def whitening(norms: Array, high: float, floor: Array | float) -> tuple[Frame, Array, float]:
        """The frame of the rows up to ``high``, every row's |u|² in it, and the least that takes in a majority."""
        # Measured from one of those rows, a column that is constant among them is exactly zero.
        anchored, kept = scaled.at(sample[norms.argmin()]), norms <= high
        weights = kept[None] / kept.sum()
        first, second = sampled.fold(
            lambda block, start: weighted_sums(block, anchored, weights[:, start : start + len(block)], True)
        )
        cov = (symmetric(second) - np.outer(first, first)) * kept.sum() / max(kept.sum() - 1, 1)
        frame = Frame.whitening(anchored.point(first[0]), cov + floor, scaled.gain)
        return measured(frame if frame.rank else anchored)

    def measured(frame: Frame) -> tuple[Frame, Array, float]:
        norms = sampled.each(frame.squared_norms)
        return frame, norms, float(np.partition(norms, len(norms) // 2)[len(norms) // 2])

    # Concentration: the covariance of the nearest half, whose scale is then set by the median distance.
    frame, norms, middle = measured(scaled)
    for _ in range(CONCENTRATION_STEPS):
        frame, norms, middle = whitening(norms, middle, rounding)
    inflation = max(middle / float(scipy.special.chdtri(frame.dof, 0.5)), 1)
    high = inflation * far_norm(frame.dof, len(sample) // 2 + 1, rows.n)

    for _ in range(GROWTH_STEPS):
        kept = norms <= high
        frame, norms, middle = whitening(norms, high, 0.0)
        high = max(far_norm(frame.dof, int(kept.sum()), rows.n), middle)
        if np.mean(kept != (norms <= high)) < SETTLED_SHARE:
            break
    return frame, high
