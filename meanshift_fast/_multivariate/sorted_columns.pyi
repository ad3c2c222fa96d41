from .._native.arrays import Array
from .._univariate.fit import Fitter

def describe_sorted(ordered: Array, fitter: Fitter, margin: float, keeps_piles: bool) -> Array: ...
