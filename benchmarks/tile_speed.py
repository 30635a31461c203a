"""CPU time of the Gaussian kernel product on one thread, beside scikit-learn and its own bare GEMMs."""

import time
from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from timing import best_seconds

from fewlabel._compute.machine import Machine, slices
from fewlabel._compute.tiles import kernel_product

ROWS, CENTRES, COLUMNS, OUTPUTS, WIDTH = 20_000, 2_000, 32, 16, 6.0


def main() -> None:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(ROWS, COLUMNS)).astype(np.float32)
    centres = rng.normal(size=(CENTRES, COLUMNS)).astype(np.float32)
    coefficients = rng.normal(size=(CENTRES, OUTPUTS)).astype(np.float32)
    machine = Machine()

    def ours():
        return kernel_product("gaussian", [WIDTH], rows, centres, coefficients[None], machine)

    def blocked():
        X, Z, gamma = rows.astype(float), centres.astype(float), 0.5 / WIDTH**2
        return np.vstack(
            [rbf_kernel(X[block], Z, gamma=gamma) @ coefficients for block in slices(ROWS, 2000)]
        )

    def bare_gemms(tile_rows):
        transposed = np.ascontiguousarray(centres.T)
        machine.for_tiles(lambda tile: rows[tile] @ transposed @ coefficients, ROWS, tile_rows)

    reference = blocked()
    error = np.abs(ours() - reference).max() / np.abs(reference).max()
    tiled, peer = best_seconds(ours, 5, time.process_time), best_seconds(blocked, 2, time.process_time)
    floor = min(
        best_seconds(partial(bare_gemms, size), 3, time.process_time) for size in (64, 128, 256, 1024)
    )
    print(f"tile loop   {tiled:.3f} s, relative error {error:.1e}")
    print(f"rbf_kernel  {peer:.3f} s: the tile loop is {peer / tiled:.1f} times faster")
    print(f"bare GEMMs  {floor:.3f} s: the tile loop takes {tiled / floor:.1f} times as long")


if __name__ == "__main__":
    main()
