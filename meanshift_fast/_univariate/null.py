"""The empirical null as a reading of the one-feature fit, and the rates of false discovery under it."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import scipy

from .._data.rows import Rows
from .._model import settings
from .._model.diagnostics import Diagnostic
from .._model.feature import FeatureFit, Stated
from .._model.settings import ramp
from .._native.arrays import Array, Block
from .curves import curve_at
from .feature import first_column, fit_rows

# Values are counted between edges this many to a standard deviation, so that a p-value changes by a few percent from
# one to the next; and out to so many standard deviations, where the outermost bins take all that is further.
EDGES_PER_UNIT = 64
REACH = 12
EDGES = np.arange(-REACH * EDGES_PER_UNIT, REACH * EDGES_PER_UNIT + 1) / EDGES_PER_UNIT
# A learned shape is summed over places that are evenly spaced in asinh, out to a thousand widths.
SHAPE_PLACES = np.sinh(np.linspace(-7.6, 7.6, 1521))
# Keeps the ratio of seen to expected finite.
LEAST_EXPECTED = 1e-200
EXPECTED_SIGHTS = ("lopsided_tails", "unsettled")


@dataclass(frozen=True)
class Null:
    fit: FeatureFit
    mean: float
    scale: float
    stderr: float
    fraction: float  # of the values that follow it
    mean_variance: float  # in its own variances
    dof: float  # of the scale
    side: int
    shape: tuple[Array, Array] | None = None  # standardised values, and the Gaussian ones with the same tails
    # The nulls that are expected in all. Then, over p-values: the q-value, and the local rate on each side.
    expected: float = 0.0
    q_table: tuple[Array, Array] = (np.ones(1), np.ones(1))
    local_tables: tuple[tuple[Array, Array], ...] = ()

    @property
    def noise(self) -> str:
        return "gaussian" if self.shape is None else "empirical"

    def standardised(self, values: Array, errors: Array | None) -> Array:
        return _standardised(values, errors, self.mean, self.scale)

    def tails(self, values: Array, errors: Array | None) -> tuple[Array, Array]:
        """The chances of a lower and of a higher value."""
        u = self.standardised(values, errors)
        outer = self._outer_tail(u)
        return np.where(self._score(u) < 0, outer, 1 - outer), np.where(self._score(u) < 0, 1 - outer, outer)

    def qvalues(self, values: Array, errors: Array | None) -> Array:
        p = self._pvalues(self.standardised(values, errors))
        return np.minimum(_next_entry(self.q_table, p), self.expected * p)

    def local_fdr(self, values: Array, errors: Array | None) -> Array:
        """Where no fitted value lay, the rate is at most what one value by itself would have."""
        u = self.standardised(values, errors)
        outer, (below, above) = self._outer_tail(u), self.local_tables
        rates = np.where(self._score(u) < 0, _next_entry(below, outer), _next_entry(above, outer))
        return np.where(np.sign(self._score(u)) * self.side < 0, 1.0, np.minimum(rates, 2 * self.expected * outer))

    def with_rates(self, edges: Array, counts: Array) -> "Null":
        """From the counts between standardised edges, with one more beyond each end."""
        expected, scores, outer = self.fraction * counts.sum(), self._score(edges), self._outer_tail(edges)
        # A bin counts at its largest p-value, so no rate is too low.
        p = np.pad(self._pvalues(edges), 1)
        p = np.maximum(p[:-1], p[1:])
        order = p.argsort()
        ratios = expected * p[order] / np.maximum(counts[order].cumsum(), 1)  # Benjamini and Hochberg's
        q_table = p[order], np.minimum(np.minimum.accumulate(ratios[::-1])[::-1], 1)
        below, above = scores <= 0, (scores >= 0)[::-1]
        local_tables = (
            _local_rates(outer[below], counts[:-1][below], expected),
            _local_rates(outer[::-1][above], counts[:0:-1][above], expected),
        )
        return replace(self, expected=expected, q_table=q_table, local_tables=local_tables)

    def _score(self, u: Array) -> Array:
        return u if self.shape is None else np.where(np.isinf(u), u, np.interp(u, *self.shape))

    def _outer_tail(self, u: Array) -> Array:
        """Student's t allows for the scale's uncertainty."""
        t = -np.abs(self._score(u)) / math.sqrt(1 + self.mean_variance)
        return np.asarray(scipy.special.ndtr(t) if math.isinf(self.dof) else scipy.special.stdtr(self.dof, t))

    def _pvalues(self, u: Array) -> Array:
        outer = self._outer_tail(u)
        return np.where(self._score(u) * self.side > 0, outer, 1 - outer) if self.side else 2 * outer


def fit_null(rows: Rows, stated: Stated) -> Null:
    """A given scale is tested against the null that is found without it, since shifts can hide a wrong one."""
    rules, free = settings.discoveries, _read(rows, _fit(rows, replace(stated, scale=0.0)), stated, False)
    if not stated.scale:
        return free
    fit = _fit(rows, stated)
    excess = math.log(free.scale / stated.scale) if free.scale else 0.0
    if fit.saw("cov_contradicted") or excess > rules.scale_slack[0] + rules.scale_slack[1] / math.sqrt(2 * free.dof):
        seen = Diagnostic("cov_contradicted", free.scale / stated.scale)
        return replace(free, fit=replace(free.fit, diagnostics=(seen, *free.fit.diagnostics)))
    return _read(rows, fit, stated, True)


def _fit(rows: Rows, stated: Stated) -> FeatureFit:
    """A long tail or a shoulder is no doubt here: it is what discoveries look like."""
    fit = fit_rows(rows, stated)
    return replace(fit, diagnostics=tuple(seen for seen in fit.diagnostics if seen.code not in EXPECTED_SIGHTS))


def _read(rows: Rows, fit: FeatureFit, stated: Stated, scale_is_known: bool) -> Null:
    """All is in the fit's standard deviations from its mean, until the end."""
    rules, kept = settings.discoveries, (1 - fit.contamination) * fit.n
    # A pile among other values is what untested items look like: it is no sample of the null.
    counts = rows.sum(partial(_count, fit.mean, fit.scale, fit.pile if fit.scale else math.nan))
    n, error = counts.sum(), fit.histogram.error if fit.histogram else 1.0
    shape = None if stated.gaussian or fit.noise == "gaussian" else _normal_scores(fit)
    noise = (1 + rules.mixture_noise * fit.contamination) / max(kept - 1, 1)
    gaussian, bias = np.array([0, 1, min(kept / n, 1), 1 / kept, noise]), 0.0
    if fit.scale and not scale_is_known and shape is None:
        # Heavy or skewed tails pass for shifts, beside a Gaussian that is a little too narrow. So the fit's own curve
        # is taken only where it beats a lone shape, has the centre to itself, and the central one is much wider.
        central = central_gaussian(counts)
        gaussian[:2] = np.divide(fit.evidence.curve[:2], fit.scale) if fit.evidence.gain else (0, 1)
        trust = ramp(fit.evidence.over_shape - rules.shape_misfit * fit.n, rules.lead_over_shape)
        trust *= ramp(fit.chance(np.array([fit.mean]), np.array([error]))[0], rules.clear_centre)
        swollen = ramp(central[1] / gaussian[1], rules.swollen_centre)
        bias = trust * (1 - swollen) * (central[0] - gaussian[0])
        gaussian = central + trust * swollen * (gaussian - central)
    mean, scale, fraction, mean_variance, noise = gaussian.tolist()
    null = Null(
        fit,
        fit.mean + mean * fit.scale * error,
        fit.scale * scale,
        math.hypot(fit.stderr * max(math.sqrt(mean_variance * kept) * scale, 1), bias * fit.scale * error),
        fraction,
        mean_variance,
        math.inf if scale_is_known or not fit.scale else 1 / noise,
        stated.side,
        shape,
    ).with_rates((EDGES - mean) / scale, counts)
    pile_is_null = abs(fit.pile - null.mean) <= rules.null_pile * null.scale
    return replace(null, fraction=(fraction * n + pile_is_null * (fit.n - n)) / fit.n)


