"""Algorithm 1 of the paper, as published and with calibrated thresholds."""

from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
