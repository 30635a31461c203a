"""Boosted trees, which take over from the kernels' landmarks where labels are plentiful."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import single_threaded_openmp
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.pool import Labels, Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._forest import Forest


class Boosting(TeacherPrior):
    def _teach(self, pool: Pool, labels: Labels) -> Function:
        y = labels.targets.argmax(axis=1) if labels.classify else labels.targets[:, 0]
        if np.ptp(y) == 0:
            return Sum((), labels.targets[0])
        kind = HistGradientBoostingClassifier if labels.classify else HistGradientBoostingRegressor
        # Without a penalty, a rare class's leaves take huge steps.
        leaves = 15 if len(labels) < 4000 else 31
        model = kind(
            max_leaf_nodes=leaves, early_stopping=False, l2_regularization=1.0, random_state=pool.seed
        )
        weights = labels.weights if np.ptp(labels.weights) > 0 else None
        with single_threaded_openmp():
            model.fit(pool.rows.matrix[labels.rows].astype(np.float32), y, weights)
        return Boosted.from_sklearn(model, labels.targets.shape[1])


@fitted
class Boosted(Function):
    forest: Forest  # each round has a tree for each entry of `start`
    start: Floats
    classes: Ints | None  # those that its labels held
    outputs: int

    @classmethod
    def from_sklearn(cls, model: Any, outputs: int) -> "Boosted":
        # scikit-learn has no public view of these trees; a test holds this copy to its predictions.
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
        sums = self.start + self.forest.sums(rows, len(self.start))
        if self.classes is None:
            return sums
        probabilities = np.zeros((len(rows), self.outputs))
        # Of two classes, only the second has a logit.
        probabilities[:, self.classes] = softmax(
            np.pad(sums, ((0, 0), (int(len(self.classes) == 2), 0))), axis=1
        )
        return probabilities
