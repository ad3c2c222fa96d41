"""A first whitening that plainly far rows cannot spoil."""

import math

import numpy as np
import scipy

from .._data.rows import ArrayRows, Rows
from .._data.whitening import Whitening, symmetric
from .._kernels.arrays import Array
from .._kernels.sums import weighted_sums
from .._model.tails import far_distance, far_from_fitted
from .columns import Columns, upper_median
from .warm_start import warm_start

# The pilot need only shed far rows, which the first steps do.
CONCENTRATION_STEPS = 3
# Rows are admitted again until fewer than this share change sides, or for this many steps.
SETTLED_SHARE = 0.002
GROWTH_STEPS = 8
# A row that the pilot sheds never comes back, so it must be far for this many times the rows, and twice over.
CAUTION = 10
# Gaussian rows stay within this multiple of their median squared length, plus what is far in one dimension.
COMPACT = 2.5


def plainly_far(dof: int, fitted: int, n: int) -> float:
    return max(2 * far_distance(dof, CAUTION * n), far_from_fitted(dof, CAUTION * n, fitted))


def pilot(rows: Rows, sample: Array, columns: Columns, rng: np.random.Generator) -> tuple[Whitening, float]:
    """The whitening that whitens the rows that are not plainly far, and the |u|² past which a row is."""
    sampled = ArrayRows(sample, rows.workers)
    norms = sampled.each(columns.scaling.squared_norms)
    # Where no row stands out even in the scaled columns, there is nothing to concentrate on.
    compact = norms.max() < COMPACT * np.median(norms) + far_distance(1, len(norms))
    scaled = columns.scaling if compact else warm_start(rows, sample, columns.scaling, rng)
    rounding = np.diag(np.minimum(np.maximum(columns.resolution, columns.finest) * scaled.inverse_scale, 1) ** 2)

    def of_nearest(norms: Array, high: float, floor: Array | float) -> tuple[Whitening, Array, float]:
        """The whitening of the rows up to ``high``, every row's |u|² in it, and the least that takes in a majority."""
        # Measured from one of those rows, a column that is constant among them is exactly zero.
        anchored, kept = scaled.at(sample[norms.argmin()]), norms <= high
        weights = kept[None] / kept.sum()
        first, second = sampled.fold(
            lambda block, start: weighted_sums(block, anchored, weights[:, start : start + len(block)], True)
        )
        cov = (symmetric(second) - np.outer(first, first)) * kept.sum() / max(kept.sum() - 1, 1)
        whitening = Whitening.of_covariance(anchored.point(first[0]), cov + floor, scaled.inverse_scale)
        return measured(whitening if whitening.rank else anchored)

    def measured(whitening: Whitening) -> tuple[Whitening, Array, float]:
        norms = sampled.each(whitening.squared_norms)
        return whitening, norms, upper_median(norms)

    # Concentration: the covariance of the nearest half, whose scale is then set by the median distance.
    high = math.inf
    if not compact:
        whitening, norms, middle = measured(scaled)
        for _ in range(CONCENTRATION_STEPS):
            whitening, norms, middle = of_nearest(norms, middle, rounding)
        inflation = max(middle / float(scipy.special.chdtri(whitening.dof, 0.5)), 1)
        high = inflation * plainly_far(whitening.dof, len(sample) // 2 + 1, rows.n)

    for _ in range(GROWTH_STEPS):
        kept = norms <= high
        whitening, norms, middle = of_nearest(norms, high, 0.0)
        high = max(plainly_far(whitening.dof, int(kept.sum()), rows.n), middle)
        if np.mean(kept != (norms <= high)) < SETTLED_SHARE:
            break
    return whitening, high
