"""The scikit-learn classes: validate, compose, expose."""
