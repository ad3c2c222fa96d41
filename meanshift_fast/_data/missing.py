"""Values and errors that are missing, infinite or not positive: refused, or marked to be left out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.arrays import Array
from .containers import as_floats

# Values that are to count as far are moved here, where differences are still finite.
FAR_AWAY = 1e300


@dataclass(frozen=True)
class Policy:
    omit: bool
    infinite_is_far: bool = False


def checked(values: Any, errors: Any, policy: Policy, origin: tuple[Any, ...]) -> tuple[Array, Array | None]:
    """Copies as float64, with NaN for all that is left out. ``origin`` is their place in the whole array."""
    masked = np.ma.getmask(values)
    values = np.array(np.ma.getdata(values), float)
    if policy.infinite_is_far:
        np.clip(values, -FAR_AWAY, FAR_AWAY, out=values)
    absent = _refuse(~np.isfinite(values), masked, values, policy, origin, "the data have a missing or infinite value")
    if np.any(absent):
        values[absent] = np.nan
    return values, None if errors is None else checked_errors(errors, policy, origin, absent)


def checked_errors(errors: Any, policy: Policy, origin: tuple[Any, ...], absent: Any = np.ma.nomask) -> Array:
    errors = as_floats(errors).copy()
    bad = ~((errors > 0) & (errors < math.inf))
    errors[_refuse(bad, absent, errors, policy, origin, "errors must be positive and finite, but one is not")] = np.nan
    return np.asarray(errors)


def _refuse(bad: Any, excused: Any, values: Array, policy: Policy, origin: tuple[Any, ...], what: str) -> Any:
    if not policy.omit and bad.any() and (unexcused := bad & ~excused).any():
        place = np.unravel_index(unexcused.argmax(), bad.shape)
        at = [int(first[i] if np.ndim(first) else first + i) for i, first in zip(place, origin, strict=True)]
        where = f"row {at[0]}, column {at[1]}" if len(at) == 2 else f"position {at[0] if len(at) == 1 else tuple(at)}"
        raise ValueError(f'{what} ({values[place]}) at {where}; remove it, or pass nan_policy="omit"')
    return bad if excused is np.ma.nomask else bad | excused
