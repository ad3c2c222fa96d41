"""Diagnostic figures."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ._data.rows import Rows
from ._data.validate import Table
from ._optional import require
from ._types import Array

if TYPE_CHECKING:
    from ._result import MeanEstimate

PLOTTED_ROWS = 200_000
BINS = 80
# Histograms reach at most this many of the majority's standard deviations from its mean.
REACH = 15.0
PANELS_PER_ROW = 3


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


def plot_fit(fit: "MeanEstimate", rows: Rows) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    _spectrum(left, fit)
    _main_shift(right, fit, rows.sample(PLOTTED_ROWS, np.random.default_rng(0)))
    return figure


def _spectrum(axes: Any, fit: "MeanEstimate") -> None:
    axes.set(title="Spectrum", xlabel="rank", ylabel="excess over the inliers' variance")
    if not fit.rounds:  # the rows have no spread
        return
    first = fit.rounds[0]
    axes.plot(np.arange(len(first.eigenvalues)) + 1, first.eigenvalues, "o", markersize=4, label="eigenvalues")
    axes.axhline(first.threshold, color="C3", linestyle="--", label="noise edge")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


def _main_shift(axes: Any, fit: "MeanEstimate", sample: Array) -> None:
    classifier, total, center = fit._classifier, len(sample), np.asarray(fit.mean)[None]
    # A mixture of principal components is one level down.
    while classifier.inner is not None and classifier.inner.mixture is not None:
        y, _, inside = classifier.view.coordinates(sample)
        sample, center, classifier = y.T[inside > 0], classifier.view.coordinates(center)[0].T, classifier.inner
    frame, basis, mixture = classifier.view.frame.at(center[0]), classifier.view.basis, classifier.mixture
    u = frame.whiten(sample)

    parts = [(1 - fit.contamination, 0.0, 1.0)]
    if mixture is not None and len(mixture) > 1 and len(basis):
        main = np.argmax(mixture.weights * mixture.distances)
        pull = np.linalg.solve(mixture.covs[0], mixture.means[main] - mixture.means[0])
        axis = pull / (math.sqrt(pull @ mixture.covs[0] @ pull) or 1)
        origin = basis @ classifier.view.frame.whiten(center)[0]
        modelled = classifier.view.coordinates(sample)[2].sum() / total
        deviations = np.sqrt(mixture.covs @ axis @ axis)
        parts = list(zip(modelled * mixture.weights, (mixture.means - origin) @ axis, deviations, strict=True))
        direction = axis @ basis
    elif len(basis):
        direction = basis[0]
    else:  # any shifts are far ones, so look towards the rows set aside
        aside = u[classifier(sample) < 0.5]
        direction = np.sum(aside / np.linalg.norm(aside, axis=1, keepdims=True), axis=0)
        direction = direction / np.linalg.norm(direction) if direction.any() else np.eye(1, frame.rank)[0]

    grid = _histogram(axes, u @ direction, total, 0.0, 1.0)
    densities = [weight * _normal(grid, mean, deviation or 1) for weight, mean, deviation in parts]
    names = ("majority", "shifted parts") if fit.model_ok else ("largest part", "other parts")
    axes.plot(grid, densities[0], color="C0", label=names[0])
    for j, density in enumerate(densities[1:]):
        axes.plot(grid, density, color="C1", label=None if j else names[1])
    axes.axvline(0, color="black", linewidth=1, label="estimate")
    title = "Along the main shift" + ("" if fit.model_ok else " (model in doubt)")
    axes.set(title=title, xlabel="standard deviations from the estimate")
    axes.legend()


def plot_nulls(nulls: list[tuple[float, float, float]], table: Table) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    across = min(len(nulls), PANELS_PER_ROW)
    down = math.ceil(len(nulls) / across)
    figure = pyplot.figure(figsize=(5.5 * across, 3.8 * down), layout="constrained")
    for j, (mean, scale, fraction) in enumerate(nulls):
        axes = figure.add_subplot(down, across, j + 1)
        values = table.select(range(j, j + 1)).rows("omit").sample(PLOTTED_ROWS, np.random.default_rng(0))[:, 0]
        grid = _histogram(axes, values, len(values), mean, scale or 1)
        label = f"{fraction:.2f} × N({mean:.3g}, {scale:.3g}²)"
        axes.plot(grid, fraction * _normal(grid, mean, scale or 1), label=label)
        axes.set(title="Empirical null" + (f": {table.column_names[j]}" if len(nulls) > 1 else ""), xlabel="z")
        axes.margins(y=0.25)
        axes.legend()
    return figure
