"""Results as tables and as short text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from .._data import validate
from .._data.containers import held
from .._native.arrays import Array
from .optional import require


def bare(values: Any) -> Any:
    """Without labels or unit."""
    is_text = isinstance(values, str) or getattr(getattr(values, "dtype", None), "kind", "") in ("O", "U")
    return np.asarray(values if is_text else held(values, "values").values)


def frame_of(columns: dict[str, Any], names: Sequence[Any]) -> Any:
    """A row for each entry of the columns, which have these names along their axes."""
    pandas = require("pandas", "pandas")
    shape = bare(next(iter(columns.values()))).shape
    axes = [pandas.RangeIndex(size) if own is None else own for size, own in zip(shape, names, strict=False)]
    table = {name: bare(values).ravel() for name, values in columns.items()}
    return pandas.DataFrame(table, pandas.MultiIndex.from_product(axes) if len(axes) > 1 else axes[0] if axes else None)


def student_reaches(stderr: Array, dof: Array, confidence_level: Any) -> Array:
    """Half of each interval's width."""
    level = validate.number("confidence_level", confidence_level, 0, 1)
    return np.asarray(stderr * scipy.special.stdtrit(dof, (1 + level) / 2))


def student_pvalues(estimates: Array, stderr: Array, dof: Array) -> Array:
    """Two-sided."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(2 * scipy.special.stdtr(dof, -np.abs(estimates / stderr)))


def brief(values: Any) -> str:
    """On one line."""
    flat = bare(values).ravel().tolist()
    words = [f"{each:.4g}" if isinstance(each, float) else repr(each) for each in flat[:2] + flat[2:][-2:]]
    words[2:2] = ["..."] * (len(flat) > 4)
    return f"[{', '.join(words)}]" if np.ndim(values) else words[0]
