"""A ``PaperSchedule``: the rows are whitened and centred, and handed to Algorithm 1 as published."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._data import tables
from .._data.batch import Batch
from .._data.rows import Rows
from .._data.whitening import Whitening
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._native.arrays import Block
from .._paper.schedule import PaperSchedule, paper_fit, require_rows
from .._paper.shell import has_central_rows, settle
from .._paper.warm_start import START_ROWS, warm_start
from .columns import Columns
from .procedure import explain, without_repeats
from .sample import Data


def estimate_as_published(data: Data, schedule: PaperSchedule, rng: np.random.Generator) -> Fit:
    require_rows(schedule, data.rows.n, data.d)
    fit = without_repeats(data, partial(_explain, schedule), rng)
    if fit.noise == "none":
        raise ValueError("the schedule cannot run: more than half of the rows are identical")
    return fit


def _explain(schedule: PaperSchedule, data: Data, batch: Batch, columns: Columns, rng: np.random.Generator) -> Fit:
    """With the given covariance, or else with the default method's."""
    if data.cov is not None and data.cov.any():
        tables.matrix_order(data.d)
        whitening = Whitening.of_covariance(batch.values[0], data.cov).factorised()
        if given := _run(data.rows, batch.values, whitening, schedule, rng):
            return given
    fit = explain(data, batch, columns, rng)
    if fit.cov is not None:
        whitening = Whitening.of_covariance(fit.mean, fit.cov.scaled(), fit.cov.inverse_scale)
        unsuited = () if fit.noise == "gaussian" else (Diagnostic("not_gaussian"),)
        if whitening.rank and (found := _run(data.rows, batch.values, whitening, schedule, rng)):
            return replace(found, cov=fit.cov, cov_source=fit.cov_source).noting(fit.diagnostics + unsuited)
    raise ValueError("the schedule cannot run: no one covariance describes a majority of the rows")


def _run(
    rows: Rows, sample: Block, whitening: Whitening, schedule: PaperSchedule, rng: np.random.Generator
) -> Fit | None:
    """None if the rows do not have the whitening's covariance."""
    some = sample[:: math.ceil(len(sample) / START_ROWS)]
    centred = settle(some, warm_start(rows, some, whitening, rng))
    return paper_fit(rows, centred, schedule, rng) if has_central_rows(some, centred) else None
