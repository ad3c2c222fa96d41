"""Efron's null for values on levels. The likelihood of a level is the Gaussian's mass over its step."""

import math
from typing import Any

import numpy as np
import scipy

from .._model import settings
from .._native.arrays import Array
from .discoveries import BINS, EDGES, EDGES_PER_UNIT

# Neighbouring levels share a cell up to this width in standard deviations. So many on each side then hold any window.
CELL_WIDTH = 0.25
SIDE_CELLS = 16
# Of Fisher's scoring in each window. None changes a parameter by more than the second.
STEPS = 5
LONGEST_STEP = 0.5


def window_reach(n: Array) -> Array:
    rules = settings.discoveries
    return np.maximum(rules.window[0] * n ** -rules.window[1], rules.window[2])


def central_on_levels(bins: Any, counts: Any, step: Array) -> Array:
    """What `central_gaussian` returns, for the Gaussian before the rounding."""
    rules = settings.discoveries
    n = np.maximum(counts.sum(axis=1), 1)
    edges, observed = _cells(bins, counts, step)
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    widths = np.diff(edges)
    # The mean, the log of the scale, and the log of the count.
    theta = np.column_stack([np.zeros(len(n)), np.zeros(len(n)), np.log(n)])
    for _ in range(rules.window_steps):
        scale = np.exp(theta[:, 1:2])
        widest = theta[:, 1] + math.log(rules.most_widening)
        # It takes three levels to fix the three.
        inside = np.abs(middles - theta[:, :1]) <= np.maximum(window_reach(n)[:, None] * scale, 1.5 * widths)
        for _ in range(STEPS):
            move, cov = _scoring(theta, edges, observed, inside)
            theta += move / np.maximum(np.abs(move).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
            theta[:, 1] = np.minimum(theta[:, 1], widest)
    scale = np.exp(theta[:, 1])
    fraction = np.clip(np.exp(theta[:, 2]) / n, 0.5, 1)
    return np.array(
        [theta[:, 0], scale, fraction, np.minimum(cov[:, 0, 0] / scale**2, 1), np.minimum(2 * cov[:, 1, 1], 1)]
    )


def _cells(bins: Any, counts: Any, step: Array) -> tuple[Array, Any]:
    """Their edges, which lie between levels, and their counts."""
    counts = counts * ((bins > 0) & (bins < BINS - 1))
    places = EDGES[0] + (bins - 0.5) / EDGES_PER_UNIT
    rows = np.arange(len(bins))
    nearest = places[rows, np.where(counts > 0, np.abs(places), np.inf).argmin(axis=1)]
    width = step * np.ceil(CELL_WIDTH / step)
    size = 2 * SIDE_CELLS + 1
    edges = (nearest - step / 2)[:, None] + width[:, None] * (np.arange(size + 1) - SIDE_CELLS)
    cells = np.clip(np.floor((places - edges[:, :1]) / width[:, None]), -1, size).astype(np.intp) + 1
    totals = np.bincount((cells + rows[:, None] * (size + 2)).ravel(), counts.ravel(), len(rows) * (size + 2))
    return edges, totals.reshape(len(rows), size + 2)[:, 1:-1]


def _scoring(theta: Array, edges: Array, observed: Array, inside: Any) -> tuple[Array, Array]:
    """The step for Poisson counts, and the parameters' covariance."""
    scale = np.exp(theta[:, 1:2])
    total = np.exp(theta[:, 2:])
    z = (edges - theta[:, :1]) / scale
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    slopes = total[:, None] * np.diff(np.stack([-density / scale, -density * z, scipy.special.ndtr(z)], axis=1))
    expected = slopes[:, 2]
    weighted = slopes * (inside / (expected + settings.one_feature.scatter))[:, None]
    cov = np.linalg.inv(weighted @ slopes.swapaxes(1, 2) + np.eye(3))
    return (cov @ weighted @ (observed - expected)[..., None])[..., 0], cov
