"""A rough k-means, for starting points and coarse maps of a table."""

import numpy as np

from fewlabel._arrays import Floats, Ints

_STEPS = 6
_FIT_ROWS = 1500


def kmeans(points: Floats, size: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Centres from a few Lloyd steps on part of the centred points, and each point's nearest centre."""
    part = points[rng.permutation(len(points))[: max(_FIT_ROWS, 10 * size)]]
    centres = _plus_plus(part, size, rng)
    for _ in range(_STEPS):
        members = (_closest(part, centres) == np.arange(size)[:, None]).astype(points.dtype)
        counts = members.sum(axis=1, keepdims=True)
        centres = np.where(counts > 0, members @ part / np.maximum(counts, 1), centres)
    return centres, _closest(points, centres)


def _closest(points: Floats, centres: Floats) -> Ints:
    return (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def _plus_plus(points: Floats, size: int, rng: np.random.Generator) -> Floats:
    """k-means++: each start is drawn in proportion to its squared distance from the earlier ones."""
    norms = np.einsum("ij,ij->i", points, points)
    chosen, gaps = [0], np.full(len(points), np.inf)
    for draw in rng.random(size - 1):
        gaps = np.minimum(gaps, np.abs(norms - 2 * points @ points[chosen[-1]] + norms[chosen[-1]]))
        running = gaps.cumsum()
        chosen.append(int(running.searchsorted(draw * running[-1])))
    return points[chosen]
