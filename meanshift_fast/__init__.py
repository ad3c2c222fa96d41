"""The true mean of data in which up to half of the rows are shifted copies of the rest."""

from pkgutil import extend_path

# From the root of a checkout these sources hide the installed package; this lets its compiled modules be found.
__path__ = extend_path(__path__, __name__)

from . import _native, datasets  # noqa: F401  (the kernels go first, to say so plainly if they are not built)
from ._api.compare_groups import Comparison, compare_groups
from ._api.empirical_null import EmpiricalNull, empirical_null
from ._api.location import Location
from ._api.mean_estimate import MeanEstimate
from ._api.mean_interval import MeanInterval, mean_interval
from ._api.regression import Regression
from ._api.robust_location import robust_location
from ._api.robust_mean import robust_mean
from ._api.robust_regression import robust_regression
from ._api.rolling_location import rolling_location
from ._model.diagnostics import Diagnostic, ModelWarning
from ._model.spectrum import Round
from ._native.simd import instruction_set
from ._paper.deconvolve import deconvolve_mean
from ._paper.moment import reweighted_moment
from ._paper.schedule import PaperSchedule

__version__ = "0.4.0"

__all__ = [
    "Comparison",
    "Diagnostic",
    "EmpiricalNull",
    "Location",
    "MeanEstimate",
    "MeanInterval",
    "ModelWarning",
    "PaperSchedule",
    "Regression",
    "Round",
    "compare_groups",
    "datasets",
    "deconvolve_mean",
    "empirical_null",
    "instruction_set",
    "mean_interval",
    "reweighted_moment",
    "robust_location",
    "robust_mean",
    "robust_regression",
    "rolling_location",
]
