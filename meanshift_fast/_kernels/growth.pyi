from enum import IntEnum

class Noise(IntEnum):
    UNKNOWN = 0
    VOUCHED_GAUSSIAN = 1
    NOT_EXACTLY_GAUSSIAN = 2
    NEARLY_GAUSSIAN = 3
