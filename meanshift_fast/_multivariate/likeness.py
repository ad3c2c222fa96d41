"""Whether a group is a shifted copy of the rest. Once centred, a copy looks the same; a natural group does not."""

import math
from dataclasses import replace

import numpy as np

from .._data.algebra import TINY, squared_lengths
from .._data.whitening import Whitening
from .._model import settings
from .._model.settings import ramp
from .._native.arrays import Array, Indices
from .columns import described, gaussian_departures, upper_median
from .directions import Proposal
from .sample import Sample, thinned

# Proposals are whitened. One with less spread than this lies across collinear columns, and shows only their rounding.
LEAST_SPREAD = 0.01


def unlikeness(sample: Sample, components: Array, *sides: Indices) -> float:
    """The squared difference of two sides' covariances over their mean's squared norm.

    They are compared in whitened components, across the line between their centres.
    """
    rules = settings.many_columns
    k = len(components)
    least, most = rules.compared_rows
    if min(map(len, sides)) < least or k < 2:
        return 0.0
    whitening = Whitening(sample.frame.center, sample.frame.inverse_scale, k, k, np.ascontiguousarray(components))
    groups = []
    centres = []
    for rows in sides:
        some = rows[:: math.ceil(len(rows) / most)]
        u = whitening.whiten(sample.values[some])
        centres.append(np.partition(u, len(u) // 2, axis=0)[len(u) // 2])
        groups.append(sample.batch[some].standardised((u - centres[-1]).T).T)
    shift = centres[0] - centres[1]
    shift /= math.sqrt(shift @ shift) or 1
    groups = [u - np.outer(u @ shift, shift) for u in groups]
    lengths = [squared_lengths(u) for u in groups]
    typical = upper_median(np.concatenate(lengths)) + TINY
    covs = []
    squares = []
    for u, own in zip(groups, lengths, strict=True):
        bounded = u / np.sqrt(typical + own)[:, None]  # so that no tail decides
        bounded -= bounded.mean(axis=0)
        n = len(u)
        cov = bounded.T @ bounded
        covs.append(cov / n)
        # Without each row's product with itself, this is unbiased for the covariance's squared norm.
        squares.append((np.vdot(cov, cov) - np.square(squared_lengths(bounded)).sum()) / (n * (n - 1)))
    product = np.vdot(*covs)
    found = 4 * (sum(squares) - 2 * product) / (abs(sum(squares) + 2 * product) + TINY)
    return float(found)


def gaussian_share(sample: Sample, kept: Array, searched: list[Proposal], is_vouched: bool = False) -> float:
    """How far what is kept is Gaussian: in its columns, and in the values along the directions that were searched."""
    rules = settings.many_columns
    rows = thinned(kept)
    rows = rows[described(len(rows))]
    some = sample.batch[rows]
    departures = [gaussian_departures(some, sample.columns.scaling)]
    searched = [proposal for proposal in searched if proposal.values[rows].std() > LEAST_SPREAD]
    if searched:
        along = replace(some, values=np.array([proposal.values[rows] for proposal in searched]).T)
        found = gaussian_departures(along, Whitening.identity(len(searched)))
        by_search = np.array([proposal.chance for proposal in searched]) * (len(rows) / sample.n)
        departures.append(np.maximum(found - by_search, np.minimum(found, 2)))
    tolerated = rules.shape_tolerance[is_vouched] * len(rows)
    worst = -math.inf
    for each in departures:
        degrees = 2 * np.count_nonzero(each)
        worst = max(worst, (each.sum() - degrees - tolerated) / math.sqrt(2 * degrees or 1))
    return ramp(worst, rules.gaussian_columns)
