"""Checks of options."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from .threads import available_cores


def same_errors(errors: Any, fitted_with_errors: bool) -> bool:
    if fitted_with_errors != (errors is not None):
        raise ValueError(
            f"the fit had {'errors, so they' if fitted_with_errors else 'no errors, so none'} must be passed here"
        )
    return fitted_with_errors


def choice(argument: str, value: Any, allowed: Collection[Any]) -> Any:
    if getattr(value, "ndim", 0) or value not in allowed:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def threads(workers: Any) -> int:
    return available_cores() if workers is None else count("workers", workers)


def omits(nan_policy: Any) -> bool:
    return bool(choice("nan_policy", nan_policy, ("raise", "omit")) == "omit")


def is_gaussian(noise: Any) -> bool:
    return bool(choice("noise", noise, ("auto", "gaussian")) == "gaussian")


def is_plain_mean(target: Any) -> bool:
    return bool(choice("target", target, ("huber", "mean")) == "mean")


def side(value: Any) -> int:
    sides = {None: 0, "above": 1, "below": -1}
    return sides[choice("side", value, tuple(sides))]


def count(argument: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{argument} must be a positive integer, not {value!r}")
    return int(value)


def number(argument: str, value: Any, low: float = 0, high: float = np.inf, *, may_equal_low: bool = False) -> float:
    if not isinstance(value, numbers.Real) or not (low < float(value) < high or (may_equal_low and value == low)):
        raise ValueError(f"{argument} must be a number in {'[' if may_equal_low else '('}{low}, {high}), not {value!r}")
    return float(value)


def false_alarm(value: Any) -> float:
    return number("false_alarm", value, 0, 1)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(f"rng must be a seed or a NumPy generator, not {rng!r}") from error
