"""One noise for many slices: each log scale is drawn to a running median over the slices' levels (empirical Bayes)."""

import numpy as np
import scipy

from .._model import settings
from .._native.arrays import Array


def pooled_scales(levels: Array, scales: Array, counts: Array) -> Array:
    """From each slice's own fit, to so many kept values. Zero stands for a slice that is better off by itself."""
    rules, used = settings.pooling, (scales > 0) & (counts > 1.5)
    if not used.any():
        return np.zeros(levels.shape)
    # A variance is a chi-square over its degrees. Its median is Wilson and Hilferty's, and its log has variance psi'.
    dof = counts[used] - 1
    logs = np.log(scales[used]) - 1.5 * np.log1p(-2 / (9 * dof))
    noise = rules.extra_noise * scipy.special.polygamma(1, dof / 2) / 4
    runs = np.array_split(levels[used].argsort(), min(max(len(dof) // rules.run_slices, 1), rules.most_runs))
    places, medians = ([np.median(each[run]) for run in runs] for each in (levels[used], logs))
    trend = np.interp(np.nan_to_num(levels), places, medians)
    if len(runs) > 1:  # the ends go on as they were going
        beyond = np.nan_to_num(levels) - np.clip(np.nan_to_num(levels), places[0], places[-1])
        slopes = np.diff(np.exp(2 * np.array(medians)))[[0, -1]] / np.maximum(np.diff(places)[[0, -1]], 1e-300)
        trend += np.log1p(np.maximum(np.where(beyond < 0, *slopes) * beyond / np.exp(2 * trend), -0.75)) / 2
    residuals = logs - trend[used]
    between = max((np.median(np.abs(residuals)) / scipy.special.ndtri(0.75)) ** 2 - np.median(noise), 0)
    trend[used] += between / (between + noise) * residuals
    return np.exp(trend) * (between < rules.unrelated**2)
