"""Turning the projection towards the directions that make its mixture most likely."""

from dataclasses import replace

import numpy as np

from .._data.rows import Rows
from .._kernels.matrices import inverse_power
from .._model.mixture import Mixture
from .._model.projection import Projection


def tilted(rows: Rows, projection: Projection, mixture: Mixture) -> tuple[Projection, float]:
    """The projection after one Newton step, and the log-likelihood that the step should gain.

    Tilting y by T u, for u across the projection, has gradient sum(psi u') and curvature about sum(psi psi'), with
    psi = grad log density + y / scale. So T is the coefficient of psi in a regression of u on (1, y, psi).
    """
    (gram, products), matrix = projection.fold(rows, lambda block, _: block.kernel.regression_sums(mixture.packed()))
    k, products = projection.k, projection.across(products if matrix is None else products @ matrix.T)
    # A direction whose signal is no larger than its p unknowns hardly moves.
    gram.flat[(k + 1) * (len(gram) + 1) :: len(gram) + 1] += projection.p
    step = inverse_power(gram, 1)[-k:] @ products
    gain = np.vdot(step, products[-k:]) / 2
    # The nearest orthonormal basis to the rows B is (B B')^(-1/2) B. It keeps the meaning of each coordinate.
    turned = projection.basis + step
    return replace(projection, basis=inverse_power(turned @ turned.T, 0.5) @ turned), float(abs(gain))
