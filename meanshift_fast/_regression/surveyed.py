"""From the lines of a resample to those under weights and clusters.

The resample settles what is kept. With that fixed, Huber's line is a convex problem, and steps on all rows solve it.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.algebra import TINY
from .._data.resample import Design, Surveyed, picked
from .._data.rows import NONE_OPTIONAL
from .._data.tables import Table
from .._model import settings
from .._model.influence import STEPS, as_fitted, huber_terms, spread_of
from .._model.tails import admit_undrawn
from .._native.arrays import Array, Block, Mask
from .lines import Lines
from .problem import Problem
from .sandwich import NULL_SIZE


def least_draws(predictors: Table, is_used: Mask) -> Array:
    """How often each row must be in the resample, so that a rare level is there however light its rows are."""
    least = np.zeros(len(is_used))
    predictors = picked(predictors, np.flatnonzero(is_used))
    n, d = predictors.values.shape
    if d == 0:
        return least
    rows = predictors.rows("omit")
    first = rows.take(np.zeros(1, np.intp))[0]
    widths = rows.fold(lambda block, _: np.abs(block - first).max(axis=0, initial=TINY), np.maximum)
    gram = rows.sum(lambda block: (columns := _columns(first, widths, block)).T @ columns)
    inverse = _inverse(gram[None])[0]

    def leverages(block: Block) -> Array:
        columns = _columns(first, widths, block)
        return np.asarray(np.einsum("ij,ij->i", columns @ inverse, columns))

    excess = np.nan_to_num(predictors.each_row(leverages, "omit", NONE_OPTIONAL)) - 2 * (d + 1) / n
    least[is_used] = np.clip(settings.regressions.level_draws * excess, 0, 1)
    return least


def _columns(center: Array, widths: Array, block: Block) -> Array:
    return np.column_stack([np.ones(len(block)), (block - center) / widths])


def _inverse(grams: Array) -> Array:
    """Within the directions that the rows determine."""
    return np.asarray(np.linalg.pinv(grams, NULL_SIZE, hermitian=True), float)


@dataclass(frozen=True)
class Terms:
    """Of Huber's equations, in the lines' columns and units."""

    lines: Lines
    problem: Problem
    error: float  # a typical one

    def __call__(self, block: Block, design: Design, move: Array) -> tuple[Array, ...]:
        """The columns. Then rows by responses, once the lines have moved: the pulls, their slopes, and the weights."""
        lines = self.lines
        problem = self.problem
        values = np.asarray(block[:, : problem.d], float)
        errors = problem.errors(block)
        judged = lines.judged(values, np.asarray(block[:, problem.responses], float), errors)
        draws = design.draws[:, None] * ~np.isnan(judged.chances)
        chances = as_fitted(np.nan_to_num(judged.chances), draws, lines.answers["contamination"])
        with np.errstate(over="ignore"):
            columns = np.where(chances.any(axis=1, keepdims=True), lines.columns(values), 0)
            columns[:, 0] *= problem.has_intercept
            relative = (errors / self.error)[:, None]
            offsets = np.where(chances > 0, judged.offsets * (self.error / lines.unit), 0) - columns @ move.T / relative
        knee = np.nan_to_num(lines.answers["knee"] * (self.error / lines.unit))
        return columns, *huber_terms(offsets, chances, relative, knee)


def surveyed_lines(lines: Lines, problem: Problem, rows: Surveyed) -> Lines:
    error = float(np.median(problem.errors(rows.sample(settings.regressions.sample_rows))))
    answers = lines.answers.copy()
    admit_undrawn(answers, np.full(len(answers), rows.sum(_undrawn) > 0))
    lines = replace(lines, answers=answers)
    terms = Terms(lines, problem, error)
    drawn_pull, drawn_slope, answers["n"] = rows.sum(partial(_resampled, terms))

    move = np.zeros(lines.coefs.shape)
    for _ in range(STEPS):
        pull, gram, slope = rows.sum(partial(_weighted, terms, move))
        move = move + np.einsum("kij,kj->ki", _inverse(gram), pull)
    spread = spread_of(rows, partial(_influences, terms, move, _inverse(slope)), is_full=True)
    widening = np.nan_to_num(spread.widening(answers["contamination"][:, None])[:, 1:])
    cov = spread.products * widening[:, None] * widening[:, :, None] + lines.doubt[:, None] * lines.doubt[:, :, None]

    # The same equations on the resample show how far they are from the fit's own.
    move = (move - np.einsum("kij,kj->ki", _inverse(drawn_slope), drawn_pull)) * lines.unit[:, None]
    coefs = lines.coefs + np.column_stack([move @ lines.origin, move[:, 1:] * lines.scaling.inverse_scale])
    dof = np.where(np.isnan(lines.dof), np.nan, np.delete(spread.dof, 1, axis=1))
    return replace(lines, coefs=coefs, cov=cov, dof=dof)


def _grams(columns: Array, weights: Array) -> Array:
    """For each response, from weights that are rows by responses."""
    return np.array([(columns.T * own) @ columns for own in weights.T])


def _resampled(terms: Terms, block: Block, design: Design) -> tuple[Array, ...]:
    columns, pulls, slopes, _ = terms(block, design, np.zeros(terms.lines.coefs.shape))
    draws = design.draws[:, None]
    counts = np.isfinite(block[design.weights > 0, terms.problem.responses]).sum(axis=0)
    return (draws * pulls).T @ columns, _grams(columns, draws * slopes), counts


def _weighted(terms: Terms, move: Array, block: Block, design: Design) -> tuple[Array, ...]:
    columns, *others = terms(block, design, move)
    pulls, slopes, weights = (design.weights[:, None] * each for each in others)
    return pulls.T @ columns, _grams(columns, weights), _grams(columns, slopes)


def _influences(terms: Terms, move: Array, bread: Array, block: Block, design: Design) -> tuple[Array, Array]:
    """Rows by responses by coefficients. The leverages have the intercept's before those of the columns."""
    columns, pulls, slopes, _ = terms(block, design, move)
    effects = (columns @ bread).swapaxes(0, 1)
    with_intercept = np.concatenate([(effects @ terms.lines.origin)[..., None], effects], axis=2)
    weights = design.weights[:, None]
    return effects * (weights * pulls)[..., None], with_intercept**2 * (weights**2 * slopes)[..., None]


def _undrawn(_: Block, design: Design) -> int:
    return int(np.count_nonzero((design.weights > 0) & (design.draws == 0)))
