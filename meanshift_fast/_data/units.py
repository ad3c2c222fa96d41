"""Units of astropy and pint. Each converts by its own rules, so magnitudes and temperatures come out right."""

from typing import Any

import numpy as np

from .kinds import is_a, is_dask

# The unit of NumPy's and pandas' durations, which are fitted as seconds.
SECONDS = "seconds"
NANOSECONDS = 1e9


def known(unit: Any) -> Any:
    """A FITS unit that astropy cannot parse allows no arithmetic, so the numbers stand by themselves."""
    return None if is_a(unit, "astropy.units", "UnrecognizedUnit") else unit


def is_seconds(unit: Any) -> bool:
    return isinstance(unit, str)


def with_unit(values: Any, unit: Any) -> Any:
    if unit is None:
        return values
    if is_seconds(unit):
        with np.errstate(invalid="ignore"):
            return np.rint(np.multiply(values, NANOSECONDS)).astype("m8[ns]")
    return (1 * unit).__class__(values, unit) if is_a(unit, "pint", "Unit") else values << unit


def of_difference(unit: Any, power: int = 1) -> Any:
    """The unit of a spread among values in this one: plain magnitudes for AB magnitudes."""
    if is_seconds(unit):
        return unit if power == 1 else None
    if is_a(unit, "pint", "Unit"):
        if with_unit(0.0, unit)._is_logarithmic:  # a spread in decibels is a plain number of them
            return None
        return (with_unit(1.0, unit) - with_unit(0.0, unit)).units ** power
    return None if unit is None else getattr(unit, "function_unit", unit) ** power


def converted(values: Any, unit: Any, target: Any, argument: str) -> Any:
    """Numbers in a unit, as numbers in the target. Numbers without one are taken to be in it already."""
    if unit is None or (target is not None and unit == target):
        return values
    if is_seconds(unit) or is_seconds(target):
        raise ValueError(f"{argument} is in {unit}, where {target or 'no unit'} is expected")
    if is_dask(values):
        return values.map_blocks(converted, unit, target, argument, dtype=float)
    if np.ma.isMaskedArray(values):
        return np.ma.array(converted(values.data, unit, target, argument), mask=values.mask)
    try:
        quantity = with_unit(np.asarray(values, float), unit).to("" if target is None else target)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} is in {unit}, where {target or 'no unit'} is expected") from error
    return np.asarray(quantity.magnitude if is_a(unit, "pint", "Unit") else quantity.value)


def per(unit: Any, other: Any) -> Any:
    """Their ratio, where either may be none. A slope on a duration is per second."""
    if is_seconds(other):
        return None if is_seconds(unit) else unit
    if is_seconds(unit) and other is not None:
        return None
    return unit if other is None else other**-1 if unit is None else unit / other
