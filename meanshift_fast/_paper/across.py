"""Where the atoms lie across the subspace, from one pass over all rows.

There a row's mean is c + T s + S (z - s), for its coordinates z and its atom's shift s. The last term is for a
covariance that is not given. One of Newton's steps for c, T and S is a regression on the rows' expected terms.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.algebra import TINY, squared_lengths, symmetric
from .._data.batch import Batch
from .._data.whitening import Covariance, Whitening
from .._model import settings
from .._model.classifier import Factor
from .._model.settings import ramps
from .._native.arrays import Array
from .._native.sums import weighted_sums
from .growth import Grown
from .mixture import Mixture, Tally, sums_of
from .points import Points, Subspace
from .scoring import covariance_of_mean, information, moved, scoring_step


class Sums(NamedTuple):
    """Of scaled columns x. The first of their weights is the covariance's, and the others are the regressors."""

    of_mixture: tuple[float, Array, Array]
    products: Array  # of the regressors, times the rows' variance across
    first: Array
    second: Array


@dataclass(frozen=True)
class Whole:
    """The mixture in all dimensions of the subspace's whitening."""

    subspace: Subspace
    tally: Tally
    means: Array
    cov: Covariance | None  # in the rows' units, unless it was given
    stderr: Array  # of the inliers' mean, in those too
    tilt: float  # the sine of the angle between the shifts and the subspace

    def axes(self, means: Array) -> Array:
        """That span these means of the atoms, beyond their noise."""
        shares = self.tally.mixture.shares
        _, lengths, axes = np.linalg.svd((means - shares @ means) * np.sqrt(shares)[:, None], full_matrices=False)
        noise = settings.mixtures.axis_noise * means.shape[1] / self.tally.counts.sum()
        return np.asarray(axes[: np.clip(np.count_nonzero(lengths**2 > noise), 1, len(self.subspace.basis))])

    def straightened(self) -> tuple[Subspace, Mixture] | None:
        """In the subspace that its atoms span. None if the inliers' covariance has lost a dimension."""
        old = self.subspace.whitening
        mixture = self.tally.mixture
        new = old.moved(self.means[0])
        if self.cov is not None:
            new = Whitening.of_covariance(new.center, self.cov.scaled(), self.cov.inverse_scale).factorised()
        if new.rank != old.rank:
            return None
        means = new.of_displacements(old.displacements(self.means - self.means[0]))
        subspace = Subspace(new, self.axes(means))
        means = means @ subspace.basis.T
        unit = np.eye(len(subspace.basis))
        return subspace, Mixture(
            mixture.shares, means, mixture.widths, unit, subspace.across, 1.0, self.cov is not None
        )


def sums_across(subspace: Subspace, found: Grown, prior: Factor | None, with_cov: bool, batch: Batch) -> Sums:
    mixture = found.tally.mixture
    points = found.tapered_by.tapered(subspace.points(batch, prior))
    chances = mixture.chances(points)
    terms = np.column_stack([np.ones(len(chances)), mixture.shifts]) / mixture.widths[:, None]
    regressors = terms.T @ chances
    if with_cov:
        z = mixture.whitening.whiten(points.values).T[:-1]
        regressors = np.vstack([regressors, regressors[0] * z - regressors[1:]])
    # A wide atom may be one far group across the subspace, so those have a place of their own there.
    regressors = np.vstack([regressors, (1 / mixture.widths - _as_copies(mixture)) @ chances])
    weights = np.vstack([_as_copies(mixture) @ chances, regressors]) * batch.standardised(points.weights, 2)
    variances = batch.standardised(np.square(points.values[:, -1], dtype=float), 2) / max(subspace.across, 1)
    first, second = weighted_sums(batch.values, subspace.whitening.without_matrix(), weights, with_cov)
    return Sums(sums_of(mixture, points), weights[1:] * variances @ regressors.T, first, second)


def _as_copies(mixture: Mixture) -> Array:
    """Each atom's weight in the covariance. A wide one may have any shape."""
    return ramps(mixture.widths, settings.mixtures.copy_width) / mixture.widths


def in_all_dimensions(subspace: Subspace, mixture: Mixture, sums: Sums, points: Points, is_thinned: bool) -> Whole:
    """If the mixture was fitted to only some of the rows, it takes one step on all."""
    whitening = subspace.whitening
    basis = subspace.basis
    tally = Tally.from_sums(mixture, sums.of_mixture)
    known = information(tally, points)
    within = moved(mixture, scoring_step(tally, known)[0]).means if is_thinned else mixture.means

    first = whitening.of_scaled(sums.first)
    inverse = _inverse_information(sums.products, subspace.across) * mixture.variance_across
    slopes = inverse @ (first[1:] - first[1:] @ basis.T @ basis)
    tilts = mixture.shifts @ slopes[1 : mixture.k + 1]
    means = within @ basis + slopes[0] + tilts
    tilt = math.sqrt(mixture.shares @ squared_lengths(tilts) / (mixture.shares @ mixture.distances**2))

    cov = None
    if sums.second.size:
        second = whitening.of_scaled(whitening.of_scaled(symmetric(sums.second)).T)
        cov = whitening.covariance(_within_atoms(tally, means, first[0], second), np.eye(len(second)))
    error = whitening.covariance(covariance_of_mean(mixture, known), basis, inverse[0, 0] * mixture.variance_across)
    return Whole(subspace, tally, means, cov, error.deviations(), tilt)


def _inverse_information(products: Array, across: int) -> Array:
    """With a prior on the slopes, since weak shifts hardly fix them."""
    if not across:
        return np.zeros(products.shape)
    prior = np.full(len(products), across / settings.mixtures.likely_tilt**2)
    prior[0] = TINY
    prior[-1] = 1
    return np.asarray(np.linalg.pinv(products + np.diag(prior), hermitian=True), float)


def _within_atoms(tally: Tally, means: Array, first: Array, second: Array) -> Array:
    """The copies' covariance: their total scatter, less that between their means."""
    weights = _as_copies(tally.mixture)
    masses = tally.masses * weights
    between = means - masses @ means / masses.sum()
    scatter = second - np.outer(first, first) / masses.sum() - between.T * masses @ between
    return np.asarray(scatter / (tally.counts * tally.mixture.widths @ weights))
