"""The fit of one feature, or of the rows along an axis. The kernels do all of it; this feeds them and reads them."""

import math
import threading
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
from .._model.line import TABLE_SIZE, Cells, Edges, LineFit
from .._model.shapes import FAMILIES, shapes

# An M-estimate is described as a Gaussian over this many cells.
GAUSSIAN_CELLS = 100

# What the kernels call an answer: a mapping, or a record of an array.
Answer = Any

_kernels = threading.local()


@dataclass(frozen=True)
class Question:
    """What is known or asked about a line; the kernels' struct of that name explains each field."""

    scale: float = 0.0
    noise: Noise = Noise.UNKNOWN
    boundary: float = math.inf
    direction_charge: float = 0.0


@dataclass(frozen=True)
class Rival:
    """What one explanation says."""

    family: str
    score: float  # above the best
    mean: float
    stderr: float
    deviation: float


def own_kernel() -> Line:
    """This thread's. Its memory is too large to clear for each fit."""
    if not hasattr(_kernels, "line"):
        _kernels.line = Line(shapes())
    kernel: Line = _kernels.line
    return kernel


def only_column(block: Block) -> Array:
    return np.ascontiguousarray(block[:, 0], float)


def errors_of(block: Block) -> Array:
    """Where rows have standard errors, these travel as a block's last column."""
    return np.ascontiguousarray(block[:, -1], float)


def fit_values(values: Array, question: Question) -> LineFit:
    if len(values) < FEW_VALUES and math.isinf(question.boundary):
        return fit_line(ArrayRows(values[:, None]), only_column, question)
    return _from_cells(*own_kernel().fit_values(np.ascontiguousarray(values), vars(question)), question)


def fit_with_rivals(values: Array, question: Question) -> tuple[LineFit, list[Rival]]:
    line = fit_values(values, question)
    return line, [
        Rival(
            FAMILIES[explanation["family"]].name,
            reading["score"],
            line.center + line.unit * reading["mean"],
            line.unit * reading["stderr"],
            line.unit * reading["deviation"],
        )
        for explanation, reading in (own_kernel().explanations() if line.unit and not line.saw("few_values") else ())
    ]


def fit_line(rows: Rows, values_of: Callable[[Block], Array], question: Question, weighted: bool = False) -> LineFit:
    """``weighted`` rows have standard errors."""
    kernel = own_kernel()
    sample = rows.take(sample_indices(rows.n))
    values, errors = values_of(sample), errors_of(sample) if weighted else None
    if rows.n < FEW_VALUES and math.isinf(question.boundary):
        few = kernel.fit_slices(
            values[None], errors if errors is None else errors[None], np.array([question.scale]), question.noise
        )
        return _as_a_gaussian(few[0], question)
    finer, ordered = grid_for(values, errors, rows.n)
    for _ in range(MOST_ZOOMS + 1):
        grid = finer
        table = rows.sum(partial(_table, grid, values_of, weighted))
        if (finer := zoomed(grid, table, ordered)) is None:
            break
    return _from_cells(grid, *kernel.fit_table(grid, table, vars(question)), question)


def _from_cells(grid: dict[str, Any], answer: Answer, fitted: list[Any], question: Question) -> LineFit:
    classes = tuple(Cells(*each) for each in fitted)
    if answer["scale"] == 0 or not any(cells.expected.any() for cells in classes):
        return _as_a_gaussian(answer, question)
    place = grid["center"], grid["unit"], grid["error"], grid["step"]
    return _described(answer, question, place, None, np.array(grid["spike_values"][: grid["spikes"]]), classes)


def _table(grid: dict[str, Any], values_of: Callable[[Block], Array], weighted: bool, block: Block) -> Array:
    return tabulate(grid, values_of(block), errors_of(block) if weighted else None)


def _as_a_gaussian(answer: Answer, question: Question) -> LineFit:
    """For an answer with no explanation behind it."""
    mean, scale, edges = float(answer["mean"]), float(answer["scale"]), table_places(GAUSSIAN_CELLS + 1)
    chances = Edges(*(answer[name] for name in Edges.__annotations__)).chance(table_places(TABLE_SIZE) * scale)
    inliers = answer["n"] * (1 - answer["contamination"]) * np.diff(scipy.special.ndtr(edges))
    cells = Cells(edges, inliers, inliers, inliers, 1.0)
    return _described(answer, question, (mean, scale, 1.0, 0.0), chances[None], np.empty(0), (cells,))


def _described(
    answer: Answer, question: Question, place: tuple[float, float, float, float], chances: Array | None,
    spikes: Array, classes: tuple[Cells, ...],
) -> LineFit:  # fmt: skip
    return LineFit(
        float(answer["mean"]),
        float(answer["scale"]),
        float(answer["stderr"]),
        float(answer["contamination"]),
        int(answer["n"]),
        FAMILIES[answer["family"]].name,
        diagnose(answer, question.scale, len(spikes)),
        returned(answer),
        float(answer["score"]),
        bool(answer["one_copy"]),
        bool(answer["has_tail"]),
        answer,
        *place,
        chances,
        spikes,
        classes,
    )


def diagnose(answer: Answer, given_scale: float, spikes: int = 0) -> Diagnostics:
    repeated = (Diagnostic("repeated_rows", spikes),) if spikes else ()
    if not answer["seen"]:
        return repeated
    share = 1 - answer["contamination"]
    possible = {
        Seen.FEW_VALUES: ("few_values", answer["n"], FEW_VALUES),
        Seen.SCALE_CONTRADICTED: ("cov_contradicted", answer["scale"] / (given_scale or 1)),
        Seen.IDENTICAL: ("one_row",) if answer["n"] == 1 else ("identical_rows", share, 0.5),
        Seen.NOT_GAUSSIAN: ("not_gaussian",),
        Seen.NO_MAJORITY: ("no_majority", min(share, 0.5), 0.5),
        Seen.MISFIT: ("misfit", answer["misfit"], answer["allowed_misfit"]),
        Seen.UNSETTLED: ("unsettled", answer["disagreement"], DISAGREEMENT_BOUND),
        Seen.NOT_CONVERGED: ("not_converged",),
    }
    return repeated + tuple(Diagnostic(*seen) for bit, seen in possible.items() if answer["seen"] & bit)


def returned(answer: Answer) -> str:
    if answer["scale"] == 0:
        return "the most frequent value"
    if answer["seen"] & Seen.FEW_VALUES:
        return "an M-estimate"
    if answer["is_median"]:
        return "the median of the values that could be inliers"
    if answer["seen"] & Seen.UNSETTLED:
        return "their average, moved towards the median until it is no worse under any of them"
    return "the inliers' mean"
