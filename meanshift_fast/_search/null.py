"""The empirical null of one column, from the fit of its values as a line."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._data.rows import Rows
from .._kernels.arrays import Array
from .._kernels.columns import table_places
from .._kernels.growth import Noise
from .._kernels.line import FEW_VALUES
from .._model.diagnostics import Diagnostic
from .._model.line import TABLE_SIZE, Cells, LineFit
from .._model.spectrum import VARIANCE_TOLERANCE
from .line import Question, fit_line, only_column

# Efron's central window reaches this many standard deviations, times n to this power: 1.5 at 10,000 values.
WINDOW, WINDOW_POWER = 4.3, -0.26 / math.log(10)
# The window follows the fit; and inside it, filling in the Gaussian's tails converges at about a fifth a step.
WINDOW_STEPS, FILLING_STEPS = 2, 60
# The centre is not Gaussian if its deviance for each value passes this, beyond this many standard deviations of chance.
CENTRE_MISFIT, CENTRE_EVIDENCE = 0.002, 5.0
# A central Gaussian may claim this much more than all the values, beyond chance.
MOST_EXCESS = 0.05
# The central window's standard error over that of a mean of all the values.
CENTRAL_STDERR = 1.5
# Standard errors by which the estimated scale must pass a given one.
SCALE_EVIDENCE = 2.5
# Shifted groups count from this share of the values on.
SEPARATE_GROUPS = 0.01
# So many values are always allowed to be scattered anywhere, so that a lone far value is a discovery.
SCATTERED = 1.0


@dataclass(frozen=True)
class Null:
    """``line`` has the null's mean, scale and share, and its tables give the local false discovery rate."""

    line: LineFit
    is_gaussian: bool
    # A rising curve from the local rate to that of selecting all values with no higher a one.
    local_rates: Array
    q_values: Array

    def tails(self, values: Array, errors: Array | None) -> tuple[Array, Array]:
        """The null's probability below each value, and above it."""
        z = self.standardised(values, errors)
        if self.is_gaussian:
            return scipy.special.ndtr(z), scipy.special.ndtr(-z)
        line, cells = self.line, self.line.cells
        places = (cells.edges[1:-1] - cells.precision * (line.mean - line.center) / line.unit) * line.unit / line.error
        masses = np.maximum(cells.inliers, 0) / cells.inliers.sum()
        # Normal scores are nearly linear in the value for any shape, so they are what is interpolated.
        below, above = np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[::-1][1:]
        scores = np.where(below < above, 1, -1) * scipy.special.ndtri(np.clip(np.minimum(below, above), 1e-300, 1))
        z = np.interp(z, places / line.scale, scores, -math.inf, math.inf)
        return scipy.special.ndtr(z), scipy.special.ndtr(-z)

    def standardised(self, values: Array, errors: Array | None) -> Array:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            z = (values - self.line.mean) / self.line.scale / (1 if errors is None else errors)
        return np.where(values == self.line.mean, 0.0, z)


def fit_null(rows: Rows, scale: float, gaussian: bool, weighted: bool) -> Null:
    """A given scale is used only if the null needs no wider one: shifts near zero would explain any inflation."""
    noise = Noise.NEARLY_GAUSSIAN if gaussian else Noise.UNKNOWN
    free = fit_line(rows, only_column, Question(0.0, noise), weighted)
    null = _null_of(free, gaussian, False)
    if scale == 0:
        return null
    noise_in_scale = math.sqrt(1 / free.n + (null.line.stderr / (null.line.scale * free.error or 1)) ** 2)
    if (
        null.line.scale > scale * (math.sqrt(VARIANCE_TOLERANCE) + SCALE_EVIDENCE * noise_in_scale)
        and free.n >= FEW_VALUES
    ):
        seen = Diagnostic("cov_contradicted", null.line.scale / scale)
        return replace(null, line=replace(null.line, diagnostics=(seen, *null.line.diagnostics)))
    return _null_of(fit_line(rows, only_column, Question(scale, noise), weighted), gaussian, True)


def _null_of(line: LineFit, gaussian: bool, scale_is_given: bool) -> Null:
    """Unless the noise is exactly Gaussian, a Gaussian null is Efron's: the widest that the centre allows."""
    exact = line.noise == "gaussian" and not line.has_tail and not line.saw("misfit", "unsettled", "no_majority")
    # A shape beside shifted groups of its own is better evidence of an imperfect null than heavy tails alone.
    floors = line.chances * (line.contamination > SEPARATE_GROUPS and not exact)
    if line.unit == 0 or line.saw("few_values"):
        exact = True
    elif gaussian and not exact:
        line = _central(line, scale_is_given)
    is_gaussian = exact or (gaussian and not line.saw("not_gaussian"))
    if line.unit == 0:
        return Null(line, True, np.array([0.0, 1.0]), np.array([0.0, 1 - line.contamination]))

    z = table_places(TABLE_SIZE)
    each = (_local_rates(line, *pair, z, is_gaussian, exact) for pair in zip(line.classes, floors, strict=True))
    rates, masses = zip(*each, strict=True)
    order = np.argsort(rates, axis=None)
    ranked, mass = np.ravel(rates)[order], np.ravel(masses)[order]
    q_values = np.cumsum(ranked * mass) / np.cumsum(mass)
    last = np.append(np.diff(ranked) > 0, True)  # equal rates are selected together
    return Null(replace(line, own_chances=np.array(rates)), is_gaussian, ranked[last], q_values[last])


