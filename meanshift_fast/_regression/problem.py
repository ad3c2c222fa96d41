"""How a block of rows is read, and a fit to its responses as the kernels hold it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.batch import MOST_ERROR
from .._model import settings
from .._model.feature import Stated
from .._native.arrays import Array, Block
from .design import Design
from .predictors import Basis, Outline
from .weights import Weigher

# A row that is more precise than the typical one counts as by this factor, or the others' digits would be lost.
MOST_PRECISION = 1e5


@dataclass(frozen=True)
class Problem:
    """A block's columns are the d predictors, the responses, and perhaps the errors."""

    d: int
    has_intercept: bool
    has_errors: bool
    precision: float  # the relative one of the type that the predictors came in
    stated: Stated
    scales: Array  # of each response if given, and otherwise zero

    @property
    def responses(self) -> slice:
        return slice(self.d, self.d + len(self.scales))

    def errors(self, block: Block) -> Array:
        if not self.has_errors:
            return np.ones(len(block))
        return np.clip(block[:, -1].astype(float), 1 / MOST_ERROR, MOST_ERROR)


@dataclass(frozen=True)
class Frame:
    """The coordinates that a sample suggests."""

    problem: Problem
    outline: Outline
    basis: Basis
    origins: Array  # of the responses
    units: Array  # of the responses: powers of two, which keep squares in range
    error: float  # the typical one

    def centred(self, block: Block) -> Array:
        values = block[:, self.problem.responses]
        with np.errstate(over="ignore"):
            return np.where(np.isfinite(values), (values - self.origins) / self.units, np.nan)

    def precisions(self, block: Block) -> Array:
        return np.minimum(self.error / self.problem.errors(block), MOST_PRECISION)

    @property
    def given_scales(self) -> Array:
        return self.problem.scales * self.error / self.units

    def weigher(self, columns: Array, block: Block) -> Weigher:
        return Weigher(
            Design(columns, self.precisions(block)), self.outline.leniencies(block), vars(settings.regressions)
        )


@dataclass(frozen=True)
class Fits:
    """For each response, in a frame's coordinates."""

    coefs: Array
    scale_slopes: Array
    answers: Any  # of the one-feature fit to the scaled residuals
    rules: Any  # if passes are to follow
    sums: Array
    split_share: Array  # as in `Lines`
    end_share: Array
