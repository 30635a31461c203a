"""How far a row lies from everything that the model has seen."""

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.csgraph import connected_components

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._links import links_of

_PRIOR_LABELS = 20


@fitted("Reach")
class Support:
    """The box around the training rows or, for a bare graph, the nodes that some label can reach."""

    low: Floats
    high: Floats
    reached: Bools | None
    faintest: float  # a row of a given kernel that sums to less is like no training row
    tolerance: float = 2.0  # the oddness at which familiarity has fallen to 1/e

    @classmethod
    def fit(cls, table: Rows, pool: Pool) -> "Support":
        reached = None if table.matrix.shape[1] else reached_nodes(pool)
        given = isinstance(pool.rows.links, np.ndarray)
        faintest = 1e-6 * float(np.median(np.abs(links_of(pool.rows)).sum(axis=1))) if given else 0.0
        low, high = table.matrix.min(axis=0), table.matrix.max(axis=0)
        if pool.layout.standardized:
            # Only an absurd value, kept out of its column's scale, has a z-score past √rows. Unless it
            # has a label, the model knows nothing of it.
            labeled, most = pool.rows.matrix[: pool.n_labeled], float(np.sqrt(len(table)))
            low = np.minimum(low.clip(min=-most), labeled.min(axis=0))
            high = np.maximum(high.clip(max=most), labeled.max(axis=0))
        return cls(low, high, reached, faintest)

    def familiarity(self, rows: Rows) -> Floats:
        if self.reached is not None:
            return _touch(rows, self.reached).astype(float)
        if self.faintest:
            return (np.abs(links_of(rows)).sum(axis=1) > self.faintest).astype(float)
        return self._inside(rows.matrix)

    def _inside(self, matrix: Floats) -> Floats:
        """1 inside the box, and falling to 0 a few box widths outside it.

        The logarithm and the root keep one odd value among many columns from voiding a row.
        """
        familiarity = np.ones(len(matrix))
        strays = np.unique(np.flatnonzero((matrix < self.low) | (matrix > self.high)) // matrix.shape[1])
        if len(strays):
            widths = (self.high - self.low).astype(np.float64)
            widths[widths == 0] = widths.max() or 1
            beyond = np.maximum(self.low - matrix[strays], matrix[strays] - self.high).clip(min=0) / widths
            oddness = np.square(np.log1p(beyond)).sum(axis=1) / np.sqrt(len(widths))
            familiarity[strays] = np.exp(-np.square(oddness / self.tolerance))
        return familiarity


@fitted("WhereReached")
class WhereReached(Function):
    """Links say nothing of a node that no label reaches, so there the columns decide alone."""

    reached: Bools
    with_links: Function
    without: Function

    def __call__(self, rows: Rows) -> Floats:
        values = self.with_links(rows)
        if len(beyond := np.flatnonzero(~_touch(rows, self.reached))):
            values[beyond] = self.without(rows.subset(beyond))
        return values


def _touch(rows: Rows, nodes: Bools) -> Bools:
    # As booleans, so that a batch does not convert a flag for every node of the graph.
    return links_of(rows).astype(bool) @ nodes


def fallback_shares(pool: Pool, labels: Labels) -> Floats:
    """The class shares for rows outside the support.

    In a bare graph, the labeled nodes that no other label reaches show what such nodes tend to be.
    """
    shares = labels.weights @ labels.targets / len(labels)
    if len(pool.layout.source) or not issparse(pool.links):
        return shares
    pieces = _pieces(pool)[pool.positions[labels.rows]]
    alone = labels.weights * (np.bincount(pieces)[pieces] == 1)
    return (alone @ labels.targets + _PRIOR_LABELS * shares) / (alone.sum() + _PRIOR_LABELS)


def reached_nodes(pool: Pool) -> Bools | None:
    """Per row of the table, whether its piece of the graph holds a label. None without a graph."""
    if not issparse(pool.links):
        return None
    pieces = _pieces(pool)
    return np.isin(pieces, pieces[pool.positions[: pool.n_labeled]])


def _pieces(pool: Pool) -> Ints:
    return pool.shared("pieces", lambda: connected_components(pool.links, directed=False)[1])
