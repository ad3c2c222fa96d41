"""What every method hands back to ``robust_mean``."""

from dataclasses import dataclass, replace

import numpy as np

from ._data.frame import Covariance, Frame
from ._data.span import Span
from ._mixture.model import Mixture, Points
from ._spectral.reduce import Round
from ._types import Array, Block, Mask
from ._view import View


def is_among(block: Block, rows: Array) -> Mask:
    found = np.zeros(len(block), bool)
    for row in rows:
        suspects = np.flatnonzero(block[:, 0] == row[0])
        found[suspects[(block[suspects] == row).all(axis=1)]] = True
    return found


@dataclass(frozen=True)
class Classifier:
    """Each row's probability of being an inlier: zero outside the view's shell, and inside it one, unless
    a mixture or a classifier of the view's coordinates says less."""

    view: View
    mixture: Mixture | None = None
    # The parts that count as inliers, if not the majority alone.
    bulk: Mask | None = None
    inner: "Classifier | None" = None
    # Rows that were set aside for being repeated.
    spikes: Array | None = None

    def __call__(self, block: Block) -> Array:
        y, rest, inside = self.view.coordinates(block)
        if self.spikes is not None:
            inside *= ~is_among(block, self.spikes)
        if self.inner is not None:
            return inside * self.inner(y.T)
        if self.mixture is None or len(self.mixture) == 1 or (self.bulk is not None and self.bulk.all()):
            return inside
        posteriors = self.mixture.posteriors(Points(y, rest, inside, self.view.p))[0]
        return posteriors[0] if self.bulk is None else self.bulk @ posteriors


@dataclass(frozen=True)
class Fit:
    """An estimate in the units of the rows that were fitted."""

    mean: Array
    error: Covariance  # of the mean
    contamination: float
    classifier: Classifier
    subspace: Array  # displacements, as rows
    rounds: tuple[Round, ...] = ()
    cov: Covariance | None = None  # if it was estimated
    regularised: bool = False
    doubt: str | None = None  # what was seen and what was returned, if the model failed

    def lifted(self, span: Span) -> "Fit":
        """A fit to the span's coordinates, as a fit to the original rows. Its frames only translate."""
        view, frame = self.classifier.view, span.frame
        error, cov = self.error, self.cov
        pieces = [self.mean[None], view.frame.center[None], view.basis, self.subspace, error.directions]
        pieces += [] if cov is None else [cov.directions]
        mean, center, basis, subspace, error_directions, *cov_directions = np.split(
            span.lift(np.vstack(pieces)), np.cumsum([len(piece) for piece in pieces[:-1]])
        )
        view = replace(view, frame=Frame.scaling(frame.point(center[0]), frame.gain, view.frame.dof), basis=basis)
        return replace(
            self,
            mean=frame.point(mean[0]),
            error=replace(error, gain=frame.gain, directions=error_directions),
            classifier=replace(self.classifier, view=view),
            subspace=frame.displacements(subspace),
            cov=cov and replace(cov, gain=frame.gain, directions=cov_directions[0].copy()),
        )
