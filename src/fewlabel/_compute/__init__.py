"""The tile loop, the memory budget, threads, devices and neighbour search."""
