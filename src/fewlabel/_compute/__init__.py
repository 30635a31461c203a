"""The tile loop, the memory budget, threads and neighbour search."""
