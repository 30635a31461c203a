"""Decision trees as plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_TILE_CELLS = 2**16
_STEPS_BETWEEN_SWEEPS = 3
_SIDES = ("children_left", "children_right")


@fitted("Forest")
class Forest(Function):
    """The sum of each tree's leaf values. All nodes share one numbering; a leaf is its own child."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints  # (nodes, 2): at most the threshold, and above it
    values: Floats  # (nodes, outputs)

    @classmethod
    def from_sklearn(cls, trees: Sequence[Any], values: Floats) -> "Forest":
        """`trees` are scikit-learn `tree_` objects; `values` has a row for each of their nodes in turn."""
        return cls.from_nodes(
            [tree.node_count for tree in trees],
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.column_stack([np.concatenate([getattr(t, side) for t in trees]) for side in _SIDES]),
            values,
        )

    @classmethod
    def from_nodes(
        cls, sizes: Sequence[int], columns: Ints, thresholds: Floats, children: Ints, values: Floats
    ) -> "Forest":
        """From trees that each number their own nodes, and give a leaf negative children."""
        roots, own = np.cumsum([0, *sizes[:-1]]), np.arange(len(children))[:, None]
        children = np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None])
        return cls(roots, columns.clip(min=0), thresholds, children, values)

    @classmethod
    def average(cls, forests: Sequence["Forest"]) -> "Forest":
        starts = np.cumsum([0] + [len(forest.columns) for forest in forests[:-1]])
        shifted = list(zip(forests, starts, strict=True))
        return cls(
            np.concatenate([forest.roots + start for forest, start in shifted]),
            np.concatenate([forest.columns for forest in forests]),
            np.concatenate([forest.thresholds for forest in forests]),
            np.concatenate([forest.children + start for forest, start in shifted]),
            np.concatenate([forest.values for forest in forests]) / len(forests),
        )

    def __call__(self, rows: Rows) -> Floats:
        return self.sums(rows, 1)

    def sums(self, rows: Rows, period: int) -> Floats:
        """Side by side, the sums over every `period`-th tree."""
        total = np.empty((len(rows), period * self.values.shape[1]))
        for tile in slices(len(rows), max(_TILE_CELLS // len(self.roots), 1)):
            with np.errstate(over="ignore"):  # An infinity takes the same branches as a huge value.
                leaves = self._leaves(np.ascontiguousarray(rows.matrix[tile], dtype=np.float32))
            total[tile] = np.hstack(
                self.values.take(leaves.reshape(-1, period, leaves.shape[1]), axis=0).sum(axis=0)
            )
        return total

    def _leaves(self, matrix: Floats) -> Ints:
        """(trees, rows). Every row descends every tree at once."""
        leaves = np.repeat(self.roots, len(matrix))
        offsets = np.tile(np.arange(len(matrix)) * matrix.shape[1], len(self.roots))
        nodes, active = leaves, np.arange(len(leaves))
        while len(active):
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                above = matrix.take(offsets + self.columns.take(nodes)) > self.thresholds.take(nodes)
                before, nodes = nodes, self.children.take(2 * nodes + above)
            leaves[active] = nodes
            # Children come after their parents, so this ends whatever the arrays hold.
            moving = np.flatnonzero(nodes > before)
            nodes, active, offsets = nodes.take(moving), active.take(moving), offsets.take(moving)
        return leaves.reshape(len(self.roots), len(matrix))
