"""What a run of the published schedule says of the rows, which is only whether they are plainly far."""

import math
from dataclasses import dataclass

import numpy as np

from .._data.algebra import squared_lengths
from .._data.batch import Batch
from .._data.rows import Rows
from .._data.whitening import Whitening
from .._model.classifier import Classifier, Reach
from .._model.diagnostics import majority_check
from .._model.fit import Fit
from .._model.spectrum import Round
from .._native.arrays import Array
from .points import Subspace
from .tails import far_distance

# Each of the two cuts is at what would be far among this few rows, since near shifts must show too.
CUT_ROWS = 10


@dataclass(frozen=True)
class ByLength:
    """Whether a row is short enough in the subspace."""

    subspace: Subspace
    far: float

    def __call__(self, batch: Batch) -> Array:
        return (squared_lengths(self.subspace.points(batch).values[:, :-1]) <= self.far).astype(float)


def describe(
    rows: Rows, whitening: Whitening, basis: Array, variances: Array, other_variance: float, rounds: list[Round]
) -> Fit:
    """The fit at the whitening's centre. It has these variances along the basis, and ``other_variance`` across it."""
    # A centre fitted to the rows lies further from each by its own noise.
    far = far_distance(whitening.dof, CUT_ROWS) * (1 + other_variance)
    along = ByLength(Subspace(whitening, basis), far_distance(len(basis), CUT_ROWS) if len(basis) else 0.0)
    classifier = Classifier(whitening, Reach(math.sqrt(far)), (along,))
    kept = rows.sum(lambda block: classifier(Batch(block)).sum()) / rows.n
    return Fit(
        mean=whitening.center,
        stderr=whitening.covariance(np.diag(variances), basis, other_variance).deviations(),
        contamination=1 - kept,
        classifier=classifier,
        subspace=whitening.displacements(basis),
        rounds=tuple(rounds),
        diagnostics=majority_check(kept, rows.n),
    )
