"""Stopwatches shared by the benchmarks."""

import time


def timed(work, clock=time.perf_counter):
    """The result of `work()` and the seconds it took."""
    start = clock()
    result = work()
    return result, clock() - start


def best_seconds(work, repeats, clock=time.perf_counter):
    return min(timed(work, clock)[1] for _ in range(repeats))
