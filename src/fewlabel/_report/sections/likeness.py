"""Points whose distances say how alike the sampled rows are, and a flat layout of them."""

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.featurizer import fit_featurizer
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.pool import Pool, draw_pool
from fewlabel._spectral.rows import Links, Rows

_SKETCH_WIDTH, _WALK_STEPS = 32, 12
_NEIGHBORS, _STRANGERS, _ROUNDS = 8, 4, 200


def with_columns(pool: Pool) -> tuple[Pool, Ints]:
    """A pool that has columns even where the rows are bare nodes, and each of its rows' index in `pool`."""
    if pool.links is None or pool.layout.names:
        return pool, np.arange(len(pool))
    points = _sketch(pool, pool.links)
    layout = fit_featurizer(points, None).layout
    placed = draw_pool(Rows(points, pool.machine), np.arange(pool.n_labeled), layout, pool.rng.seed)
    return placed, placed.positions


def _sketch(pool: Pool, links: Links) -> Floats:
    """Noise, smoothed over the links: nodes end up alike as far as random walks from them meet."""
    noise = pool.rng("sketch").standard_normal((links.shape[0], _SKETCH_WIDTH), np.float32)
    if not isinstance(links, csr_array):
        return links[pool.positions] @ noise
    walk = normalize(links.astype(np.float32), "l1")
    for _ in range(_WALK_STEPS):
        noise = (noise + 3 * (walk @ noise)) / 4
    return normalize((noise - noise.mean(axis=0))[pool.positions])


def flatten(points: Floats, rng: np.random.Generator, machine: Machine) -> Floats:
    """Rows × 2, within the unit square.

    Neighbours attract and random pairs repel, as in UMAP, for a fixed number of cheap rounds.
    """
    n, centred = len(points), points - points.mean(axis=0)
    left, sizes, _ = randomized_svd(centred, 2, random_state=0)
    start = (left * sizes) @ np.array([1, 1j])[: len(sizes)]
    # As complex numbers, a gap between two places is one subtraction. Ranked radii draw in the outliers.
    radii = 4 * np.sqrt(rankdata(np.abs(start)) / n)
    places = radii * np.exp(1j * np.angle(start)) + 0.01 * (rng.normal(size=n) + 1j * rng.normal(size=n))
    heads = nearest(points, points, _NEIGHBORS + 1, machine).ravel()
    tails = np.repeat(np.arange(n), len(heads) // n)
    ends = csr_array((np.ones(len(heads)), (heads, np.arange(len(heads)))), shape=(n, len(heads)))
    # Without this, a row that is everyone's neighbour would overshoot.
    mass = np.bincount(heads, minlength=n) + _NEIGHBORS
    for rate in np.linspace(1, 0, _ROUNDS):
        gaps = places[tails] - places[heads]
        pulls = gaps / (1 + np.abs(gaps) ** 2)
        apart = places[:, None] - places[rng.integers(n, size=(n, _STRANGERS))]
        squared = np.abs(apart) ** 2
        pushes = apart / ((0.1 + squared) * (1 + squared))
        pulled = (ends @ pulls - pulls.reshape(n, -1).sum(axis=1)) / mass
        places += rate * (2 * pulled + pushes.sum(axis=1))
    flat = np.column_stack([places.real, places.imag])
    return (flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-9)
