"""Kernels, their bases, and ridge regression with held-out predictions."""
