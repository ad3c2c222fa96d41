"""One noise for many slices: each log scale is drawn to a running median over the slices' levels (empirical Bayes)."""

import math

import numpy as np
import scipy

from .._model import settings
from .._native.arrays import Array, Indices, Mask


def pooled_scales(levels: Array, scales: Array, counts: Array, is_source: Mask | bool = True) -> Array:
    """From each slice's own fit, to so many kept values. Zero stands for a slice that is better off by itself.

    Only the sources say what the slices have in common.
    """
    rules = settings.pooling
    used = (scales > 0) & (counts > 1.5)
    sources = np.broadcast_to(is_source, used.shape)[used]
    if not sources.any():
        return np.zeros(levels.shape)
    # A variance is a chi-square over its degrees. Its median is Wilson and Hilferty's, and its log has variance psi'.
    dof = counts[used] - 1
    logs = np.log(scales[used]) - 1.5 * np.log1p(-2 / (9 * dof))
    noise = rules.extra_noise * scipy.special.polygamma(1, dof / 2) / 4
    trend = _trend(levels[used][sources], logs[sources], np.nan_to_num(levels))
    residuals = logs - trend[used]
    spread = np.median(np.abs(residuals[sources])) / scipy.special.ndtri(0.75)
    between = max(spread**2 - np.median(noise[sources]), 0)
    trend[used] += between / (between + noise) * residuals
    return np.asarray(np.exp(trend) * (between < rules.unrelated**2))


def pooled_from_the_past(levels: Array, scales: Array, counts: Array, axis: int, order: Indices | None) -> Array:
    """For windows along the axis, in this order. Each stretch learns from all before it, which are twice as many."""
    places = np.arange(levels.shape[axis]) if order is None else order
    levels, scales, counts = (np.moveaxis(each, axis, 0)[places] for each in (levels, scales, counts))
    pooled = np.zeros(levels.shape)
    start = 1
    while start < len(levels):
        stop = start + math.ceil(start / 2)
        is_past = np.zeros(levels[:stop].shape, bool)
        is_past[:start] = True
        pooled[places[start:stop]] = pooled_scales(levels[:stop], scales[:stop], counts[:stop], is_past)[start:]
        start = stop
    return np.moveaxis(pooled, 0, axis)


def _trend(levels: Array, logs: Array, wanted: Array) -> Array:
    """The running median of the log scales, at the wanted levels."""
    rules = settings.pooling
    runs = np.array_split(levels.argsort(), min(max(len(levels) // rules.run_slices, 1), rules.most_runs))
    places, medians = ([np.median(each[run]) for run in runs] for each in (levels, logs))
    trend = np.interp(wanted, places, medians)
    if len(runs) > 1:  # the ends go on as they were going
        beyond = wanted - np.clip(wanted, places[0], places[-1])
        slopes = np.diff(np.exp(2 * np.array(medians)))[[0, -1]] / np.maximum(np.diff(places)[[0, -1]], 1e-300)
        trend += np.log1p(np.maximum(np.where(beyond < 0, *slopes) * beyond / np.exp(2 * trend), -0.75)) / 2
    return np.asarray(trend)
