"""The answers of many fits of one feature, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data.slices import Index
from .._model.feature import Edges
from .._native.arrays import Array, Indices
from .feature import Answer
from .reading import Seen

FIGURES = ("mean", "scale", "stderr", "contamination", "padding", "n", "gaussian", "seen")
KEPT = (*FIGURES, "knots", "aside", "nearest", "kept", "tail_dof", *Edges.__annotations__)
FLAG_TYPES = {"gaussian": np.uint8, "seen": np.uint16}


@dataclass
class Answers:
    """Arrays over the slices. Reaches and slopes are in units of the scale, so that they stay within float32."""

    shape: tuple[int, ...]
    fields: dict[str, Any] = field(default_factory=dict)
    # For each thing that was seen, the first slice that saw it, with its whole answer and given scale.
    examples: dict[Seen, tuple[tuple[int, ...], Answer, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, answers: Any, scales: Array, names: Iterable[str] = KEPT) -> "Answers":
        """From the kernels' records. The fields may be views of those."""
        unit = np.where(answers["scale"] > 0, answers["scale"], 1)
        fields = {name: answers[name] for name in names}
        with np.errstate(over="ignore"):
            for name in fields.keys() & Edges.__annotations__:
                fields[name] = (fields[name] / unit if name.startswith("reach") else fields[name] * unit).astype(
                    np.float32
                )
        fields |= {name: fields[name].astype(dtype) for name, dtype in FLAG_TYPES.items() if name in fields}
        seen = int(np.bitwise_or.reduce(fields["seen"], axis=None))
        examples = {}
        for bit in (bit for bit in Seen if seen & bit):
            place = np.unravel_index(np.argmax(fields["seen"] & int(bit)), answers.shape)
            examples[bit] = (tuple(map(int, place)), answers[place].copy(), float(scales[place]))
        return cls(answers.shape, fields, examples)

    def moved_to(self, places: Indices, axis: int) -> "Answers":
        """With each fit at its place along the axis."""
        sources = places.argsort()
        examples = {
            bit: ((*place[:axis], int(places[place[axis]]), *place[axis + 1 :]), answer, given)
            for bit, (place, answer, given) in self.examples.items()
        }
        return Answers(self.shape, {name: each.take(sources, axis) for name, each in self.fields.items()}, examples)

    def forget(self, bit: Seen) -> None:
        self.fields["seen"] &= ~np.uint16(bit)
        self.examples.pop(bit, None)
        for _, answer, _ in self.examples.values():
            answer["seen"] &= ~int(bit)

    def put(self, index: Index, part: "Answers") -> None:
        for name, values in part.fields.items():
            if name not in self.fields:
                self.fields[name] = np.empty(self.shape + values.shape[len(self.shape) :], values.dtype)
            self.fields[name][index] = values
        for bit, (place, *example) in part.examples.items():
            place = tuple(i + along.start for i, along in zip(place, index, strict=True))
            if bit not in self.examples or place < self.examples[bit][0]:
                self.examples[bit] = (place, *example)  # type: ignore[assignment]
