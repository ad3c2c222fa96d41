"""Estimating the covariance together with the mean."""
