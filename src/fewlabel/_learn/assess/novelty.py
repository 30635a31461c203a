"""Which rows are unlike any labeled row.

A few labels are a thin reference, so the unlabeled rows that lie among them count too. A row's distance
to that reference, ranked among the reference's own leave-one-out distances, is a conformal p-value.
"""

import numpy as np
from scipy.stats import binom
from sklearn.metrics.pairwise import euclidean_distances

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel.priors._parts.spaces import Space, clipped, raw

_FEWEST_ROWS, _MOST_ANCHORS, _MOST_CELLS = 20, 1000, 1_000_000
_FALSE_ALARMS, _MARGIN = 0.005, 1.1
_NEAR = 0.5  # of the typical distance between rows. A nearer row is familiar, however dense the rest.
_NEIGHBORS = 10
_LABELS_MISSING = 5.0  # A region is short of labels if this many random ones would have fallen in it.
_MOST_CHECKED_LABELS = 20_000


@fitted("DistanceLimit")
class DistanceLimit:
    """How far from every anchor a row may lie in one space."""

    route: Route
    anchors: Floats
    limit: float

    @classmethod
    def fit(cls, space: Space) -> "DistanceLimit":
        pool, points, machine = space.pool, space.points, space.pool.machine
        most = int(np.clip(_MOST_CELLS // points.shape[1], 200, _MOST_ANCHORS))
        near = _NEAR * space.typical_distance()
        rows = reference_rows(pool, points, most, near)
        gaps = own_gaps(points[rows], machine)
        limit = max(_MARGIN * upper_quantile(gaps, _FALSE_ALARMS), near)
        anchors = points[rows[(gaps <= limit) | (rows < pool.n_labeled)]]
        # Of many labels only some are anchors, and those of a rare kind of row must be.
        labeled = points[: min(pool.n_labeled, _MOST_CHECKED_LABELS)]
        apart = labeled[gaps_to(labeled, anchors, machine) > limit][:most]
        return cls(space.route, np.vstack([anchors, apart], dtype=np.float32), limit)

    def __call__(self, rows: Rows) -> Floats:
        """Positive for an unfamiliar row, and 1 for one that is plainly so."""
        return gaps_to(rows[self.route], self.anchors, rows.machine) / self.limit - 1


@fitted("Novelty")
class Novelty:
    checks: tuple[DistanceLimit, ...]
    trust: tuple[float, float]  # in a row just past a limit, and in one far beyond

    @classmethod
    def fit(cls, pool: Pool) -> "Novelty | None":
        """None where the rows are too few to tell, or links say which are alike."""
        if pool.links is not None or pool.n_labeled + pool.n_unlabeled < _FEWEST_ROWS:
            return None
        return cls((DistanceLimit.fit(clipped(raw(pool))),), (0.75, 0.35))

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        """A step, so that a batch of rows works it out once."""
        excess = np.max([check(rows) for check in self.checks], axis=0)
        most, least = self.trust
        return np.where(excess > 0, least + (most - least) * np.exp(-excess.clip(min=0)), 1.0)


def trust_in(rows: Rows, novelty: Novelty | None) -> Floats:
    """Per row: 1 if it is familiar, and else the share of its confidence that it keeps."""
    return np.ones(len(rows)) if novelty is None else rows[(novelty,)]


def reference_rows(pool: Pool, points: Floats, most: int, near: float) -> Ints:
    """Labeled rows, and unlabeled ones unless they lie where no label does."""
    n_unlabeled = min(pool.n_unlabeled, max(most - pool.n_labeled, most // 2))
    labeled, unlabeled = np.arange(min(pool.n_labeled, most)), pool.n_labeled + np.arange(n_unlabeled)
    if len(unlabeled) > _NEIGHBORS:
        unlabeled = unlabeled[~_stranded(points[unlabeled], points[labeled], near, pool.machine)]
    return np.r_[labeled[: most - n_unlabeled], unlabeled]


def _stranded(points: Floats, labeled: Floats, near: float, machine: Machine) -> Bools:
    """Judged with each row's neighbours: a few rows of an unlabeled topic would vouch for all of it."""
    gaps, usual = gaps_to(points, labeled, machine), own_gaps(labeled, machine)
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
    remote = (gaps > middle + 1.5 * (widest - middle)) & (len(labeled) >= _FEWEST_ROWS)
    return (bare | remote) & (gaps > near)


def gaps_to(points: Floats, anchors: Floats, machine: Machine) -> Floats:
    """The distance to the nearest anchor."""
    return _lengths(points - anchors[nearest(points, anchors, 1, machine)[:, 0]])


def own_gaps(points: Floats, machine: Machine) -> Floats:
    """The distance to the nearest other point."""
    return _lengths(points - points[nearest(points, points, 2, machine)[:, -1]])


def upper_quantile(scores: Floats, share: float) -> float:
    """What a new score exceeds with a chance below `share`, nine times in ten; or else the largest."""
    rank = int(binom.ppf(0.9, len(scores), 1 - share))
    return float(np.sort(scores)[min(rank, len(scores) - 1)])


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
