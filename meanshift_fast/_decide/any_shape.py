"""The answer for noise of any shape in many columns: the mean of the rows kept, softened if tails are in doubt."""

import math
from dataclasses import replace

import numpy as np
import scipy

from .._kernels.arrays import Array, Block
from .._model.classifier import ByLine, Classifier
from .._model.diagnostics import Diagnostic, Diagnostics, in_doubt
from .._model.fit import Fit
from .._reduce.coordinates import Coordinates
from .._search.groups import DOUBTS, Groups
from .._search.line import Question, fit_values

# The soft mean is Huber's: a row past this multiple of the median squared distance pulls only as hard as one there.
# On public tables, 2 to 4 did best on the inliers alone and with their outliers.
KNEE = 2.5
# The plain mean stands if it is within this many standard deviations of the soft one.
HARMLESS_PULL = 0.1
# A larger pull is no accident if it is this many times its own sampling noise.
SYSTEMATIC_PULL = 3.0
# The columns pulled most, which must each follow a noise shape for the tails to count as the inliers' own.
TAIL_COLUMNS = 8
# Such a column's fit is within this many standard errors of its plain mean.
TAIL_AGREEMENT = 1.0
# With fewer ambiguous rows than this share, an error in the axis leaks under 1e-4 standard deviations into the mean.
NEGLIGIBLE_OVERLAP = 1e-4


def from_groups(coordinates: Coordinates, groups: Groups) -> Fit:
    classifier, lengths, n = groups.classifier(coordinates), groups.metric.squared_lengths, coordinates.rows.n
    knee, doubts = _knee(coordinates, groups, KNEE * float(np.median(lengths[groups.kept])))

    def weights(block: Block) -> Array:
        distances = classifier.whitening.squared_norms(block)
        chances = classifier.unshifted(block) * (distances <= classifier.far)
        soft = chances * _softness(distances, knee)
        return np.array([soft, soft**2, chances])

    mean, cov, (total, squares, inliers) = coordinates.moments(weights)
    if groups.found and len(coordinates.sample) < n and not groups.found[0].is_in_doubt:
        mean = mean - _leak_across(coordinates, classifier, groups.found[0].factor)
    shifts = coordinates.scaling.displacements(np.array([group.shift for group in groups.found]).reshape(-1, len(mean)))
    extra = []
    for group, shift in zip(groups.found, shifts, strict=True):
        line = group.factor.line
        if group.is_in_doubt:  # the line knows how far to move towards its median
            mean = mean + shift * (line.mean - group.factor.axis.of_point(mean))
            doubts += tuple(seen for seen in line.diagnostics if seen.code in DOUBTS)
        extra.append(line.stderr_beyond(line.n * (1 - line.contamination)))

    returned = "the mean" if math.isinf(knee) else "a soft mean, in which distant rows weigh less,"
    returned += f" of the {inliers / n:.1%} of rows not set aside"
    if any(group.is_in_doubt for group in groups.found):
        returned += ", moved towards the median along the direction in doubt"
    return Fit(
        mean=mean,
        error=cov.times(squares / total**2).plus_outer(shifts * np.array(extra)[:, None]),
        contamination=1 - inliers / n,
        classifier=classifier,
        subspace=shifts,
        returned=returned,
        noise="empirical",
        rounds=(coordinates.spectrum(groups.metric, groups.near, groups.kept),),
        cov_source=coordinates.cov_source,
        cov=cov,
        diagnostics=groups.diagnostics + doubts,
    )


def _leak_across(coordinates: Coordinates, classifier: Classifier, main: ByLine) -> Array:
    """The bias from an axis that was found on a sample, and so misses a part s of the shift.

    With w a row's chance and t its value on the axis, E[x | t] is linear in t, plus (1 - w) s. So a regression on all
    rows gives s, and the mean weighted by w is off by s E[w (1 - w)] / E[w].
    """
    chances = main(coordinates.sample)
    if np.mean(chances * (1 - chances)) < NEGLIGIBLE_OVERLAP:
        return np.zeros(coordinates.rows.d)
    others = replace(classifier, factors=classifier.factors[1:])

    def sums(block: Block) -> tuple[Array, Array]:
        t, kept = main.axis(block), others(block)
        regressors = np.array([np.ones(len(t)), np.where(kept > 0, t - main.line.mean, 0), main.line.chance(t)])
        return regressors * kept @ regressors.T, coordinates.scaling.sums(block, regressors * kept)

    gram, products = coordinates.rows.sum(sums)
    missed = -np.linalg.lstsq(gram, products, rcond=None)[0][2:].astype(float)
    return coordinates.scaling.displacements(missed)[0] * (1 - gram[2, 2] / gram[0, 2])


def _softness(squared_distances: Array, knee: float) -> Array:
    if math.isinf(knee):
        return np.ones(len(squared_distances))
    return np.sqrt(knee / np.maximum(squared_distances, knee))


def _knee(coordinates: Coordinates, groups: Groups, knee: float) -> tuple[float, Diagnostics]:
    """The knee, or infinity if the plain mean stands; and the doubt, if the choice matters."""
    if knee == 0:
        return math.inf, ()
    kept, lengths = groups.kept, groups.metric.squared_lengths[groups.kept]
    soft = _softness(lengths, knee)
    difference = np.zeros(len(kept))
    difference[kept] = 1 / len(soft) - soft / soft.sum()
    variance = knee / KNEE / scipy.special.chdtri(coordinates.dof, 0.5)
    pull = float(np.linalg.norm(difference @ groups.metric.u))
    if pull <= HARMLESS_PULL * math.sqrt(variance):
        return math.inf, ()
    if pull <= SYSTEMATIC_PULL * math.sqrt(difference[kept] ** 2 @ lengths):
        return knee, ()
    pulls = coordinates.lift((difference @ coordinates.z)[None])[0]
    for j in np.argsort(-np.abs(pulls))[:TAIL_COLUMNS]:
        values = np.array(coordinates.sample[kept, j], float)
        line = fit_values(values, Question())
        if (
            in_doubt(line.diagnostics)
            or abs(line.mean - values.mean()) > TAIL_AGREEMENT * line.scale / len(values) ** 0.5
        ):
            return knee, (Diagnostic("lopsided_tails", pull / math.sqrt(variance), HARMLESS_PULL),)
    return math.inf, ()
