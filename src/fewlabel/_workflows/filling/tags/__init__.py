"""`fill` and `predict` for a column of tags."""
