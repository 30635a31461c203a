"""Trying candidates on held-out labels, and blending them."""
