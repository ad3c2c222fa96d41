"""Missing cells, and the Gaussian model of the inliers by which a row's present cells speak for them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._native.arrays import Array, Block, Mask
from .._native.conditionals import Conditionals
from .._native.matrices import NO_SPREAD
from .algebra import cholesky, inverse_of_lower
from .whitening import Covariance, Whitening, deviations_of, inverse_of

# Added to each correlation with itself, so that collinear columns, rounded in single precision, have a precision.
RIDGE = 1e-5


@dataclass(frozen=True)
class Completion:
    """In the scaling, the inliers have mean zero and these correlations. Without any, the columns are independent."""

    scaling: Whitening
    correlation: Array | None

    @classmethod
    def of(cls, center: Array, cov: Array, inverse_scale: Array | float = 1.0) -> "Completion":
        """From the covariance of inverse_scale * x, as a matrix or as variances."""
        deviations = np.where(np.less(inverse_scale, NO_SPREAD), deviations_of(cov), 0)
        scaling = Whitening.scaling(center, inverse_of(deviations / inverse_scale))
        if cov.ndim == 1:
            return cls(scaling, None)
        inverse = np.where(scaling.inverse_scale < NO_SPREAD, inverse_of(deviations), 0)
        correlation = cov * inverse * inverse[:, None]
        correlation.flat[:: len(cov) + 1] = 1 + RIDGE
        return cls(scaling, correlation)

    @classmethod
    def like(cls, center: Array, cov: Covariance | Array) -> "Completion":
        """For a fit's covariance. A regularised one has too few rows behind it to predict a cell from the others."""
        if not isinstance(cov, Covariance):
            return cls.of(center, cov)
        if np.ndim(cov.diagonal):
            return cls(Whitening.scaling(center, inverse_of(cov.deviations())), None)
        return cls.of(center, cov.scaled(), cov.inverse_scale)

    @cached_property
    def units(self) -> Array:
        return np.where(self.scaling.inverse_scale < NO_SPREAD, 1 / self.scaling.inverse_scale, 0)

    @cached_property
    def precision(self) -> Array:
        assert self.correlation is not None
        root = inverse_of_lower(cholesky(self.correlation))
        return root.T @ root

    def solved(self, shift: Array) -> Array:
        """The slopes, in the scaling, of the discriminant for a shift."""
        scaled = self.scaling.whiten(self.scaling.center + shift[None])[0] * np.sign(self.units)
        return scaled if self.correlation is None else self.precision @ scaled

    def blended(self, other: "Completion", share: float) -> "Completion":
        """With that share of the other's covariance."""
        ratios = other.units * self.scaling.inverse_scale
        center = self.scaling.center
        if self.correlation is None or other.correlation is None:
            return self.of(center, 1 - share + share * ratios**2, self.scaling.inverse_scale)
        cov = (1 - share) * self.correlation + share * other.correlation * ratios * ratios[:, None]
        return self.of(center, cov, self.scaling.inverse_scale)

    def at(self, center: Array) -> "Completion":
        return replace(self, scaling=self.scaling.at(center))


@dataclass(frozen=True)
class Gaps:
    missing: Mask
    model: Completion

    def filled(self, values: Block, noise: Array | None = None) -> Array:
        """With conditional means; or with draws, from standard normal noise for each gap."""
        model = self.model
        center = self.model.scaling.center
        if model.correlation is not None:
            frame = center, model.scaling.inverse_scale, model.units
            return self._conditionals.filled(np.asarray(values, float), *frame, noise)
        filled = np.where(self.missing, center, values)
        if noise is not None:
            filled[self.missing] += noise * np.broadcast_to(model.units, filled.shape)[self.missing]
        return filled

    def counts(self) -> Array:
        """Of each row's gaps in columns that vary."""
        return np.einsum("ij,j->i", self.missing, np.sign(self.model.units))

    def share_seen(self, slopes: Array) -> Array:
        """For each row, the share of the variance of slopes . x that its present cells determine."""
        direction = slopes * self.model.units
        correlation = self.model.correlation
        if correlation is None:
            unseen = np.einsum("ij,j->i", self.missing, direction**2)
            total = direction @ direction
        else:
            unseen = self._conditionals.variances(direction)
            total = direction @ correlation @ direction
        return 1 - unseen / (total or 1)

    def unseen_sums(self, weights: Array) -> Array:
        """For each row of weights, the sum of the scaled gaps' conditional covariances: a matrix, or variances."""
        if self.model.correlation is None:
            return np.einsum("ki,ij->kj", weights, self.missing)
        return self._conditionals.covariance_sums(weights)

    @cached_property
    def _conditionals(self) -> Conditionals:
        return Conditionals(self.missing, self.model.precision)