def central_gaussian(counts: Array) -> Array:
    """Efron's null: the most likely Gaussian for the values in a central window.

    Returns its mean, scale and share, the mean's variance, and the inverse of the scale's degrees of freedom.
    """
    rules, n = settings.discoveries, counts.sum()
    places = np.pad((EDGES[1:] + EDGES[:-1]) / 2, 1, constant_values=(-REACH, REACH))
    sums = np.cumsum(counts * places ** np.arange(3)[:, None], axis=1)[:, :-1]
    low, mean, high = np.interp([n / 4, n / 2, 3 * n / 4], sums[0], EDGES)
    scale = max((high - low) / (2 * scipy.special.ndtri(0.75)), 1 / EDGES_PER_UNIT)
    half = max(rules.window[0] * n ** -rules.window[1], rules.window[2])
    reaches, shares, variances, informations = _windows()
    for _ in range(rules.window_steps):
        reach = half * scale
        count, first, second = (np.diff(np.interp([mean - reach, mean + reach], EDGES, each))[0] for each in sums)
        offset = first / max(count, 1) - mean
        variance = second / max(count, 1) - (mean + offset) ** 2
        # The window's reach in the null's deviations, from its variance relative to that reach.
        own = max(np.interp(-variance / reach**2, -variances / reaches**2, reaches), half / rules.most_widening)
        scale, mean = reach / own, mean + offset / np.interp(own, reaches, variances)
    fraction = min(max(count / n / np.interp(own, reaches, shares), 0.5), 1.0)
    mean_variance = 1 / max(count * np.interp(own, reaches, variances), 1)
    return np.array([mean, scale, fraction, mean_variance, 2 / max(count * np.interp(own, reaches, informations), 2)])


