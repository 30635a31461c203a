"""Which points lie close: exact nearest neighbours by GEMM, and rough clusters."""

import numpy as np
from scipy.cluster import vq
from sklearn.cluster import kmeans_plusplus

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import NUMPY, Array, Device, Machine

GROUP = 16  # Scores whose columns are a multiple of this are searched without a copy.
_TILE_ROWS = 96
# Coordinates become whole numbers up to these, so that float64 adds their products without rounding.
_NODE_RANGE, _ROW_RANGE = 2**20, 2**24
_FLOAT32_TOLERANCE = 1e-6
_KMEANS_ROWS, _KMEANS_TOLERANCE = 1500, 3e-4


def nearest(rows: Floats, nodes: Floats, k: int, machine: Machine) -> Ints:
    """Per row, the indices of the `k` nearest nodes, nearest first.

    How BLAS rounds a row depends on the rows beside it, and that must not decide between equally
    near nodes. So where float32 leaves the k-th place in doubt, the row is redone without rounding.
    """
    k, device, xp = min(k, len(nodes)), machine.device, machine.device.xp
    origin = nodes.mean(axis=0, dtype=np.float64)
    scale = _NODE_RANGE / float(np.abs(nodes - origin).max(initial=0) or 1.0)
    grid = np.rint((nodes - origin) * scale)
    # A row's own norm does not change its ranking, so the score is ‖z‖² - 2x·z. Padding never wins.
    folded = np.zeros((nodes.shape[1] + 1, (len(nodes) // GROUP + 1) * GROUP))
    folded[-1] = 1e30
    folded[:-1, : len(nodes)] = -2 * grid.T
    folded[-1, : len(nodes)] = np.einsum("ij,ij->i", grid, grid)
    shift, exact = device.put(origin), device.put(folded)
    quick = xp.astype(exact, getattr(xp, device.quick_dtype.__name__), copy=False)
    found = np.empty((len(rows), k), np.intp)

    def search(tile: slice) -> None:
        points = xp.ones((tile.stop - tile.start, len(exact)), dtype=exact.dtype, device=exact.device)
        points[:, :-1] = xp.round((device.put(rows[tile]) - shift) * scale).clip(-_ROW_RANGE, _ROW_RANGE)
        best, scores = _smallest(xp.astype(points, quick.dtype) @ quick, k + 1, device)
        if quick.dtype != exact.dtype:
            sizes = xp.vecdot(points, points) + exact[-1, best[:, -2]]
            if xp.any(close := scores[:, -1] - scores[:, -2] <= _FLOAT32_TOLERANCE * sizes):
                best[close] = _smallest(points[close] @ exact, k + 1, device)[0]
        found[tile] = device.fetch(best[:, :k])

    with machine.on_device() as tiler:
        bytes_per_row = 2 * folded[0].nbytes + 32 * len(folded)
        tiler.for_tiles(search, len(rows), tiler.tile_rows(bytes_per_row, at_least=_TILE_ROWS))
    return found


def nearest_distances(rows: Floats, nodes: Floats, machine: Machine) -> Floats:
    """Per row, the distance to the nearest node. Ties cannot change that, so the search is far simpler."""
    origin = nodes.mean(axis=0, dtype=np.float64)
    centred, distances = nodes - origin, np.empty(len(rows))
    transposed, half_norms = np.ascontiguousarray(centred.T), np.vecdot(centred, centred) / 2

    def search(tile: slice) -> None:
        points = rows[tile] - origin
        scores = points @ transposed
        scores -= half_norms
        points -= centred[scores.argmax(axis=1)]
        distances[tile] = np.sqrt(np.vecdot(points, points))

    machine.for_tiles(search, len(rows), machine.tile_rows(8 * len(nodes) + 16 * nodes.shape[1]))
    return distances


def kmeans(points: Floats, size: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Up to `size` rough centres, found on part of the centred points, and each point's nearest one."""
    part = points[rng.permutation(len(points))[: max(_KMEANS_ROWS, 10 * size)]].astype(np.float64)
    size, seed = min(size, len(part)), rng.integers(2**32)
    starts = kmeans_plusplus(part, size, n_local_trials=1, random_state=seed)[0]
    tolerance = _KMEANS_TOLERANCE * np.sqrt(part.var(axis=0).sum())
    # KMeans would warn where points repeat. SciPy drops empty clusters, but reads a lone number as a count.
    centres = vq.kmeans(part, starts, thresh=tolerance)[0] if size > 1 else part.mean(axis=0)[None]
    return centres, vq.vq(points, centres)[0]


def smallest(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Per row, the columns of the `k` smallest scores and those scores, ascending."""
    if short := -scores.shape[1] % GROUP:
        scores = np.hstack([scores, np.full((len(scores), short), np.inf, scores.dtype)])
    return _smallest(scores, k, NUMPY)


def _smallest(scores: Array, k: int, device: Device) -> tuple[Array, Array]:
    """The k smallest per row lie in the k groups with the smallest minima, which are far cheaper to find."""
    xp, n_rows, n_groups = device.xp, len(scores), scores.shape[1] // GROUP
    groups = device.lowest(xp.min(xp.reshape(scores, (n_rows, GROUP, n_groups)), axis=1), min(k, n_groups))
    columns = xp.reshape(groups[:, :, None] + n_groups * xp.arange(GROUP, device=scores.device), (n_rows, -1))
    row = xp.arange(n_rows, device=scores.device)[:, None]
    places = xp.reshape(columns + row * scores.shape[1], (-1,))
    contenders = xp.reshape(xp.take(xp.reshape(scores, (-1,)), places), columns.shape)
    best = device.lowest(contenders, k)
    best = best[row, xp.argsort(contenders[row, best], axis=1)]
    return columns[row, best], contenders[row, best]
