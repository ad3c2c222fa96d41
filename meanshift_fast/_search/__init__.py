"""Fitting and scoring explanations: along a line, as a Gaussian mixture, and as copies of any shape."""
