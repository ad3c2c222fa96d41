"""What every method hands back to ``robust_mean``."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from .._data.whitening import Covariance
from .._native.arrays import Array
from .classifier import Classifier
from .diagnostics import Diagnostics
from .spectrum import Round

CovSource = Literal["given", "estimated", "regularised"]


@dataclass(frozen=True)
class Fit:
    """An estimate in the units of the rows that were fitted."""

    mean: Array
    stderr: Array
    contamination: float
    classifier: Classifier
    subspace: Array  # displacements, as rows
    noise: str = "gaussian"
    rounds: tuple[Round, ...] = ()
    cov_source: CovSource = "given"
    cov: Covariance | None = None  # unless it was given
    diagnostics: Diagnostics = ()
    knee: float = math.inf  # the classifier's distance from which a row's weight falls

    def noting(self, diagnostics: Diagnostics) -> "Fit":
        """With these seen first."""
        return replace(self, diagnostics=diagnostics + self.diagnostics)
