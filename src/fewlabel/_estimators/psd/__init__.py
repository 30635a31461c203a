"""Estimators of non-negative functions, quantiles and densities."""
