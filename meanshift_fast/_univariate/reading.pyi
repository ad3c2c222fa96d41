from enum import IntFlag

class Seen(IntFlag):
    FEW_VALUES = 1
    IDENTICAL = 2
    NO_MAJORITY = 4
    UNSETTLED = 8
    LONG_TAIL = 16
    SCALE_CONTRADICTED = 32
    NOT_GAUSSIAN = 64
    PADDING = 128
    FENCED = 256
