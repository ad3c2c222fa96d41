"""Rows, and what is known of each besides its values."""

from dataclasses import dataclass

import numpy as np

from .._native.arrays import Array, Block, Indices
from .gaps import Completion, Gaps

# Errors are kept within this of one, so that their squares and inverse squares are finite.
MOST_ERROR = 1e140


@dataclass(frozen=True)
class Batch:
    values: Block
    errors: Array | None = None  # row i has covariance errors[i]² cov
    gaps: Gaps | None = None  # if the values have been completed

    @classmethod
    def of(cls, block: Block, has_errors: bool) -> "Batch":
        """In a block, the errors travel as the last column."""
        if not has_errors:
            return cls(block)
        return cls(block[:, :-1], np.clip(block[:, -1].astype(float), 1 / MOST_ERROR, MOST_ERROR))

    def block(self) -> Block:
        return self.values if self.errors is None else np.column_stack([self.values, self.errors])

    def completed(self, model: Completion, rng: np.random.Generator | None = None) -> "Batch":
        """With conditional means in the missing cells. With a generator they are draws, which pass for present."""
        gaps = Gaps(np.ascontiguousarray(~np.isfinite(self.values)), model)
        if rng is None:
            return Batch(gaps.filled(self.values), self.errors, gaps)
        noise = rng.standard_normal(np.count_nonzero(gaps.missing))
        if self.errors is not None:
            noise *= self.errors[gaps.missing.nonzero()[0]]
        return Batch(gaps.filled(self.values, noise), self.errors)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Indices) -> "Batch":
        assert self.gaps is None
        return Batch(self.values[rows], None if self.errors is None else self.errors[rows])

    def standardised(self, values: Array, power: int = 1) -> Array:
        """Values for each row, along their last axis, over that power of its error."""
        if self.errors is None:
            return values
        with np.errstate(over="ignore"):
            return values / self.errors**power
