"""How much memory CKA takes beyond its inputs, as NumPy's allocations and as the process's peak."""

import resource
import tracemalloc

import numpy as np
from timing import timed

from fewlabel.metrics import cka

ROWS, KERNEL_ROWS, DIMS = 1_000_000, 10_000, 128


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB


def main():
    rng = np.random.default_rng(0)
    A, B = (rng.random((ROWS, DIMS), dtype=np.float32) for _ in range(2))
    B += A
    with_inputs = peak_megabytes()
    print(f"inputs: {(A.nbytes + B.nbytes) / 2**20:,.0f} MB")
    for rows, kernel, debiased in (
        (KERNEL_ROWS, "gaussian", False),
        (ROWS, "linear", False),
        (ROWS, "linear", True),
    ):
        tracemalloc.start()
        value, seconds = timed(lambda r=rows, k=kernel, d=debiased: cka(A[:r], B[:r], k, d))
        allocated = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(
            f"{kernel}{', debiased' * debiased}, {rows:,} × {DIMS}: CKA {value:.4f} in {seconds:.1f} s; "
            f"{allocated:.0f} MB allocated, peak {peak_megabytes() - with_inputs:.0f} MB above the inputs"
        )
    print(f"one {KERNEL_ROWS:,} × {KERNEL_ROWS:,} float64 array would be {8 * KERNEL_ROWS**2 / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
