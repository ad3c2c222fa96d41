"""What a fit saw, as data. Sentences are made from it, and never parsed."""

import math
from dataclasses import dataclass


class ModelWarning(UserWarning):
    """The answer is a plain robust estimate, or rests on a choice that the data do not settle.

    The message says what was seen and what was returned. The result's ``diagnostics`` hold the same as data.
    """


# What makes ``model_ok`` False.
_DOUBTS = {
    "no_majority": "no group holds a clear majority of the rows (the largest found holds {statistic:.1%})",
    "unsettled": "explanations that fit about equally well disagree, which multiplies the standard error by "
    "{statistic:.3g}",
    "misfit": "no noise shape with shifted copies fits (the best loses {statistic:.3g} in deviance for each row)",
    "lopsided_tails": "long tails pull the mean {statistic:.2g} standard deviations from the bulk, and may or may not "
    "be the inliers' own",
    "own_groups": "a group of {statistic:.1%} of the rows stands out, but is no copy of the rest, and was kept as the "
    "inliers' own",
    "doubtful_group": "a group stands out that may or may not be a copy of the rest",
    "cov_contradicted": "the data contradict {given}: their standard deviation is {statistic:.3g} "
    "times its own where they differ most",
    "not_gaussian": "the noise is not Gaussian, as was assumed",
    "identical_rows": "{statistic:.1%} of the rows are identical, so the spread cannot be estimated",
    "one_row": "there is only one row, so the spread cannot be estimated",
    "shifted_cells": "single cells are shifted in {statistic:.1%} of the rows, so no majority of rows is clean; "
    "robust_location fits each column by itself",
    "direction_dropped": "a round dropped a direction with eigenvalue {statistic:.3g}, above epsilon² = "
    "{threshold:.3g}, so the error may exceed epsilon",
}
# What is only noted.
_NOTES = {
    "few_values": "{statistic:.0f} values are too few to tell shifts from shape, which takes {threshold:.0f}",
    "repeated_rows": "{statistic:.0f} distinct rows are far more frequent than any other, and were set aside",
    "columns_not_gaussian": "the columns have a shape that Gaussian noise with shifts does not give",
    "no_gaussian_majority": "no Gaussian holds a clear majority of the rows (the largest found holds {statistic:.1%})",
    "heavy_tails": "{statistic:.1%} of the rows are wider than the rest, but not shifted away from it",
    "shape_along_line": "along a shift's direction, a noise shape explains the rows otherwise than Gaussian copies do",
    "shifted_column": "column {statistic:.0f} holds a shifted group that the search for directions missed",
    "budget_spent": "the search stopped at its budget, after {statistic:.3g} of {threshold:.3g} units of work",
    "not_converged": "the optimiser stopped at its limit of steps",
    "lapack_failed": "an eigenproblem failed {statistic:.0f} times, and a bound on a covariance was then not enforced",
}


@dataclass(frozen=True)
class Diagnostic:
    """One thing that a fit saw.

    Attributes
    ----------
    code : str
        A stable name for it, such as ``"no_majority"``. The manual lists them.
    statistic, threshold : float
        What was measured, and the bound that it passed. They are NaN where there is none.

    Examples
    --------
    >>> import meanshift_fast as msf
    >>> note, = msf.robust_mean([9, 10, 11, 10.5, 40]).diagnostics
    >>> note.code, note.statistic, note.is_doubt
    ('few_values', 5.0, False)
    """

    code: str
    statistic: float = math.nan
    threshold: float = math.nan

    def __post_init__(self) -> None:
        for name in ("statistic", "threshold"):  # plain numbers, whatever NumPy type they came as
            object.__setattr__(self, name, float(getattr(self, name)))

    @property
    def is_doubt(self) -> bool:
        """Whether it makes ``model_ok`` False."""
        return self.code in _DOUBTS

    @property
    def sentence(self) -> str:
        """What was seen, in words."""
        return self._said_of("cov")

    def _said_of(self, given: str) -> str:
        return (_DOUBTS | _NOTES)[self.code].format(statistic=self.statistic, threshold=self.threshold, given=given)

    def __str__(self) -> str:
        return self.sentence


Diagnostics = tuple[Diagnostic, ...]

# A counted majority must pass one half by this share, or by three standard errors if that is less.
MAJORITY_MARGIN = 0.005


def majority_check(share: float, n: float) -> Diagnostics:
    least = 0.5 + min(MAJORITY_MARGIN, 1.5 / math.sqrt(n))
    return () if share > least else (Diagnostic("no_majority", share, least),)


def in_doubt(diagnostics: Diagnostics) -> bool:
    return any(diagnostic.is_doubt for diagnostic in diagnostics)


def warning_text(diagnostics: Diagnostics, returned: str, given: str = "cov") -> str:
    """``given`` is the argument that stated the noise's size."""
    return "; ".join([*(seen._said_of(given) for seen in diagnostics if seen.is_doubt), f"returned {returned}"])
