"""The families of noise shapes. To add one, give its distribution function and list it in ``FAMILIES``.

The kernels know a family only as tables of that function on a grid of one or two parameters, between which they
interpolate. A member has mean zero, if it has a mean, and a width near one; the width itself is fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from .._kernels.arrays import Array
from .._kernels.copies import Shapes, table_nodes

# Stands in for a parameter of zero, where a family's formula meets the Gaussian only in the limit.
NEARLY_ZERO = 1e-3


@dataclass(frozen=True)
class Family:
    """``cdf(u, strength, lean)`` on a grid of both. A fit starts from the member in the middle of the grid."""

    name: str
    cdf: Callable[[Array, Array, Array], Array]
    strengths: Array
    leans: Array | None = None
    # With symmetric heavy tails, the fitted centre estimates the mean better than the values' average does.
    use_centre: bool = False


def _gaussian(u: Array, strength: Array, lean: Array) -> Array:
    return scipy.special.ndtr(u)


def _student(u: Array, inverse_dof: Array, lean: Array) -> Array:
    return scipy.special.stdtr(1 / np.maximum(inverse_dof, NEARLY_ZERO), u)


def _exponential_power(u: Array, inverse_power: Array, lean: Array) -> Array:
    """Density exp(-|x / (1 ± lean)|^power) on the two sides of the mode: Laplace's at power 1 and lean 0."""
    first, second = (scipy.special.poch(inverse_power, order * inverse_power) for order in (1, 2))
    mean = 2 * lean * first
    x = mean + u * np.sqrt((1 + 3 * lean**2) * second - mean**2)
    side = 1 + np.sign(x) * lean
    return (
        1 - lean + np.sign(x) * side * scipy.special.gammainc(inverse_power, np.abs(x / side) ** (1 / inverse_power))
    ) / 2


def _beta(u: Array, strength: Array, lean: Array) -> Array:
    """Beta(a, b) with 1 / a and 1 / b = strength² (1 ± lean): uniform at (1, 0), and gamma for a lean of ±1."""
    a, b = (1 / np.maximum(strength**2 * (1 + sign * lean), NEARLY_ZERO**2) for sign in (1, -1))
    deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
    return scipy.special.betainc(a, b, np.clip(a / (a + b) + u * deviation, 0, 1))


def _gamma(u: Array, skewness: Array, lean: Array) -> Array:
    half = np.where(skewness == 0, NEARLY_ZERO, skewness / 2)
    below = scipy.special.gammainc(half**-2, np.maximum(half**-2 + u / half, 0))
    return np.where(half > 0, below, 1 - below)


def _johnson(u: Array, sigma: Array, lean: Array) -> Array:
    """Johnson's S_U: ((1 + lean) exp(sigma z) - (1 - lean) exp(-sigma z)) / 2 for a Gaussian z, less its mean."""
    sigma, lean = np.maximum(sigma, NEARLY_ZERO), lean * (1 - NEARLY_ZERO**2)
    x, size = sigma * u + lean * np.exp(sigma**2 / 2), np.sqrt(1 - lean**2)
    return scipy.special.ndtr((np.arcsinh(x / size) - np.arctanh(lean)) / sigma)


def _lognormal(u: Array, sigma: Array, lean: Array) -> Array:
    return _johnson(u, np.abs(sigma), np.sign(sigma))


def _grid(first: float, last: float, count: int) -> Array:
    return np.linspace(first, last, count)


# The Gaussian comes first. Families of one parameter fit the common shapes cheaply; those of two cover between them
# nearly every skewness and kurtosis. The grids hold the uniform, exponential and Laplace shapes exactly.
FAMILIES = (
    Family("gaussian", _gaussian, np.zeros(1)),
    Family("student", _student, _grid(0, 1, 15) ** 2, use_centre=True),
    Family("peaked", _exponential_power, _grid(0.5, 1.5, 11), use_centre=True),
    Family("flat", _beta, _grid(0, 1.2, 13)),
    Family("gamma", _gamma, _grid(-3, 3, 49)),
    Family("lognormal", _lognormal, _grid(-1.4, 1.4, 41)),
    Family("beta", _beta, _grid(0, 1.1, 12), np.sin(_grid(-np.pi / 2, np.pi / 2, 11))),
    Family("two-piece", _exponential_power, _grid(0.2, 1.2, 11), _grid(-0.9, 0.9, 19)),
    Family("johnson", _johnson, _grid(0, 1.4, 15), np.sin(_grid(-np.pi / 2, np.pi / 2, 11))),
)
HEAVY_TAILED = tuple(family.name for family in FAMILIES if family.use_centre)


def tabulate(family: Family) -> Array:
    """Spline coefficients: strengths by leans by nodes."""
    leans = np.zeros(1) if family.leans is None else family.leans
    table = family.cdf(table_nodes(), family.strengths[:, None, None], leans[:, None])
    table = np.broadcast_to(table, (len(family.strengths), len(leans), table.shape[-1])).copy()
    # The spline blurs its coefficients by an eighth of their second difference, so that is taken out beforehand.
    table[..., 1:-1] -= np.diff(table, 2) / 8
    return np.maximum.accumulate(np.clip(table, 0, 1), axis=-1)


@cache
def shapes() -> Shapes:
    return Shapes([tabulate(family) for family in FAMILIES], [family.use_centre for family in FAMILIES])
