"""The fit to one feature in plain float64 NumPy, with a function for each section of docs/method.md.

It shares only the settings with the package. It leaves out the further passes that mend a misplaced grid, and the
guards against overflow.
"""

from .answer import fit

__all__ = ["fit"]
