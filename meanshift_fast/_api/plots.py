"""Diagnostic figures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.batch import Batch
from .._model.classifier import ByGroups, Classifier
from .._native.arrays import Array, Mask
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

# Values, their chances of being inliers, and their flags.
Judged = tuple[Array, Array, Mask]


def _histogram(axes: Any, values: Array, mean: float, deviation: float, step: float = 0.0) -> Array:
    """Draw the density of the values. Returns the edges of the bins."""
    total = len(values)
    near = values[np.abs(values - mean) <= REACH * deviation]
    low = near.min(initial=mean - 4 * deviation)
    high = near.max(initial=mean + 4 * deviation)
    edges = np.linspace(low, high, min(BINS, 10 + len(near) // 20) + 1)
    if step and len(near):  # whole levels in each bin
        width = step * math.ceil((edges[1] - low) / step)
        edges = np.arange(near[0] - step / 2 - width * math.ceil((near[0] - low) / width), high + width, width)
    counts = np.histogram(near, edges)[0]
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


def _panel(ax: Any, size: tuple[float, float]) -> Any:
    """The user's axes, or those of a new figure."""
    return ax or require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def _panels(ax: Any, count: int) -> Any:
    if ax is not None:
        return [ax]
    across = max(min(count, PANELS_PER_ROW), 1)
    down = max(math.ceil(count / across), 1)
    figure = require("matplotlib.pyplot", "plot").figure(figsize=(5.5 * across, 3.8 * down), layout="constrained")
    return [figure.add_subplot(down, across, j + 1) for j in range(max(count, 1))]


def _titled(title: object, model_ok: Any) -> str:
    return f"{title}{'' if model_ok else ' (in doubt)'}".strip()


def _marked(axes: Any, places: Any, values: Array, flags: Mask) -> None:
    """All outliers, and a sample of the others if they are many."""
    for rows, colour, label in ((~flags, "0.6", "inliers"), (flags, "C1", "outliers")):
        some = np.flatnonzero(rows)
        some = some[:: math.ceil(len(some) / SCATTERED_ROWS) or 1]
        axes.plot(places[some], values[some], ".", color=colour, ms=3, label=label)


def plot_fit(batch: Batch, mean: Array, classifier: Classifier, false_alarm: float, model_ok: bool) -> Any:
    left, right = _panels(None, 2)
    chances, distances = classifier.with_distances(batch)
    bound = classifier.bound(false_alarm)
    _marked(left, np.arange(len(batch)), distances, classifier.outliers(batch, false_alarm))
    left.axhline(bound, color="C3", linestyle="--", label=f"false alarms at {false_alarm:g}")
    if distances.max() > REACH * bound:
        left.set_yscale("symlog", linthresh=bound or 1)
    left.set(title=_titled("Distances", model_ok), xlabel="row", ylabel="distance from the centre")
    left.set_ylim(bottom=0)
    left.legend(loc="lower right", ncols=3)
    values = batch.standardised(_along_main_shift(batch, mean, classifier, chances))
    values /= math.sqrt(chances @ np.where(chances > 0, values, 0) ** 2 / (chances.sum() or 1)) or 1
    _split_histogram(right, values, chances, 0, 1)
    title = "Along the main shift" if chances.mean() < 1 - VISIBLE else "Along one direction"
    right.set(title=_titled(title, model_ok), xlabel="standard deviations from the estimate")
    return left.figure


def _along_main_shift(batch: Batch, mean: Array, classifier: Classifier, chances: Array) -> Array:
    """From the mean: along the first axis of the fit or, if it has none, towards the rows set aside."""
    if classifier.factors and isinstance(groups := classifier.factors[0], ByGroups):
        axis = max(groups.lines, key=lambda group: group.strength * group.line.contamination).axis
        return axis(batch.values) - axis(mean[None])
    u = classifier.whitening.at(mean).with_null_directions().whiten(batch.values)
    direction = (1 - chances) / np.maximum(np.linalg.norm(u, axis=1), 1) @ u
    return u @ direction if direction.any() else u[:, 0]


def plot_nulls(panels: dict[object, tuple[Nulls, Array, bool]], standardised: bool, ax: Any) -> Any:
    every = _panels(ax, len(panels))
    for axes, (name, (null, values, model_ok)) in zip(every, panels.items(), strict=False):
        step = 0.0 if standardised else float(2 * null.half_step[0] * null.scale[0])
        null = replace(null, half_step=np.zeros(1))
        (own_mean,) = null.mean
        (own_scale,) = null.scale
        (fraction,) = null.fraction
        mean, scale = (0.0, 1.0) if standardised else (own_mean, own_scale or 1)
        edges = _histogram(axes, values, mean, scale, step)
        grid = np.linspace(edges[0], edges[-1], 5 * BINS)
        below = null.tails(own_mean + (grid[None] - mean) / scale * own_scale, None)[0][0]
        noise = "empirical" if null.shaped[0] else "gaussian"
        label = f"{fraction:.2f} × {noise}, mean {own_mean:.3g}, scale {own_scale:.3g}"
        axes.plot(grid, fraction * np.gradient(below, grid), label=label)
        axes.set(title=_titled("Empirical null" + (f": {name}" if len(panels) > 1 else ""), model_ok), xlabel="z")
        axes.margins(y=HEADROOM)
        axes.legend(loc="upper right")
    return every[0].figure


