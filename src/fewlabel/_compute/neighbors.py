"""Exact nearest neighbours, by GEMM."""

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine

_GROUP = 16
# Every tile is padded to this many rows. BLAS then rounds a row the same way in any batch,
# so ties between equally near neighbours break the same way too.
_TILE_ROWS = 96


def nearest(rows: Floats, nodes: Floats, k: int, machine: Machine) -> Ints:
    """Per row, the indices of the `k` nearest nodes, nearest first. Distances are float32."""
    k = min(k, len(nodes))
    n_groups = -(-len(nodes) // _GROUP)
    origin = nodes.mean(axis=0, dtype=np.float64)
    centred = nodes - origin
    unit = np.abs(centred).max(initial=0) or 1.0
    centred /= unit
    # A row's own norm does not change its ranking, so the score is ‖z‖² - 2x·z. Padding never wins.
    folded = np.zeros((nodes.shape[1] + 1, n_groups * _GROUP), np.float32)
    folded[-1] = np.finfo(np.float32).max
    folded[:-1, : len(nodes)] = -2 * centred.T
    folded[-1, : len(nodes)] = np.einsum("ij,ij->i", centred, centred)
    machine.worker.require(_TILE_ROWS * folded[0].nbytes, "The search for neighbours")
    found = np.empty((len(rows), k), np.intp)

    def search(tile: slice) -> None:
        count = tile.stop - tile.start
        padded = np.ones((_TILE_ROWS, len(folded)), np.float32)
        padded[:count, :-1] = (rows[tile] - origin) / unit
        found[tile] = _smallest((padded @ folded)[:count], k)

    machine.for_tiles(search, len(rows), _TILE_ROWS)
    return found


def _smallest(scores: Floats, k: int) -> Ints:
    """The k smallest per row lie in the k groups with the smallest minima, which are far cheaper to find."""
    n_rows, n_groups = len(scores), scores.shape[1] // _GROUP
    minima = scores.reshape(n_rows, _GROUP, n_groups).min(axis=1)
    kept = min(k, n_groups)
    groups = np.argpartition(minima, kept - 1, axis=1)[:, :kept]
    columns = (groups[:, :, None] + n_groups * np.arange(_GROUP)).reshape(n_rows, -1)
    row = np.arange(n_rows)[:, None]
    contenders = scores.ravel().take(columns + row * scores.shape[1])
    best = np.argpartition(contenders, k - 1, axis=1)[:, :k]
    return columns[row, best[row, np.argsort(contenders[row, best], axis=1)]]
