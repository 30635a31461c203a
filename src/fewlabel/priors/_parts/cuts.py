"""Every way to part the labeled rows at a threshold, and each one's posterior chance."""

import numpy as np
from scipy.special import gammaln

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._spectral.labels import Labels

# The total of the Dirichlet prior on a leaf's classes. Far below 1, it expects nearly pure leaves.
_CONCENTRATION = 0.3
# Weights are counted in whole eighths of a label, so that a table can stand in for the gamma function.
_PARTS = 8


class Cuts:
    """A cut lies between two neighbouring labeled values of a column.

    Before the labels, a node is as likely cut as not, each source column is as likely as another, and a
    threshold's rank among all rows has the arcsine law, which favours the tails where rare classes lie.
    """

    def __init__(self, points: Floats, labels: Labels, ranked: Floats, source: Ints) -> None:
        """`ranked` is a sample of all rows: a sorted row for each column of `points`."""
        self.points = points.astype(np.float32).astype(np.float64)  # as a forest will see them
        self._order = np.argsort(self.points.T, kind="stable")
        values = np.take_along_axis(self.points.T, self._order, axis=1)
        self._ranked = np.sort(np.hstack([ranked.astype(np.float32), values]), kind="stable")
        ranks = np.array(
            [
                column.searchsorted(own) + column.searchsorted(own, "right")
                for column, own in zip(self._ranked, values, strict=True)
            ]
        ) / (2 * self._ranked.shape[1])
        self._columns, places = np.nonzero(np.diff(values) > 0)
        self._before = self._columns * len(points) + places  # in the flattened order
        ends = self._before[:, None] + [0, 1]
        self._values, self._ranks = values.take(ends), ranks.take(ends)
        masses, sources = np.diff(np.arcsin(np.sqrt(self._ranks)))[:, 0], source[self._columns]
        masses = masses / np.bincount(sources, masses)[sources]
        self._log_prior = np.log(masses / masses.sum())

        self._counts = np.rint(_PARTS * labels.weights * labels.targets.T).astype(np.intp)
        self._pseudocount = _CONCENTRATION / len(self._counts)
        self._by_class, self._by_total = (
            gammaln(start + np.arange(self._counts.sum() + 1) / _PARTS) - gammaln(start)
            for start in (self._pseudocount, _CONCENTRATION)
        )
        self._known: dict[bytes, tuple[Ints, Floats, float]] = {}

    def shares(self, rows: Bools) -> Floats:
        """The posterior mean of the classes' chances in a leaf of these rows."""
        counts = self._counts @ rows / _PARTS + self._pseudocount
        return counts / counts.sum()

    def draw(self, rows: Bools, rng: np.random.Generator) -> tuple[tuple[int, float] | None, float]:
        """A column and threshold, or None for a leaf; and the log Bayes factor of that choice over a leaf."""
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._posterior(rows)
        cuts, cumulative, log_factor = self._known[key]
        if (index := cumulative.searchsorted(rng.random())) == len(cuts):
            return None, log_factor
        column, (low, high) = int(self._columns[cuts[index]]), self._values[cuts[index]]
        start, stop = self._ranks[cuts[index]]
        value = self._ranked[column, int((start + rng.random() * (stop - start)) * self._ranked.shape[1])]
        return (column, float(value if low < value < high else (low + high) / 2)), log_factor

    def _posterior(self, rows: Bools) -> tuple[Ints, Floats, float]:
        """The cuts that part these rows, their cumulative chances, and the log Bayes factor."""
        counts = self._counts * rows
        counts = counts[counts.any(axis=1)]
        if len(counts) < 2:
            return np.zeros(0, np.intp), np.zeros(0), 0.0
        total = counts.sum(axis=1, keepdims=True)
        below = counts.take(self._order, axis=1).cumsum(axis=2).reshape(len(counts), -1)
        below = below.take(self._before, axis=1)
        sizes = below.sum(axis=0)
        cuts = np.flatnonzero((sizes > 0) & (sizes < total.sum()))
        below = below.take(cuts, axis=1)
        gains = self._evidence(below) + self._evidence(total - below) - self._evidence(total)
        logs = np.append(gains + self._log_prior[cuts], 0)
        cumulative = np.exp(logs - logs.max()).cumsum()
        return cuts, cumulative[:-1] / cumulative[-1], float(logs.max() + np.log(cumulative[-1] / 2))

    def _evidence(self, counts: Ints) -> Floats:
        """The log marginal likelihood of each column of class counts, as one leaf."""
        return self._by_class.take(counts).sum(axis=0) - self._by_total.take(counts.sum(axis=0))
