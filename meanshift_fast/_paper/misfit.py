"""What each atom's rows say against it, and the splits that would mend that."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import TINY, eigh, symmetric
from .._model import settings
from .._native.arrays import Array
from . import atoms
from .mixture import Mixture, Tally
from .points import Points, stride_for


@dataclass(frozen=True)
class Sign:
    """Of a misfit in one atom."""

    atom: int
    strength: float  # half of a chi-square, beyond its degrees
    axis: Array  # in the mixture's whitening
    excess: float  # the atom's largest variance over its own, less one


def splits(tally: Tally, points: Points, demand: float) -> list[Mixture]:
    """The starts that may gain the demand and move the inliers' mean, in the order in which to try them."""
    rules = settings.mixtures
    mixture = tally.mixture
    signs = [sign for atom, own in enumerate(_moments(mixture, points)) for sign in _signs(mixture, atom, own)]
    signs.sort(key=lambda sign: -sign.strength)
    bearings = _bearings(mixture, points)
    least_pull = rules.least_pull * math.sqrt(mixture.dof * tally.counts[0])
    chosen: list[Sign] = []
    for sign in signs:
        relative = math.sqrt(min(max(2 * sign.strength / max(tally.counts[sign.atom], 1), 0), 1))
        matters = sign.strength > rules.least_sign * demand and bearings[sign.atom] * relative > least_pull
        if matters and not any(_are_alike(sign, other) for other in chosen):
            chosen.append(sign)
    del chosen[rules.signs_tried :]
    # The atoms of a smear share their misfit, and each shows little of it. So the one that bears most is tried too.
    tried = {0, *(sign.atom for sign in chosen)}
    others = [sign for sign in signs if sign.atom not in tried and bearings[sign.atom] > least_pull]
    if len(tally.counts) > 2 and others:
        chosen.append(max(others, key=lambda sign: bearings[sign.atom]))
        chosen.sort(key=lambda sign: sign.atom == 0)
    return [_split(mixture, sign) for sign in chosen]


def with_inliers_cov(mixture: Mixture, points: Points) -> Mixture:
    """Which is then held."""
    k = mixture.k
    means = _means(_moments(mixture, points)[0])
    stretch_across = (means[k, -1] - means[:k, :k].trace()) / mixture.across if mixture.across else 1.0
    return replace(mixture.with_cov(means[:k, :k], stretch_across), cov_is_free=False)


def _moments(mixture: Mixture, points: Points) -> Array:
    shifts = np.ascontiguousarray(mixture.shifts)

    def of_part(part: Points) -> Array:
        return atoms.moments(part.values, mixture.whitening, mixture.slopes, part.precisions, part.weights, shifts)

    return points.sum(of_part)


def _means(moments: Array) -> Array:
    return np.asarray(symmetric(moments) / max(moments[-1, -1], TINY))


def _signs(mixture: Mixture, atom: int, moments: Array) -> tuple[Sign, Sign]:
    """Its rows may vary too much along an axis; or its long rows may lean one way, or be too many."""
    k = mixture.k
    dof = mixture.dof
    count = moments[-1, -1]
    width = mixture.widths[atom]
    units = np.append(np.full(k, width**-0.5), [1 / width, 1])
    means = _means(moments) * units * units[:, None]
    cov = means[:-1, :-1] - np.outer(means[-1, :-1], means[-1, :-1])
    variances, axes = eigh(cov[:k, :k])
    excess = max(variances[-1] - 1, 0)
    # For Gaussian rows, the lean's entries have the variance 2 dof + 4 and the dispersion 2 + 12 / dof, over the count.
    lean = cov[k, :k] - 2 * means[-1, :k]
    dispersion = max(cov[k, k] / (2 * dof) - 1, 0)
    by_lengths = count * (lean @ lean / (2 * dof + 4) + dispersion**2 / (2 + 12 / dof))
    axis = axes[:, -1] * math.copysign(1, axes[:, -1] @ lean)
    return (
        Sign(atom, count * excess**2 / 4 - k, axis, excess),
        Sign(atom, (by_lengths - k) / 2, lean / math.sqrt(lean @ lean + TINY), excess),
    )


def _are_alike(first: Sign, second: Sign) -> bool:
    return first.atom == second.atom and bool(first.axis @ second.axis > settings.many_columns.same_direction)


def _bearings(mixture: Mixture, points: Points) -> Array:
    """For each atom, the number of rows through which a misfit of it could pull the inliers' mean."""
    some = points[:: stride_for(len(points), settings.mixtures.first_rows)]
    chances = mixture.chances(some)
    overlaps = chances @ (chances[0] * some.weights) * (len(points) / len(some))
    if mixture.cov_is_free:  # which all atoms share
        return np.maximum(overlaps, overlaps[1:].sum() * mixture.shares)
    return overlaps


def _split(mixture: Mixture, sign: Sign) -> Mixture:
    """A share of the atom moves along the axis, as far as gives the excess variance, and their mean stays."""
    share, least_shift = settings.mixtures.first_split
    length = max(math.sqrt(sign.excess / (share * (1 - share))), least_shift)
    width = mixture.widths[sign.atom]
    shift = mixture.root @ sign.axis * (length * math.sqrt(width))
    shares = np.append(mixture.shares, share * mixture.shares[sign.atom])
    shares[sign.atom] *= 1 - share
    means = np.vstack([mixture.means, mixture.means[sign.atom] + (1 - share) * shift])
    means[sign.atom] -= share * shift
    return replace(mixture, shares=shares, means=means, widths=np.append(mixture.widths, width))
