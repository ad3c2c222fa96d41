"""The fit to one feature, and what is read from it. Start at ``fit.pyx``."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
