"""A mixture of Gaussians in a subspace. The first atom is the inliers, and each other a group of shifted rows.

A shifted atom may be wider than the noise in every direction, so that one stands for many small groups.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.algebra import TINY, cholesky, eigh, inverse_of_lower, squared_lengths, symmetric
from .._data.whitening import Whitening
from .._native.arrays import Array, Mask
from . import atoms
from .points import Points
from .tails import taper

# An atom keeps this share and the noise this variance, so that no step divides by zero.
LEAST_SHARE = 1e-9
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Mixture:
    shares: Array
    means: Array  # atoms by coordinates
    widths: Array  # each atom's variance over the noise's; the inliers' is one
    cov: Array  # the noise's, in the subspace
    across: int  # other dimensions
    variance_across: float
    cov_is_free: bool

    @property
    def k(self) -> int:
        return len(self.cov)

    @property
    def dof(self) -> int:
        return self.k + self.across

    @cached_property
    def root(self) -> Array:
        return cholesky(self.cov)

    @cached_property
    def whitening(self) -> Whitening:
        """Of points, so that the inliers are standard about zero."""
        k = self.k
        inverse_scale = np.append(np.ones(k), self.variance_across**-0.5)
        matrix = None
        if not np.array_equal(self.cov, np.eye(k)):
            matrix = np.eye(k + 1)
            matrix[:k, :k] = inverse_of_lower(self.root)
        return Whitening(np.append(self.means[0], 0), inverse_scale, k + 1, k + 1, matrix)

    @cached_property
    def shifts(self) -> Array:
        """The means, so whitened."""
        shifts = self.means - self.means[0]
        matrix = self.whitening.matrix
        return shifts if matrix is None else shifts @ matrix[:-1, :-1].T

    @cached_property
    def slopes(self) -> Array:
        """Of each atom's log density by a row's terms, which ``atoms.pyx`` lists."""
        slopes = np.zeros((len(self.shares), self.k + 4))
        slopes[:, : self.k] = self.shifts / self.widths[:, None]
        slopes[:, -3] = -0.5 / self.widths
        slopes[:, -2] = -0.5 * squared_lengths(self.shifts) / self.widths
        slopes[:, -1] = np.log(self.shares) - self.dof / 2 * np.log(self.widths)
        return slopes

    @property
    def distances(self) -> Array:
        """Of each atom from the inliers, in their deviations. A row's squared length counts as one more coordinate."""
        return np.sqrt(squared_lengths(self.shifts) + self.dof / 2 * np.log(self.widths) ** 2)

    def chances(self, points: Points) -> Array:
        """Atoms by rows."""
        return atoms.chances(points.values, self.whitening, self.slopes, points.precisions)

    def tapered(self, points: Points) -> Points:
        squares = self.whitening.squared_norms(points.values)
        squares *= 1 if points.precisions is None else points.precisions**2
        return replace(points, weights=points.weights * taper(squares, self.dof))

    def with_cov(self, stretch: Array, stretch_across: float) -> "Mixture":
        """The one that is these in the present whitening."""
        cov = self.root @ stretch @ self.root.T
        variances, axes = eigh(cov)
        if variances[0] < (least := LEAST_VARIANCE * max(variances[-1], 1)):
            cov = axes * np.maximum(variances, least) @ axes.T
        return replace(self, cov=cov, variance_across=max(self.variance_across * stretch_across, LEAST_VARIANCE))

    def merged(self, which: Mask) -> "Mixture":
        """With these atoms taken into the inliers'. A free covariance takes up their scatter."""
        joined = which.copy()
        joined[0] = True
        share = self.shares[joined].sum()
        mean = self.shares[joined] @ self.means[joined] / share
        offsets = (self.means[joined] - mean) * self.cov_is_free
        return replace(
            self,
            cov=self.cov + offsets.T * self.shares[joined] @ offsets / share,
            shares=np.append(share, self.shares[~joined]),
            means=np.vstack([mean, self.means[~joined]]),
            widths=np.append(1.0, self.widths[~joined]),
        )


@dataclass(frozen=True)
class Tally:
    """The E-step of a mixture, in its whitening. Sums are by the rows' weights, and each atom's chances."""

    mixture: Mixture
    likelihood: float  # its log
    counts: Array
    masses: Array  # the sums of the squared precisions
    pulls: Array  # by those, of the offsets from the atom's mean
    squares: Array  # and of their squared lengths in all dimensions
    # Over all atoms, each over its width: the offsets' products, if the covariance is free; and their squares across.
    scatter: Array
    squares_across: float

    @classmethod
    def of(cls, mixture: Mixture, points: Points) -> "Tally":
        return cls.from_sums(mixture, points.sum(lambda part: sums_of(mixture, part)))

    @classmethod
    def from_sums(cls, mixture: Mixture, sums: tuple[float, Array, Array]) -> "Tally":
        logs, first, second = sums
        shifts = mixture.shifts
        widths = mixture.widths
        moments = first[:, : mixture.k]
        across, lengths, masses, counts = first[:, mixture.k :].T
        pulls = moments - masses[:, None] * shifts
        squares = lengths - np.einsum("ij,ij->i", moments + pulls, shifts)
        if mixture.cov_is_free:
            mixed = (moments + pulls).T @ (shifts / widths[:, None])
            second = symmetric(second) - (mixed + mixed.T) / 2
        volume = np.log(mixture.root.diagonal()).sum() + mixture.across / 2 * math.log(mixture.variance_across)
        return cls(mixture, logs - counts.sum() * volume, counts, masses, pulls, squares, second, across @ (1 / widths))

    def maximised(self) -> Mixture:
        """The M-step. The covariance is fitted first, with the widths as they were."""
        mixture = self.mixture
        total = self.counts.sum()
        moves = self.pulls / np.maximum(self.masses, TINY)[:, None]
        squares = self.squares - np.einsum("ij,ij->i", moves, self.pulls)
        widths = squares / np.maximum(mixture.dof * self.counts, TINY)
        means = mixture.means + moves @ mixture.root.T
        if mixture.cov_is_free:
            stretch = (self.scatter - self.pulls.T @ (moves / mixture.widths[:, None])) / total
            stretch_across = self.squares_across / (total * mixture.across) if mixture.across else 1.0
            widths /= max((stretch.trace() + stretch_across * mixture.across) / mixture.dof, LEAST_VARIANCE)
            mixture = mixture.with_cov(stretch, stretch_across)
        shares = np.maximum(self.counts / total, LEAST_SHARE)
        widths = np.append(1.0, np.maximum(widths[1:], 1))
        return replace(mixture, shares=shares / shares.sum(), means=means, widths=widths)


def sums_of(mixture: Mixture, points: Points) -> tuple[float, Array, Array]:
    factors = 1 / mixture.widths if mixture.cov_is_free else None
    return atoms.sums(points.values, mixture.whitening, mixture.slopes, points.precisions, points.weights, factors)
