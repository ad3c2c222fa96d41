"""Tables that need no search: one column, a majority of identical rows, or shifted cells in most rows."""

import math
from dataclasses import replace

import numpy as np

from .._data.batch import Batch
from .._data.whitening import Covariance, Whitening, deviations_of, inverse_of
from .._model.classifier import MOST_DISTANCE, Classifier, Factor, OneColumn, Reach
from .._model.diagnostics import Diagnostic
from .._model.feature import Histogram, Stated
from .._model.fit import Fit
from .._model.spectrum import Round, noise_edge
from .._native.arrays import Array
from .._native.matrices import NO_SPREAD
from .._univariate.feature import fit_rows
from .columns import column_fits
from .sample import Data


def one_column(data: Data) -> Fit:
    scale = 0.0 if data.cov is None else math.sqrt(data.cov.item())
    line = fit_rows(data.rows, Stated(scale, data.gaussian, plain_mean=data.plain_mean))
    mean = np.array([line.mean])
    given = scale > 0 and not line.saw("cov_contradicted")
    if line.histogram is None:
        return identical(mean, 1 - line.contamination, data)
    zero = data.cov is not None and scale == 0
    return Fit(
        mean=mean,
        stderr=np.array([line.stderr]),
        contamination=line.contamination,
        classifier=OneColumn(Whitening.scaling(mean, inverse_of(np.array([line.scale]))), Reach(0.0), line=line),
        subspace=np.ones((int(line.contamination * line.n > 1), 1)),
        noise=line.noise,
        rounds=(
            Round(1, math.inf, noise_edge(1, line.n) - 1, np.array([_excess_variance(line.histogram, line.scale)])),
        ),
        cov_source="given" if given else "estimated",
        cov=None if given else Covariance.of_deviations(np.array([line.scale])),
        diagnostics=(Diagnostic("cov_contradicted", math.inf),) * zero + line.diagnostics,
        knee=line.knee / (line.scale or 1),
    )


def _excess_variance(histogram: Histogram, scale: float) -> float:
    """Of the values within the cuts, over the inliers'."""
    shares = histogram.counts.sum(axis=0) / histogram.counts.sum()
    variance = shares @ (histogram.places - shares @ histogram.places) ** 2
    return float(variance * (histogram.spacing / histogram.error / (scale or math.inf)) ** 2 - 1)


def identical(row: Array, share: float, data: Data) -> Fit:
    zero = np.zeros(len(row))
    cov = data.cov
    n = data.rows.n
    classifier = Classifier(Whitening.scaling(row, NO_SPREAD), Reach(0.0))
    fit = Fit(np.array(row, float), zero, 1 - share, classifier, np.empty((0, len(row))), "none")
    if cov is not None and (n == 1 or not cov.any()):
        return replace(fit, stderr=deviations_of(cov))
    seen = Diagnostic("one_row") if n == 1 else Diagnostic("identical_rows", share, 0.5)
    contradicted = () if cov is None else (Diagnostic("cov_contradicted", 0.0),)
    return replace(fit, cov=Covariance.of_deviations(zero), cov_source="estimated", diagnostics=(*contradicted, seen))


def column_by_column(batch: Batch, cells: Factor, share: float, plain_mean: bool) -> Fit:
    d = batch.values.shape[1]
    answers = [own for *_, own in column_fits(batch, Stated(plain_mean=plain_mean))]
    mean, scale, stderr = (np.nan_to_num(np.concatenate(answers)[name]) for name in ("mean", "scale", "stderr"))
    return Fit(
        mean=mean,
        stderr=stderr,
        contamination=share,
        classifier=Classifier(Whitening.scaling(mean, inverse_of(scale)), Reach(MOST_DISTANCE), (cells,)),
        subspace=np.empty((0, d)),
        noise="empirical",
        cov_source="regularised",
        cov=Covariance.of_deviations(scale),
        diagnostics=(Diagnostic("shifted_cells", share, 0.5),),
    )
