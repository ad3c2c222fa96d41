"""Slices and groups under weights and clusters. Each is resampled in the order of its values, which keeps its weighted
quantiles, so the majority's vote and the fence go by the weights."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from .._data.algebra import TINY
from .._data.groups import Groups
from .._data.kinds import is_dask
from .._data.partition import Partition
from .._data.progress import Progress
from .._data.slices import Index, Slices, blocks
from .._data.survey import Survey, drawn_evenly, expected_draws
from .._data.threads import map_in_order
from .._model.feature import Edges, Stated
from .._model.influence import STEPS, Spread, as_fitted, for_few_values, huber_terms
from .._model.tails import admit_undrawn
from .._native.arrays import Array, Indices
from .answers import Answers
from .feature import fitter
from .slices import BLOCK_VALUES, STORED_VALUES

# The influence through the median distance adds less than this factor, even for exponential noise.
MOST_FULLER = 1.25


@dataclass(frozen=True)
class Entries:
    """The values that count, in the order of their fits."""

    fits: Indices
    values: Array
    errors: Array | None
    survey: Survey

    @classmethod
    def of(cls, values: Array, errors: Array | None, survey: Survey, codes: Indices, groups: int) -> "Entries":
        """From a slice to a row. Each slice has a fit for each group."""
        places = np.broadcast_to(np.arange(values.shape[1]), values.shape)
        if survey.is_weighted:
            places = np.argsort(values, axis=1, kind="stable")
        if groups > 1:
            places = np.take_along_axis(places, np.argsort(codes[places], axis=1, kind="stable"), axis=1)
        counts = ~np.isnan(values if errors is None else values + errors)
        slices, ranks = np.take_along_axis(counts, places, axis=1).nonzero()
        places = places[slices, ranks]
        own_errors = None if errors is None else errors[slices, places]
        return cls(slices * groups + codes[places], values[slices, places], own_errors, survey[places])


def fit_surveyed(
    slices: Slices,
    survey: Survey,
    groups: Groups | None,
    reference: int | None,
    scales: Array,
    stated: Stated,
    workers: int,
    progress: Progress,
) -> Answers:
    """The answers also have ``dof``; and with a reference, each group's ``covariance`` with that group."""
    answers = Answers(scales.shape)
    codes = np.zeros(slices.length, np.intp) if groups is None else groups.codes
    count = 1 if groups is None else len(groups.keys[0])
    is_used = (survey.weights > 0) & (codes >= 0)
    slices = replace(slices, excused=~is_used.reshape([slices.values.shape[axis] for axis in slices.axes]))

    def fit(kept: Index) -> tuple[Index, Answers]:
        index = kept if groups is None else slices.whole_index(kept, (slice(0, count),))
        own = scales[index] if groups is None else np.moveaxis(scales[index], slices.axes[0], -1)
        entries = Entries.of(*slices.block(kept), survey, codes, count)
        records, further = _fit_entries(entries, np.ravel(own), stated, count, reference)

        def shaped(values: Any) -> Any:
            values = values.reshape(np.shape(own))
            return values if groups is None else np.moveaxis(values, -1, slices.axes[0])

        found = Answers.of(shaped(records), np.asarray(scales[index]))
        found.fields |= {name: shaped(values) for name, values in further.items()}
        return index, found

    most = BLOCK_VALUES if isinstance(slices.values, np.ndarray) else STORED_VALUES // 16
    pieces = list(blocks(slices.shape, max(most // max(slices.length, 1), 1)))
    progress.start_pass(scales.size, " fits")
    for index, part in map_in_order(fit, pieces, 1 if is_dask(slices.values) else workers):
        answers.put(index, part)
        progress.advance(math.prod(part.shape))
    return answers


def _fit_entries(
    entries: Entries, scales: Array, stated: Stated, groups: int, reference: int | None
) -> tuple[Any, dict[str, Array]]:
    fits = entries.fits
    weights = entries.survey.weights
    count = len(scales)
    draws = drawn_evenly(expected_draws(weights, fits), fits)
    answers = _fit_resamples(entries, draws, scales, stated)
    admit_undrawn(answers, np.bincount(fits, draws == 0, count) > 0)
    answers["n"] = np.bincount(fits, minlength=count)

    def sums(values: Array) -> Array:
        return np.asarray(np.bincount(fits, values, count), float)

    # In units of the scale, which keeps squares in range.
    unit = np.where(answers["scale"] > 0, answers["scale"], 1)
    offsets, chances, relative, error = _judged(entries, answers, unit)
    chances = as_fitted(chances, draws, answers["contamination"][fits])
    knee = (answers["knee"] / unit)[fits]
    pulls, slopes, _ = huber_terms(offsets, chances, relative, knee)
    resampled = pulls / np.maximum(sums(draws * slopes), TINY)[fits]
    move = np.zeros(count)
    for _ in range(STEPS):
        pulls, _, own = huber_terms(offsets - move[fits] / relative, chances, relative, knee)
        move += sums(weights * pulls) / np.maximum(sums(weights * own), TINY)
    pulls, slopes, _ = huber_terms(offsets - move[fits] / relative, chances, relative, knee)
    masses = np.maximum(sums(weights * slopes), TINY)[fits]
    influences = weights * pulls / masses
    leverages = weights * slopes / masses
    # The same equation on the resample shows how far it is from the fit's own.
    move -= sums(draws * resampled)

    units = np.arange(len(fits)) if entries.survey.clusters is None else entries.survey.clusters
    shape = units.max(initial=0) + 1, count
    influences, leverages = (scipy.sparse.csr_array((each, (units, fits)), shape) for each in (influences, leverages))
    spread = Spread.of(influences, leverages)
    unit = unit * error
    own = answers["stderr"] / unit
    known = own / np.maximum(answers["widening"], 1)
    # The fit's own error also has the median distance's influence. As a factor, that cancels between pairs.
    plain = np.sqrt(sums(draws * resampled**2) * (1 + 1 / np.maximum(answers["kept"] - 1, 1)))
    fuller = known / for_few_values(answers["kept"]) / np.where(plain > 0, plain, np.inf)
    widening = spread.widening(answers["contamination"]) * np.clip(fuller, 1, MOST_FULLER)
    variance = spread.products * widening**2 + own**2 - known**2
    if entries.survey.is_weighted:
        answers["mean"] += move * unit
    answers["stderr"] = np.sqrt(variance) * unit
    further = {"dof": spread.dof}
    if reference is not None:
        others = np.arange(count) // groups * groups + reference
        widened = widening * unit
        further["covariance"] = (influences * influences[:, others]).sum(axis=0) * widened * widened[others]
    return answers, further


def _fit_resamples(entries: Entries, draws: Indices, scales: Array, stated: Stated) -> Any:
    stops = np.bincount(entries.fits, draws, len(scales)).cumsum().astype(np.intp)
    errors = None if entries.errors is None else entries.errors.repeat(draws)[None]
    partition = Partition(np.append(0, stops)[:-1], stops)
    return fitter().fit_ranges(entries.values.repeat(draws)[None], errors, partition, scales[None], vars(stated))[0]


def _judged(entries: Entries, answers: Any, unit: Array) -> tuple[Array, Array, Any, float]:
    """Each value's offset over its error in the unit, its chance, and its error over a typical one; and that one."""
    fits = entries.fits
    error = 1.0 if entries.errors is None or not len(fits) else float(np.median(entries.errors))
    relative = 1.0 if entries.errors is None else entries.errors / error
    with np.errstate(over="ignore"):
        offsets = (entries.values - answers["mean"][fits]) / (relative * error)
        chances = Edges(*(answers[name][fits] for name in Edges.__annotations__)).chance(offsets)
        chances *= entries.values != answers["padding"][fits]
        return offsets / unit[fits], chances, relative, error
