"""Ways to divide a sample in two along an axis: from its columns, from EM, and from the Gaussian explanation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import norm  # which, unlike NumPy's, does not overflow

from .._kernels.arrays import Array, Block, Mask
from .._kernels.growth import Noise
from .._kernels.matrices import NO_SPREAD
from .._kernels.mixture_score import DIRECTION_PENALTY
from .._model.line import Axis
from .._reduce.columns import Columns, column_cuts, cuts, spread_of_sorted
from .._reduce.coordinates import RIDGE, Coordinates, Metric
from .line import Question
from .splits import splits

# Columns tried in each round, and the rows on which they are ranked.
COLUMNS_TRIED = 3
RANKING_ROWS = 2**12
# Fewer rows than this cannot show a group.
LEAST_ROWS = 8
# Groups nearer than this many half-steps of a lattice are neighbouring levels of a rounded or coded column.
LEAST_HALF_STEPS = 2.5
# A column pays 2 log d for being chosen among d, less what BIC overcharges, plus this over n for what it undercharges.
BIC_EXCESS, FEW_ROWS_CHARGE = 2.0, 150.0


@dataclass(frozen=True)
class Known:
    """What the user has said of the noise."""

    noise: Noise = Noise.UNKNOWN
    deviations: Array | None = None  # of the columns


@dataclass(frozen=True)
class Proposal:
    """The sample's values along an axis, and the question whose boundary divides them."""

    values: Array
    question: Question
    axis: Callable[[], Axis]  # for wide rows, making it takes a pass over them
    rounding: float = 0.0  # half a lattice's step along it
    least_spread: float = 0.0
    is_principal: bool = False  # such an axis is always tried, since skewed columns can outrank it
    is_vetted: bool = False  # whether the rows are known to be Gaussian in all other directions


@dataclass(frozen=True)
class Division:
    """A proposal, measured on the rows kept."""

    proposal: Proposal
    values: Array
    outside: Mask  # the smaller side
    centres: tuple[float, float]
    distance: float  # between the sides, in their standard deviations

    @cached_property
    def share(self) -> float:
        return np.count_nonzero(self.outside) / len(self.outside)

    def correlation(self, other: "Division") -> float:
        both = np.count_nonzero(self.outside & other.outside) / len(self.outside)
        variances = self.share * (1 - self.share) * other.share * (1 - other.share)
        return abs(both - self.share * other.share) / math.sqrt(variances)


def along(axis: Axis, question: Question, sample: Block, columns: Columns, is_vetted: bool) -> Proposal:
    inverse_scale = axis.whitening.inverse_scale
    slopes = axis.coefficients() * np.where(inverse_scale < NO_SPREAD, inverse_scale, 0) * columns.varies
    least = math.sqrt(RIDGE) * float(norm(slopes * columns.scale))
    rounding = float(norm(slopes * columns.step / 2))
    return Proposal(axis(sample), question, lambda: axis, rounding, least, is_vetted=is_vetted)


def by_column(
    sample: Block, kept: Mask, columns: Columns, known: Known, most: int = COLUMNS_TRIED
) -> dict[int, Proposal]:
    """For the columns that fall best into two groups, best first."""
    if (n := np.count_nonzero(kept)) < LEAST_ROWS:
        return {}
    gains, places = column_cuts(sample, kept.nonzero()[0][:: math.ceil(n / RANKING_ROWS)], columns)
    d = len(gains)
    charge = 2 * math.log(d) - BIC_EXCESS + FEW_ROWS_CHARGE / n

    def proposal(j: int) -> Proposal:
        scale = 0.0 if known.deviations is None else known.deviations[j] / columns.scale[j]
        return Proposal(
            columns.scaled_column(sample, j),
            Question(scale, known.noise, places[j], charge),
            lambda: Axis(columns.scaling, np.eye(1, d, j)[0]),
            columns.step[j] / 2 / columns.scale[j],
            math.sqrt(RIDGE),
        )

    best = (-gains * columns.varies).argsort(kind="stable")[:most].tolist()
    return {j: proposal(j) for j in best if gains[j] > 0 and columns.varies[j]}


def by_search(
    coordinates: Coordinates, metric: Metric, kept: Mask, known: Known, rng: np.random.Generator
) -> list[Proposal]:
    u, matrix, starts, principal = coordinates.search_space(metric, kept)
    n, k = u.shape
    if k == 0:
        return []
    directions, boundaries = splits(u, metric.weights[kept], starts, rng)
    # A group far enough to weigh little in the metric still pulls the plain mean.
    lean = u.mean(axis=0)
    lean /= np.linalg.norm(lean) or 1
    # Skewed columns draw EM towards themselves, but leave alone the correlation that a shift causes.
    plain = np.vstack([lean, principal])
    directions = np.vstack([directions, plain]) @ matrix
    boundaries = np.append(boundaries, cuts(np.sort(plain @ u.T), np.zeros(2))[1]) + directions @ metric.center

    charge = (DIRECTION_PENALTY * (k - 1) + FEW_ROWS_CHARGE / n) * n / max(n - k, 1)
    half_steps = coordinates.columns.scaled(coordinates.columns.step / 2)
    roundings = (
        np.linalg.norm(coordinates.lift(directions) * half_steps, axis=1) if half_steps.any() else 0 * boundaries
    )
    least = math.sqrt(RIDGE) * np.linalg.norm(directions, axis=1)
    return [
        Proposal(
            values,
            Question(0.0, known.noise, boundaries[i], charge),
            partial(_lifted, coordinates, directions[i]),
            roundings[i],
            least[i],
            is_principal=i == len(directions) - 1,
        )
        for i, values in enumerate(directions @ coordinates.z.T)
    ]


def _lifted(coordinates: Coordinates, direction: Array) -> Axis:
    return Axis(coordinates.scaling, coordinates.lift(direction[None])[0])


def measured(hints: Sequence[Proposal], others: Sequence[Proposal], kept: Mask) -> list[Division]:
    """The hints, and the others that gain enough to have a chance of paying for their direction; best first."""
    proposals, n = [*hints, *others], np.count_nonzero(kept)
    rows, values = kept.nonzero()[0], np.empty((len(proposals), n))
    for proposal, out in zip(proposals, values, strict=True):
        proposal.values.take(rows, out=out, mode="clip")  # any other mode goes through a copy
    ordered = np.sort(values)
    gains = n * cuts(ordered, np.zeros(len(values)))[0]
    charges = np.array([proposal.question.direction_charge for proposal in proposals])
    divisions, seen = [], set()
    for i in np.argsort(charges - gains):
        proposal = proposals[i]
        below = int(np.searchsorted(ordered[i], proposal.question.boundary, "right"))
        if below in (0, n) or (2 * gains[i] <= charges[i] and i >= len(hints)):
            continue
        outside = (values[i] > proposal.question.boundary) ^ (2 * below < n)
        sides = ordered[i, :below], ordered[i, below:]
        low, high = (float(side[len(side) // 2]) for side in sides)
        if high - low > LEAST_HALF_STEPS * proposal.rounding and (key := (outside.tobytes(), charges[i])) not in seen:
            seen.add(key)
            width = max(
                math.hypot(*map(spread_of_sorted, sides)) / math.sqrt(2), proposal.rounding, proposal.least_spread
            )
            divisions.append(Division(proposal, values[i], outside, (low, high), (high - low) / width))
    return divisions
