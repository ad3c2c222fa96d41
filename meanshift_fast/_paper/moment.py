"""The reweighted second moment (Equation 1) and the good event that bounds its weights (Lemma 2.7)."""

import math
from typing import Any

import numpy as np

from .._data import tables, validate
from .._data.algebra import symmetric
from .._data.rows import Rows
from .._data.threads import single_blas_thread
from .._data.whitening import Whitening
from .._native.arrays import Array, Labelled
from .._native.sums import reweighted_sums
from .shell import good_event_norm


def published_moment(rows: Rows, whitening: Whitening, beta: float, truncate: bool = True) -> Array:
    """Â = (Z / n) sum (u u' - I / c) exp(-|u|² / b), with b = beta sqrt(k), c = 1 + 2 / b and Z = c^(k/2 + 2)."""
    k = whitening.rank
    b = beta * math.sqrt(k)
    log_z = (k / 2 + 2) * math.log1p(2 / b)
    low = good_event_norm(k, rows.n) if truncate else 0.0
    total, _, _, second = rows.sum(lambda block: reweighted_sums(block, whitening, 1 / b, log_z, low, math.inf, True))
    return (symmetric(second) - total * b / (b + 2) * np.eye(k)) / rows.n


def reweighted_moment(
    X: Any, *, beta: float, center: Any = None, truncate: bool = True, workers: int | None = None
) -> Labelled:
    """The paper's reweighted second moment Â, for rows with identity covariance.

    For a row drawn from N(center + z, I), its term has expectation ``z z' exp(-|z|² / (b + 2))`` with
    ``b = beta * sqrt(d)``: inliers add nothing, and far outliers next to nothing.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        Rows by features.
    beta : float
        The bandwidth over ``sqrt(d)``. Smaller values suppress outliers more, at the price of noise.
    center : array_like, shape (d,), optional
        Subtracted from every row. The default is zero.
    truncate : bool
        Give no weight to rows so near the centre that no Gaussian would put them there.
    workers : int, optional
        Threads. The default is every core that the process may use.

    Returns
    -------
    ndarray or DataFrame, shape (d, d)

    See Also
    --------
    robust_mean : With ``method="spectral"``, it keeps this matrix's leading eigenvectors, round after round.

    Notes
    -----
    This is Equation 1 of [1]_, and ``truncate`` is the observable half of the good event in its Lemma 2.7.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> X = np.random.default_rng(0).standard_normal((200_000, 4)) + [2, 0, 0, 0]
    >>> print(msf.reweighted_moment(X, beta=3.0)[0, 0].round(1), np.round(4 * np.exp(-4 / 8), 1))
    2.4 2.4
    """
    table = tables.table(X)
    d = table.values.shape[1]
    tables.matrix_order(d)
    beta = validate.number("beta", beta)
    whitening = Whitening.scaling(
        tables.vector(0.0 if center is None else center, "center", table.labels, d, table.unit)
    )
    with single_blas_thread:
        return table.labels.attach(published_moment(table.rows(workers=workers), whitening, beta, truncate))
