"""The prior under which rows in the same leaf are alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import setting
from fewlabel.priors._base import OnColumns, TeacherPrior
from fewlabel.priors._parts.forest import Forest

_MOST_LABELS = 5000
_MOST_COLUMNS_PER_SPLIT = 128
# Bounds each tree's size, and with it the model's, however many labels and classes there are.
_MOST_LEAF_VALUES = 8192


@setting("Trees")
class Trees(OnColumns, TeacherPrior):
    """Extremely randomised trees. They suit targets that follow rules and thresholds.

    Parameters
    ----------
    columns : name, position or sequence of them, optional
        The columns to look at; all by default.
    """

    def _fit(self, pool: Pool, labels: Labels) -> Function:
        labels = labels.sample(_MOST_LABELS, pool.rng(f"tree rows {labels.rows[:8]}"))
        columns = pool.layout.select(pool.layout.positions if self.columns is None else self.columns)
        points = np.asfortranarray(pool.rows.matrix[np.ix_(labels.rows, columns)], dtype=np.float32)
        # The second of two classes says all, and halves the work.
        binary = labels.targets.shape[1] == 2
        targets = labels.targets[:, 1:] if binary else labels.targets
        random_state = np.random.RandomState(pool.rng(f"trees {labels.rows[:8]}").integers(2**32))
        leaf = max(len(labels) // max(_MOST_LEAF_VALUES // targets.shape[1], 512), 1)
        # Trying every column finds sharp rules; trying a third of them averages out noise.
        widths = [min(-(-len(columns) // parts), _MOST_COLUMNS_PER_SPLIT) for parts in (1, 3)]
        with config_context(skip_parameter_validation=True, assume_finite=True):
            trees = [
                ExtraTreeRegressor(max_features=width, min_samples_leaf=leaf, random_state=random_state)
                .fit(points, targets, labels.weights, check_input=False)
                .tree_
                for width in widths * (pool.effort.trees_per_fold // 2)
            ]
        values = np.concatenate([tree.value[:, :, 0] for tree in trees])
        forest = Forest.from_sklearn(
            trees, (np.hstack([1 - values, values]) if binary else values) / len(trees)
        )
        return replace(forest, columns=columns[forest.columns])

    def _fit_final(self, pool: Pool, labels: Labels, fold_fits: Sequence[Function]) -> Function:
        return Forest.average([forest for forest in fold_fits if isinstance(forest, Forest)])
