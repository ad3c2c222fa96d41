"""A near group's axis comes from the sample, so it is a little askew however many rows there are.

The shifted rows that are kept then pull the mean across the axis. With w a row's chance of being kept and t its place
along the axes, the model has E[z | t] = mean + slopes t + (1 - w) shift. So a regression on all rows finds that pull.
"""

from dataclasses import dataclass

import numpy as np

from .._model import settings
from .._native.arrays import Array


@dataclass(frozen=True)
class Leak:
    pull: Array  # on the mean
    widening: float  # of the standard error, by not knowing it


def find_leak(axes: Array, spread: Array, is_given: bool, share: float, variance: float, covariances: Array) -> Leak:
    """All is weighted by w. ``spread`` is the rows' covariance times the axes, or a given one's; the others are the
    mean and the variance of 1 - w, and its covariance with each column."""
    along = np.linalg.pinv(axes @ spread, hermitian=True) @ (axes @ covariances)
    variance -= 0 if is_given else float(axes @ covariances @ along)
    if not 0 < share**2 < settings.many_columns.most_leak_noise * variance:
        return Leak(np.zeros(len(covariances)), 1.0)
    return Leak(share / variance * (covariances - spread @ along), float(np.sqrt(1 + share**2 / variance)))