def _local_rates(
    line: LineFit, cells: Cells, floor: Array, z: Array, is_gaussian: bool, exact: bool
) -> tuple[Array, Array]:
    """The local false discovery rate at each z, and the values expected around it."""

    def density(counts: Array) -> Array:
        return np.exp(np.interp(z, cells.middles, np.log(np.maximum(counts, 1e-300) / np.diff(cells.edges))))

    center, width = cells.precision * (line.mean - line.center) / line.unit, line.scale * line.error / line.unit
    share, own = cells.expected.sum() / sum(each.expected.sum() for each in line.classes), cells.inliers
    null = density(own)
    if is_gaussian:
        size = own.sum() if exact else share * line.n * (1 - line.contamination)
        own = size * np.diff(scipy.special.ndtr((cells.edges - center) / width))
        null = size * np.exp(-(((z - center) / width) ** 2) / 2) / (width * math.sqrt(2 * math.pi))
    # The table's places are even in the coordinate in which scattered values are.
    spacing = np.gradient(z)
    others = density(cells.expected - (cells.inliers if exact else own))
    others = np.maximum(others, share * SCATTERED / len(z) / spacing)
    rates, middle = np.maximum(np.round(null / (null + others), 15), floor), int(np.searchsorted(z, center))
    rates = np.concatenate([np.minimum.accumulate(rates[:middle][::-1])[::-1], np.minimum.accumulate(rates[middle:])])
    return rates, (null + others) * spacing


def _central(line: LineFit, scale_is_given: bool) -> LineFit:
    """With the Gaussian that best fits the values in a central window, by EM on the values outside it."""
    lower, upper, precisions, counts, shares = np.concatenate(
        [_described(line, cells) for cells in line.classes], axis=1
    )
    mean, width = (line.mean - line.center) / line.unit, line.scale * line.error / line.unit
    keeps_width = scale_is_given and not line.saw("cov_contradicted")
    for _ in range(WINDOW_STEPS):
        reach = max(WINDOW * line.n**WINDOW_POWER * width, 1.5 * line.step / line.unit)
        central = np.abs((lower + upper) / 2 - precisions * mean) < reach
        for _ in range(FILLING_STEPS):
            a, b = (lower - precisions * mean) / width, (upper - precisions * mean) / width
            masses = np.maximum(scipy.special.ndtr(b) - scipy.special.ndtr(a), 1e-300)
            size = counts[central].sum() / (shares @ (masses * central))
            filled = np.where(central, counts / masses, size * shares) / math.sqrt(2 * math.pi)
            at_a, at_b = np.exp(-a * a / 2), np.exp(-b * b / 2)
            # The first two moments of a standard normal within each cell.
            mean += width * (filled * precisions) @ (at_a - at_b) / (size * shares * masses @ precisions**2)
            width *= 1 if keeps_width else math.sqrt(max(1 + filled @ (a * at_a - b * at_b) / size, 0.25))
    misfit = 2 * scipy.special.kl_div(counts, size * shares * masses)[central].sum() - central.sum()
    allowed = max(CENTRE_MISFIT * line.n, CENTRE_EVIDENCE * math.sqrt(2 * central.sum()))
    kept = tuple(seen for seen in line.diagnostics if seen.code not in ("misfit", "unsettled"))
    # A centre that needs far more values than there are is flatter than any Gaussian's.
    if not misfit < allowed or not size < line.n * (1 + MOST_EXCESS + CENTRE_EVIDENCE / math.sqrt(line.n)):
        return replace(line, diagnostics=(*line.diagnostics, Diagnostic("not_gaussian")))
    return replace(
        line,
        mean=line.center + line.unit * mean,
        scale=width * line.unit / line.error,
        stderr=max(line.stderr, CENTRAL_STDERR * width * line.unit / math.sqrt(counts @ precisions**2)),
        contamination=max(1 - size / line.n, 0),
        noise="gaussian",
        diagnostics=kept,
    )


def _described(line: LineFit, cells: Cells) -> Array:
    """For each cell: its edges, its precision, its count, and the share of all values that have its precision."""
    share = cells.counts.sum() / sum(each.counts.sum() for each in line.classes)
    ones = np.ones(len(cells.counts))
    return np.array([cells.edges[:-1], cells.edges[1:], cells.precision * ones, cells.counts, share * ones])
