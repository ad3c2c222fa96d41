"""The fit of every slice, group or window: short ones by the block in one compiled call, and long ones in passes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

from .._data.kinds import is_dask
from .._data.partition import Partition
from .._data.progress import Progress
from .._data.slices import Index, Slices, blocks
from .._data.threads import map_in_order
from .._model.feature import Stated
from .._native.arrays import Array
from .answers import Answers
from .feature import fitter
from .fit import ANSWER
from .sources import InMemory, InPasses, Source

# Values in a block: they fit the L2 cache as float64, and Ctrl-C waits for at most about a second of the hardest fits.
BLOCK_VALUES = 2**16
# A longer slice is not copied whole, and has the threads to itself.
LONGEST_IN_ONE_CALL = 2**20
# Slices in a block, if its values allow: in a stack of frames that is a cache line of each frame.
LEAST_SLICES = 8
# Values that are read from a file at a time. A file may be chunked by frame, and then each read decodes all of it.
STORED_VALUES = 2**26
# Windows and their new values in one call. Their answers fit the L2 cache.
WINDOW_RUN = 2**13


Method = Callable[[Source, Array, Stated], Answers]


def locations(source: Source, scales: Array, stated: Stated) -> Answers:
    return Answers.of(source.fit(scales.ravel(), stated).reshape(scales.shape), scales)


def fit_slices(
    slices: Slices, scales: Array, stated: Stated, workers: int, progress: Progress, method: Method = locations
) -> Answers:
    """``scales`` has the shape of the results, and is zero where a scale is unknown."""
    answers = Answers(slices.shape)
    if slices.length > LONGEST_IN_ONE_CALL and all(slices.shape):
        for place in np.ndindex(slices.shape):
            index = tuple(slice(i, i + 1) for i in place)
            source = InPasses(slices.rows(place, workers, progress), slices.length)
            answers.put(index, method(source, np.asarray(scales[index]), stated))
        return answers

    progress.start_pass(math.prod(slices.shape), " slices")
    length = max(slices.length, 1)
    values = slices.values
    if is_dask(values):  # each slice must lie in one chunk
        if any(values.numblocks[axis] > 1 for axis in slices.axes):
            values = values.rechunk({axis: -1 if axis in slices.axes else "auto" for axis in range(values.ndim)})
        edges = ([0, *accumulate(values.chunks[axis])] for axis in slices.kept_axes)
        pieces = list(product(*([slice(*ends) for ends in pairwise(along)] for along in edges)))
        slices = replace(slices, values=values)
        tasks = [
            _remotely(_fit_piece, slices.piece(slices.whole_index(index)), scales[index], stated, method)
            for index in pieces
        ]
        _gather(answers, zip(pieces, _computed(tasks), strict=True), progress)
    elif isinstance(values, np.ndarray):
        most = max(BLOCK_VALUES // length, min(LEAST_SLICES, LONGEST_IN_ONE_CALL // length))
        pieces = list(blocks(slices.shape, most))
        fits = map_in_order(
            lambda index: method(InMemory(*slices.block(index)), np.asarray(scales[index]), stated), pieces, workers
        )
        _gather(answers, zip(pieces, fits, strict=True), progress)
    else:
        for index in blocks(slices.shape, max(STORED_VALUES // length, 1)):
            part = fit_slices(
                slices.piece(slices.whole_index(index)), scales[index], stated, workers, Progress(), method
            )
            _gather(answers, [(index, part)], progress)
    return answers


def fit_partition(
    slices: Slices, partition: Partition, scales: Array, stated: Stated, workers: int, progress: Progress
) -> Answers:
    """The results have the shape of the values, with the partition's ranges along the one axis of the slices."""
    answers = Answers(scales.shape)
    lazy = is_dask(slices.values)
    across = math.prod(slices.shape)
    if partition.order is not None and not lazy:  # groups are scattered, so a file is read whole
        slices = slices.piece(tuple(slice(0, size) for size in slices.values.shape))
    most = max(slices.values.size // slices.values.npartitions, STORED_VALUES // 64) if lazy else BLOCK_VALUES
    if not scales.size:
        return Answers.of(np.empty(scales.shape, ANSWER), scales)
    pieces = []
    # A run of windows starts with a fit of its own, so it is as long whatever holds the values.
    for run in partition.runs(WINDOW_RUN if partition.slides else max(most // max(across, 1), BLOCK_VALUES // 16)):
        size = int(partition.stops[run.stop - 1] - partition.starts[run].min()) + run.stop - run.start
        pieces += [(slices.whole_index(kept, (run,)), kept, run) for kept in blocks(slices.shape, max(most // size, 1))]

    def fit(piece: tuple[Index, Index, slice]) -> Any:
        index, kept, _ = piece
        part, entries = partition.part(piece[2])
        arguments = slices.piece(slices.whole_index(kept, (entries,))), scales[index], stated, part
        return _remotely(_fit_ranges, *arguments) if lazy else _fit_ranges(*arguments)

    progress.start_pass(scales.size, " fits")
    fits = _computed(list(map(fit, pieces))) if lazy else map_in_order(fit, pieces, workers)
    _gather(answers, zip((piece[0] for piece in pieces), fits, strict=True), progress)
    return answers


def fit_windows(
    slices: Slices, partition: Partition, scales: Array, stated: Stated, workers: int, progress: Progress
) -> Answers:
    """The results are in the order of the values, even if the windows are in that of their groups."""
    if partition.order is None:
        return fit_partition(slices, partition, scales, stated, workers, progress)
    axis = slices.axes[0]
    answers = fit_partition(slices, partition, scales.take(partition.order, axis), stated, workers, progress)
    return answers.moved_to(partition.order, axis)


def _gather(answers: Answers, parts: Iterable[tuple[Index, Answers]], progress: Progress) -> None:
    for index, part in parts:
        answers.put(index, part)
        progress.advance(part.fields["n"].size)


def _fit_piece(slices: Slices, scales: Array, stated: Stated, method: Method) -> Answers:
    return fit_slices(slices, scales, stated, 1, Progress(), method)


def _fit_ranges(slices: Slices, scales: Array, stated: Stated, partition: Partition) -> Answers:
    own = np.moveaxis(scales, slices.axes[0], -1)
    block = slices.block(tuple(slice(0, size) for size in slices.shape))
    found = fitter().fit_ranges(*block, partition, own.reshape(-1, len(partition)), vars(stated))
    return Answers.of(np.moveaxis(found.reshape(own.shape), -1, slices.axes[0]), scales)


def _remotely(fit: Callable[..., Answers], lazy: Slices, scales: Array, *arguments: Any) -> Any:
    """The fit of a piece of a Dask array, where that lives. Only the answers travel."""
    import dask

    task = partial(_loaded, fit, replace(lazy, values=None, errors=None), np.array(scales), arguments)
    return dask.delayed(task)(lazy.values, lazy.errors)


def _loaded(
    fit: Callable[..., Answers], bare: Slices, scales: Array, arguments: Any, values: Any, errors: Any
) -> Answers:
    return fit(replace(bare, values=values, errors=errors), scales, *arguments)


def _computed(tasks: list[Any]) -> Any:
    import dask

    return dask.compute(*tasks)
