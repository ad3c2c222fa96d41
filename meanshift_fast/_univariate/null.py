"""The empirical null as a reading of the one-feature fit. Every array has an entry, or a row, for each slice."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from .._model import settings
from .._model.feature import Stated
from .._model.settings import ramps
from .._native.arrays import Array
from .answers import Answers
from .discoveries import BINS, EDGES, EDGES_PER_UNIT, REACH, Nulls, standardised
from .fit import EVIDENCE
from .levels import central_on_levels, window_reach
from .reading import Seen
from .sources import Source

# A long tail or a shoulder is no doubt here: it is what discoveries look like.
EXPECTED_SIGHTS = Seen.LONG_TAIL | Seen.UNSETTLED


def fit_nulls(source: Source, scales: Array, stated: Stated) -> Answers:
    """The fields are those of `Nulls`. A given scale is tested against the null that is found without it, since shifts
    can hide a wrong one."""
    own = scales.ravel()
    stated = replace(stated, any_shifts=False, is_null=True)  # a real null's heavy tails would pass for shifts
    answers, nulls = _read(source, np.zeros(len(own)), stated)
    if own.any():
        slack = settings.discoveries.scale_slack
        given, known = _read(source, own, stated)
        too_wide = nulls.scale > own * np.exp(slack[0] + slack[1] / np.sqrt(2 * nulls.dof))
        holds = ~too_wide & (given["seen"] & Seen.SCALE_CONTRADICTED == 0)
        answers["seen"] |= Seen.SCALE_CONTRADICTED * (answers["n"] > 0)
        answers["scale"] = nulls.scale
        answers[holds] = given[holds]
        for name, values in vars(nulls).items():
            values[holds] = getattr(known, name)[holds]
    # However few the values, a null without spread is in doubt.
    answers["seen"] &= ~(Seen.FEW_VALUES * (answers["seen"] & Seen.IDENTICAL > 0))
    found = Answers.of(answers.reshape(scales.shape), scales, ("n", "seen"))
    found.fields |= {name: values.reshape(scales.shape + values.shape[1:]) for name, values in vars(nulls).items()}
    return found


def _read(source: Source, scales: Array, stated: Stated) -> tuple[Any, Nulls]:
    """All is in the fit's standard deviations from its mean, until the end."""
    rules = settings.discoveries
    evidence = np.zeros(len(scales), EVIDENCE)
    fit = source.fit(scales, stated, evidence)
    fit["seen"] &= ~int(EXPECTED_SIGHTS)
    unit = fit["scale"]
    error = evidence["error"]
    kept = (1 - fit["contamination"]) * fit["n"]
    step = evidence["step"] / np.where(unit > 0, unit * error, np.inf)
    # A pile among other values is what untested items look like: it is no sample of the null.
    bins, counts = _binned(source, fit["mean"], unit, np.where(unit > 0, evidence["pile"], np.nan))
    n = np.maximum(counts.sum(axis=1), 1)
    shaped = (fit["gaussian"] == 0) & (fit["n"] > 0) & (not stated.gaussian)
    is_central = (unit > 0) & (scales == 0) & ~shaped
    curve = evidence["curve"]
    curve[:, :2] /= np.where(unit > 0, unit, 1)[:, None]

    # Heavy or skewed tails pass for shifts, beside a Gaussian that is a little too narrow. So the fit's own curve is
    # taken only where it beats a lone shape, has the centre to itself, and the central one is much wider.
    location, width = np.where((is_central & (evidence["gain"] != 0))[:, None], curve[:, :2], (0, 1)).T
    noise = (1 + rules.mixture_noise * fit["contamination"]) / np.maximum(kept - 1, 1)
    own = np.array([location, width, np.minimum(kept / n, 1), 1 / kept, noise])
    central = central_gaussian(bins, counts)
    if (on_levels := step > 0).any():
        central[:, on_levels] = central_on_levels(bins[on_levels], counts[on_levels], step[on_levels])

    trust = ramps(evidence["over_shape"], rules.lead_over_shape)
    trust *= ramps(evidence["central"], rules.clear_centre)
    swollen = ramps(central[1] / width, rules.swollen_centre)
    bias = is_central * trust * (1 - swollen) * (central[0] - location)
    mean, scale, fraction, mean_variance, noise = np.where(is_central, central + trust * swollen * (own - central), own)
    if not stated.gaussian:  # Student's t has the excess kurtosis 6 / (dof - 4), and a sample's varies by sqrt(24 / n)
        unseen = rules.unseen_kurtosis * np.sqrt(24 / n) * ~shaped
        noise = np.maximum(noise, unseen / (4 * unseen + 6))

    centre = fit["mean"] + mean * unit * error
    pile_is_null = np.abs(evidence["pile"] - centre) <= rules.null_pile * unit * scale
    return fit, Nulls(
        mean=centre,
        scale=unit * scale,
        stderr=np.hypot(fit["stderr"] * np.maximum(np.sqrt(mean_variance * kept) * scale, 1), bias * unit * error),
        fraction=(fraction * n + pile_is_null * (fit["n"] - n)) / np.maximum(fit["n"], 1),
        mean_variance=mean_variance,
        dof=np.where((scales > 0) | (unit == 0), math.inf, 1 / noise),
        side=np.full(len(scales), stated.side, np.int8),
        shaped=shaped,
        curve=curve,
        half_step=np.where(unit > 0, step / 2 / scale, 0),
        error=error,
        expected=fraction * n,
        frame=np.column_stack([mean, scale]),
        bins=bins,
        counts=counts,
    )


