"""Going through a table of any size, here or on a cluster, and writing the result."""
