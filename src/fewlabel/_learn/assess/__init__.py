"""What held-out predictions say: error, calibration, sets and intervals."""
