"""The fit that an explanation gives, once it has been chosen."""

import math
from dataclasses import replace

import numpy as np

from .._data.whitening import Covariance, Whitening, deviations_of, inverse_of
from .._kernels.arrays import Array
from .._kernels.matrices import NO_SPREAD
from .._model.classifier import ByLine, ByMixture, Classifier
from .._model.diagnostics import Diagnostic, Diagnostics
from .._model.fit import Fit
from .._model.line import Axis, LineFit
from .._model.spectrum import Round, noise_edge
from .._model.tails import far_distance, far_from_fitted
from .._reduce.columns import Columns
from .._reduce.moments import Moments
from .._search.gaussian import Gaussian
from .stderr import mean_covariance

# Along one line, the fit itself says what is an outlier out to this many standard deviations, where its grid ends.
LINE_REACH = 500.0


def from_line(line: LineFit, cov: Array | None) -> Fit:
    mean, given = np.array([line.mean]), cov is not None and not line.saw("cov_contradicted")
    if line.saw("identical_rows", "one_row"):
        return from_identical(mean, 1 - line.contamination, line.n, cov)
    contradicted: Diagnostics = ()
    if cov is not None and not cov.any():
        given, contradicted = False, (Diagnostic("cov_contradicted", math.inf),)
    whitening = Whitening.scaling(mean, inverse_of(np.array([line.scale])))
    factor = ByLine(Axis(Whitening.identity(1), np.ones(1)), line)
    return Fit(
        mean=mean,
        error=Covariance.of_deviations(np.array([line.stderr])),
        contamination=line.contamination,
        classifier=Classifier(whitening, LINE_REACH**2, (factor,)),
        subspace=np.ones((int(line.contamination * line.n > 1), 1)),
        returned=line.returned,
        noise=line.noise,
        rounds=(Round(1, math.inf, noise_edge(1, line.n) - 1, np.array([line.excess_variance])),),
        cov_source="given" if given else "estimated",
        cov=None if given else Covariance.of_deviations(np.array([line.scale])),
        diagnostics=contradicted + line.diagnostics,
    )


def from_mixture(gaussian: Gaussian, rng: np.random.Generator) -> Fit:
    """The mean of all rows, weighted by their probability of being in the majority."""
    rows, projection, problem, mixture = gaussian.rows, gaussian.projection, gaussian.problem, gaussian.mixture
    whitening = projection.whitening
    rows = gaussian.fitted if gaussian.fitted.n == rows.n else rows  # the same rows, with their lengths known
    moments = Moments.of_majority(rows, projection, mixture, problem.free_cov)
    mean, inliers = whitening.point(moments.mean), moments.totals[0]
    along, across = mean_covariance(problem, mixture, rows.n / 2 / problem.least_weight, rng)
    cov, own = None, whitening.at(mean)
    far = far_distance(whitening.dof, rows.n) * (1 + 1 / inliers)
    if problem.free_cov:
        cov = moments.covariance(whitening)
        own = Whitening.of_covariance(mean, cov.scaled(), cov.inverse_scale)
        far = far_from_fitted(max(own.dof, 1), rows.n, inliers)
    shifts = mixture.packed().shift_directions(problem.points.total)
    fit = Fit(
        mean=mean,
        error=whitening.covariance(along, projection.basis, across),
        contamination=1 - inliers / rows.n,
        classifier=Classifier(own, far, (ByMixture(projection.for_new_rows(), mixture),)),
        subspace=whitening.displacements(shifts @ projection.basis),
        returned="the inliers' mean",
        rounds=(gaussian.round,),
        cov_source="estimated" if cov else "given",
        cov=cov,
        diagnostics=gaussian.effort(),
    )
    return fit.lifted(gaussian.span) if gaussian.span else fit


def from_identical(row: Array, share: float, n: int, cov: Array | None) -> Fit:
    """For a majority of identical rows."""
    zero, classifier = Covariance.of_deviations(np.zeros(len(row))), Classifier(Whitening.scaling(row, NO_SPREAD), 0.0)
    fit = Fit(np.array(row, float), zero, 1 - share, classifier, np.empty((0, len(row))), "that row", "none")
    if cov is not None and (n == 1 or not cov.any()):
        return replace(fit, error=Covariance.of_deviations(deviations_of(cov)))
    seen = Diagnostic("one_row") if n == 1 else Diagnostic("identical_rows", share, 0.5)
    contradicted = () if cov is None else (Diagnostic("cov_contradicted", 0.0),)
    return replace(fit, cov=zero, cov_source="estimated", diagnostics=(*contradicted, seen))


def from_columns(columns: Columns, share: float, n: int) -> Fit:
    """For shifted cells in most rows."""
    d = len(columns.median)
    return Fit(
        mean=columns.median,
        error=Covariance.of_deviations(columns.scale * math.sqrt(math.pi / 2 / n)),
        contamination=share,
        classifier=Classifier(columns.scaling, far_distance(d, n)),
        subspace=np.empty((0, d)),
        returned="each column's median",
        noise="empirical",
        cov_source="regularised",
        cov=Covariance.of_deviations(columns.scale),
        diagnostics=(Diagnostic("shifted_cells", share, 0.5),),
    )
