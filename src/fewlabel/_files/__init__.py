"""Tables on disk, and model files."""
