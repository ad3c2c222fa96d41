"""What every method hands back to ``robust_mean``."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._data.span import Span
from .._data.whitening import Covariance, Whitening
from .._kernels.arrays import Array
from .classifier import ByLength, ByMixture, Classifier
from .diagnostics import Diagnostics
from .spectrum import Round

CovSource = Literal["given", "estimated", "regularised"]


@dataclass(frozen=True)
class Fit:
    """An estimate in the units of the rows that were fitted."""

    mean: Array
    error: Covariance  # of the mean
    contamination: float
    classifier: Classifier
    subspace: Array  # displacements, as rows
    returned: str  # what the mean is, in words
    noise: str = "gaussian"
    rounds: tuple[Round, ...] = ()
    cov_source: CovSource = "given"
    cov: Covariance | None = None  # unless it was given
    diagnostics: Diagnostics = ()

    def noting(self, diagnostics: Diagnostics) -> "Fit":
        """With these seen first."""
        return replace(self, diagnostics=diagnostics + self.diagnostics)

    def lifted(self, span: Span) -> "Fit":
        """A fit with a given covariance to the span's coordinates, as a fit to the original rows."""
        (factor,), scaling, dof = self.classifier.factors, span.whitening, self.classifier.whitening.dof
        assert isinstance(factor, ByMixture | ByLength)
        projection = factor.projection
        pieces = [self.mean[None], projection.whitening.center[None], projection.basis, self.subspace]
        mean, center, basis, subspace, error_directions = np.split(
            span.lift(np.vstack([*pieces, self.error.directions])), np.cumsum([len(piece) for piece in pieces])
        )

        def about(point: Array) -> Whitening:
            return Whitening.scaling(scaling.point(point[0]), scaling.inverse_scale, dof)

        factor = replace(factor, projection=replace(projection, whitening=about(center), basis=basis))
        return replace(
            self,
            mean=scaling.point(mean[0]),
            error=replace(self.error, inverse_scale=scaling.inverse_scale, directions=error_directions),
            classifier=Classifier(about(mean), self.classifier.far, (factor,)),
            subspace=scaling.displacements(subspace),
        )
