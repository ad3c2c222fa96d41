"""Arguments that name columns of a frame, or coordinates of an xarray."""

import numbers
from typing import Any

from .groups import Groups
from .kinds import is_a, is_pandas, is_xarray


def by_name(a: Any, **arguments: Any) -> tuple[Any, ...]:
    """The values without the columns that are named, and then each argument."""
    if all(value is None for value in arguments.values()):
        return a, *arguments.values()
    is_arrow = is_a(a, "pyarrow", "Table", "RecordBatch")
    known = list(a.coords if is_xarray(a) else a.column_names if is_arrow else getattr(a, "columns", ()))
    found: list[Any] = []
    taken: list[Any] = []
    for argument, value in arguments.items():
        parts = list(value) if isinstance(value, list | tuple) else [value]
        if _is_name(value, known, argument) or (is_xarray(a) and _is_field(value, known)):
            taken.append(value)
            value = a[value]
        elif argument in ("by", "cluster") and is_pandas(a) and _needs_pandas(parts, a):
            taken += [getattr(part, "key", part) for part in parts if _is_scalar(getattr(part, "key", part))]
            value = Groups.of_pandas(a, value)
        elif isinstance(value, str):
            raise ValueError(f"{argument} names {[value]}, which the data do not have")
        elif _are_names(parts, known, argument, a):
            taken += [part for part in parts if _is_name(part, known, argument)]
            value = [a[part] if _is_name(part, known, argument) else part for part in parts]
        found.append(value)
    others = [name for name in known if name not in taken]
    if is_xarray(a) or len(others) == len(known):
        return a, *found
    return a.select(others) if is_arrow else a[others], *found


def only(a: Any, names: Any) -> Any:
    """These columns, of a frame that also has others, such as weights and keys."""
    has_more = names is not None and is_pandas(a) and a.ndim == 2 and set(names) < set(a.columns)
    return a[[name for name in a.columns if name in names]] if has_more else a


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | numbers.Integral) or (isinstance(value, tuple) and all(map(_is_scalar, value)))


def _is_name(value: Any, known: list[Any], argument: str) -> bool:
    """A number is an error's size, not a column's name."""
    return (isinstance(value, str) if argument == "errors" else _is_scalar(value)) and value in known


def _is_field(value: Any, known: list[Any]) -> bool:
    """Such as xarray's "time.month"."""
    return isinstance(value, str) and value.split(".")[0] in known


def _are_names(parts: list[Any], known: list[Any], argument: str, a: Any) -> bool:
    """As in pandas, a list with a key for each row holds keys, unless they are all the names of columns."""
    scalars = [part for part in parts if _is_scalar(part)]
    if not (known and scalars and argument in ("by", "cluster")):
        return False
    unknown = [part for part in scalars if part not in known]
    if unknown and len(parts) not in a.shape:
        raise ValueError(f"{argument} names {unknown}, which the data do not have")
    return not unknown and (isinstance(scalars[0], str) or len(parts) not in a.shape[:1])


def _needs_pandas(parts: list[Any], a: Any) -> bool:
    """Groupers, functions, mappings and the levels of an index."""
    levels = set(a.index.names) - set(getattr(a, "columns", ()))
    return any(
        is_a(part, "pandas", "Grouper")
        or callable(part)
        or isinstance(part, dict)
        or (_is_scalar(part) and part in levels)
        for part in parts
    )
