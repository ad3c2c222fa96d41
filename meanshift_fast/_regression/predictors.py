"""What the predictors say by themselves: which rows are remote, an orthonormal basis for the others, and ranks."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.algebra import EPSILON, eigh, squared_lengths
from .._data.whitening import Whitening
from .._model import settings
from .._native.arrays import Array, Block, Mask
from .._native.sums import project, weighted_sums
from .outline import outline, ranks
from .scales import MOST_LOG_SCALE

# Eigenvalues of the correlations are raised to this, which is about their rounding.
LEAST_EIGENVALUE = 1e-14
# Whitened coordinates have a mean square of one. Where the eigenvalue was raised, and this is all that is left, the
# predictors are collinear.
NULL_SQUARE = 1e-4
# Predictors of any other width have squares that are in range.
LEAST_WIDTH = 1e-300


@dataclass(frozen=True)
class Outline:
    """Of each predictor."""

    median: Array
    reach: Array  # a value further from the median is remote
    knots: Array
    mean_ranks: Array
    leniency: Array  # for the rows that are off its median, if they are a rare level

    def remote(self, values: Block) -> Mask:
        """The rows with such a value."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((np.abs(values - self.median) > self.reach).any(axis=1))

    def leniencies(self, values: Block) -> Array:
        """For each row, the factor by which the bounds of what is kept move out."""
        rare = np.flatnonzero(self.leniency > 1)
        return np.asarray(np.where(values[:, rare] != self.median[rare], self.leniency[rare], 1).max(axis=1, initial=1))

    def scales(self, values: Block, slopes: Array) -> Array:
        """Responses by rows: the noise's scale, relative to its geometric mean."""
        used = slopes.reshape(len(slopes), -1, 2).any(axis=(0, 2))
        if not used.any():
            return np.broadcast_to(1.0, (len(slopes), len(values)))
        own = ranks(np.asarray(values[:, np.flatnonzero(used)], float), self.knots[used])
        used = used.repeat(2)
        own -= self.mean_ranks[used, None]
        return np.asarray(np.exp(np.clip(slopes[:, used] @ own, -MOST_LOG_SCALE, MOST_LOG_SCALE)))


@dataclass(frozen=True)
class Basis:
    """The columns that the line is fitted in: the constant if there is an intercept, then whitened predictors."""

    whitening: Whitening  # the coordinates beyond `rank` are those in which the sample is zero
    rank: int
    has_intercept: bool

    @property
    def size(self) -> int:
        return self.has_intercept + self.rank

    def columns(self, values: Block) -> tuple[Array, Array]:
        """By rows; and each row's squared length, which is huge if it lies outside the sample's span."""
        coordinates, lengths = project(values, self.whitening, None)
        return self.with_constant(coordinates), lengths

    def with_constant(self, coordinates: Array) -> Array:
        return np.concatenate([np.ones((int(self.has_intercept), coordinates.shape[1])), coordinates[: self.rank]])

    def in_units(self) -> Array:
        """The matrix that turns coefficients into (the intercept, the predictors' slopes). Its columns beyond `size`
        are changes in those that no row would notice."""
        whitening = self.whitening
        assert whitening.matrix is not None
        d = len(whitening.center)
        first = int(self.has_intercept)
        matrix = np.zeros((d + 1, d + first))
        matrix[0, :first] = 1
        matrix[1:, first:] = (whitening.matrix * whitening.inverse_scale).T
        matrix[0, first:] = -whitening.center @ matrix[1:, first:]
        return matrix


@dataclass(frozen=True)
class Predictors:
    """Those of a sample. The arrays are for the rows that are not remote."""

    outline: Outline
    basis: Basis
    remote: Mask
    columns: Array
    ranks: Array
    lengths: Array  # over their count, these are the rows' leverages
    inner: Array  # one for the innermost rows

    @classmethod
    def of(cls, values: Block, has_intercept: bool, precision: float, least_reach: Array) -> "Predictors":
        rules = settings.regressions
        values = np.asfortranarray(values, float)
        d = values.shape[1]
        median, width, reach, farthest, knots = outline(values.T, rules.remote, rules.remote_code, rules.outlined_rows)
        reach = np.maximum(reach, least_reach)
        found = Outline(median, reach, knots, np.zeros(d), np.ones(d))
        remote = np.zeros(len(values), bool)
        if (farthest > reach).any():
            remote = found.remote(values)
        if remote.all():
            found = replace(found, reach=np.full(d, np.inf))
            remote = ~remote
        if remote.any():
            values = values[~remote]

        own_ranks = ranks(values, knots)
        found = replace(found, mean_ranks=own_ranks.mean(axis=1), leniency=_leniency(values, median))
        own_ranks -= found.mean_ranks[:, None]

        width = np.where(width > LEAST_WIDTH, width, np.abs(median) + (np.abs(median) <= LEAST_WIDTH))
        distances = project(values, Whitening.scaling(median, 1 / width), np.empty((0, d)))[1]
        count = min(int(rules.inner_share * len(values)) + d, len(values) - 1)
        inner = distances <= np.partition(distances, count)[count]

        whitening = _whitening(values, median, width, has_intercept)
        coordinates, lengths = project(values, whitening, None)
        is_null = squared_lengths(coordinates) <= _null_squares(whitening, precision) * len(values)
        if is_null.any():
            assert whitening.matrix is not None
            order = np.argsort(is_null, kind="stable")
            whitening = replace(whitening, matrix=whitening.matrix[order])
            coordinates = coordinates[order]
        basis = Basis(whitening, d - int(is_null.sum()), has_intercept)
        return cls(found, basis, remote, basis.with_constant(coordinates), own_ranks, lengths, inner.astype(float))


def _leniency(values: Array, median: Array) -> Array:
    """A level of m rows gives each a leverage of 1 / m. What counts is the excess over twice the mean leverage."""
    n, d = values.shape
    level_rows = np.count_nonzero(values != median, axis=0)
    excess = 1 / np.where(level_rows > 1, level_rows, np.inf) - 2 * (d + 1) / n
    return np.asarray(1 + settings.regressions.level_leniency * np.maximum(excess, 0))


def _null_squares(whitening: Whitening, precision: float) -> Array:
    """For each whitened coordinate, the mean square that rounding alone could give it."""
    assert whitening.matrix is not None
    if precision <= EPSILON:
        return np.full(len(whitening.matrix), NULL_SQUARE)
    roundings = precision * np.hypot(1, whitening.center * whitening.inverse_scale)
    return np.asarray(np.maximum(squared_lengths(whitening.matrix * roundings), NULL_SQUARE))


def _whitening(values: Array, median: Array, width: Array, has_intercept: bool) -> Whitening:
    """Along the principal axes of the correlations, longest first. Without an intercept they are taken about zero."""
    n, d = values.shape
    center = median * has_intercept
    width = np.hypot(width, median - center)
    sums, products = weighted_sums(values, Whitening.scaling(center, 1 / width), np.ones((1, n)), True)
    mean = sums[0] / n * has_intercept
    cov = products / n - np.outer(mean, mean)
    deviations = np.sqrt(np.maximum(cov.diagonal(), 0))
    deviations[deviations == 0] = 1
    sizes, axes = eigh(cov / np.outer(deviations, deviations))
    matrix = axes.T / np.sqrt(np.maximum(sizes, LEAST_EIGENVALUE * max(sizes[-1], 1)))[:, None]
    return Whitening(center + mean * width, 1 / (width * deviations), d, d, np.ascontiguousarray(matrix[::-1]))
