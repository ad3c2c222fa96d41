"""Packages that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f'this needs {module}; install it with: pip install "meanshift_fast[{extra}]"') from error
