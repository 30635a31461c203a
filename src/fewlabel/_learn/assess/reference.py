"""The rows that a new row is compared with, to tell whether it is familiar.

A few labels are a thin reference, so the unlabeled rows that lie among them count too.
"""

import numpy as np
from scipy.stats import binom
from sklearn.metrics.pairwise import euclidean_distances

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest, nearest_distances
from fewlabel._spectral.pool import Pool

FEWEST_ROWS = 20
NEAR = 0.5  # of the typical distance between rows. A nearer row is familiar, however dense the rest.

_NEIGHBORS = 10
_LABELS_MISSING = 5.0  # A region is short of labels if this many random ones would have fallen in it.


def reference_rows(pool: Pool, points: Floats, most: int, near: float, usable: Bools | None = None) -> Ints:
    """Labeled rows, and unlabeled ones unless they lie where no label does."""
    rows = np.arange(pool.n_labeled + pool.n_unlabeled)
    rows = rows if usable is None else rows[usable[rows]]
    labeled = rows[rows < pool.n_labeled][:most]
    unlabeled = rows[rows >= pool.n_labeled][: max(most - len(labeled), most // 2)]
    room = most - len(unlabeled)
    if len(unlabeled) > _NEIGHBORS and len(labeled):
        unlabeled = unlabeled[~_stranded(points[unlabeled], points[labeled], near, pool.machine)]
    return np.r_[labeled[:room], unlabeled]


def _stranded(points: Floats, labeled: Floats, near: float, machine: Machine) -> Bools:
    """Judged with each row's neighbours: a few rows of an unlabeled topic would vouch for all of it."""
    gaps, usual = nearest_distances(points, labeled, machine), own_gaps(labeled, machine)
    between = euclidean_distances(points - points.mean(axis=0))
    # With random labels, the share of rows nearer than the nearest label, times the labels, is Exp(1).
    nearer = np.count_nonzero(between < (1 - 1e-4) * gaps[:, None], axis=1)
    neighbors = nearest(points, points, _NEIGHBORS, machine)
    missing, gaps = (
        (len(labeled) * nearer / len(points))[neighbors].mean(axis=1),
        gaps[neighbors].mean(axis=1),
    )
    middle, wide, widest = np.quantile(usual, [0.5, 0.9, 1])
    bare = (missing > _LABELS_MISSING) & (gaps > wide)
    remote = (gaps > middle + 1.5 * (widest - middle)) & (len(labeled) >= FEWEST_ROWS)
    return (bare | remote) & (gaps > near)


def own_gaps(points: Floats, machine: Machine) -> Floats:
    """The distance to the nearest other point."""
    return _lengths(points - points[nearest(points, points, 2, machine)[:, -1]])


def upper_quantile(scores: Floats, share: float) -> float:
    """What a new score exceeds with a chance below `share`, nine times in ten; or else the largest."""
    rank = int(binom.ppf(0.9, len(scores), 1 - share))
    return float(np.sort(scores)[min(rank, len(scores) - 1)])


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
