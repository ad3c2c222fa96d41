"""Which library a value belongs to."""

import sys


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing the module: if nobody has, the value is not one of its types."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "Series", "DataFrame")


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray")


def is_dask(value: object) -> bool:
    return is_a(value, "dask.array", "Array")
