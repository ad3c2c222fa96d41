"""What a fit saw, as data. Sentences are made from it, and never parsed."""

import math
from dataclasses import dataclass


class ModelWarning(UserWarning):
    """The answer is a plain robust estimate, or rests on a choice that the data do not settle.

    The message says what was seen, what was returned and what to do next. The result's ``diagnostics`` hold the same
    as data.
    """


# What makes ``model_ok`` False: what was seen, and then what was returned and what to do.
_DOUBTS = {
    "no_majority": (
        "no group holds a clear majority of the rows (the largest holds at most {statistic:.1%})",
        "The answer may lie between the groups, or in either; if you can tell them apart, fit each by itself",
    ),
    "unsettled": (
        "a group may or may not be shifted, which multiplies the standard error by {statistic:.3g}",
        "The answer lies between the two readings; pass {given}= or noise='gaussian' if you know either",
    ),
    "group_left_in": (
        "{statistic:.0%} of the rows stand apart but are no copy of the others, and may be outliers or data",
        "They were kept; if they are outliers, drop them or fit each column with robust_location",
    ),
    "lopsided_tails": (
        "a long tail on one side pulls the mean by {statistic:.2g} median distances, and may be shifts or data",
        "The answer is Huber's mean, in which the tail counts only in part; if it is shifts, pass side= where "
        "that is an option, and if it is data, pass target='mean'",
    ),
    "fenced": (
        "a column is so lopsided that its answer lay over {statistic:.0f} median distances from its median",
        "It was moved back to that distance; if the far values are data, pass target='mean'",
    ),
    "cov_contradicted": (
        "the data contradict {given}: their standard deviation is {statistic:.3g} times its own where they differ most",
        "It was estimated instead; check its units, or leave it out",
    ),
    "not_gaussian": (
        "the noise is not Gaussian, as was assumed",
        "Its shape was learned instead where that is possible; use the default method with noise='auto'",
    ),
    "identical_rows": (
        "{statistic:.1%} of the rows are identical, so the spread cannot be estimated",
        "The answer is that row; drop it if it is padding, or pass target='mean' if the others are data too",
    ),
    "sparse_columns": (
        "in {statistic:.0f} of the columns most values are equal, and the others are spread far from them",
        "Those count as outliers; if they are data, as amounts among zeros are, pass target='mean'",
    ),
    "one_row": ("there is only one row, so the spread cannot be estimated", "The answer is that row"),
    "shifted_cells": (
        "single cells are shifted in {statistic:.1%} of the rows, so no majority of rows is clean",
        "Each column was fitted by itself; use robust_location, which also scores each cell",
    ),
    "end_set_aside": (
        "every row over an end of a predictor was set aside ({statistic:.1%} of the rows)",
        "The line holds only for the others; if those rows are real, transform the predictor or add a curved term",
    ),
    "direction_dropped": (
        "a round dropped a direction with eigenvalue {statistic:.3g}, above epsilon² = {threshold:.3g}",
        "The error may exceed epsilon; lower the schedule's thresholds, or leave it out",
    ),
}
# What is only noted.
_NOTES = {
    "few_values": "{statistic:.0f} values are too few to tell near shifts from shape, which takes {threshold:.0f}",
    "repeated_rows": "{statistic:.0f} distinct rows are far more frequent than any other, and were set aside",
    "remote_rows": "{statistic:.0f} rows have a predictor that is remote from its other values, and were set aside",
    "undetermined": (
        "the rows do not determine {statistic:.0f} of the coefficients or their standard errors, which are NaN; look "
        "for collinear or constant predictors, and for levels without rows"
    ),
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
        return self._filled(_DOUBTS[self.code][0] if self.is_doubt else _NOTES[self.code], "cov")

    def _filled(self, text: str, given: str) -> str:
        return text.format(statistic=self.statistic, threshold=self.threshold, given=given)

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


def warning_text(diagnostics: Diagnostics, given: str = "cov") -> str:
    """``given`` is the argument that states the noise's size."""
    doubts = (seen._filled("{}. {}".format(*_DOUBTS[seen.code]), given) for seen in diagnostics if seen.is_doubt)
    return ". Also, ".join(doubts) + "."
