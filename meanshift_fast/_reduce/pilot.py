"""A first whitening that plainly far rows cannot spoil."""

import math

import numpy as np
import scipy

from .._data.rows import Rows
from .._data.whitening import Whitening
from .._kernels.arrays import Array
from .._kernels.matrices import central
from .._kernels.sheet import Sheet
from .._kernels.sums import weighted_sums
from .._model.projection import Measured, Projection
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


def pilot(rows: Rows, sampled: Rows, columns: Columns, rng: np.random.Generator) -> tuple[Projection, Sheet]:
    """A projection with no directions yet, which whitens the rows that are not plainly far and sets the others aside;
    and those rows of the sample, whitened."""
    sample, norms = sampled.whole(), sampled.each(columns.scaling.squared_norms)
    # Where no row stands out even in the scaled columns, there is nothing to concentrate on.
    compact = norms.max() < COMPACT * upper_median(norms) + far_distance(1, len(norms))
    scaled = columns.scaling if compact else warm_start(rows, sample, columns.scaling, rng)

    def of_nearest(norms: Array, high: float, floor: Array | float) -> Whitening:
        """The whitening of the rows up to ``high``."""
        # Measured from one of those rows, a column that is constant among them is exactly zero.
        anchored, kept = scaled.at(sample[norms.argmin()]), norms <= high
        count = int(np.count_nonzero(kept))
        weights = kept[None] / count
        first, second = sampled.fold(
            lambda block, start: weighted_sums(block, anchored, weights[:, start : start + len(block)], True)
        )
        cov = central(second, first[0], 1, max(count - 1, 1) / count)
        whitening = Whitening.of_covariance(anchored.point(first[0]), cov + floor, scaled.inverse_scale)
        return whitening if whitening.rank else anchored

    # Concentration: the covariance of the nearest half, whose scale is then set by the median distance.
    high = math.inf
    if not compact:
        rounding = np.diag(np.minimum(np.maximum(columns.resolution, columns.finest) * scaled.inverse_scale, 1) ** 2)
        norms = sampled.each(scaled.squared_norms)
        for _ in range(CONCENTRATION_STEPS):
            whitening = of_nearest(norms, upper_median(norms), rounding)
            norms = sampled.each(whitening.squared_norms)
        inflation = max(upper_median(norms) / float(scipy.special.chdtri(whitening.dof, 0.5)), 1)
        high = inflation * plainly_far(whitening.dof, len(sample) // 2 + 1, rows.n)

    for _ in range(GROWTH_STEPS):
        kept, u = norms <= high, None  # the largest array of a fit with many columns is never held twice
        whitening = of_nearest(norms, high, 0.0)
        u, norms = _whitened(sampled, whitening)
        high = max(plainly_far(whitening.dof, int(np.count_nonzero(kept)), rows.n), upper_median(norms))
        if np.count_nonzero(kept != (near := norms <= high)) < SETTLED_SHARE * len(near):
            break
    assert u is not None
    if not near.all():
        u.keep(near.view(np.uint8))
    whitening = whitening.factorised() if sampled.n < rows.n else whitening
    measured = Measured(sampled, norms)
    return Projection(whitening, np.empty((0, whitening.rank)), 0.0, high, measured=measured), u


def _whitened(sampled: Rows, whitening: Whitening) -> tuple[Sheet, Array]:
    u = Sheet(sampled.n, whitening.rank)
    return u, np.concatenate(sampled.fold(lambda block, start: [u.fill(block, whitening, start)]))
