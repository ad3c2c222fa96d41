"""How far out the inliers go with a given chance, from a few quantiles of those that were kept.

A new value lies beyond the r-th outermost of n with the chance r / (n + 1), whatever their law. Further out the tail is
exponential, and since its slope is estimated, a new value's excess follows Lomax's law.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from .._data.algebra import TINY
from .._native.arrays import Array, Mask
from . import settings

# As in src_c/one_feature/bundle.h. A count of 1.5 lies at the second value, so a lone spike cannot hide itself.
KNOTS = 5
LAST_KNOT = 1.5
# The slope is that of the values beyond the middle knot, about the root of their count. The tail starts at the next.
SLOPE_KNOT = 2
START_KNOT = 3
# Their temporaries fit the L2 cache.
BLOCK_FITS = 2**12


def knot_counts(count: Any) -> Array:
    """Of the values beyond each knot, along a last axis. They fall geometrically from a quarter of all."""
    first = np.asarray(count, float)[..., None] / 4
    return np.asarray(first * np.minimum(LAST_KNOT / first, 1) ** np.linspace(0, 1, KNOTS))


def distance_beyond(knots: Array, count: Any, chance: Any, censored: Any = 0.0) -> Array:
    """The distance that a new value passes with this chance. The knots are in standard deviations, and so is the
    excess of any further values that may be inliers."""
    counts = knot_counts(count)
    chances = (counts + 0.5) / (np.asarray(count)[..., None] + 1)
    # Between the knots, and from the centre to the first, it is linear in the Gaussian's quantile.
    quantiles = -scipy.special.ndtri(np.minimum(chances[..., : START_KNOT + 1], 0.5))
    lengths = np.diff(quantiles, prepend=0)
    passed = 1 + (-scipy.special.ndtri(np.asarray(chance))[..., None] - quantiles) / np.maximum(lengths, TINY)
    within = (np.diff(knots[..., : START_KNOT + 1], prepend=0) * np.clip(passed, 0, 1)).sum(axis=-1)

    excess, values = _excess(knots[..., SLOPE_KNOT:], counts[..., SLOPE_KNOT:])
    rules = settings.flags
    prior = np.minimum(rules.prior_values[0], rules.prior_values[1] * count)
    rarity = np.maximum(chances[..., START_KNOT] / chance, 1)
    return np.asarray(within + (excess + censored + prior * rules.prior_slope) * (rarity ** (1 / (values + prior)) - 1))


def _excess(knots: Array, counts: Array) -> tuple[Array, Array]:
    """The sum of the values' excesses over the first knot, up to the last; and the count between them."""
    logarithmic_means = counts[..., 1:] * scipy.special.exprel(np.log(counts[..., :-1] / counts[..., 1:]))
    return (np.diff(knots) * logarithmic_means).sum(axis=-1), counts[..., 0] - counts[..., -1]


@dataclass(frozen=True)
class Tails:
    """Of many fits. Distances are from the mean, in units of the scale, with a last axis for below and above."""

    knots: Array  # with a further axis
    count: Array  # of the values that were kept
    dof: Array  # of Student's t, if the noise was vouched for; otherwise zero
    aside: Array  # the count of the values that were set aside
    nearest: Array  # of those
    reach: Array  # from which they were

    @classmethod
    def of(cls, fields: Mapping[str, Any], unit: Any = 1) -> "Tails":
        """From the kernels' answers, whose reaches are in this unit of the scale."""
        reach = np.stack([fields["reach_below"] / unit, fields["reach_above"] / unit], axis=-1)
        count = np.maximum(fields["kept"], 1.0, dtype=float)[..., None]
        dof = fields["tail_dof"][..., None]
        return cls(fields["knots"], count, dof, fields["aside"], fields["nearest"], reach)

    def quantiles(self, chance: float) -> Array:
        """The distances that an inlier passes with this chance on each side."""
        return self._distances(chance, ~self._groups(settings.flags.clear_chance)[0])

    def bounds(self, false_alarm: float) -> Array:
        """Of what is not flagged."""
        is_clear, group_bounds = self._groups(false_alarm / 2)
        found = self._distances(false_alarm / 2, ~is_clear)
        found = np.where(is_clear, np.minimum(found, group_bounds), found)
        # Identical values have no scale, and all others differ from them. One value says nothing.
        return np.where((self.count > 1) | (self.dof > 0), found * self.knots.any(axis=-1), np.inf)

    def _distances(self, chance: Any, is_doubted: Any = False) -> Array:
        """Values that were set aside, but are no clear group, may be the inliers' own. They lengthen the tail."""
        beyond = np.maximum(self.nearest - self.knots[..., SLOPE_KNOT], 0)
        censored = is_doubted * np.clip(2 * self.aside - 1, 0, settings.flags.few_aside) * beyond
        with np.errstate(over="ignore"):
            found = distance_beyond(self.knots, self.count, chance, censored)
        if not self.dof.any():
            return found
        student = -scipy.special.stdtrit(self.dof.astype(float), chance) * np.sqrt(1 + 1 / self.count)
        return np.where(self.dof > 0, student, found)

    def _groups(self, chance: float) -> tuple[Mask, Array]:
        """Where so many inliers would not go as far as what was set aside; and from which distance that holds."""
        is_clear = np.zeros(self.aside.shape, bool)
        bounds = np.zeros(self.aside.shape)
        some = (self.aside > 0.5).any(axis=-1)
        if some.any():
            own = Tails(*(each[some] for each in vars(self).values()))
            if_independent = scipy.special.gammaincinv(np.maximum(own.aside, 1.0, dtype=float), chance) / own.count
            # A few values beside a tight majority are not, since its spread is in doubt too.
            if_few = chance * (own.aside / settings.flags.few_aside) ** 2
            least = own._distances(np.clip(np.minimum(if_independent, if_few), chance, 0.5))
            is_clear[some] = (own.aside > 0.5) & (own.nearest > least)
            bounds[some] = np.maximum(np.minimum(own.reach, own.nearest), least)
        return is_clear, bounds


def admit_undrawn(answers: Any, has_undrawn: Mask) -> None:
    """Where a fit to a resample has set nothing aside, the other rows go only if they are outliers. In place."""
    unit = np.where(answers["scale"] > 0, answers["scale"], 1)
    bounds = Tails.of(answers, unit).quantiles(settings.flags.clear_chance) * answers["scale"][:, None]
    bounds *= (answers["aside"] < 0.5) & has_undrawn[:, None]
    answers["reach_below"] = np.fmax(answers["reach_below"], bounds[:, 0])
    answers["reach_above"] = np.fmax(answers["reach_above"], bounds[:, 1])


def bounds_of(fields: Mapping[str, Any], false_alarm: float) -> dict[str, Array]:
    """Below and above, in the shape of the fits. They are taken a block at a time, since there may be millions."""
    shape = fields["n"].shape
    flat = {name: each.reshape(fields["n"].size, *each.shape[len(shape) :]) for name, each in fields.items()}
    bounds = np.empty((fields["n"].size, 2))
    for start in range(0, len(bounds), BLOCK_FITS):
        some = slice(start, start + BLOCK_FITS)
        bounds[some] = Tails.of({name: each[some] for name, each in flat.items()}).bounds(false_alarm)
    return {"below": bounds[:, 0].reshape(shape), "above": bounds[:, 1].reshape(shape)}
