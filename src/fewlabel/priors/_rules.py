"""The prior under which a short rule, such as one threshold, nearly decides the class."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._trees import Forest

# The total of the Dirichlet prior on a leaf's classes. Far below 1, it expects nearly pure leaves.
_CONCENTRATION = 0.3
# Weights are counted in whole eighths of a label, so that a table can stand in for the gamma function.
_PARTS = 8

_DEPTH = 4
_DRAWS, _SCREENING_DRAWS = 48, 4
_MOST_MISFIT, _HOPELESS_MISFIT = 0.6, 0.9
# Bounds draws × labels × columns, which is what a fit costs.
_WORK = 300_000
_RANKED_ROWS = 1000
_LEAST_SHARE = 1e-3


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
        logs = np.append(gains + self._log_prior[cuts], [0])
        cumulative = np.exp(logs - logs.max()).cumsum()
        return cuts, cumulative[:-1] / cumulative[-1], float(logs.max() + np.log(cumulative[-1] / 2))

    def _evidence(self, counts: Ints) -> Floats:
        """The log marginal likelihood of each column of class counts, as one leaf."""
        return self._by_class.take(counts).sum(axis=0) - self._by_total.take(counts.sum(axis=0))


class ShortRules(TeacherPrior):
    """The posterior mean of a shallow tree whose leaves are expected to be nearly pure.

    Each draw grows from the root, and takes each cut by its posterior chance as if it were the last.
    Importance weights then make up for that short sight.
    """

    def _fit(self, pool: Pool, labels: Labels) -> Forest:
        return _posterior_mean(pool, labels, _DRAWS)

    def credit(self, pool: Pool, labels: Labels) -> float:
        """From 0 to 1: how nearly a rule decides these labels, and with how few cuts.

        Held-out errors cannot tell: without one of a class's two or three labels, its rule is lost.
        """
        total = labels.weights @ np.square(labels.targets - labels.mean).sum(axis=1) + 1e-12
        for draws in (_SCREENING_DRAWS, _DRAWS):
            forest = _posterior_mean(pool, labels, draws)
            errors = np.square(forest(pool.rows.part(labels.rows)) - labels.targets).sum(axis=1)
            sizes = np.diff(forest.roots, append=len(forest.columns))
            cuts = forest.values[forest.roots].sum(axis=1) @ (sizes // 2)
            # Enough cuts explain any labels, so each one must leave less unexplained.
            misfit = float(labels.weights @ errors / total * max(cuts, 1))
            if misfit > _HOPELESS_MISFIT:
                break
        return max(1 - misfit / _MOST_MISFIT, 0)


@dataclass
class _Node:
    shares: Floats
    column: int = 0
    threshold: float = 0.0
    children: tuple[int, int] = (-1, -1)


def _posterior_mean(pool: Pool, labels: Labels, draws: int) -> Forest:
    matrix, rng = pool.rows.matrix, pool.rng("rules")
    ranked = pool.shared("sorted columns", lambda: np.sort(matrix[pool.sample(_RANKED_ROWS)].T))
    cuts = Cuts(matrix[labels.rows], labels, ranked, pool.layout.source)

    def grow(rows: Bools, depth: int, nodes: list[_Node]) -> float:
        """Appends a subtree's nodes, and returns the logarithm of its importance weight."""
        nodes.append(node := _Node(cuts.shares(rows)))
        if depth == _DEPTH:
            return 0.0
        cut, log_weight = cuts.draw(rows, rng)
        if cut is not None:
            node.column, node.threshold = cut
            above, left = cuts.points[:, node.column] > node.threshold, len(nodes)
            log_weight += grow(rows & ~above, depth + 1, nodes)
            node.children = left, len(nodes)
            log_weight += grow(rows & above, depth + 1, nodes)
        return log_weight

    draws = min(draws, max(_WORK // cuts.points.size, _SCREENING_DRAWS))
    trees: list[list[_Node]] = [[] for _ in range(draws)]
    weights = softmax([grow(np.ones(len(labels), bool), 0, tree) for tree in trees])
    kept = np.flatnonzero(weights > _LEAST_SHARE)
    sizes, nodes = [len(trees[at]) for at in kept], [node for at in kept for node in trees[at]]
    shares = np.repeat(weights[kept] / weights[kept].sum(), sizes)
    return Forest.from_nodes(
        sizes,
        np.array([node.column for node in nodes]),
        np.array([node.threshold for node in nodes]),
        np.array([node.children for node in nodes]),
        np.array([node.shares for node in nodes]) * shares[:, None],
    )
