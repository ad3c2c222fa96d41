"""An explanation's counts, its most likely parameters, and its posterior. Slopes are taken by differences."""

from types import SimpleNamespace

import numpy as np

from meanshift_fast._model.settings import one_feature as rules

from .layout import BLURS, CENTROIDS, PLACES, WIDTHS

HEIGHT, LOCATION, WIDTH, SKEW, TAIL = range(5)
# Where each shifted part's height, location and extra width begin.
PARTS = (5, 8)
LEAST_COUNT = 1e-10


def bins_of(sums, seen, grid, n):
    nodes = np.flatnonzero(seen)
    exposed = sums.count.sum(axis=1, keepdims=True) / n * seen[nodes]
    return SimpleNamespace(
        nodes=nodes,
        t=CENTROIDS[nodes],
        p=sums.precisions,
        observed=sums.count[:, nodes] * seen[nodes],
        exposure=exposed * WIDTHS[nodes],
        scatter=exposed * rules.scatter / grid.spread,
        blur=np.maximum(BLURS[nodes] - grid.step**2 / 6, 0),
        smear=np.log(2) ** 2 / 12 / grid.per_octave**2 if grid.per_octave else 0.0,
    )


def _width(theta, at):
    return np.exp(theta[WIDTH] + (at > 0) * theta[at + WIDTH])


def curves(bins, model, theta):
    """The expected counts of the inliers, and of each part."""
    found = []
    for at in (0, *PARTS[: model.parts]):
        centre = theta[at + LOCATION] * bins.p
        width = np.sqrt(_width(theta, at) ** 2 + bins.blur + bins.smear * centre**2)
        z = (bins.t - centre) / width
        loss = z**2 / 2
        if model.shaped or (at and model.shifts == "skewed cloud"):
            skew = theta[SKEW] or 1e-12
            tail = np.exp(theta[TAIL])
            y = np.log1p(np.maximum(skew * z, 1e-6 - 1)) / skew
            loss = np.where(skew * z > 1e-6 - 1, np.expm1(np.minimum(tail * np.log1p(y**2 / 2), 12)) / tail, np.inf)
        exponent = theta[at + HEIGHT] - loss
        found.append(np.where(exponent > -25, bins.exposure / width * np.exp(exponent), 0))
    return np.array(found)


def _bounds(model, side):
    """Of the parameters that may move."""
    bounds = {HEIGHT: (-np.inf, np.inf), LOCATION: (-np.inf, np.inf), WIDTH: (np.log(rules.least_width), 12)}
    if model.fixed:
        bounds[WIDTH] = (model.theta[WIDTH],) * 2
    if (model.shaped and not side) or model.shifts == "skewed cloud":
        bounds[SKEW] = (-rules.most_skew, rules.most_skew)
    if model.shaped:
        bounds[TAIL] = rules.log_tails
    for at in PARTS[: model.parts]:
        bounds[at + HEIGHT] = bounds[at + LOCATION] = (-np.inf, np.inf)
        if model.shifts != "copies":
            bounds[at + WIDTH] = (0, 12)
    return np.array(list(bounds)), *np.array(list(bounds.values()), float).T


def _evaluate(bins, model, theta, free):
    counts = curves(bins, model, theta)
    expected = counts.sum(axis=0) + bins.scatter
    nudges = 1e-6 * np.eye(len(theta))[free]
    slopes = np.array([curves(bins, model, theta + h) - curves(bins, model, theta - h) for h in nudges]) / 2e-6
    total = slopes.sum(axis=1).reshape(len(free), -1)
    floored = np.maximum(expected, LEAST_COUNT)
    ratio = bins.observed / floored
    return SimpleNamespace(
        inliers=counts[0],
        expected=expected,
        inlier_slopes=slopes[:, 0],
        deviance=2 * np.sum(bins.observed * np.log(np.maximum(ratio, LEAST_COUNT)) - bins.observed + expected),
        gradient=total @ (ratio - 1).ravel(),
        information=total * (np.maximum(ratio / 2, 1) / floored).ravel() @ total.T,
    )


