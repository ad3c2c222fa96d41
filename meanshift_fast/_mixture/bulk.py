"""The answer when the model fails: set aside the groups well apart, and take the spatial median of the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from .._data.frame import Covariance, Frame, symmetric
from .._data.rows import Rows
from .._fit import Classifier
from .._kernels.sums import weighted_sums
from .._types import Array, Block, Mask
from .model import SEPARATION, Mixture

# Short of that separation, a part is still apart from this distance on,
# if the density on the way to it falls below this share of its own.
VALLEY_DISTANCE = 2.5
VALLEY_DEPTH = 0.6
VALLEY_POINTS = 32
# A core is solid if it holds this share of a majority.
SOLID_CORE = 0.8
# A bulk must pass one half by more than rounding.
TIE = 1e-6
# Within this many standard deviations the median's pull fades to zero, so that ties cannot trap it.
SOFTNESS = 0.3
# The median is found on a sample of so many rows. One Newton step on all rows then squares its error.
SAMPLE_ROWS = 2**15
SAMPLE_VALUES = 2**20
# Far below any standard error; one feature, the slowest case, needs a few dozen steps.
WEISZFELD_STEPS = 200
WEISZFELD_TOLERANCE = 1e-7


def bulk_parts(mixture: Mixture, least_weight: float) -> Mask:
    """The majority, and every part that is not clearly apart from the parts gathered so far."""
    members = np.arange(len(mixture)) == 0
    # Round a solid core the clouds' own width is left out, or heavy tails would bring every group within reach.
    solid = mixture.share > SOLID_CORE * least_weight
    while True:
        weights = mixture.weights * members / (mixture.weights @ members)
        gaps = mixture.means - weights @ mixture.means
        cov = (mixture.covs[0] if solid else np.tensordot(weights, mixture.covs, 1)) + gaps.T * weights @ gaps
        axes = np.linalg.solve(cov, gaps.T).T
        distances = np.sqrt(np.einsum("ij,ij->i", gaps, axes))
        apart = distances > SEPARATION
        for j in np.flatnonzero(~apart & (distances > VALLEY_DISTANCE)).tolist():
            apart[j] = _beyond_valley(mixture, gaps, axes[j], j)
        if (members | apart).all():
            # Too small a bulk is only one group among several, and setting the others aside would be a guess.
            held = mixture.weights @ members - mixture.weights[0] + mixture.share
            return members if held > least_weight * (1 + TIE) else np.ones_like(members)
        members = members | ~apart


def _beyond_valley(mixture: Mixture, gaps: Array, axis: Array, j: int) -> bool:
    """Whether the density along the axis dips well below its value at part j, on the way there from the bulk."""
    centres, variances = gaps @ axis, mixture.covs @ axis @ axis
    path = np.linspace(0, centres[j], VALLEY_POINTS)[:, None]
    density = np.exp(-((path - centres) ** 2) / (2 * variances)) @ (mixture.weights / np.sqrt(variances))
    return bool(density.min() < VALLEY_DEPTH * density[-1])


@dataclass(frozen=True)
class Moments:
    """Of whitened rows, weighted by their probability of being inliers."""

    total: float
    mean: Array
    cov: Array

    @classmethod
    def of(cls, rows: Rows, frame: Frame, classifier: Classifier, second_order: bool) -> "Moments":
        def sums(block: Block) -> tuple[float, Array, Array]:
            weights = classifier(block)
            return (weights.sum(), *weighted_sums(block, frame, weights[None], second_order))

        total, first, second = rows.sum(sums)
        mean = first[0] / total
        if second_order:
            second = (symmetric(second) - total * np.outer(mean, mean)) / max(total - 1, 1)
        return cls(total, mean, second)

    def covariance(self, frame: Frame) -> Covariance:
        """In the user's units. Kept as a square, so that rounding cannot make a flat direction's variance negative."""
        values, vectors = eigh(self.cov, driver="evd")
        return frame.covariance(np.diag(np.maximum(values, 0)), vectors.T)


def spatial_median(
    rows: Rows, frame: Frame, classifier: Classifier, rng: np.random.Generator, softness: float = SOFTNESS
) -> tuple[Frame, Array]:
    """The frame centred on the minimiser of sum sqrt(softness² + |u|²), and its whitened sandwich covariance."""
    sample = rows.sample(max(min(SAMPLE_VALUES // rows.d, SAMPLE_ROWS), 5 * rows.d), rng)
    identity, members = Frame.identity(frame.rank), classifier(sample)
    u, members = frame.whiten(sample[members > 0]), members[members > 0]
    center = members @ u / members.sum()
    for _ in range(WEISZFELD_STEPS):
        pull = members / np.sqrt(softness**2 + identity.at(center).squared_norms(u))
        center, previous = pull @ u / pull.sum(), center
        if np.linalg.norm(center - previous) < WEISZFELD_TOLERANCE * softness:
            break
    frame = frame.moved(center)

    def moment(weights: Array) -> Array:
        return symmetric(weighted_sums(u, identity.at(center), weights[None], True)[1])

    inverse = 1 / np.sqrt(softness**2 + identity.at(center).squared_norms(u))
    scale_up = rows.n / len(sample)
    bread = np.linalg.pinv(members @ inverse * np.eye(frame.rank) - moment(members * inverse**3), hermitian=True)
    error = bread @ moment((members * inverse) ** 2) @ bread / scale_up

    def gradient(block: Block) -> Array:
        weights = classifier(block) / np.sqrt(softness**2 + frame.squared_norms(block))
        return frame.sums(block, weights[None])[0]

    if len(sample) < rows.n:
        frame = frame.moved(bread @ rows.sum(gradient) / scale_up)
    return frame, error
