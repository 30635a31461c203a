"""Decision trees as plain arrays."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, Tree

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_TILE_CELLS = 2**15
_SIDES = ("children_left", "children_right")
_COMPILED: "WeakKeyDictionary[Forest, list[Any]]" = WeakKeyDictionary()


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
        if self.columns.max() >= rows.matrix.shape[1]:
            raise IndexError("a tree asks for a column that the rows lack")
        if (trees := _COMPILED.get(self)) is None:
            trees = _COMPILED[self] = self._compiled()
        total = np.zeros((period, len(rows), self.values.shape[1]))
        by_tree = np.split(self.values, self.roots[1:])
        for tile in slices(len(rows), _TILE_CELLS // self.values.shape[1] + 256):
            with np.errstate(over="ignore"):  # An infinity takes the same branches as a huge value.
                matrix = np.ascontiguousarray(rows.matrix[tile], dtype=np.float32)
            for index, (tree, values) in enumerate(zip(trees, by_tree, strict=True)):
                total[index % period, tile] += values.take(tree.apply(matrix), axis=0)
        return np.hstack(list(total))

    def _compiled(self) -> list[Any]:
        """scikit-learn's trees, which descend in compiled code and without the interpreter's lock.

        That code checks no index, and these arrays may come from a damaged file.
        """
        count, sizes = len(self.columns), np.diff(self.roots, append=len(self.columns))
        if self.roots[0] or sizes.min() < 1 or len(self.values) != count or self.columns.min() < 0:
            raise IndexError("the trees do not match their nodes")
        own, firsts = np.arange(count)[:, None], np.repeat(self.roots, sizes)[:, None]
        leaf = (self.children == own).all(axis=1, keepdims=True)
        ends = firsts + np.repeat(sizes, sizes)[:, None]
        if not (leaf | (self.children > own) & (self.children < ends)).all():
            raise IndexError("a node's children do not follow it in its tree")
        # A tree has no public constructor, so this is its pickled state; a test holds it to the predictions.
        nodes = np.zeros(count, NODE_DTYPE)
        nodes["left_child"], nodes["right_child"] = np.where(leaf, -1, self.children - firsts).T
        nodes["feature"], nodes["threshold"], nodes["missing_go_to_left"] = self.columns, self.thresholds, 1
        trees = [Tree(self.columns.max() + 1, np.ones(1, np.intp), 1) for _ in self.roots]
        for tree, part in zip(trees, np.split(nodes, self.roots[1:]), strict=True):
            unused = {"max_depth": 0, "values": np.zeros((len(part), 1, 1))}
            tree.__setstate__({"node_count": len(part), "nodes": part, **unused})
        return trees
