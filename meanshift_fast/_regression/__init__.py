"""A line through shifted responses. Start at ``procedure.py``."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
