"""The spaces, solvers and fitted functions that priors are built from."""
