"""The pictures that `compare`, `density` and `embed` draw."""
