"""LAPACK without the wrappers, which for a small matrix take ten times as long as the work."""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from .._kernels.arrays import Array, Block, Indices, Mask

TINY = float(np.finfo(float).tiny)


@cache
def _routine(name: str, dtype: np.dtype[Any]) -> Any:
    return get_lapack_funcs(name, dtype=dtype)


def _lapack(name: str, matrix: Block, *others: Any, **options: Any) -> list[Any]:
    *results, status = _routine(name, matrix.dtype)(matrix, *others, **options)
    if status:
        raise np.linalg.LinAlgError(f"LAPACK's {name} failed with status {status}")
    return list(results)


def eigh(lower: Block) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors as columns, from a symmetric matrix's lower triangle."""
    values, vectors = _lapack("syevd", lower, lower=True) if len(lower) else (np.empty(0), lower)
    return values, vectors


def cholesky(cov: Array) -> Array:
    """The lower factor."""
    return _lapack("potrf", cov, lower=True)[0] if len(cov) else cov


def inverse_of_lower(lower: Array) -> Array:
    return np.ascontiguousarray(_lapack("trtri", lower, lower=True)[0]) if len(lower) else lower


def orthonormalised(rows: Array) -> Array:
    """Each row in turn, up to its sign."""
    if not rows.size:
        return rows
    reflectors, factors, _ = _lapack("geqrf", rows.T)
    return np.asarray(_lapack("orgqr", reflectors[:, : len(factors)], factors)[0].T)


def symmetric(lower: Array) -> Array:
    """The full matrix from the lower triangle that the kernels fill."""
    full = lower + lower.T
    full.flat[:: len(full) + 1] = lower.diagonal()
    return full


def rows_of(values: Array, which: Mask | Indices) -> Array:
    """Stored column by column, where NumPy's loops are long however few the columns."""
    return values.T.take(which.nonzero()[0] if which.dtype == bool else which, axis=1).T


def squared_lengths(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
