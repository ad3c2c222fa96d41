"""The exact median and median distance of values that are read in passes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._data.rows import Rows
from .._native.arrays import Array, Block, Indices

# More values than this are not gathered in memory, but found by radix selection.
MOST_GATHERED = 2**24
# Of a value's 64 bits, so many are settled in each pass.
DIGIT_BITS = 16
SIGN_BIT = 1 << 63
ALL_BITS = (1 << 64) - 1

Column = Callable[[Block], Array]


def median_and_distance(rows: Rows, column: Column) -> tuple[float, float]:
    """A majority of the values lies within the distance."""
    n = rows.n
    median = upper = _select(rows, column, n // 2)
    if n % 2 == 0 and (lower := _select(rows, column, n // 2 - 1)) < upper:
        median = lower / 2 + upper / 2
    return median, _select(rows, partial(_distances, column, median), n // 2)


def _distances(column: Column, median: float, block: Block) -> Array:
    with np.errstate(over="ignore"):
        return np.abs(column(block) - median)


def _select(rows: Rows, column: Column, rank: int) -> float:
    """The value that has so many before it."""
    if rows.n <= MOST_GATHERED:
        return float(np.partition(rows.each(column), rank)[rank])
    key = 0
    for shift in range(64 - DIGIT_BITS, -1, -DIGIT_BITS):
        running = np.r_[0, rows.sum(partial(_digit_counts, column, key, shift)).cumsum()]
        digit = int(running.searchsorted(rank, "right")) - 1
        rank -= int(running[digit])
        key |= digit << shift
    flipped = SIGN_BIT if key & SIGN_BIT else ALL_BITS
    return float(np.uint64(key ^ flipped).view(np.float64))


def _digit_counts(column: Column, key: int, shift: int, block: Block) -> Indices:
    """Of the digit at this shift, among the values whose higher digits are the key's."""
    bits = np.ascontiguousarray(column(block), float).view(np.uint64)
    keys = np.where(bits >= np.uint64(SIGN_BIT), ~bits, bits | np.uint64(SIGN_BIT))  # which rise with the values
    digits = (keys ^ np.uint64(key)) >> np.uint64(shift)
    return np.bincount(digits[digits < 2**DIGIT_BITS].astype(np.intp), minlength=2**DIGIT_BITS)
