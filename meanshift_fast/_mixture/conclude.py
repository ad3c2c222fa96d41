"""From a fitted mixture to the estimate: the majority's weighted mean, or the bulk's median if in doubt."""

from dataclasses import replace

import numpy as np

from .._data.frame import Covariance, Frame
from .._data.rows import Rows
from .._fit import Classifier, Fit
from .._view import View
from .bulk import Moments, bulk_parts, spatial_median
from .given_cov import freed, wider_alternative
from .model import CLOSE, Mixture, Problem
from .search import search
from .stderr import mean_covariance
from .summary import without_rest
from .verdict import doubt, on_trial

WIDER_THAN_COV = (
    "the central rows are wider than cov, which near shifts and too small a cov would explain equally well; "
    "returned their mean, as one group"
)


def conclude(rows: Rows, view: View, problem: Problem, mixture: Mixture, rng: np.random.Generator) -> Fit:
    estimate_cov, frame = problem.least_cov is not None, view.frame
    trial, tried = on_trial(problem, mixture, rng)
    wider = None if estimate_cov else wider_alternative(trial, tried, rows.n)
    if wider is not None:
        trial, tried, problem = freed(trial), wider, freed(problem)
        mixture = problem.fit(wider, CLOSE)
    subspace = frame.displacements(mixture.shift_directions(problem.points.total) @ view.basis)
    if found := doubt(trial, tried, rows.n, rng):
        bulk = found.contenders
        if bulk is None:
            # A failed model uses up its parts on fine detail and on slices of the rest, so look again for groups.
            mixture = search(without_rest(problem, mixture, rng), rng) if view.k else mixture
            bulk = bulk_parts(mixture, problem.least_weight)
        fit = bulk_fit(rows, Classifier(view, mixture, bulk), estimate_cov, found.seen, rng)
        return replace(fit, subspace=subspace)

    classifier, modelled = Classifier(view, mixture), rows.n / 2 / problem.least_weight
    if view.k == frame.dof == 1 and not estimate_cov:  # the cells hold exact sums, which saves a pass
        moments = Moments(mixture.share * modelled, mixture.means[0] @ view.basis, mixture.covs[0])
    else:
        moments = Moments.of(rows, frame, classifier, estimate_cov)
    along, across = mean_covariance(problem, mixture, modelled, rng)
    return Fit(
        mean=frame.point(moments.mean),
        error=frame.covariance(along, view.basis, across),
        contamination=1 - moments.total / rows.n,
        classifier=classifier,
        subspace=subspace,
        cov=moments.covariance(frame) if estimate_cov else None,
        doubt=None if wider is None else WIDER_THAN_COV,
    )


def bulk_fit(rows: Rows, classifier: Classifier, estimate_cov: bool, seen: str, rng: np.random.Generator) -> Fit:
    frame = classifier.view.frame
    moments = Moments.of(rows, frame, classifier, estimate_cov)
    cov: Covariance | None = None
    if estimate_cov:
        cov = moments.covariance(frame)
        own = Frame.whitening(frame.point(moments.mean), cov.scaled(), frame.gain)
        frame = own if own.rank else frame
    frame, error = spatial_median(rows, frame, classifier, rng)
    kept = moments.total / rows.n
    return Fit(
        mean=frame.center,
        error=frame.covariance(error),
        contamination=1 - kept,
        classifier=classifier,
        subspace=np.empty((0, rows.d)),
        cov=cov,
        doubt=f"{seen}; returned the spatial median of the {kept:.1%} of rows not set aside",
    )
