"""Fitting under a risk other than the mean."""
