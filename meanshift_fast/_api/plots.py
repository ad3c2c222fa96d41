"""Diagnostic figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._kernels.arrays import Array, Block
from .._model.classifier import ByLength, ByLine, ByMixture, Classifier
from .._model.line import LineFit
from .._model.spectrum import Round
from .._search.line import Question, fit_values
from .._search.null import Null
from .optional import require

PLOTTED_ROWS = 200_000
BINS = 80
# Histograms reach at most this many of the majority's standard deviations from its mean.
REACH = 15.0
PANELS_PER_ROW = 3
# A curve lower than this share of the inliers' is not drawn.
VISIBLE = 0.002


def _normal(t: Array, mean: float, deviation: float) -> Array:
    return np.exp(-(((t - mean) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))


def _histogram(axes: Any, values: Array, total: int, mean: float, deviation: float) -> Array:
    """Draw the density of the values as a share of ``total`` rows. Returns a grid over its range."""
    near = values[np.abs(values - mean) <= REACH * deviation]
    low, high = near.min(initial=mean - 4 * deviation), near.max(initial=mean + 4 * deviation)
    counts, edges = np.histogram(near, min(BINS, 10 + len(near) // 20), (low, high))
    hidden = 1 - len(near) / total
    label = f"rows ({hidden:.1%} too far to show)" if hidden >= 0.0005 else "rows"
    axes.stairs(counts / total / np.diff(edges), edges, fill=True, color="0.82", label=label)
    axes.set_ylabel("density")
    return np.linspace(low, high, 5 * BINS)


def plot_fit(rows: Rows, mean: Array, classifier: Classifier, rounds: Sequence[Round], model_ok: bool) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    _spectrum(left, rounds)
    sample = rows.sample(PLOTTED_ROWS, np.random.default_rng(0))
    factor = classifier.factors[0] if classifier.factors else None
    if isinstance(factor, ByMixture) and len(factor.mixture) > 1 and factor.projection.k:
        _mixture(right, factor, sample, mean)
    elif isinstance(factor, ByLine):
        _line(right, factor.axis(sample), factor.line, factor.axis.of_point(mean))
    else:
        _unmodelled(right, classifier, sample, mean)
    right.axvline(0, color="black", linewidth=1, label="estimate")
    title = "Along the main shift" + ("" if model_ok else " (in doubt)")
    right.set(title=title, xlabel="standard deviations from the estimate")
    right.legend()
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


def _mixture(axes: Any, factor: ByMixture, sample: Block, mean: Array) -> None:
    projection, mixture = factor.projection, factor.mixture
    main = np.argmax(mixture.weights * mixture.distances)
    pull = np.linalg.solve(mixture.covs[0], mixture.means[main] - mixture.means[0])
    axis = pull / (math.sqrt(pull @ mixture.covs[0] @ pull) or 1)
    origin = projection.basis @ projection.whitening.whiten(mean[None])[0]
    grid = _histogram(axes, projection.whitening.at(mean).whiten(sample) @ (axis @ projection.basis), len(sample), 0, 1)
    weights = mixture.weights * projection.points(sample).count.mean()
    places, deviations = (mixture.means - origin) @ axis, np.sqrt(mixture.covs @ axis @ axis)
    parts = np.array([w * _normal(grid, m, s or 1) for w, m, s in zip(weights, places, deviations, strict=True)])
    _curves(axes, grid, parts[0], parts[1:].sum(axis=0), "gaussian")


def _line(axes: Any, values: Array, line: LineFit, origin: float, kept: float | None = None) -> None:
    """If the line was fitted to the inliers alone, ``kept`` is their share."""
    scale, cells = line.scale or 1, line.cells
    grid = _histogram(axes, (values - origin) / scale, len(values), 0, 1)
    places = (line.center - origin + line.unit * cells.middles) / scale
    per_count = (kept or 1) * scale / (line.unit or 1) / np.diff(cells.edges) / line.n
    inliers, total = (np.interp(grid, places, counts * per_count, 0, 0) for counts in (cells.inliers, cells.expected))
    inliers = inliers if kept is None else total
    _curves(axes, grid, inliers, total - inliers, line.noise)


def _unmodelled(axes: Any, classifier: Classifier, sample: Block, mean: Array) -> None:
    """No shifted part was fitted, so this looks towards the rows set aside, and fits the shape of the others."""
    whitening, kept = classifier.whitening.at(mean).with_null_directions(), classifier(sample) >= 0.5
    u, factor = whitening.whiten(sample), classifier.factors[0] if classifier.factors else None
    direction = np.sum(u[~kept] / np.maximum(np.linalg.norm(u[~kept], axis=1, keepdims=True), 1), axis=0)
    if isinstance(factor, ByLength) and factor.projection.k:
        direction = factor.projection.basis[0]
    values = u[:, : len(direction)] @ direction if direction.any() else u[:, 0]
    _line(axes, values, fit_values(values[kept] if kept.any() else values, Question()), 0.0, float(kept.mean()))


def _curves(axes: Any, grid: Array, inliers: Array, shifted: Array, noise: str) -> None:
    axes.plot(grid, inliers, color="C0", label=f"inliers ({noise})")
    if shifted.max() > VISIBLE * inliers.max():
        axes.plot(grid, shifted, color="C1", label="shifted")


def plot_nulls(panels: dict[object, tuple[Null, Array]], standardised: bool) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    across = max(min(len(panels), PANELS_PER_ROW), 1)
    down = max(math.ceil(len(panels) / across), 1)
    figure = pyplot.figure(figsize=(5.5 * across, 3.8 * down), layout="constrained")
    for j, (name, (null, values)) in enumerate(panels.items()):
        axes, line = figure.add_subplot(down, across, j + 1), null.line
        mean, scale = (0.0, 1.0) if standardised else (line.mean, line.scale or 1)
        grid = _histogram(axes, values, len(values), mean, scale)
        below = null.tails(line.mean + (grid - mean) / scale * line.scale, None)[0]
        label = f"{1 - line.contamination:.2f} × {line.noise}, mean {line.mean:.3g}, scale {line.scale:.3g}"
        axes.plot(grid, (1 - line.contamination) * np.gradient(below, grid), label=label)
        axes.set(title="Empirical null" + (f": {name}" if len(panels) > 1 else ""), xlabel="z")
        axes.margins(y=0.25)
        axes.legend()
    return figure
