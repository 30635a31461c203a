"""Labeled rows that nearly repeat each other, where the rows to fill have no such labeled twin."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.pool import Pool

_TESTED_ROWS, _FEWEST_UNLABELED, _LINKS = 300, 20, 10
_LARGEST_FAMILY = 2 / 3


def near_copies(pool: Pool, profiles: Ints) -> Ints:
    """Equal for the labeled rows of one template. `profiles` are equal for identical ones.

    Among random labels, a labeled row is as far from the other labels as an unlabeled row is. Nothing is
    joined unless the labeled rows are closer than chance allows.
    """
    _, first, profiles = np.unique(profiles, return_index=True, return_inverse=True)
    if pool.n_unlabeled < _FEWEST_UNLABELED or len(first) < 3 or not pool.rows.matrix.shape[1]:
        return profiles
    order = np.argsort(first)  # The pool's order is random, so its first rows are a fair sample.
    labeled, machine = pool.rows.matrix[first[order]], pool.machine
    blank = pool.rows.matrix[pool.n_labeled :][: min(_TESTED_ROWS, pool.n_unlabeled)]
    to_blank = _neighbours(blank, labeled, 1, machine)[1][:, 0]
    among = _neighbours(labeled[:_TESTED_ROWS], labeled, 2, machine)[1].max(axis=1)
    radius = float(np.median(to_blank)) / 2
    if np.mean(among < radius) - np.mean(to_blank < radius) < max(0.25, 2.5 / np.sqrt(len(among))):
        return profiles
    found, gaps = _neighbours(labeled, labeled, _LINKS, machine)
    rows, ranks = np.nonzero(gaps < radius)
    links = coo_array((np.ones(len(rows)), (order[rows], order[found[rows, ranks]])), (len(first),) * 2)
    families = connected_components(links, directed=False)[1]
    # One chain through most labels is a corner of the table, of which the sampling checks warn.
    return profiles if np.bincount(families).max() > _LARGEST_FAMILY * len(first) else families[profiles]


def _neighbours(rows: Floats, among: Floats, count: int, machine: Machine) -> tuple[Ints, Floats]:
    """Per row, the nearest ones and their distances."""
    found = nearest(rows, among, count, machine)
    return found, np.column_stack([np.linalg.norm(rows - among[each], axis=1) for each in found.T])
