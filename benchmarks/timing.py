"""Stopwatches shared by the benchmarks."""

import time


def timed(work, clock=time.perf_counter):
    """The result of `work()` and the seconds it took."""
    start = clock()
    result = work()
    return result, clock() - start


def best_seconds(work, repeats):
    return min(timed(work)[1] for _ in range(repeats))
