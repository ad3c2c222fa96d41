"""The fit with too few rows for a full covariance.

Whitening by the sample covariance would put every row at the same distance. So columns are only scaled, rows far
in that metric are set aside, and the full method runs on a few leading principal components.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from .._data.frame import EXACT_GAIN, Covariance, Frame
from .._data.rows import ArrayRows, Rows
from .._data.span import Span, column_slabs, scaled_slabs
from .._fit import Classifier, Fit
from .._mixture.bulk import Moments, spatial_median
from .._mixture.verdict import no_majority
from .._spectral.reduce import Round, noise_edge
from .._types import Array, Block
from .._view import View
from .full import fit_full
from .pilot import NORMAL_MAD, Columns

# A row is far when its distance passes the median by this many robust deviations, and by this factor.
FAR_DEVIATIONS = 6.0
FAR_FACTOR = 1.25
# A deviation from few rows is itself uncertain; with this many, twice the margin is needed.
FEW_ROWS = 10
# The centre moves to the mean of the rows kept, which settles in a few steps.
SCREENING_STEPS = 3
# Principal components searched for shifts, and the rows needed for each.
MOST_COMPONENTS = 4
ROWS_PER_COMPONENT = 10
# The covariance is a diagonal plus the components that stand out of the noise: at most this share of them all.
FACTOR_SHARE = 0.34
# Each column keeps at least this share of its variance on the diagonal, so that the covariance is invertible.
LEAST_DIAGONAL = 0.05


def fit_regularised(rows: Rows, rng: np.random.Generator) -> Fit:
    values = rows.whole()
    slabs = [Columns.of(slab).frame() for _, slab in column_slabs(values)]
    frame = Frame.scaling(np.concatenate([s.center for s in slabs]), np.concatenate([s.gain for s in slabs]))
    span = Span(values, frame)
    fit, weights = _fit_scaled(span.coordinates, int((frame.gain < EXACT_GAIN).sum()), rng)
    fit = fit.lifted(span)

    # Each column's variance comes from the rows; the components only supply the correlations.
    assert fit.cov is not None
    variances = _column_variances(values, frame.at(fit.mean), weights)
    explained = fit.cov.core.diagonal() @ fit.cov.directions**2
    shrink = np.sqrt(np.minimum((1 - LEAST_DIAGONAL) * variances / np.maximum(explained, np.finfo(float).eps), 1))
    cov = replace(fit.cov, diagonal=variances - explained * shrink**2, directions=fit.cov.directions * shrink)
    return replace(fit, cov=cov, error=replace(fit.error, diagonal=variances * fit.error.diagonal))


def _column_variances(values: Block, frame: Frame, weights: Array) -> Array:
    squares = [weights @ slab**2 for _, slab in scaled_slabs(values, frame)]
    return np.concatenate(squares) / max(weights.sum() - 1, 1)


def _fit_scaled(z: Array, dof: int, rng: np.random.Generator) -> tuple[Fit, Array]:
    """The fit to scaled rows, and each row's weight. Its error is a multiple of the columns' variances."""
    (n, rank), rows = z.shape, ArrayRows(z)
    view = _screen(z, dof)
    near = Classifier(view)(z) > 0
    components = min(MOST_COMPONENTS, near.sum() // ROWS_PER_COMPONENT, rank)
    spectrum, axes = _principal_axes(Moments.of(rows, view.frame, Classifier(view), True).cov)
    classifier, subspace, seen = Classifier(view), np.empty((0, rank)), None
    if components:
        view = replace(view, basis=axes[:components])
        inner = fit_full(ArrayRows(view.coordinates(z[near])[0].T), rng)
        classifier, subspace = Classifier(view, inner=inner.classifier), inner.subspace @ view.basis
        seen = inner.doubt and inner.doubt.partition(";")[0]

    weights = classifier(z)
    moments = Moments.of(rows, view.frame, classifier, True)
    radius = math.sqrt(np.median(view.frame.moved(moments.mean).squared_norms(z)[weights >= weights.max() / 2]))
    # Softened at the typical distance, the median is the mean for Gaussian rows and still resists heavy tails.
    frame, sandwich = spatial_median(rows, view.frame, classifier, rng, radius or 1.0)
    variances, factors = _principal_axes(moments.cov)
    noise, kept = _noise_and_factors(variances, dof, moments.total)
    share = moments.total / n
    seen = seen or no_majority(share, n)
    fit = Fit(
        mean=frame.center,
        error=Covariance(frame.gain, sandwich.trace() / (moments.cov.trace() or 1), factors[:0], np.empty((0, 0))),
        contamination=1 - share,
        classifier=classifier,
        subspace=subspace,
        rounds=(Round(dof, math.inf, noise_edge(dof, near.sum()) - 1, spectrum / (noise or 1) - 1),),
        # Noise inflates a sample eigenvalue by about noise * (1 + dof / n).
        cov=frame.covariance(
            np.diag(np.maximum(variances[:kept] - noise * (1 + dof / moments.total), 0)), factors[:kept]
        ),
        regularised=True,
        doubt=seen and f"{seen}; returned a robust mean of the {share:.1%} of rows not set aside",
    )
    return fit, weights


def _noise_and_factors(variances: Array, dof: int, n: float) -> tuple[float, int]:
    """The fewest leading components that leave a spectrum like that of noise, and that noise's variance."""
    counts = np.arange(min(int(FACTOR_SHARE * min(n, dof)), len(variances) - 1) + 1)
    levels = np.cumsum(variances[::-1])[::-1][counts] / (dof - counts) * n / (n - counts)
    flat = variances[counts] <= levels * noise_edge(dof, n)
    kept = int(flat.argmax()) if flat.any() else int(counts[-1])
    return float(levels[kept]), kept


def _screen(z: Array, dof: int) -> View:
    """The ball that holds all but the plainly far rows."""
    frame = Frame.identity(z.shape[1], dof)
    for _ in range(SCREENING_STEPS):
        distances = np.sqrt(frame.squared_norms(z))
        median = np.median(distances)
        deviation = np.median(np.abs(distances - median)) / NORMAL_MAD
        radius = max(median + FAR_DEVIATIONS * (1 + FEW_ROWS / len(z)) * deviation, FAR_FACTOR * median)
        view = View(frame, np.empty((0, z.shape[1])), 0.0, radius**2)
        frame = frame.at(z[distances <= radius].mean(axis=0))
    return view


def _principal_axes(cov: Array) -> tuple[Array, Array]:
    values, vectors = eigh(cov, driver="evd")
    return values[::-1], vectors.T[::-1]
