"""LAPACK without the wrappers, which for a small matrix take ten times as long as the work."""

import numpy as np
from scipy.linalg import lapack

from .._kernels.arrays import Array, Block


def eigh(lower: Block) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors as columns, from a symmetric matrix's lower triangle."""
    values, vectors, failed = (lapack.ssyevd if lower.dtype == np.float32 else lapack.dsyevd)(lower, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values, vectors
