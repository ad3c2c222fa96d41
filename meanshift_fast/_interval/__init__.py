"""Intervals that hold for any shifts, by inverting a test of fit."""
