"""The fit of every slice of an array: short ones by the block in one compiled call, and long ones a pass at a time."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._data.containers import is_dask
from .._data.progress import Progress
from .._data.slices import Index, Slices, blocks
from .._data.threads import map_in_order
from .._model.feature import Stated
from .._native.arrays import Array
from .feature import Answer, fitter, in_passes
from .fit import ANSWER, Seen

# Values in a block: they fit the L2 cache as float64, and Ctrl-C waits for at most about a second of the hardest fits.
BLOCK_VALUES = 2**16
# A longer slice is not copied whole, and has the threads to itself.
LONGEST_IN_ONE_CALL = 2**20
# Slices in a block, if its values allow: in a stack of frames that is a cache line of each frame.
LEAST_SLICES = 8

# What is kept of each answer. The edges of the inliers need no more than single precision.
KEPT = {"mean": float, "scale": float, "stderr": float, "contamination": float, "padding": float, "n": np.int64}
KEPT |= dict.fromkeys(("reach_below", "reach_above", "slope_below", "slope_above"), np.float32)
KEPT |= dict.fromkeys(("gaussian", "seen"), np.uint8)


@dataclass
class Answers:
    """Arrays over the slices. Reaches and slopes are in units of the scale, so that they stay within float32."""

    fields: dict[str, Any]
    # For each thing that was seen, the first slice that saw it, with its whole answer and given scale.
    examples: dict[Seen, tuple[tuple[int, ...], Answer, float]] = field(default_factory=dict)

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Answers":
        return cls({name: np.empty(shape, dtype) for name, dtype in KEPT.items()})

    @classmethod
    def of(cls, answers: Any, scales: Array) -> "Answers":
        unit = np.where(answers["scale"] > 0, answers["scale"], 1)
        fields = {name: answers[name] for name in KEPT}
        for side in ("below", "above"):
            fields[f"reach_{side}"] = fields[f"reach_{side}"] / unit
            fields[f"slope_{side}"] = fields[f"slope_{side}"] * unit
        seen, examples = np.bitwise_or.reduce(answers["seen"], axis=None), {}
        for bit in (bit for bit in Seen if seen & bit):
            place = np.unravel_index(np.argmax(answers["seen"] & bit), answers.shape)
            examples[bit] = (tuple(map(int, place)), answers[place].copy(), float(scales[place]))
        with np.errstate(over="ignore"):
            return cls({name: np.asarray(values, KEPT[name]) for name, values in fields.items()}, examples)

    def put(self, index: Index, part: "Answers") -> None:
        for name, values in part.fields.items():
            self.fields[name][index] = values
        for bit, (place, *example) in part.examples.items():
            place = tuple(i + along.start for i, along in zip(place, index, strict=True))
            if bit not in self.examples or place < self.examples[bit][0]:
                self.examples[bit] = (place, *example)  # type: ignore[assignment]


def fit_slices(slices: Slices, scales: Array, stated: Stated, workers: int, progress: Progress) -> Answers:
    """``scales`` has the shape of the results, and is zero where a scale is unknown."""
    answers = Answers.empty(slices.shape)
    if slices.length > LONGEST_IN_ONE_CALL:
        for place in np.ndindex(slices.shape):
            index = tuple(slice(i, i + 1) for i in place)
            answers.put(index, _fit_long(slices, place, np.asarray(scales[index]), stated, workers, progress))
        return answers

    progress.start_pass(math.prod(slices.shape), " slices")
    fit = _fit_chunks if is_dask(slices.values) else _fit_blocks
    for index, part in fit(slices, scales, stated, workers):
        answers.put(index, part)
        progress.advance(part.fields["n"].size)
    return answers


def _fit_blocks(slices: Slices, scales: Array, stated: Stated, workers: int) -> Any:
    def fit(index: Index) -> tuple[Index, Answers]:
        own = np.asarray(scales[index])
        return index, Answers.of(
            fitter().fit_slices(*slices.block(index), own.ravel(), vars(stated)).reshape(own.shape),
            own,
        )

    length = max(slices.length, 1)
    most = max(BLOCK_VALUES // length, min(LEAST_SLICES, LONGEST_IN_ONE_CALL // length))
    return map_in_order(fit, list(blocks(slices.shape, most)), workers)


def _fit_chunks(slices: Slices, scales: Array, stated: Stated, workers: int) -> Any:
    """Each slice must lie in one chunk. Only the answers travel."""
    import dask

    from .._data.dask_rows import chunks_of

    values = slices.values
    if any(values.numblocks[axis] > 1 for axis in slices.axes):
        values = values.rechunk({axis: -1 if axis in slices.axes else "auto" for axis in range(values.ndim)})
    sizes = [dict(zip(np.cumsum((0, *along[:-1])).tolist(), along, strict=True)) for along in values.chunks]
    indices, tasks = [], []
    for origin, chunk, errors in chunks_of(values, slices.errors):
        index = tuple(slice(origin[axis], origin[axis] + sizes[axis][origin[axis]]) for axis in slices.kept_axes)
        bare = replace(slices, values=None, errors=None, origin=origin)
        indices.append(index)
        tasks.append(dask.delayed(_fit_chunk)(chunk, errors, bare, np.array(scales[index]), stated))
    return zip(indices, dask.compute(*tasks), strict=True)


def _fit_chunk(values: Any, errors: Any, bare: Slices, scales: Array, stated: Stated) -> Answers:
    return fit_slices(replace(bare, values=values, errors=errors), scales, stated, 1, Progress())


def _fit_long(
    slices: Slices, place: tuple[int, ...], scale: Array, stated: Stated, workers: int, progress: Progress
) -> Answers:
    rows, answer = slices.rows(place, workers, progress), np.zeros(scale.shape, ANSWER)
    for name in ("mean", "scale", "stderr", "contamination"):
        answer[name] = np.nan
    if rows.n:
        found = in_passes(rows, replace(stated, scale=scale.item()))[0]
        for name in ANSWER.names:
            answer[name] = found[name]
    return Answers.of(answer, scale)