def _binned(source: Source, mean: Array, scale: Array, pile: Array) -> tuple[Any, Any]:
    """Each slice's bins, rising, and their counts. A slice with fewer values than there are bins lists each value."""
    if source.length >= BINS:
        counts = source.sum(partial(_counts, mean, scale, pile))
        return np.tile(np.arange(BINS, dtype=np.int16), (len(mean), 1)), counts
    bins = np.sort(source.sum(partial(_bins, mean, scale, pile)), axis=1)
    return np.minimum(bins, BINS - 1), bins < BINS


def _bins(mean: Array, scale: Array, pile: Array, values: Array, errors: Array | None) -> Any:
    """What is not counted comes after the last."""
    places = standardised(values, errors, mean[:, None], scale[:, None] / EDGES_PER_UNIT)
    bins = np.fmin(np.clip(places + (REACH * EDGES_PER_UNIT + 1), 0, BINS - 1), BINS).astype(np.int16)
    bins[values == pile[:, None]] = BINS
    return bins


def _counts(mean: Array, scale: Array, pile: Array, values: Array, errors: Array | None) -> Any:
    return np.array([np.bincount(own, minlength=BINS)[:BINS] for own in _bins(mean, scale, pile, values, errors)])


def central_gaussian(bins: Any, counts: Any) -> Array:
    """Efron's null: the most likely Gaussian for the values in a central window.

    Returns its mean, scale and share, the mean's variance, and the inverse of the scale's degrees of freedom.
    """
    rules = settings.discoveries
    reaches, shares, variances, informations = _windows()
    running = counts.cumsum(axis=1, dtype=float)
    rows = np.arange(len(bins))[:, None]
    n = np.maximum(running[:, -1], 1)
    places = EDGES[0] + (bins - 0.5) / EDGES_PER_UNIT
    levels = n[:, None] * (0.25, 0.5, 0.75)
    at = rows, np.column_stack([(running >= level[:, None]).argmax(axis=1) for level in levels.T])
    low, mean, high = (places[at] + (0.5 - (running[at] - levels) / np.maximum(counts[at], 1)) / EDGES_PER_UNIT).T
    scale = np.maximum((high - low) / (2 * scipy.special.ndtri(0.75)), 1 / EDGES_PER_UNIT)
    half = window_reach(n)
    counts = counts * ((bins > 0) & (bins < BINS - 1))  # the outermost hold all that is further
    for _ in range(rules.window_steps):
        reach = half * scale
        offsets = places - mean[:, None]
        inside = np.clip((reach[:, None] - np.abs(offsets)) * EDGES_PER_UNIT + 0.5, 0, 1) * counts
        count = inside.sum(axis=1)
        offset = np.einsum("ij,ij->i", inside, offsets) / np.maximum(count, 1)
        variance = np.einsum("ij,ij,ij->i", inside, offsets, offsets) / np.maximum(count, 1) - offset**2
        # The window's reach in the null's deviations, from its variance relative to that reach.
        own = np.maximum(np.interp(-variance / reach**2, -variances / reaches**2, reaches), half / rules.most_widening)
        scale = reach / own
        mean = mean + offset / np.interp(own, reaches, variances)
    fraction = np.clip(count / n / np.interp(own, reaches, shares), 0.5, 1)
    mean_variance = 1 / np.maximum(count * np.interp(own, reaches, variances), 1)
    noise = 2 / np.maximum(count * np.interp(own, reaches, informations), 2)
    return np.array([mean, scale, fraction, mean_variance, noise])


@cache
def _windows() -> tuple[Array, Array, Array, Array]:
    """For a standard Gaussian within each reach: its share, its variance, and the variance of its square."""
    reach = np.geomspace(0.5, 50, 400)
    share = 2 * scipy.special.ndtr(reach) - 1
    edge = 2 * reach * np.exp(-(reach**2) / 2) / math.sqrt(2 * math.pi) / share
    return reach, share, 1 - edge, 3 - edge * (reach**2 + 3) - (1 - edge) ** 2
