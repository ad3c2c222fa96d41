"""The fit for rows with their own standard errors: row i has covariance errors[i]² cov.

Divided by their errors about a rough centre, the rows are ordinary ones, whose shifts differ in length. Their fit gives
the covariance and the directions. Along those, a line that knows each error tells which rows are shifted.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.rows import ArrayRows, Rows
from .._data.whitening import Covariance, Whitening, deviations_of
from .._kernels.arrays import Array, Block
from .._model.classifier import ByLine, WithErrors, standardised
from .._model.diagnostics import majority_check
from .._model.fit import Fit
from .._model.line import Axis
from .._search.line import Question, errors_of, fit_line, own_kernel
from .procedure import Assumptions, Data, estimate, one_feature

# Directions that get a line of their own.
MOST_LINES = 3
# The rough centre comes from the columns of this many rows.
CENTRE_ROWS = 2**12
# The covariance is fitted about the rough centre, and again about the mean that this gives.
ROUNDS = 2
# What the ordinary fit says of its own mean does not carry over.
CARRIED = ("cov_contradicted", "not_gaussian", "identical_rows", "one_row", "shifted_cells")


def estimate_with_errors(rows: Rows, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    """The rows' last column holds their errors."""
    if rows.d == 2:
        fit = one_feature(rows, assumed, weighted=True)
        return replace(fit, classifier=WithErrors.of(fit.classifier, fit.mean))

    sample = np.asarray(Data.of(rows, rng).sample, float)
    some = sample[:: math.ceil(len(sample) / CENTRE_ROWS)].T
    errors = np.broadcast_to(some[-1], some[:-1].shape)
    mean = own_kernel().fit_slices(some[:-1], errors, np.zeros(len(errors)), assumed.noise)["mean"].copy()
    for stage in [*[ArrayRows(sample)] * (ROUNDS - 1), rows]:
        fit = _about(mean, stage, sample, assumed, rng)
        mean = fit.mean
    return fit


def _about(center: Array, rows: Rows, sample: Array, assumed: Assumptions, rng: np.random.Generator) -> Fit:
    ordinary = estimate(ArrayRows(standardised(sample, center)), assumed, rng)
    whitening, lines = ordinary.classifier.whitening.at(center), []
    for shift in ordinary.subspace[:MOST_LINES]:
        direction = whitening.at(np.zeros(len(center))).whiten(shift[None])[0]
        axis = Axis(whitening, direction / (np.linalg.norm(direction) or 1))
        question = Question(float(ordinary.cov is None), assumed.noise)
        lines.append(ByLine(axis, fit_line(rows, partial(_along, axis), question, True)))
    classifier = WithErrors(whitening, ordinary.classifier.far, tuple(lines))
    scaling = Whitening.scaling(center, whitening.inverse_scale)

    def sums(block: Block) -> tuple[float, float, Array]:
        chances = classifier(block)
        weights = chances / errors_of(block) ** 2
        return chances.sum(), weights.sum(), scaling.sums(block[:, :-1], weights[None])[0]

    inliers, weight, total = rows.sum(sums)
    mean = scaling.point(total / weight) if weight else center
    doubts = tuple(seen for line in lines for seen in line.line.diagnostics if seen.code == "unsettled")
    return replace(
        ordinary,
        mean=mean,
        error=_covariance(ordinary, assumed.cov).times(1 / (weight or math.nan)).plus_outer(_extra(lines, weight)),
        contamination=1 - inliers / rows.n,
        classifier=replace(classifier, whitening=whitening.at(mean)),
        returned="the inliers' weighted mean",
        diagnostics=tuple(seen for seen in ordinary.diagnostics if seen.code in CARRIED)
        + doubts[:1]
        + majority_check(inliers / rows.n, rows.n),
    )


def _along(axis: Axis, block: Block) -> Array:
    return axis(block[:, :-1])


def _covariance(ordinary: Fit, given: Array | None) -> Covariance:
    if ordinary.cov is not None:
        return ordinary.cov
    assert given is not None
    return Covariance.of_deviations(deviations_of(given))


def _extra(lines: list[ByLine], weight: float) -> Array:
    """Along each line, the part of its standard error that is due to not knowing which rows are shifted."""
    steps = []
    for each in lines:
        length = each.line.stderr_beyond(weight or math.inf)
        steps.append(length * each.axis.whitening.displacements(each.axis.direction))
    return np.array(steps)
