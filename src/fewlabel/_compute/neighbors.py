"""Exact nearest neighbours, by GEMM."""

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine

_GROUP = 16
_TILE_ROWS = 96
# Coordinates become whole numbers up to these, so that float64 adds their products without rounding.
_NODE_RANGE, _ROW_RANGE = 2**20, 2**24
_FLOAT32_DOUBT = 1e-6


def nearest(rows: Floats, nodes: Floats, k: int, machine: Machine) -> Ints:
    """Per row, the indices of the `k` nearest nodes, nearest first.

    How BLAS rounds a row depends on the rows beside it, and that must not decide between equally
    near nodes. So where float32 leaves the k-th place in doubt, the row is redone without rounding.
    """
    k = min(k, len(nodes))
    origin = nodes.mean(axis=0, dtype=np.float64)
    step = (np.abs(nodes - origin).max(initial=0) or 1.0) / _NODE_RANGE
    grid = np.rint((nodes - origin) / step)
    # A row's own norm does not change its ranking, so the score is ‖z‖² - 2x·z. Padding never wins.
    exact = np.zeros((nodes.shape[1] + 1, (len(nodes) // _GROUP + 1) * _GROUP))
    exact[-1] = 1e30
    exact[:-1, : len(nodes)] = -2 * grid.T
    exact[-1, : len(nodes)] = np.einsum("ij,ij->i", grid, grid)
    quick = exact.astype(np.float32)
    found = np.empty((len(rows), k), np.intp)

    def search(tile: slice) -> None:
        points = np.ones((tile.stop - tile.start, len(exact)))
        points[:, :-1] = np.rint((rows[tile] - origin) / step).clip(-_ROW_RANGE, _ROW_RANGE)
        best, scores = _smallest(points.astype(np.float32) @ quick, k + 1)
        sizes = np.einsum("ij,ij->i", points, points) + exact[-1, best[:, -2]]
        if (close := scores[:, -1] - scores[:, -2] <= _FLOAT32_DOUBT * sizes).any():
            best[close] = _smallest(points[close] @ exact, k + 1)[0]
        found[tile] = best[:, :k]

    machine.for_tiles(search, len(rows), machine.tile_rows(2 * exact[0].nbytes, at_least=_TILE_ROWS))
    return found


def _smallest(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """The k smallest per row lie in the k groups with the smallest minima, which are far cheaper to find."""
    n_rows, n_groups = len(scores), scores.shape[1] // _GROUP
    minima = scores.reshape(n_rows, _GROUP, n_groups).min(axis=1)
    kept = min(k, n_groups)
    groups = np.argpartition(minima, kept - 1, axis=1)[:, :kept]
    columns = (groups[:, :, None] + n_groups * np.arange(_GROUP)).reshape(n_rows, -1)
    row = np.arange(n_rows)[:, None]
    contenders = scores.ravel().take(columns + row * scores.shape[1])
    best = np.argpartition(contenders, k - 1, axis=1)[:, :k]
    best = best[row, np.argsort(contenders[row, best], axis=1)]
    return columns[row, best], contenders[row, best]
