"""Compiled arithmetic, which decides nothing: tiles, sums, products, histograms and small linear algebra."""

from importlib.util import find_spec
from pkgutil import extend_path

# From the root of a checkout the sources hide the installed package, which alone has the compiled modules.
__path__ = extend_path(__path__, __name__)

if find_spec(f"{__name__}.simd") is None:
    raise ImportError(
        "meanshift_fast's compiled kernels are not installed in this environment. "
        "Run `python -m pip install .` in the checkout."
    )
