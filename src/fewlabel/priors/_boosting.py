"""Boosted trees, which take over from the kernels' landmarks where labels are many."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import single_threaded_openmp
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import Pool
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.priors._base import TeacherPrior
from fewlabel.priors._parts.forest import Forest

_TOTAL_STEP = 14


class Boosting(TeacherPrior):
    def _fit(self, pool: Pool, labels: Labels) -> Function:
        if np.ptp(labels.y) == 0:
            return Sum((), labels.targets[0])
        kind = HistGradientBoostingClassifier if labels.classify else HistGradientBoostingRegressor
        # Without a penalty, a rare class's leaves take huge steps.
        model = kind(early_stopping=False, l2_regularization=1.0, random_state=pool.rng.seed)
        if len(labels) < 4000:
            model.set_params(max_leaf_nodes=15)
        elif pool.n_labeled > MANY_LABELS:
            # The kernels then add little, so the trees get the time: smaller and more varied steps.
            rounds = 10 * pool.effort.trees_per_fold
            rate = min(_TOTAL_STEP / rounds, 0.1)
            model.set_params(max_iter=rounds, learning_rate=rate, max_features=0.5, min_samples_leaf=10)
        weights = labels.weights if np.ptp(labels.weights) > 0 else None
        with single_threaded_openmp():
            model.fit(pool.rows.matrix[labels.rows].astype(np.float32), labels.y, weights)
        return Boosted.from_sklearn(model, labels.targets.shape[1])


@fitted("Boosted")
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
