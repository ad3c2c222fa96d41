"""The fit of one feature, or of the rows along an axis. The kernels do all of it; this feeds them and reads them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from .._data.rows import ArrayRows, Rows
from .._kernels.arrays import Array, Block
from .._kernels.cells import grid_for, sample_indices, tabulate, zoomed
from .._kernels.columns import table_places
from .._kernels.growth import Noise
from .._kernels.line import FEW_VALUES, MOST_ZOOMS, Line
from .._kernels.verdict import DISAGREEMENT_BOUND, Seen
from .._model.diagnostics import Diagnostic, Diagnostics
from .._model.line import Cells, LineFit
from .._model.shapes import FAMILIES, shapes

# Places in the table of probabilities: a fiftieth of a standard deviation apart at the centre.
TABLE_SIZE = 1024
# Log odds are capped here, where a probability is 0 or 1 to rounding.
MOST_LOG_ODDS = 40.0
# An M-estimate is drawn as a Gaussian over this many cells.
GAUSSIAN_CELLS = 100


@dataclass(frozen=True)
class Question:
    """What is known or asked about a line; the kernels' struct of that name explains each field."""

    scale: float = 0.0
    noise: Noise = Noise.UNKNOWN
    boundary: float = math.inf
    direction_charge: float = 0.0


def only_column(block: Block) -> Array:
    return np.ascontiguousarray(block[:, 0], float)


def fit_values(values: Array, question: Question) -> LineFit:
    return fit_line(ArrayRows(values[:, None]), only_column, question)


def fit_line(rows: Rows, values_of: Callable[[Block], Array], question: Question) -> LineFit:
    sample, line = values_of(rows.take(sample_indices(rows.n))), Line(shapes())
    if rows.n < FEW_VALUES and math.isinf(question.boundary):
        return _with_logistic_edges(line.fit_few(sample, None, question.scale), question)
    finer, ordered = grid_for(sample, None, rows.n)
    for _ in range(MOST_ZOOMS + 1):
        grid = finer
        table = rows.sum(partial(_table, grid, values_of))
        if (finer := zoomed(grid, table, ordered)) is None:
            break
    answer, fitted = line.fit_table(grid, table, vars(question))
    if answer["scale"] == 0 or not fitted[5].any():
        return _with_logistic_edges(answer, question)
    lower, upper, _, counts, inliers, total = fitted
    fitted_cells = Cells(np.append(lower, upper[-1]), counts, inliers, total)
    others = np.maximum(total - inliers, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_odds = np.clip(np.nan_to_num(np.log(others / np.maximum(inliers, 0))), -MOST_LOG_ODDS, MOST_LOG_ODDS)
    chances = 1 / (1 + np.exp(np.interp(table_places(TABLE_SIZE), fitted_cells.middles, log_odds)))
    spikes = np.array(grid["spike_values"][: grid["spikes"]])
    return _fit(answer, question, grid["center"], grid["unit"], chances, spikes, fitted_cells)


def _table(grid: dict[str, Any], values_of: Callable[[Block], Array], block: Block) -> Array:
    return tabulate(grid, values_of(block), None)


def _with_logistic_edges(answer: dict[str, Any], question: Question) -> LineFit:
    """For an answer with no explanation behind it."""
    mean, scale, z = answer["mean"], answer["scale"], table_places(TABLE_SIZE)
    log_odds = (np.abs(z) * scale - answer["reach"][0]) * answer["slope"][0] if scale else z
    chances = 1 / (1 + np.exp(np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS)))
    edges = table_places(GAUSSIAN_CELLS + 1)
    inliers = answer["n"] * (1 - answer["contamination"]) * np.diff(scipy.special.ndtr(edges))
    return _fit(answer, question, mean, scale, chances, np.empty(0), Cells(edges, inliers, inliers, inliers))


def _fit(
    answer: dict[str, Any], question: Question, center: float, unit: float, chances: Array, spikes: Array, cells: Cells
) -> LineFit:
    return LineFit(
        *(answer[name] for name in ("mean", "scale", "stderr", "contamination")),
        n=int(answer["n"]),
        noise=FAMILIES[answer["family"]].name,
        diagnostics=diagnose(answer, question.scale, len(spikes)),
        returned=returned(answer),
        score=answer["score"],
        one_copy=answer["one_copy"],
        center=center,
        unit=unit,
        chances=chances,
        spikes=spikes,
        cells=cells,
    )


def diagnose(answer: Any, given_scale: float, spikes: int = 0) -> Diagnostics:
    share = 1 - answer["contamination"]
    possible = {
        Seen.FEW_VALUES: Diagnostic("few_values", answer["n"], FEW_VALUES),
        Seen.SCALE_CONTRADICTED: Diagnostic("cov_contradicted", answer["scale"] / (given_scale or 1)),
        Seen.IDENTICAL: Diagnostic("one_row") if answer["n"] == 1 else Diagnostic("identical_rows", share, 0.5),
        Seen.NOT_GAUSSIAN: Diagnostic("not_gaussian"),
        Seen.NO_MAJORITY: Diagnostic("no_majority", min(share, 0.5), 0.5),
        Seen.MISFIT: Diagnostic("misfit", answer["misfit"], answer["allowed_misfit"]),
        Seen.UNSETTLED: Diagnostic("unsettled", answer["disagreement"], DISAGREEMENT_BOUND),
        Seen.NOT_CONVERGED: Diagnostic("not_converged"),
    }
    repeated = (Diagnostic("repeated_rows", spikes),) if spikes else ()
    return repeated + tuple(diagnostic for bit, diagnostic in possible.items() if answer["seen"] & bit)


def returned(answer: Any) -> str:
    if answer["scale"] == 0:
        return "the most frequent value"
    if answer["seen"] & Seen.FEW_VALUES:
        return "an M-estimate"
    if answer["is_median"]:
        return "the median of the values that are not clearly apart"
    if answer["seen"] & Seen.UNSETTLED:
        return "their average, moved towards the median until it is no worse under any of them"
    return "the inliers' mean"