def _solve(information, right, held, damping):
    matrix = information + np.diag((damping + 1e-6) * information.diagonal() + 1e-9)
    solution = np.zeros(len(right))
    solution[~held] = np.linalg.solve(matrix[~held][:, ~held], right[~held])
    return solution


def _stepped(model, theta, free, step, low, high, side):
    units = np.ones(len(theta))
    units[SKEW] = 0.3
    for at in (0, *PARTS):
        units[at + LOCATION] = _width(theta, at)
    trial = theta.copy()
    trial[free] = np.clip(theta[free] + step / max(np.abs(step / units[free]).max(), 1), low, high)
    for at in PARTS[: model.parts * abs(side)]:
        nearest = _width(trial, 0) * np.expm1(2 * trial[at + WIDTH]) ** 0.5
        trial[at + LOCATION] = trial[LOCATION] + side * max(side * (trial[at + LOCATION] - trial[LOCATION]), nearest)
    return trial


def fit_curves(bins, model, steps, side):
    """By Levenberg and Marquardt's method, from the model's parameters."""
    free, low, high = _bounds(model, side)
    theta = model.theta
    best = _evaluate(bins, model, theta, free)
    damping = 1e-3
    for _ in range(int(np.ceil(np.float32(steps)))):
        held = ((theta[free] <= low) & (best.gradient <= 0)) | ((theta[free] >= high) & (best.gradient >= 0))
        step = _solve(best.information, best.gradient, held, damping)
        if damping > 1e3 or step @ best.gradient <= rules.least_gain:
            break
        trial = _stepped(model, theta, free, step, low, high, side)
        found = _evaluate(bins, model, trial, free)
        if found.deviance < best.deviance:
            theta = trial
            best = found
            damping = max(damping / 5, 1e-9)
        else:
            damping = max(damping * 8, 1e-2)
    model.theta = theta
    model.size = len(free) - model.fixed
    model.deviance = best.deviance
    model.degrees = np.sum(best.expected / (best.expected + 0.1))
    model.shifted_share = 1 - best.inliers.sum() / best.expected.sum()
    for at in PARTS[: model.parts * (model.shifts == "copies" and not side)]:
        if theta[at + HEIGHT] > theta[HEIGHT]:  # the largest copy is the inliers
            model.shifted_share = max(1 - (1 - model.shifted_share) * np.exp(theta[at + HEIGHT] - theta[HEIGHT]), 0)
            theta[[HEIGHT, LOCATION, at, at + 1]] = theta[[at, at + 1, HEIGHT, LOCATION]]


def chances_of(bins, inliers, expected):
    """With one step back of the diffusion that sharing each value between two nodes makes."""
    blurred = expected * bins.blur
    expected = np.maximum(expected, 1e-300)
    chances = inliers / expected
    flow = np.sqrt(blurred[:, 1:] * blurred[:, :-1]) * np.diff(chances) / np.diff(PLACES[bins.nodes]) ** 2
    return np.clip(chances - np.diff(flow, prepend=0, append=0) / expected, 0, 1)


def posterior(bins, model, side):
    free, low, high = _bounds(model, side)
    at = _evaluate(bins, model, model.theta, free)
    chances = chances_of(bins, at.inliers, at.expected)
    overlap = 1 - np.sum(at.inliers**2 / np.maximum(at.expected, 1e-300)) / at.inliers.sum()

    # The delta method for the mean of the inliers' curve, less its variance if the inliers were known.
    mass = np.sum(at.inliers * bins.p**2)
    lever = bins.p * (bins.t - np.sum(at.inliers * bins.p * bins.t) / mass * bins.p) / mass
    gradient = np.sum(at.inlier_slopes * lever, axis=(1, 2))
    held = (low == high) | (np.isin(free, np.add(PARTS, WIDTH)) & (model.theta[free] == 0))
    variance = gradient @ _solve(at.information, gradient, held, 0) - np.sum(at.inliers * lever**2)
    return SimpleNamespace(chances=chances, overlap=overlap, variance=max(variance, 0))