@cache
def _windows() -> tuple[Array, Array, Array, Array]:
    """For a standard Gaussian within each reach: its share, its variance, and the variance of its square."""
    reach = np.geomspace(0.5, 50, 400)
    share = 2 * scipy.special.ndtr(reach) - 1
    edge = 2 * reach * np.exp(-(reach**2) / 2) / math.sqrt(2 * math.pi) / share
    return reach, share, 1 - edge, 3 - edge * (reach**2 + 3) - (1 - edge) ** 2


def _normal_scores(fit: FeatureFit) -> tuple[Array, Array]:
    """Under the learned shape. No tail is lighter than the Gaussian's, for a fitted one may end too soon."""
    location, width, skew, tail = fit.evidence.curve
    mass = curve_at((SHAPE_PLACES[1:] + SHAPE_PLACES[:-1]) / 2, skew, tail) * np.diff(SHAPE_PLACES)
    below, above = mass.cumsum()[:-1] / mass.sum(), mass[::-1].cumsum()[::-1][1:] / mass.sum()
    below, above = _power_tail(below, -SHAPE_PLACES[1:-1]), _power_tail(above[::-1], SHAPE_PLACES[-2:0:-1])[::-1]
    scores = np.where(below < above, scipy.special.ndtri(below), -scipy.special.ndtri(above))
    u = (location + width * SHAPE_PLACES[1:-1]) / fit.scale
    gaussian = np.abs(u - np.interp(0.5, below, u)) + settings.discoveries.lighter_tail
    return u, np.clip(scores, -gaussian, gaussian)


def _power_tail(tails: Array, distances: Array) -> Array:
    """Rising tail chances, at falling distances. Few values speak for the far end, so it falls at most as a power."""
    k = tails.searchsorted(settings.discoveries.power_tail) + 1
    exponent = math.log(tails[k] / tails[k - 1]) / math.log(distances[k] / distances[k - 1])
    return np.concatenate([np.maximum(tails[:k], tails[k] * (distances[:k] / distances[k]) ** exponent), tails[k:]])


def _standardised(values: Array, errors: Array | None, mean: float, scale: float) -> Array:
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        offsets = values - mean
        return np.where(offsets == 0, 0.0, offsets / (scale if errors is None else scale * errors))


def _count(mean: float, scale: float, pile: float, block: Block) -> Array:
    values, errors = first_column(block)
    u = np.clip(_standardised(values, errors, mean, scale)[values != pile], -REACH - 0.5 / EDGES_PER_UNIT, REACH)
    return np.bincount(((u + REACH) * EDGES_PER_UNIT + 1).astype(np.intp), minlength=len(EDGES) + 1).astype(float)


def _local_rates(tails: Array, counts: Array, expected: float) -> tuple[Array, Array]:
    """Expected over seen, in bins that run inwards, pooled until it never falls: Grenander's estimate."""
    nulls = np.maximum(expected * np.diff(tails, prepend=0), LEAST_EXPECTED)
    density = scipy.optimize.isotonic_regression(counts / nulls, weights=nulls, increasing=False).x
    return tails, 1 / np.maximum(density, 1)


def _next_entry(table: tuple[Array, Array], p: Array) -> Array:
    """The entry at the least p-value that is no smaller, or one."""
    return np.append(table[1], 1.0)[table[0].searchsorted(p)]
