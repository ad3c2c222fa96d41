from .mixture_parts import Parts
from .mixture_problem import Optimiser

DIRECTION_PENALTY: float
OVERLAPPING: float

def score(optimiser: Optimiser, parts: Parts) -> float: ...
def direction_charge(optimiser: Optimiser, parts: Parts) -> float: ...
