"""The candidate means that some mixture reconciles with a histogram.

A candidate m is kept if bin shares (1 - a) P(m) + a Q, for P(m) the shares of N(m, s²) and Q any mixture of such
shares, come within a chi-square distance of the observed ones. The true mean passes at the stated level, whatever
the shifts. Non-negative least squares finds the nearest Q, and its residual is a separating hyperplane: a proof of
rejection that can be checked on a far finer grid, and that rejects a whole stretch of other candidates too.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from .._native.arrays import Array

# Added to each count when it serves as a variance, so that a nearly empty bin is not over-trusted.
PSEUDO_COUNT = 3.0
# Candidates and shifts lie on a grid of this spacing times n^(-1/2) standard deviations, within these bounds.
SPACING = 1.0
SPACING_RANGE = (0.002, 0.1)
# The least-squares step uses atoms this far apart, or twice that if the scale is uncertain anyway.
# Coarser ones can only weaken its proofs, never spoil them.
ATOM_SPACING = 0.05
# Shifts farther than this outside the bins all look the same.
REACH = 5.5
# The weight that holds the atoms' total mass to the contamination.
MASS_WEIGHT = 10.0


@dataclass(frozen=True)
class Histogram:
    """Counts between the edges, and beyond each end."""

    edges: Array
    counts: Array

    def shares(self, means: Array, scale: float) -> Array:
        """The bin shares of N(mean, scale²), bins by means."""
        return np.diff(scipy.special.ndtr((self.edges[:, None] - means) / scale), axis=0, prepend=0, append=1)


def hull(
    histogram: Histogram, scale: float, contamination: float, error: float, within: tuple[float, float],
    known: tuple[float, float] | None = None, scale_slack: float = 0.0,
) -> tuple[float, float] | None:  # fmt: skip
    """The hull of ``known`` and of the candidates ``within`` that are kept at this scale; None if both are empty.

    ``scale_slack`` is the relative distance to the true scale that must be allowed for.
    """
    n = histogram.counts.sum()
    edges = histogram.edges
    step = scale * float(np.clip(max(SPACING / math.sqrt(n), 2 * scale_slack), *SPACING_RANGE))
    weights = n / np.sqrt(histogram.counts + PSEUDO_COUNT)
    observed = weights * histogram.counts / n
    grid = np.arange(edges[0] - REACH * scale, edges[-1] + REACH * scale + step, step)
    shapes = weights[:, None] * histogram.shares(grid, scale)
    atoms = shapes[:, :: max(round(ATOM_SPACING * (1 + (scale_slack > 0)) * scale / step), 1)]
    design = np.vstack([atoms, np.full(atoms.shape[1], MASS_WEIGHT * weights.max())])
    radius = math.sqrt(scipy.special.chdtri(len(edges), error))
    # Rescaling any mixture by 1 + e moves it by at most e sqrt(2 n) in this distance.
    radius += scale_slack * math.sqrt(2 * n)

    candidates = np.flatnonzero((grid >= within[0] - step) & (grid <= within[1] + step))
    majority = observed[:, None] - (1 - contamination) * shapes[:, candidates]
    alive = np.ones(len(candidates), bool)

    def rejects(i: int) -> bool:
        """Test candidate i, and strike out every candidate that its residual refutes."""
        target = np.append(majority[:, i], contamination * design[-1, 0])
        residual = (target - design @ scipy.optimize.nnls(design, target, maxiter=50 * len(design))[0])[:-1]
        margin = residual @ majority - contamination * (residual @ shapes).max()
        # A grid point stands for the means within half a step of it.
        margin -= np.abs(np.gradient(margin)) / 2 if len(margin) > 1 else 0
        alive[margin > radius * np.linalg.norm(residual)] = False
        return not alive[i]

    means = grid[candidates]
    low, high = known or (math.inf, -math.inf)
    for i in np.flatnonzero(means < low).tolist():
        if alive[i] and not rejects(i):
            low = means[i] - step / 2
            high = max(high, means[i] + step / 2)
            break
    for i in np.flatnonzero(means > high)[::-1]:
        if alive[i] and not rejects(i):
            high = means[i] + step / 2
            break
    return (low, high) if low <= high else None
