"""The fitted model, and the way that rows take through it."""
