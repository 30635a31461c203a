"""Each kind of column as numbers."""