def plot_locations(
    means: Array, stderr: Array, doubts: Mask, names: Sequence[Any], step: int, judged: Judged | None, ax: Any
) -> Any:
    """``step`` is that between windows, or zero. Values are given for one slice, or for windows."""
    axes = _panel(ax, (8, 4))
    if means.ndim == 0 and judged is not None:
        _one_slice(axes, float(means), *judged)
        axes.set_title(_titled("", not doubts))
    elif means.ndim > 1 and not step and (means.ndim > 2 or names[1] is None):
        axes.figure.colorbar(axes.imshow(means.reshape(-1, means.shape[-1])), label="mean")
        if doubts.any():
            axes.plot(*doubts.reshape(-1, means.shape[-1]).nonzero()[::-1], "x", color="C3", ms=3, label="in doubt")
            axes.legend(loc="upper right")
    else:
        count = len(np.atleast_1d(means))
        _series(
            axes, means.reshape(count, -1), stderr.reshape(count, -1), doubts.reshape(count, -1), names, step, judged
        )
    return axes.figure


def _one_slice(axes: Any, mean: float, values: Array, chances: Array, flags: Mask) -> None:
    is_present = ~np.isnan(chances)
    present = values[is_present]
    chances = chances[is_present]
    deviation = math.sqrt(chances @ np.where(chances > 0, present - mean, 0) ** 2 / (chances.sum() or 1)) or 1
    shown = values[flags & (np.abs(values - mean) <= REACH * deviation)][:SCATTERED_ROWS]
    if len(shown):
        axes.plot(shown, np.zeros(len(shown)), "|", color="C3", ms=14, label="outliers")
    _split_histogram(axes, present, chances, mean, deviation)


def _series(
    axes: Any, means: Array, stderr: Array, doubts: Mask, names: Sequence[Any], step: int, judged: Judged | None
) -> None:
    labels = np.arange(len(means)) * (step or 1) if not names or names[0] is None else names[0]
    places = labels if step else np.arange(len(means))
    if judged is not None:
        _marked(axes, places, judged[0][::step], judged[2][::step])
    for j, (mean, reach) in enumerate(zip(means.T, 2 * stderr.T, strict=True)):
        label = "mean ± 2 stderr" if means.shape[1] == 1 else str(j if names[1] is None else names[1][j])
        if step:
            axes.fill_between(places, mean - reach, mean + reach, alpha=0.3)
            axes.plot(places, mean, label=label)
        else:
            axes.errorbar(places, mean, reach, fmt="o", ms=4, label=label)
    if doubts.any():
        axes.plot(places[doubts.nonzero()[0]], means[doubts], "x", color="C3", zorder=3, label="in doubt")
    if not step and len(means) <= MOST_TICKS:
        axes.set_xticks(places, list(map(str, labels)), rotation=90 * (len(means) > 8))
    axes.margins(y=HEADROOM)
    axes.legend(loc="upper right", ncols=4, fontsize="small")


def plot_intervals(low: Array, high: Array, names: Any, level: float, ax: Any) -> Any:
    axes = _panel(ax, (6, min(1.2 + 0.3 * len(low), 10)))
    axes.hlines(places := np.arange(len(low)), low, high, linewidth=3)
    axes.set(title=f"{100 * level:g}% intervals for the mean", ylim=(len(low) - 0.5, -0.5))
    if len(low) <= MOST_TICKS:
        axes.set_yticks(places, list(map(str, places if names is None else names)))
    return axes.figure


def plot_differences(table: Any, reference: Any, level: float, ax: Any) -> Any:
    """From `Comparison.to_frame`."""
    axes = _panel(ax, (6, min(1.6 + 0.3 * len(table), 10)))
    names = list(map(_titled, table.index, table.model_ok))
    plot_intervals(table.low.to_numpy(), table.high.to_numpy(), names, level, axes)
    axes.plot(table.difference.to_numpy(), np.arange(len(table)), "o", color="C0")
    axes.axvline(0, color="black", linewidth=1)
    axes.set(title=f"Differences from {reference}, with {100 * level:g}% intervals")
    return axes.figure


def plot_residuals(fitted: Array, residuals: Array, flags: Mask, names: Any, model_ok: Mask, ax: Any) -> Any:
    """The first three are rows by responses."""
    every = _panels(ax, min(fitted.shape[1], PANELS_PER_ROW))
    for k, axes in enumerate(every):
        _marked(axes, fitted[:, k], residuals[:, k], flags[:, k])
        axes.axhline(0, color="black", linewidth=1)
        axes.set(title=_titled(k if names is None else names[k], model_ok[k]), xlabel="fitted value", ylabel="residual")
    every[0].legend(loc="upper right", ncols=2)
    return every[0].figure
