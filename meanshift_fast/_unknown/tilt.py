"""Turning the view towards the directions that make its mixture most likely."""

from dataclasses import replace

import numpy as np
from scipy.linalg import polar

from .._data.rows import Rows
from .._mixture.model import Mixture, Points
from .._types import Array, Block
from .._view import View


def tilted(rows: Rows, view: View, mixture: Mixture) -> tuple[View, float]:
    """The view after one Newton step, and the log-likelihood that the step should gain.

    Tilting y by T u, for u across the view, has gradient sum(psi u') and curvature about sum(psi psi'), with
    psi = grad log density + y / scale. So T is the coefficient of psi in a regression of u on (1, y, psi).
    """

    def sums(block: Block) -> tuple[Array, Array]:
        y, rest, inside = view.coordinates(block)
        posteriors = mixture.posteriors(Points(y, rest, inside, view.p))[0]
        psi = np.einsum("jn,jkn->kn", posteriors, mixture.slopes(y)) + y * (1 / mixture.scales @ posteriors)
        regressors = np.vstack([inside, y, psi])
        return regressors @ regressors.T, view.frame.sums(block, regressors)

    gram, products = rows.sum(sums)
    # A direction whose signal is no larger than its p unknowns hardly moves.
    ridge = np.diag(np.repeat([0, view.p], [view.k + 1, view.k]))
    coefficients = np.linalg.lstsq(gram + ridge, view.across(products), rcond=None)[0]
    step = coefficients[-view.k :]
    gain = np.sum(step * view.across(products)[-view.k :]) / 2
    # The nearest orthonormal basis keeps the meaning of each coordinate.
    return replace(view, basis=polar(view.basis + step)[0]), float(abs(gain))
