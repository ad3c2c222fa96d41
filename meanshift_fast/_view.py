"""A row as the later stages see it: a few coordinates y, and the squared length of the rest."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from ._data.frame import Frame
from ._data.rows import Rows
from ._kernels.sums import split
from ._types import Array, Block

# The chance of adding a drift direction to data that have none. It costs only time.
DRIFT_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Drift:
    """How the drift direction depends on a row.

    It is the sum of (rest - center) u, less ``lean`` times the eigenvectors, over its length. So a row adds
    pull * (rest - center) * rest to its own projection, and inherits -lean times its pull on the eigenvectors.
    """

    center: float
    pull: float
    lean: Array


@dataclass(frozen=True)
class LeaveOut:
    """Takes each row's own pull out of its coordinates, along directions that were fitted to the same rows.

    A row of normalised weight w = exp(offset - rate |u|²) inflates its projection on eigenvector j by the factor
    1 + w pull[j]. A drift direction, if there is one, comes last.
    """

    rate: float
    offset: float
    pull: Array
    drift: Drift | None = None

    def apply(self, y: Array, rest: Array) -> None:
        k = len(self.pull)
        norms = rest + np.einsum("ij,ij->j", y, y)
        fair = y[:k] / (1 + self.pull[:, None] * np.exp(np.minimum(self.offset - self.rate * norms, 0)))
        if self.drift is not None:
            unexplained = rest + y[k] ** 2
            y[k] += self.drift.lean @ (y[:k] - fair) - self.drift.pull * (unexplained - self.drift.center) * unexplained
        y[:k] = fair
        np.maximum(norms - np.einsum("ij,ij->j", y, y), 0, out=rest)


@dataclass(frozen=True)
class View:
    """y = basis @ u for whitened rows u. Rows with |u|² outside [low, high] are set aside."""

    frame: Frame
    basis: Array
    low: float
    high: float
    leave_out: LeaveOut | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", np.array(self.basis, order="C"))  # as the kernels need it

    @property
    def k(self) -> int:
        return len(self.basis)

    @property
    def p(self) -> int:
        """The degrees of freedom of the rest."""
        return self.frame.dof - self.k

    def coordinates(self, block: Block) -> tuple[Array, Array, Array]:
        """(y with a column for each row, rest, 1 for a row inside the shell); all zero for the other rows."""
        y, rest, inside = split(block, self.frame, self.basis, self.low, self.high)
        if self.leave_out is not None and self.k and self.p:
            self.leave_out.apply(y, rest)
        return y, rest, inside

    def for_new_rows(self) -> "View":
        """New rows had no pull on the directions, and one near the centre is no outlier."""
        return replace(self, low=0.0, leave_out=None)

    def across(self, vectors: Array) -> Array:
        """The vectors' parts orthogonal to the basis."""
        return vectors - vectors @ self.basis.T @ self.basis


def with_drift(rows: Rows, view: View) -> View:
    """The view, plus the direction in which the longer rows lean, if they do.

    Many small groups, each too weak for the spectrum, still lengthen their rows, and only their common
    direction can bias the mean. For inliers, (rest - p - 2) u has mean zero even if the centre is slightly off.
    """
    if view.k == view.frame.rank:
        return view
    center = view.p + 2

    def sums(block: Block) -> tuple[Array, float]:
        _, rest, inside = split(block, view.frame, view.basis, view.low, view.high)
        excess = (rest - center) * inside
        return view.frame.sums(block, excess[None])[0], float(excess**2 @ rest)

    total, noise = rows.sum(sums)
    drift = view.across(total)
    length = float(np.linalg.norm(drift))
    # A weighted centre leans away from the longer rows, which amplifies noise and drift alike.
    amplification = 1.0 if view.leave_out is None else 1 + 2 * view.leave_out.rate
    if not (length / amplification) ** 2 > noise / view.p * scipy.special.chdtri(view.p, DRIFT_FALSE_ALARM):
        return view
    dependence = Drift(center, amplification / length, view.basis @ total / length)
    leave_out = view.leave_out and replace(view.leave_out, drift=dependence)
    return replace(view, basis=np.vstack([view.basis, drift / length]), leave_out=leave_out)
