"""Diagnostic figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.batch import Batch
from .._model.classifier import ByGroups, Classifier
from .._model.spectrum import Round
from .._native.arrays import Array
from .._univariate.discoveries import Nulls
from .optional import require

PLOTTED_ROWS = 200_000
SCATTERED_ROWS = 10_000
BINS = 80
# Histograms reach at most this many of the majority's standard deviations from its mean.
REACH = 15.0
PANELS_PER_ROW = 3
# A curve with less than this share of the rows is not drawn.
VISIBLE = 0.002
# Room above a density, for the legend.
HEADROOM = 0.3
# More labels than this cannot be read.
MOST_TICKS = 40


def _histogram(axes: Any, values: Array, mean: float, deviation: float) -> Array:
    """Draw the density of the values. Returns the edges of the bins."""
    total = len(values)
    near = values[np.abs(values - mean) <= REACH * deviation]
    low, high = near.min(initial=mean - 4 * deviation), near.max(initial=mean + 4 * deviation)
    counts, edges = np.histogram(near, min(BINS, 10 + len(near) // 20), (low, high))
    hidden = 1 - len(near) / total
    label = f"rows ({hidden:.1%} too far to show)" if hidden >= 0.0005 else "rows"
    axes.stairs(counts / total / np.diff(edges), edges, fill=True, color="0.82", label=label)
    axes.set_ylabel("density")
    return edges


def _split_histogram(axes: Any, values: Array, chances: Array, mean: float, deviation: float) -> None:
    edges = _histogram(axes, values, mean, deviation)
    for weights, label, colour in ((chances, "inliers", "C0"), (1 - chances, "shifted", "C1")):
        counts = np.histogram(values, edges, weights=weights)[0]
        if counts.sum() > VISIBLE * len(values):
            axes.stairs(counts / len(values) / np.diff(edges), edges, color=colour, linewidth=1.5, label=label)
    axes.axvline(mean, color="black", linewidth=1, label="estimate")
    axes.margins(y=HEADROOM)
    axes.legend(loc="upper right", ncols=2)


def plot_fit(batch: Batch, mean: Array, classifier: Classifier, rounds: Sequence[Round], model_ok: bool) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    _spectrum(left, rounds)
    chances = classifier(batch)
    values = batch.standardised(_along_main_shift(batch, mean, classifier, chances))
    values /= math.sqrt(chances @ np.where(chances > 0, values, 0) ** 2 / (chances.sum() or 1)) or 1
    _split_histogram(right, values, chances, 0, 1)
    title = ("Along the main shift" if chances.mean() < 1 - VISIBLE else "Along one direction") + (
        "" if model_ok else " (in doubt)"
    )
    right.set(title=title, xlabel="standard deviations from the estimate")
    return figure


def _spectrum(axes: Any, rounds: Sequence[Round]) -> None:
    axes.set(title="Spectrum", xlabel="rank", ylabel="excess over the inliers' variance")
    if not rounds:  # the rows have no spread
        return
    first = rounds[0]
    axes.plot(np.arange(len(first.eigenvalues)) + 1, first.eigenvalues, "o", markersize=4, label="eigenvalues")
    axes.axhline(first.threshold, color="C3", linestyle="--", label="the most that noise gives")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


def _along_main_shift(batch: Batch, mean: Array, classifier: Classifier, chances: Array) -> Array:
    """From the mean: along the first axis of the fit or, if it has none, towards the rows set aside."""
    if classifier.factors and isinstance(groups := classifier.factors[0], ByGroups):
        axis = max(groups.lines, key=lambda group: group.strength * group.line.contamination).axis
        return axis(batch.values) - axis(mean[None])
    u = classifier.whitening.at(mean).with_null_directions().whiten(batch.values)
    direction = (1 - chances) / np.maximum(np.linalg.norm(u, axis=1), 1) @ u
    return u @ direction if direction.any() else u[:, 0]


def plot_nulls(panels: dict[object, tuple[Nulls, Array]], standardised: bool) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    across = max(min(len(panels), PANELS_PER_ROW), 1)
    down = max(math.ceil(len(panels) / across), 1)
    figure = pyplot.figure(figsize=(5.5 * across, 3.8 * down), layout="constrained")
    for j, (name, (null, values)) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, j + 1)
        (own_mean,), (own_scale,), (fraction,) = null.mean, null.scale, null.fraction
        mean, scale = (0.0, 1.0) if standardised else (own_mean, own_scale or 1)
        edges = _histogram(axes, values, mean, scale)
        grid = np.linspace(edges[0], edges[-1], 5 * BINS)
        below = null.tails(own_mean + (grid[None] - mean) / scale * own_scale, None)[0][0]
        noise = "empirical" if null.shaped[0] else "gaussian"
        label = f"{fraction:.2f} × {noise}, mean {own_mean:.3g}, scale {own_scale:.3g}"
        axes.plot(grid, fraction * np.gradient(below, grid), label=label)
        axes.set(title="Empirical null" + (f": {name}" if len(panels) > 1 else ""), xlabel="z")
        axes.margins(y=HEADROOM)
        axes.legend(loc="upper right")
    return figure


def plot_locations(
    means: Array, stderr: Array, names: Sequence[Any], step: int, values: Array | None, chances: Array | None
) -> Any:
    """``step`` is that between windows, or zero. Values and their chances are given for one slice, or for windows."""
    figure, axes = require("matplotlib.pyplot", "plot").subplots(figsize=(8, 4), layout="constrained")
    if means.ndim == 0 and values is not None and chances is not None:
        values, chances = values[~np.isnan(chances)], chances[~np.isnan(chances)]
        deviation = math.sqrt(chances @ np.where(chances > 0, values - means, 0) ** 2 / (chances.sum() or 1)) or 1
        _split_histogram(axes, values, chances, float(means), deviation)
    elif means.ndim > 1 and not step and (means.ndim > 2 or names[1] is None):
        figure.colorbar(axes.imshow(means.reshape(-1, means.shape[-1])), label="mean")
    else:
        means, stderr = (np.reshape(each, (len(np.atleast_1d(means)), -1)) for each in (means, stderr))
        labels = np.arange(len(means)) * (step or 1) if not names or names[0] is None else names[0]
        places = labels if step else np.arange(len(means))
        if values is not None and chances is not None:
            for kept, colour, label in ((chances >= 0.5, "0.7", "inliers"), (chances < 0.5, "C1", "shifted")):
                axes.plot(places[kept[::step]], values[::step][kept[::step]], ".", color=colour, ms=3, label=label)
        for j, (mean, reach) in enumerate(zip(means.T, 2 * stderr.T, strict=True)):
            label = "mean ± 2 stderr" if means.shape[1] == 1 else str(j if names[1] is None else names[1][j])
            if step:
                axes.fill_between(places, mean - reach, mean + reach, alpha=0.3)
                axes.plot(places, mean, label=label)
            else:
                axes.errorbar(places, mean, reach, fmt="o", ms=4, label=label)
        if not step and len(means) <= MOST_TICKS:
            axes.set_xticks(places, list(map(str, labels)), rotation=90 * (len(means) > 8))
        figure.legend(loc="outside right upper")
    return figure


def plot_intervals(low: Array, high: Array, names: Any, level: float) -> Any:
    height = min(1.2 + 0.3 * len(low), 10)
    figure, axes = require("matplotlib.pyplot", "plot").subplots(figsize=(6, height), layout="constrained")
    axes.hlines(places := np.arange(len(low)), low, high, linewidth=3)
    axes.set(title=f"{100 * level:g}% intervals for the mean", ylim=(len(low) - 0.5, -0.5))
    if len(low) <= MOST_TICKS:
        axes.set_yticks(places, list(map(str, places if names is None else names)))
    return figure


def plot_residuals(fitted: Array, residuals: Array, chances: Array, names: Any) -> Any:
    """Each is rows by responses."""
    count, some = min(fitted.shape[1], PANELS_PER_ROW), slice(None, None, math.ceil(len(fitted) / SCATTERED_ROWS))
    figure = require("matplotlib.pyplot", "plot").figure(figsize=(1.5 + 5 * count, 4), layout="constrained")
    for k in range(count):
        axes, own = figure.add_subplot(1, count, k + 1), chances[some, k]
        for rows, colour, label in ((own >= 0.5, "C0", "inliers"), (own < 0.5, "C1", "shifted")):
            axes.plot(fitted[some, k][rows], residuals[some, k][rows], ".", color=colour, ms=4, label=label)
        axes.axhline(0, color="black", linewidth=1)
        axes.set(title=str(k if names is None else names[k]), xlabel="fitted value", ylabel="residual")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure
