"""Refinement by likelihood, in the few directions where shifts show."""
