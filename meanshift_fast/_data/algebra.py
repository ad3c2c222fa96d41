"""LAPACK without the wrappers, which for a small matrix take ten times as long as the work."""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from .._native.arrays import Array, Block

TINY = float(np.finfo(float).tiny)
EPSILON = float(np.finfo(float).eps)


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


def leading_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues, falling, and their eigenvectors as rows."""
    d = len(matrix)
    if 4 * count > d:
        values, vectors = eigh(matrix)
    else:
        values, vectors, *_ = _lapack("syevr", matrix, lower=True, range="I", il=d - count + 1, iu=d)
        values = values[:count]
    return values[::-1][:count], vectors.T[::-1][:count]


def above_rounding(eigenvalues: Array) -> Array:
    """Of a positive definite matrix. Those far below the largest may have come out as zero or less."""
    return np.maximum(eigenvalues, EPSILON * eigenvalues.max(initial=0))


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


def squared_lengths(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
