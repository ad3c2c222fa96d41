"""The fitted lines in the user's units, and what they say of any rows."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .._data.missing import FAR_AWAY
from .._data.whitening import Whitening
from .._model import settings
from .._model.feature import Edges
from .._native.arrays import Array, Block, Indices, Mask
from .predictors import Outline

SHARED = ("outlines", "scaling")


@dataclass(frozen=True)
class Judged:
    """Rows by responses."""

    fitted: Array
    offsets: Array  # the residuals over their errors
    scaled: Array  # those over their relative scales, from the centre of the inliers'
    is_remote: Mask
    chances: Array


@dataclass(frozen=True)
class Lines:
    """For each response, but for the last two. The intercept comes before the slopes."""

    coefs: Array  # one line among the best, if the rows leave some of them open
    determined: Mask
    cov: Array  # of the coefficients of the `columns`, in the unit
    doubt: Array  # the move of those that the doubt about what to keep adds to it
    unit: Array
    dof: Array  # of each coefficient
    answers: Any  # for the residuals over their errors and their relative scales
    scale: Array
    scale_slopes: Array
    rounding: Array  # a smaller residual is zero
    remote: Array  # the count of such rows
    split_share: Array  # what is kept of a part of the design with no clear majority, or NaN
    end_share: Array  # of the rows, if many were set aside beyond all that are kept, or NaN
    outline_index: Indices
    outlines: tuple[Outline, ...]  # none without predictors, and a second if some responses take remote rows back
    scaling: Whitening  # of the predictors

    def __getitem__(self, responses: Any) -> "Lines":
        own = {each.name: getattr(self, each.name)[responses] for each in fields(self) if each.name not in SHARED}
        return replace(self, **own)

    def put(self, responses: Mask, other: "Lines") -> None:
        for each in fields(self):
            if each.name not in SHARED:
                getattr(self, each.name)[responses] = getattr(other, each.name)[responses]

    def columns(self, values: Block) -> Array:
        """The constant, and the predictors about their centre in standard deviations."""
        return np.column_stack([np.ones(len(values)), (values - self.scaling.center) * self.scaling.inverse_scale])

    @property
    def factors(self) -> Array:
        """From the coefficients of the columns to the slopes. The intercept is the line at zero."""
        return np.append(1, self.scaling.inverse_scale)

    @property
    def origin(self) -> Array:
        return self.columns(np.zeros((1, len(self.scaling.center))))[0]

    @property
    def stderr(self) -> Array:
        variances = np.einsum("kii->ki", self.cov).copy()
        variances[:, 0] = self.cov @ self.origin @ self.origin
        stderr = np.sqrt(np.maximum(variances, 0)) * self.factors * self.unit[:, None]
        return np.where(self.determined & ~np.isnan(self.dof), stderr, np.nan)

    def coefficient_cov(self) -> Array:
        matrix = np.diag(self.factors)
        matrix[0] = self.origin
        matrices = matrix * self.unit[:, None, None]
        cov = matrices @ self.cov @ matrices.swapaxes(1, 2)
        is_open = np.isnan(self.stderr)
        return np.where(is_open[:, None] | is_open[:, :, None], np.nan, (cov + cov.swapaxes(1, 2)) / 2)

    def fitted(self, values: Block) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values @ self.coefs[:, 1:].T + self.coefs[:, 0])

    def fitted_stderr(self, values: Block) -> Array:
        columns = self.columns(values)
        with np.errstate(over="ignore", invalid="ignore"):
            variances = np.einsum("kij,ij->ik", columns @ self.cov, columns)
        return np.asarray(np.sqrt(np.maximum(variances, 0)) * self.unit)

    def relative_scales(self, values: Block) -> tuple[Array, Mask]:
        """By which a residual is judged; and whether the row is remote."""
        scales = np.ones((len(values), len(self.coefs)))
        is_remote = np.zeros(scales.shape, bool)
        for index, outline in enumerate(self.outlines):
            some = self.outline_index == index
            if some.any():
                scales[:, some] = (outline.scales(values, self.scale_slopes[some]) * outline.leniencies(values)).T
                is_remote[:, some] = outline.remote(values)[:, None]
        return scales, is_remote

    def judged(self, values: Block, responses: Array, errors: Array) -> Judged:
        fitted = self.fitted(values)
        offsets = np.clip(responses, -FAR_AWAY, FAR_AWAY) - fitted
        offsets[np.abs(offsets) <= self.rounding + settings.regressions.rounding * np.abs(fitted)] = 0
        offsets /= errors[:, None]
        scales, is_remote = self.relative_scales(values)
        scaled = offsets / scales - self.answers["mean"]
        chances = Edges(*(self.answers[name] for name in Edges.__annotations__)).chance(scaled) * ~is_remote
        return Judged(fitted, offsets, scaled, is_remote, chances)
