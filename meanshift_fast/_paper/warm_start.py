"""A first estimate whose error does not grow with the dimension."""

import math

import numpy as np

from .._data.rows import Rows
from .._data.whitening import Whitening
from .._native.arrays import Array, Block, Indices

# Enough rows to place a centre well within one standard deviation; later stages use them all.
START_ROWS = 1024
# At 49% contamination, all of this many candidates are outliers with probability 1e-20.
CANDIDATES = 64
# A group that may be the majority holds at least this share of any sample.
GROUP_SHARE = 0.4
# The first step removes the medoid's own noise, and the others its pull on the choice of rows.
RECENTRING_STEPS = 3
# A vote on a sample is final when it is this many standard errors from a tie.
DECISIVE_VOTE = 6.0
# Two centres are the same group unless their nearest rows overlap by less than this share.
SHARED_ROWS = 0.25


def warm_start(rows: Rows, sample: Array, whitening: Whitening, rng: np.random.Generator) -> Whitening:
    """The whitening, centred on the densest group that holds the majority of all rows."""
    if len(sample) > START_ROWS:
        sample = sample[rng.choice(len(sample), START_ROWS, replace=False)]
    full = whitening.with_null_directions()
    middle = len(sample) // 2
    u = full.at(np.partition(sample, middle, axis=0)[middle]).whiten(sample)
    candidates = rng.permutation(len(u))[:CANDIDATES]
    norms = np.einsum("ij,ij->i", u, u)
    distances = norms[candidates, None] + norms - 2 * u[candidates] @ u.T
    ranked = np.sort(distances, axis=1)
    best = ranked[:, middle].argmin()
    leader, leader_rows = _recentre(sample, full.at(sample[candidates[best]]))

    # The sample may hold more outliers than inliers, so the best row outside the leader's group gets a hearing.
    outsiders = np.flatnonzero(
        ~np.isin(candidates, leader_rows) & (distances[best, candidates] >= ranked[best, middle])
    )
    if len(outsiders):
        second = outsiders[ranked[outsiders, int(GROUP_SHARE * len(u))].argmin()]
        rival, rival_rows = _recentre(sample, full.at(sample[candidates[second]]))

        def lead(block: Block) -> float:
            return float(np.sign(rival.squared_norms(block) - leader.squared_norms(block)).sum())

        if np.isin(rival_rows, leader_rows).mean() < SHARED_ROWS:
            votes = lead(sample)
            if abs(votes) < DECISIVE_VOTE * math.sqrt(len(sample)):
                votes = rows.sum(lead)
            leader = leader if votes >= 0 else rival
    return whitening.at(leader.center)


def _recentre(sample: Array, whitening: Whitening) -> tuple[Whitening, Indices]:
    """Move to the mean of the nearest rows, a few times. Returns the whitening and those rows."""
    size = math.ceil(GROUP_SHARE * len(sample))
    for _ in range(RECENTRING_STEPS):
        nearest = np.argpartition(whitening.squared_norms(sample), size - 1)[:size]
        whitening = whitening.moved(whitening.whiten(sample[nearest]).mean(axis=0))
    return whitening, nearest
