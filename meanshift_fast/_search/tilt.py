"""Turning the projection towards the directions that make its mixture most likely."""

from dataclasses import replace

import numpy as np

from .._data.algebra import nearest_orthonormal, pseudo_inverse
from .._data.rows import Rows
from .._kernels.arrays import Array
from .._model.mixture import Mixture
from .._model.projection import Projection, Reduced


def tilted(rows: Rows, projection: Projection, mixture: Mixture) -> tuple[Projection, float]:
    """The projection after one Newton step, and the log-likelihood that the step should gain.

    Tilting y by T u, for u across the projection, has gradient sum(psi u') and curvature about sum(psi psi'), with
    psi = grad log density + y / scale. So T is the coefficient of psi in a regression of u on (1, y, psi).
    """
    whitening = projection.whitening

    def sums(block: Reduced, start: int) -> tuple[Array, Array]:
        points = block.points()
        y, posteriors = points.y, mixture.posteriors(points)[0]
        psi = np.einsum("jn,jkn->kn", posteriors, mixture.slopes(y)) + y * (1 / mixture.scales @ posteriors)
        regressors = np.concatenate([points.count[None], y, psi])
        return regressors @ regressors.T, whitening.sums(block.rows, regressors)

    gram, products = projection.fold(rows, sums)[0]
    # A direction whose signal is no larger than its p unknowns hardly moves.
    k, products = projection.k, projection.across(products)
    gram.flat[(k + 1) * (len(gram) + 1) :: len(gram) + 1] += projection.p
    step = pseudo_inverse(gram)[-k:] @ products
    gain = np.vdot(step, products[-k:]) / 2
    # The nearest orthonormal basis keeps the meaning of each coordinate.
    return replace(projection, basis=nearest_orthonormal(projection.basis + step)), float(abs(gain))
