"""The priors under which rows in the same leaf are alike: randomised trees, and boosted ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeRegressor

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.layout import Layout
from fewlabel._compute.machine import single_threaded_openmp, slices
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Route, Rows
from fewlabel._stored import derived, fitted, setting
from fewlabel.priors._base import OnColumns, TeacherPrior
from fewlabel.priors._spaces import Project

_TILE_DESCENTS = 2**15
_STEPS_BETWEEN_SWEEPS = 4
_SIDES = ("children_left", "children_right")

_MOST_LABELS = 5000
_MOST_COLUMNS_PER_SPLIT = 128
# Bounds each tree's size, and with it the model's, however many labels and classes there are.
_MOST_LEAF_VALUES = 8192

_TOTAL_BOOSTING_STEP = 14
_PRIOR_LABELS = 10  # at the overall mean, in each level of a category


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

    def only(self, trees: Ints) -> "Forest":
        """`trees` are ascending."""
        sizes = np.diff(self.roots, append=len(self.columns))
        kept = np.isin(np.arange(len(sizes)), trees).repeat(sizes)
        numbers = kept.cumsum() - 1
        nodes = (self.columns[kept], self.thresholds[kept], numbers[self.children[kept]], self.values[kept])
        return Forest(numbers[self.roots[trees]], *nodes)

    def merged(self, other: Function) -> "Forest | None":
        if not isinstance(other, Forest):
            return None
        return Forest(
            np.concatenate([self.roots, other.roots + len(self.columns)]),
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.thresholds, other.thresholds]),
            np.concatenate([self.children, other.children + len(self.columns)]),
            np.concatenate([self.values, other.values]),
        )

    def times(self, factor: float) -> "Forest":
        return replace(self, values=factor * self.values)

    def __call__(self, rows: Rows) -> Floats:
        return self.sums(rows, 1)

    def sums(self, rows: Rows, period: int) -> Floats:
        """Side by side, the sums over every `period`-th tree."""
        if not 0 <= self.columns.min() <= self.columns.max() < rows.matrix.shape[1]:
            raise IndexError("a tree asks for a column that the rows lack")
        roots = self.roots.reshape(-1, period).T
        total = np.empty((len(rows), period * self.values.shape[1]))
        for tile in slices(len(rows), max(_TILE_DESCENTS // roots.size, 1)):
            with np.errstate(over="ignore"):  # An infinity takes the same branches as a huge value.
                matrix = np.ascontiguousarray(rows.matrix[tile], dtype=np.float32)
            leaves = self._descend(matrix, roots.ravel())
            starts = np.arange(0, len(leaves) + 1, roots.shape[1])
            reached = csr_array((np.ones(len(leaves)), leaves, starts), (len(starts) - 1, len(self.values)))
            total[tile] = (reached @ self.values).reshape(len(matrix), -1)
        return total

    def _descend(self, matrix: Floats, roots: Ints) -> Ints:
        """Each row's leaf in each tree. All descend in step, and those that have arrived are swept out."""
        columns, thresholds, children, is_inner = self._by_branch()
        nodes = np.tile(2 * roots, len(matrix))
        offsets = (matrix.shape[1] * np.arange(len(matrix))).repeat(len(roots))
        leaves, moving = np.empty_like(nodes), np.arange(len(nodes))
        while len(nodes):
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                # The indices are checked, and "wrap" is the mode that costs least.
                places = columns.take(nodes, mode="wrap")
                places += offsets
                nodes += matrix.take(places, mode="wrap") > thresholds.take(nodes, mode="wrap")
                nodes = children.take(nodes, mode="wrap")
            leaves[moving] = nodes
            kept = np.flatnonzero(is_inner.take(nodes))
            nodes, offsets, moving = nodes.take(kept), offsets.take(kept), moving.take(kept)
        return leaves // 2

    @derived
    def _by_branch(self) -> tuple[Ints, Floats, Ints, Bools]:
        """The arrays with node n at 2n and 2n + 1. They may come from a damaged file, yet descents end."""
        count = len(self.columns)
        sized = len(self.values) == len(self.thresholds) == count and self.children.shape == (count, 2)
        if not sized or self.roots[0] or np.diff(self.roots, append=count).min() < 1:
            raise IndexError("the trees do not match their nodes")
        left, right = self.children.T - np.arange(count)
        is_leaf = (left == 0) & (right == 0)
        if self.children.max() >= count or not (is_leaf | (left > 0) & (right > 0)).all():
            raise IndexError("a node's children do not follow it")
        with np.errstate(over="ignore"):  # Rounded down, a threshold parts float32 cells as before.
            near = self.thresholds.astype(np.float32)
            thresholds = np.where(near > self.thresholds, np.nextafter(near, -np.inf), near)
        columns = self.columns.astype(np.intp)
        return columns.repeat(2), thresholds.repeat(2), 2 * self.children.ravel(), ~is_leaf.repeat(2)


