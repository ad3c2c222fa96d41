from enum import IntEnum

DISAGREEMENT_BOUND: float

class Seen(IntEnum):
    NO_MAJORITY = 1
    UNSETTLED = 2
    MISFIT = 4
    SCALE_CONTRADICTED = 8
    NOT_GAUSSIAN = 16
    IDENTICAL = 32
    NOT_CONVERGED = 64
    FEW_VALUES = 128
