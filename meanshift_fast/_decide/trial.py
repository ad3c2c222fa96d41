"""The Gaussian explanation on trial. To add a check, call a function that returns diagnostics in ``judge``.

A mixture of Gaussians can fit nearly anything, so a good fit proves nothing. Each check puts a rival explanation beside
it, or tests something that it implies and was not fitted to. An objection is no warning: it hands over to the
explanation for noise of any shape.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.rows import ArrayRows, Rows
from .._data.whitening import Whitening
from .._kernels.arrays import Array, Block, Mask
from .._kernels.growth import Noise
from .._kernels.mixture_growth import RIVAL_WEIGHT
from .._kernels.mixture_parts import Kind
from .._model.diagnostics import Diagnostic, Diagnostics, majority_check
from .._model.line import Axis, LineFit
from .._model.mixture import Points
from .._model.shapes import HEAVY_TAILED
from .._reduce.columns import DESCRIBED_ROWS, Columns, gaussian_departures, shape_evidence
from .._search.divisions import Known, Proposal, along, by_column
from .._search.gaussian import Gaussian
from .._search.groups import CLEAR_MAJORITY, thinned
from .._search.line import Question, fit_line, fit_values, fit_with_rivals

# A cloud is the noise's own tail if its centre makes less than this share of its squared shifts, and more than this
# share of its rows could be the majority's.
TAIL_OFFSET = 0.1
TAIL_OVERLAP = 0.2
# Its centre must also be off only by chance: by less than this many times the variance of a mean of its rows.
TAIL_CHANCE = 12.0
# Its overlap is measured on this many points.
OVERLAP_POINTS = 2**12
# Squared skewness and kurtosis are far from Gaussian in their own distribution, so it takes this many standard errors.
SHAPE_EVIDENCE = 9.0
# Before any mixture is fitted, so many of the least Gaussian columns are tried as lines. Together they rule it out if
# their best Gaussian explanations score this much worse than shapes. Shifts that only look like a shape cost less.
SCREENED_COLUMNS = 3
SCREEN_EVIDENCE = 60.0
# In one column, many small groups on all sides look like heavy tails, so such a column counts for at most this.
TAIL_EVIDENCE = 30.0
# Lines and the mixture are fitted to different summaries of the rows, so their scores are comparable to within this.
SCORE_SLACK = 10.0
# Two answers disagree when they are this many standard errors apart.
DISAGREEMENT = 2.0
# The heaviest parts whose directions are handed on.
MOST_HINTS = 3
# Where a row that was set aside goes on a line: beyond any grid.
BEYOND = 1e9


@dataclass(frozen=True)
class Verdict:
    objections: Diagnostics = ()
    hints: tuple[Proposal, ...] = ()  # between the majority and its main parts

    def says(self, *codes: str) -> bool:
        return any(seen.code in codes for seen in self.objections)

    @property
    def is_about_shape(self) -> bool:
        return self.says("columns_not_gaussian", "shape_along_line")


def screen(sample: Block, columns: Columns, known: Known) -> Verdict:
    """Under the Gaussian explanation every column is a Gaussian with shifted copies. This only saves fitting it."""
    rows = slice(None, None, math.ceil(len(sample) / DESCRIBED_ROWS))
    departures, evidence = gaussian_departures(sample, rows, columns), 0.0
    for j in (-departures).argsort()[:SCREENED_COLUMNS]:
        if departures[j] < SCREEN_EVIDENCE:
            break
        line, rivals = fit_with_rivals(columns.scaled_column(sample, j)[rows], Question(noise=known.noise))
        behind = min((rival.score for rival in rivals if rival.family == "gaussian"), default=0.0)
        against = SCREEN_EVIDENCE if line.saw("misfit", "identical_rows") else behind
        evidence += min(against, TAIL_EVIDENCE) if line.noise in HEAVY_TAILED else against
        if evidence >= SCREEN_EVIDENCE:
            return Verdict((Diagnostic("columns_not_gaussian", evidence, SCREEN_EVIDENCE),))
        if behind == 0 and line.one_copy:
            break
    return Verdict()


def judge(gaussian: Gaussian, sampled: Rows, columns: Columns, known: Known, rng: np.random.Generator) -> Verdict:
    span = gaussian.span
    sample = sampled.whole() if span is None else span.values
    points = gaussian.projection.all_points(sampled if span is None else ArrayRows(span.coordinates))
    kept = thinned(gaussian.mixture.in_majority(points))
    objections = (
        _majority(gaussian)
        or _columns_are_gaussian(sample, kept, columns)
        or _no_column_is_shifted(sample, kept, columns, known)
        or (() if known.noise == Noise.VOUCHED_GAUSSIAN else _clouds_are_not_tails(gaussian, rng))
        or _lines_agree(gaussian, points, known.noise)
    )
    if not objections:
        return Verdict()
    vetted = objections[0].code == "shape_along_line"
    return Verdict(objections, tuple(along(*hint, sample, columns, vetted) for hint in _hints(gaussian, known.noise)))


def _majority(gaussian: Gaussian) -> Diagnostics:
    mixture = gaussian.mixture
    share = mixture.share / (2 * gaussian.problem.least_weight)
    unlike = sum(mixture.weights[j] for j in mixture.clouds) if gaussian.problem.free_cov else 0.0
    if unlike > RIVAL_WEIGHT and share < CLEAR_MAJORITY:
        return (Diagnostic("no_gaussian_majority", share, CLEAR_MAJORITY),)
    return tuple(replace(seen, code="no_gaussian_majority") for seen in majority_check(share, gaussian.rows.n))


def _columns_are_gaussian(sample: Block, kept: Mask, columns: Columns) -> Diagnostics:
    evidence = shape_evidence(sample, kept, columns)
    return (Diagnostic("columns_not_gaussian", evidence, SHAPE_EVIDENCE),) if evidence > SHAPE_EVIDENCE else ()


def _no_column_is_shifted(sample: Block, kept: Mask, columns: Columns, known: Known) -> Diagnostics:
    for j, proposal in by_column(sample, kept, columns, known, 1).items():
        values = proposal.values[kept]
        line = fit_values(values, proposal.question)
        if line.contamination > 0 and abs(line.mean - values.mean()) > line.scale / math.sqrt(line.n):
            return (Diagnostic("shifted_column", j),)
    return ()


def _clouds_are_not_tails(gaussian: Gaussian, rng: np.random.Generator) -> Diagnostics:
    """With a given covariance there is no such doubt: tails would leave the majority narrower than it."""
    mixture, points = gaussian.mixture, gaussian.problem.points
    if not gaussian.problem.free_cov or Kind.CLOUD not in mixture.kinds.tolist():
        return ()
    offsets, shifts, d = mixture.distances**2, mixture.shift_lengths(points.p) ** 2, points.k + points.p
    by_chance = offsets * mixture.weights * points.total < TAIL_CHANCE * (d + shifts)
    concentric = (offsets < TAIL_OFFSET * shifts) & by_chance
    points = points if points.k <= 1 else points.thinned(OVERLAP_POINTS, rng)
    masses = mixture.posteriors(points)[0]
    overlapping = masses @ (masses[0] / points.count) > TAIL_OVERLAP * masses.sum(axis=1)
    tails = (mixture.kinds == Kind.CLOUD) & concentric & overlapping
    return (Diagnostic("heavy_tails", mixture.weights @ tails),) if tails.any() else ()


def _lines_agree(gaussian: Gaussian, sample: Points, noise: Noise) -> Diagnostics:
    """Along each direction, shapes compete with Gaussian copies. Where one wins with another answer, the lines together
    are scored against the mixture, which also knows how the directions and the residual go together."""
    problem, mixture, projection = gaussian.problem, gaussian.mixture, gaussian.projection
    if len(mixture) == 1 or projection.k == 0:
        return ()
    question = Question(float(not problem.free_cov), noise)

    def values(points: Points) -> Array:
        return np.where(points.count > 0, points.y[0], BEYOND)

    def disagrees(line: LineFit, axis: Array) -> bool:
        differs = abs(line.mean - axis @ mixture.means[0]) > DISAGREEMENT * line.stderr
        # Given the covariance, two Gaussian mixtures that differ are equally good answers.
        return line.saw("unsettled", "no_majority") or (differs and (problem.free_cov or line.noise != "gaussian"))

    if projection.k > 1:
        axes = np.vstack([np.eye(projection.k), _discriminants(gaussian)[:1]])
        lines = [fit_values(axis @ problem.points.y, question) for axis in axes]
    else:
        axes, lines = np.eye(1), [fit_values(values(sample), question)]
        if disagrees(lines[0], axes[0]) and len(sample) < gaussian.fitted.n:
            light = replace(projection, measured=None)
            lines = [fit_line(gaussian.fitted, lambda block: values(light.points(block)), question)]
    if not any(map(disagrees, lines, axes)):
        return ()
    free = replace(problem, free_cov=True)
    joint = free.score(free.single()) - problem.score(mixture) + problem.direction_charge(mixture)
    separate = max(sum(max(line.evidence, 0) for line in lines[: projection.k]), lines[-1].evidence)
    return (Diagnostic("shape_along_line", separate, joint),) if separate > joint - SCORE_SLACK else ()


def _by_pull(gaussian: Gaussian) -> list[int]:
    mixture = gaussian.mixture
    return [int(j) + 1 for j in np.argsort(-(mixture.weights * mixture.distances)[1:])]


def _discriminants(gaussian: Gaussian) -> Array:
    """Unit directions that tell the majority from each part, in the order of the parts' pull on the mean."""
    mixture = gaussian.mixture
    axes = np.linalg.solve(mixture.covs[0], (mixture.means - mixture.means[0]).T).T[_by_pull(gaussian)]
    return axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), np.finfo(float).tiny)


def _hints(gaussian: Gaussian, noise: Noise) -> list[tuple[Axis, Question]]:
    mixture, projection, span = gaussian.mixture, gaussian.projection, gaussian.span
    if len(mixture) == 1 or projection.k == 0:
        return []
    axes, parts = _discriminants(gaussian)[:MOST_HINTS], _by_pull(gaussian)[:MOST_HINTS]
    boundaries = np.einsum("ij,ij->i", axes, mixture.means[parts] + mixture.means[0]) / 2
    whitening, directions = projection.whitening, axes @ projection.basis
    if span is not None:
        lifted = span.lift(np.vstack([whitening.center, directions]))
        whitening, directions = (
            Whitening.scaling(span.whitening.point(lifted[0]), span.whitening.inverse_scale),
            lifted[1:],
        )
    scale, charge = float(not gaussian.problem.free_cov), gaussian.problem.direction_charge(mixture)
    return [
        (Axis(whitening, direction), Question(scale, noise, boundary, charge))
        for direction, boundary in zip(directions, boundaries, strict=True)
    ]
