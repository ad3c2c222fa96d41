"""The answers of many fits of one feature, as arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data.slices import Index
from .._native.arrays import Array
from .feature import Answer
from .reading import Seen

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

    def forget(self, bit: Seen) -> None:
        self.fields["seen"] &= np.uint8(0xFF ^ bit)
        self.examples.pop(bit, None)
        for _, answer, _ in self.examples.values():
            answer["seen"] &= ~int(bit)

    def put(self, index: Index, part: "Answers") -> None:
        for name, values in part.fields.items():
            self.fields[name][index] = values
        for bit, (place, *example) in part.examples.items():
            place = tuple(i + along.start for i, along in zip(place, index, strict=True))
            if bit not in self.examples or place < self.examples[bit][0]:
                self.examples[bit] = (place, *example)  # type: ignore[assignment]
