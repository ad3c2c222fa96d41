import numpy as np

from .mixture_parts import Parts
from .mixture_problem import Optimiser

def proposals(optimiser: Optimiser, parts: Parts, rng: np.random.Generator, room: int) -> tuple[list[Parts], float]: ...
