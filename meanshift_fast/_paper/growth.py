"""The search for atoms: one is split for as long as that gains enough. Most are found on a small share of the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._model import settings
from .._model.settings import ramp, ramps
from .._native.arrays import Array, Mask
from .misfit import splits, with_inliers_cov
from .mixture import Mixture, Tally
from .points import Points
from .scoring import fitted, parameters


@dataclass(frozen=True)
class Limits:
    most_atoms: int
    least_shift: float = 0.0  # of an atom that is no wider than the noise
    least_share: float = 0.5  # of the inliers
    most_axes: int | None = None  # that the spectrum adds, if the covariance is free

    def among(self, share: float) -> "Limits":
        """For points that weigh this share of the rows."""
        return replace(self, least_share=self.least_share / max(share, self.least_share))


@dataclass(frozen=True)
class Grown:
    tally: Tally
    doubt: Array  # a move of the inliers' mean that the rows do not rule out
    tapered_by: Mixture  # the one whose far rows faded out


def grown(mixture: Mixture, points: Points, limits: Limits, is_settled: bool) -> Grown:
    """On levels with several times as many rows as the one before. A settled mixture needs only the last."""
    rules = settings.mixtures
    cov_is_given = not mixture.cov_is_free
    levels = 0 if is_settled else int(math.log(max(len(points) / rules.first_rows, 1), rules.level_ratio))
    strides = [rules.level_ratio**level for level in range(levels, -1, -1)]
    if not (levels or is_settled or cov_is_given):
        strides.append(1)  # the first taper rested on a rough covariance
    for stride in strides:
        some = points[::stride]
        if not cov_is_given and (_has_wide_atoms(mixture) or not mixture.cov_is_free):
            mixture = with_inliers_cov(mixture, some)
        found = _grown_on(mixture, some, limits)
        mixture = found.tally.mixture
    return _against_a_wrong_cov(found, points) if cov_is_given else found


def _has_wide_atoms(mixture: Mixture) -> bool:
    """So many that a free covariance would take their shape, and two atoms would make up for that among the inliers."""
    rules = settings.mixtures
    is_wide = (mixture.widths > rules.copy_width[0]) & (mixture.distances > rules.wide_apart)
    return mixture.k > 1 and bool(mixture.shares[is_wide].sum() > rules.wide_share)


def _grown_on(start: Mixture, whole: Points, limits: Limits) -> Grown:
    rules = settings.mixtures
    points = start.tapered(whole)
    doubt = np.zeros(start.k)
    if not points.weights.sum() > 1:
        return Grown(Tally.of(start.merged(start.shares > 0), points), doubt, start)
    limits = limits.among(points.weights.sum() / whole.weights.sum())
    tally = _with_majority_first(fitted(start, points), points)
    idle = 0
    latest = tally
    while len(latest.counts) < limits.most_atoms and idle < rules.idle_splits:
        better, doubt = _one_more(latest, points, limits)
        if better is None:
            break
        idle = idle + 1 if _move_in_errors(latest, better) < rules.idle_move else 0
        latest = better
        if latest.mixture.shares[0] > limits.least_share:
            tally = latest
        elif len(latest.counts) > len(tally.counts) + rules.splits_without_majority:
            break
    unpruned = tally.mixture
    while (spurious := _spurious(tally, limits)).any():
        tally = fitted(tally.mixture.merged(spurious), points)
    if unpruned.shares[0] > limits.least_share:
        doubt = _longer(doubt, unpruned.means[0] - tally.mixture.means[0])
    return Grown(tally, doubt, start)


def _longer(first: Array, second: Array) -> Array:
    return first if first @ first >= second @ second else second


def _move_in_errors(before: Tally, after: Tally) -> float:
    """Of the inliers' mean, over the error that it would have in all dimensions if they were known."""
    move = np.linalg.solve(after.mixture.root, after.mixture.means[0] - before.mixture.means[0])
    return math.sqrt(move @ move * after.masses[0] / after.mixture.dof)


def _spurious(tally: Tally, limits: Limits) -> Mask:
    """The atoms that are too near to the inliers, or have no rows."""
    rules = settings.mixtures
    mixture = tally.mixture
    as_copies = ramps(mixture.widths, rules.copy_width)
    which = (mixture.distances < np.maximum(rules.least_distance, limits.least_shift * as_copies)) | (tally.counts < 1)
    which[0] = False
    return which


def _with_majority_first(tally: Tally, points: Points) -> Tally:
    mixture = tally.mixture
    order = np.argsort(-mixture.shares, kind="stable")
    if order[0] == 0:
        return tally
    widths = np.append(1.0, mixture.widths[order[1:]])
    return fitted(replace(mixture, shares=mixture.shares[order], means=mixture.means[order], widths=widths), points)


def _one_more(tally: Tally, points: Points, limits: Limits) -> tuple[Tally | None, Array]:
    """With the first split that stands, and otherwise the largest move that one nearly earned.

    An atom that stands for many groups lies too near, or takes in the inliers, until it has been split again. So a
    large gain will do for now.
    """
    rules = settings.mixtures
    mixture = tally.mixture
    n = tally.counts.sum()
    # Until the atoms span the subspace, a new one can take a direction that was chosen among all.
    searched = mixture.dof if len(tally.counts) <= mixture.k else mixture.k
    demand = rules.gain_per_coordinate * searched + math.log(n) / 2
    doubt = np.zeros(mixture.k)
    provisional = None
    for split in splits(tally, points, demand):
        trial = fitted(split, points, wanted=tally.likelihood + rules.doubted_gain[0] * demand)
        trial = _with_majority_first(trial, points)
        narrowing = max(_gap_cost(trial.mixture) - _gap_cost(mixture), 0)
        gain = (trial.likelihood - tally.likelihood) / (demand + narrowing)
        has_majority = trial.mixture.shares[0] > limits.least_share
        is_spurious = _spurious(trial, limits).any()
        if gain > 1 and has_majority and not is_spurious:
            return trial, np.zeros(mixture.k)
        if gain > rules.provisional_gain:
            provisional = provisional or trial
        if has_majority:
            doubt = _longer(doubt, (trial.mixture.means[0] - mixture.means[0]) * ramp(gain, rules.doubted_gain))
    return provisional, doubt


def _gap_cost(mixture: Mixture) -> float:
    """In log-likelihood, what one feature's deconvolution would pay for as narrow a gap."""
    rules = settings.one_feature
    gap = max(mixture.distances[1:].min(initial=rules.farthest_gap), settings.mixtures.least_distance)
    return math.log(rules.farthest_gap / gap, rules.rung_ratio) * rules.rung_cost / 2


def _against_a_wrong_cov(found: Grown, points: Points) -> Grown:
    """Near atoms may only patch a given covariance, and their side is then a guess. So they must beat a free one."""
    rules = settings.mixtures
    mixture = found.tally.mixture
    near = mixture.distances < rules.patching_within
    if not near[1:].any():
        return found
    rival = fitted(replace(mixture, cov_is_free=True).merged(near), found.tapered_by.tapered(points))
    by_chance = (parameters(mixture) - parameters(rival.mixture)) / 2
    lead = found.tally.likelihood - rival.likelihood - by_chance
    if lead > rules.lead_over_free_cov:
        return found
    plausibility = math.exp(min(lead, 0) / 2)  # the root of the odds
    return replace(found, tally=rival, doubt=plausibility * (mixture.means[0] - rival.mixture.means[0]))
