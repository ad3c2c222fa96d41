"""Sampling weights and clusters: what is known of how the rows were drawn."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._native.arrays import Array, Indices
from .._native.bins import ordered_by
from .alignment import along
from .containers import Held, as_floats, held
from .groups import Groups

# Breaks ties between two rows' claims to a draw the same way, whatever the rounding of their sums.
DRAW_OFFSET = 0.5 + 1e-6
# So many of the heaviest rows count alike in a resample. The step on all rows gives them their own weights.
TRIMMED_ROWS = 10
# Beyond this count, a row may be repeated by the root of their ratio, which is a tenth of the noise in any count.
ROWS_WITHOUT_REPEATS = 100
# Fewer rows have no spread to judge the others by.
LEAST_DRAWS = 5


@dataclass(frozen=True)
class Survey:
    weights: Array  # at most one, and zero for a row that is left out
    clusters: Indices | None  # each row's, counted from zero

    @classmethod
    def of(cls, weights: Any, cluster: Any, data: Held, axes: tuple[int, ...], omit: bool) -> "Survey | None":
        """They have an entry for each place along these axes of the data. None if they change nothing."""
        if weights is None and cluster is None:
            return None
        if len(axes) != 1:
            shape = tuple(data.values.shape[axis] for axis in axes)
            weights = _flattened(weights, shape, "weights")
            cluster = _flattened(cluster, shape, "cluster")
            data = Held(np.broadcast_to(False, math.prod(shape)))
            axes = (0,)
        own = np.ones(data.values.shape[axes[0]])
        if weights is not None:
            own = _checked_weights(held(along(weights, data, axes[0], "weights"), "weights").values, omit)
        if cluster is None:
            return None if (own == 1).all() else cls(own, None)
        codes = Groups.of(cluster, data, axes[0], "cluster").codes
        is_missing = (codes < 0) & (own > 0)
        if is_missing.any() and not omit:
            raise ValueError(
                f'cluster is missing at position {is_missing.argmax()}; remove it, or pass nan_policy="omit"'
            )
        own[is_missing] = 0
        if np.count_nonzero(np.bincount(codes[own > 0])) < 2:
            raise ValueError("cluster has fewer than two distinct keys, so their spread is unknown")
        return cls(own, np.maximum(codes, 0))

    @property
    def is_weighted(self) -> bool:
        """Beyond leaving rows out."""
        return bool(((self.weights > 0) & (self.weights < self.weights.max())).any())

    @property
    def cluster_count(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    def __getitem__(self, rows: Indices) -> "Survey":
        return replace(
            self, weights=self.weights[rows], clusters=None if self.clusters is None else self.clusters[rows]
        )

    def draws(self, keys: Array, least: Array | float = 0.0) -> Indices:
        """How often each row is in a resample that follows the weights, and so the keys' weighted quantiles.

        A row expects to be in it at least the least number of times.
        """
        if not self.is_weighted:
            return (self.weights > 0).astype(np.intp)
        order = np.argsort(keys, kind="stable")
        is_used = self.weights > 0
        expected = np.zeros(len(order))
        expected[is_used] = expected_draws(self.weights[is_used], np.zeros(is_used.sum(), np.intp))
        counts = np.empty(len(order), np.intp)
        counts[order] = drawn_evenly(np.maximum(expected, least * is_used)[order])
        return counts


def expected_draws(weights: Array, fits: Indices) -> Array:
    """For rows that belong to these fits, which rise. Each fit gets at most Kish's effective count of its rows.

    A row that is drawn many times would pass for a tight group. So the few heaviest weights are trimmed, unless they
    hold the majority, and a small resample repeats no row.
    """
    sizes = np.bincount(fits)
    starts = (sizes.cumsum() - sizes)[fits]
    order = np.argsort(-weights)
    falling = weights[order[ordered_by(fits[order], len(sizes))[0]]]  # within each fit
    before = falling.cumsum() - falling
    heavier = before - before[starts]
    majority = np.bincount(fits, heavier < np.bincount(fits, weights)[fits] / 2).astype(np.intp)
    trimmed_rank = np.minimum(majority, TRIMMED_ROWS)
    heaviest = falling[starts + trimmed_rank[fits] - 1]
    shares = np.minimum(weights / heaviest, 1)

    totals = np.bincount(fits, shares)[fits]
    effective = totals**2 / np.bincount(fits, shares**2)[fits]
    repeats = np.clip(np.sqrt(effective / ROWS_WITHOUT_REPEATS), 1, np.maximum(effective / totals, 1))
    expected = shares * repeats
    # The lighter rows make up what is missing.
    missing = np.maximum(np.minimum(sizes, LEAST_DRAWS)[fits] - totals * repeats, 0)
    room = np.maximum(1 - expected, 0)
    return np.asarray(expected + missing * room / np.maximum(np.bincount(fits, room)[fits], 1e-9))


def drawn_evenly(expected: Array, fits: Indices | None = None) -> Indices:
    """A systematic sample for each fit: a row is drawn its expected number of times, rounded up or down."""
    through = expected.cumsum()
    if fits is not None:
        through -= np.append(0, through)[fits.searchsorted(fits)]
    return (np.floor(through + DRAW_OFFSET) - np.floor(through - expected + DRAW_OFFSET)).astype(np.intp)


def _flattened(value: Any, shape: tuple[int, ...], argument: str) -> Any:
    if value is not None and np.shape(value) != shape:
        raise ValueError(f"{argument} has shape {np.shape(value)}, but the values along the axes have shape {shape}")
    return None if value is None else np.ravel(value)


def _checked_weights(given: Any, omit: bool) -> Array:
    weights = as_floats(given.filled(0) if np.ma.isMaskedArray(given) else given)
    if (weights < 0).any():
        place = int((weights < 0).argmax())
        raise ValueError(f"weights must not be negative, but one is {weights[place]} at position {place}")
    is_missing = ~np.isfinite(weights)
    if is_missing.any() and not omit:
        place = int(is_missing.argmax())
        raise ValueError(
            f"weights have a missing or infinite value ({weights[place]}) at position {place}; "
            'remove it, or pass nan_policy="omit"'
        )
    weights = np.where(is_missing, 0.0, weights)
    if not weights.any():
        raise ValueError("all weights are zero, so no row is left")
    return np.asarray(weights / weights.max())
