"""Stopwatches shared by the benchmarks."""

import time


def timed(work):
    """The result of `work()` and the seconds it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def best_seconds(work, repeats):
    return min(timed(work)[1] for _ in range(repeats))
