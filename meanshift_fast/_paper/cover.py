"""From estimates along many directions to one point (Proposition 2.1)."""

import itertools
import math

import numpy as np
import scipy

from .._native.arrays import Array


def _points_per_edge(k: int) -> int:
    """Cells of side 2 / m on a face of the cube [-1, 1]^k have radius sqrt(k - 1) / m, which must not exceed 1/2."""
    return max(math.ceil(2 * math.sqrt(k - 1)), 1)


def cover_size(k: int) -> int:
    return k * _points_per_edge(k) ** (k - 1)


def full_cover(k: int) -> Array:
    """Unit vectors such that every unit vector, or its negative, is within 1/2 of one of them."""
    m = _points_per_edge(k)
    face = np.array(list(itertools.product((2 * np.arange(m) + 1) / m - 1, repeat=k - 1)))
    return _normalised(np.vstack([np.insert(face, axis, 1.0, axis=1) for axis in range(k)]))


def _normalised(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def minimax_point(directions: Array, estimates: Array) -> Array:
    """The point m that minimises the largest |v . m - estimate along v|."""
    k = directions.shape[1]
    slack = -np.ones((len(directions), 1))
    solution = scipy.optimize.linprog(
        np.append(np.zeros(k), 1),
        A_ub=np.block([[directions, slack], [-directions, slack]]),
        b_ub=np.concatenate([estimates, -estimates]),
        bounds=(None, None),
    )
    return np.asarray(solution.x)[:k]
