"""Several tags a row: one blend for all of them, and a probability for each."""
