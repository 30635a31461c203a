"""Held-out predictions, their blend, calibration and assessment."""
