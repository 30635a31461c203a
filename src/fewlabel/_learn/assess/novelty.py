"""Which rows are unlike any labeled row.

A row's distance to the reference rows, ranked among their own leave-one-out distances, is a conformal
p-value.
"""

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._columns.contents import EmbeddedColumn
from fewlabel._compute.neighbors import nearest_distances
from fewlabel._learn.assess.reference import (
    FEWEST_ROWS,
    NEAR,
    own_gaps,
    reference_rows,
    upper_quantile,
)
from fewlabel._learn.assess.text_novelty import TextLimit
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import fitted
from fewlabel.priors._parts.spaces import Space, clipped, raw

_MOST_ANCHORS, _MOST_CELLS, _MOST_CHECKED_LABELS = 1000, 1_000_000, 20_000
# The share of rows that pass a quantile, and a margin on it. A row a little apart from the others in plain
# columns is mostly predicted well, while a stranger's embedding is only a little further off than any other.
_FOR_COLUMNS, _FOR_EMBEDDINGS = (0.01, 1.05), (0.02, 1.0)
_FIRST_ANCHORS = (32, 200)


@fitted("WholeVectors")
class WholeVectors:
    """A step to a column's embeddings as its encoder gives them. Centred, strangers would stand out less."""

    source: EmbeddedColumn

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        return rows.vectors(self.source)


@fitted("DistanceLimit")
class DistanceLimit:
    """How far from every anchor a row may lie in one space."""

    route: Route
    anchors: Floats
    limit: float

    @classmethod
    def fit(cls, space: Space, share: float, margin: float) -> "DistanceLimit":
        pool, points, machine = space.pool, space.points, space.pool.machine
        most = int(np.clip(_MOST_CELLS // points.shape[1], 200, _MOST_ANCHORS))
        near = NEAR * space.typical_distance()
        rows = reference_rows(pool, points, most, near)
        gaps = own_gaps(points[rows], machine)
        # In a small table that quantile is the largest gap, which one stranger would set.
        limit = max(min(margin * upper_quantile(gaps, share), 2 * float(np.quantile(gaps, 0.97))), near)
        anchors = points[rows[(gaps <= limit) | (rows < pool.n_labeled)]]
        # Of many labels only some are anchors, and those of a rare kind of row must be.
        labeled = points[: min(pool.n_labeled, _MOST_CHECKED_LABELS)]
        apart = labeled[nearest_distances(labeled, anchors, machine) > limit][:most]
        return cls(space.route, np.vstack([anchors, apart], dtype=np.float32), limit)

    def __call__(self, rows: Rows) -> Floats:
        """Positive for an unfamiliar row, and 1 for one that is plainly so."""
        points = rows[self.route]
        # Most rows are within the limit of one of a few anchors, and need no search among all.
        gaps = np.full(len(points), np.inf)
        for count in (*_FIRST_ANCHORS, None):
            if len(far := np.flatnonzero(gaps > self.limit)):
                gaps[far] = nearest_distances(points[far], self.anchors[:count], rows.machine)
        return gaps / self.limit - 1


@fitted("Novelty")
class Novelty:
    checks: tuple[DistanceLimit | TextLimit, ...]
    trust: tuple[float, float]  # in a row just past a limit, and in one far beyond

    @classmethod
    def fit(cls, pool: Pool) -> "Novelty | None":
        """None where the rows are too few to tell, or links say which are alike."""
        if pool.links is not None or pool.n_labeled + pool.n_unlabeled < FEWEST_ROWS:
            return None
        layout = pool.layout
        checks: list[DistanceLimit | TextLimit] = []
        if layout.plain_positions:
            columns = layout.plain_positions if layout.content_columns else None
            checks.append(DistanceLimit.fit(clipped(raw(pool, columns)), *_FOR_COLUMNS))
        for source in layout.vectors:
            width = pool.rows.vectors(source).shape[1]
            space = Space(pool, (WholeVectors(source),), np.arange(width), np.ones(width, bool))
            checks.append(DistanceLimit.fit(space, *_FOR_EMBEDDINGS))
        if layout.text and (texts := TextLimit.fit(pool, layout.text)):
            checks.append(texts)
        return cls(tuple(checks), (0.75, 0.35)) if checks else None

    def __call__(self, matrix: Floats, rows: Rows) -> Floats:
        """A step, so that a batch of rows works it out once."""
        excess = np.max([check(rows) for check in self.checks], axis=0)
        most, least = self.trust
        return np.where(excess > 0, least + (most - least) * np.exp(-excess.clip(min=0)), 1.0)


def trust_in(rows: Rows, novelty: Novelty | None) -> Floats:
    """Per row: 1 if it is familiar, and else the share of its confidence that it keeps."""
    return np.ones(len(rows)) if novelty is None else rows[(novelty,)]
