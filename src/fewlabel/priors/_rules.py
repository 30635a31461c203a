"""The prior under which a short rule, such as one threshold, nearly decides the class."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Bools, Floats
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._parts.cuts import Cuts
from fewlabel.priors._parts.forest import Forest

_DEPTH = 4
_DRAWS, _SCREENING_DRAWS = 48, 4
_MOST_MISFIT, _HOPELESS_MISFIT = 0.6, 0.9
# Bounds draws × labels × columns, which is what a fit costs.
_WORK = 300_000
_RANKED_ROWS = 1000
_LEAST_SHARE = 1e-3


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