@setting("Trees")
class Trees(OnColumns, TeacherPrior):
    """Extremely randomised trees. They suit targets that follow rules and thresholds."""

    def _fit(self, pool: Pool, labels: Labels) -> Function:
        labels = labels.sample(_MOST_LABELS, pool.rng(f"tree rows {labels.rows[:8]}"))
        layout = pool.layout
        columns = np.arange(len(layout.source)) if self.columns is None else layout.select(self.columns)
        points = np.asfortranarray(pool.rows.matrix[np.ix_(labels.rows, columns)], dtype=np.float32)
        # The second of two classes says all, and halves the work.
        binary = labels.targets.shape[1] == 2
        targets = labels.targets[:, 1:] if binary else labels.targets
        random_state = np.random.RandomState(pool.rng(f"trees {labels.rows[:8]}").integers(2**32))
        leaf = max(len(labels) // max(_MOST_LEAF_VALUES // targets.shape[1], 512), 1)
        # Trying every column finds sharp rules; trying a third of them averages out noise.
        widths = [min(-(-len(columns) // parts), _MOST_COLUMNS_PER_SPLIT) for parts in (1, 3)]
        weights = labels.weights if np.ptp(labels.weights) > 0 else None  # Their check outlasts a small fit.
        with config_context(skip_parameter_validation=True, assume_finite=True):
            trees = [
                ExtraTreeRegressor(max_features=width, min_samples_leaf=leaf, random_state=random_state)
                .fit(points, targets, weights, check_input=False)
                .tree_
                for width in widths * (pool.effort.trees_per_fold // 2)
            ]
        values = np.concatenate([tree.value[:, :, 0] for tree in trees])
        forest = Forest.from_sklearn(
            trees, (np.hstack([1 - values, values]) if binary else values) / len(trees)
        )
        return replace(forest, columns=columns[forest.columns])

    def _fit_final(self, pool: Pool, labels: Labels, fold_fits: Sequence[Function]) -> Function:
        return Sum.of(fold_fits, np.zeros(labels.targets.shape[1])).terms[0].times(1 / len(fold_fits))


class Boosting(TeacherPrior):
    """Boosted trees, which take over from the kernels' landmarks where labels are many."""

    def _fit(self, pool: Pool, labels: Labels) -> Function:
        """A fold's trees only stand in for the final ones, so they take fewer and larger steps."""
        return _boost(pool, labels, max(pool.effort.boosting_rounds // 3, 40), 0.25)

    def _fit_final(self, pool: Pool, labels: Labels, fold_fits: Sequence[Function]) -> Function:
        return _boost(pool, labels, pool.effort.boosting_rounds, 0.1)


def _boost(pool: Pool, labels: Labels, rounds: int, highest_rate: float) -> Function:
    """`rounds` and `highest_rate` apply among many labels."""
    if np.ptp(labels.y) == 0:
        return Sum((), labels.targets[0])
    kind = HistGradientBoostingClassifier if labels.classify else HistGradientBoostingRegressor
    # Without a penalty, a rare class's leaves take huge steps.
    model = kind(early_stopping=False, l2_regularization=1.0, random_state=pool.rng.seed)
    rows = pool.rows.part(labels.rows)
    route: Route = ()
    if len(labels) < 4000:
        model.set_params(max_leaf_nodes=15)
    elif pool.n_labeled > MANY_LABELS:
        # The kernels then add little, so the trees get the time: smaller and more varied steps.
        rate = min(_TOTAL_BOOSTING_STEP / rounds, highest_rate)
        model.set_params(max_iter=rounds, learning_rate=rate, max_features=0.5, min_samples_leaf=10)
        route = _category_means(rows.matrix, pool.layout, labels) if labels.targets.shape[1] <= 2 else ()
    weights = labels.weights if np.ptp(labels.weights) > 0 else None
    with single_threaded_openmp():
        model.fit(rows[route].astype(np.float32), labels.y, weights)
    return replace(Boosted.from_sklearn(model, labels.targets.shape[1]), route=route)


def _category_means(matrix: Floats, layout: Layout, labels: Labels) -> Route:
    """Replaces a category's many columns, each of which costs a histogram, by its level's mean target."""
    surplus = labels.weights * (labels.targets[:, -1] - labels.mean[-1])
    directions, kept = np.eye(matrix.shape[1]), np.ones(matrix.shape[1], bool)
    for source in np.unique(layout.source[~layout.continuous]):
        columns = np.flatnonzero((layout.source == source) & ~layout.continuous)
        codes = matrix[:, columns]
        codes -= codes.min(axis=0)
        if len(columns) > 2 and np.count_nonzero(codes, axis=1).max() <= 1:
            means = surplus @ codes / (labels.weights @ np.square(codes) + _PRIOR_LABELS)
            directions[columns, columns[0]], kept[columns[1:]] = means, False
    return () if kept.all() else (Project(np.zeros(len(kept)), directions[:, kept]),)


@fitted("Boosted")
class Boosted(Function):
    forest: Forest  # each round has a tree for each entry of `start`
    start: Floats
    classes: Ints | None  # those that its labels held
    outputs: int
    route: Route = ()  # to the columns that the trees split

    @classmethod
    def from_sklearn(cls, model: Any, outputs: int) -> "Boosted":
        # scikit-learn has no public view of these trees, so pyproject.toml caps it at the version tested.
        trees = [tree.nodes for round in model._predictors for tree in round]
        nodes = np.concatenate(trees)
        children = np.where(
            nodes["is_leaf"][:, None], -1, np.c_[nodes["left"], nodes["right"]].astype(np.intp)
        )
        forest = Forest.from_nodes(
            [len(tree) for tree in trees],
            nodes["feature_idx"].copy(),
            nodes["num_threshold"].copy(),
            children,
            nodes["value"][:, None].copy(),
        )
        return cls(forest, model._baseline_prediction.ravel(), getattr(model, "classes_", None), outputs)

    def __call__(self, rows: Rows) -> Floats:
        sums = self.start + self.forest.sums(Rows(rows[self.route], rows.machine), len(self.start))
        if self.classes is None:
            return sums
        probabilities = np.zeros((len(rows), self.outputs))
        # Of two classes, only the second has a logit.
        probabilities[:, self.classes] = softmax(
            np.pad(sums, ((0, 0), (int(len(self.classes) == 2), 0))), axis=1
        )
        return probabilities
