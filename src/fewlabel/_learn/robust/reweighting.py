"""Find the row weights at which a risk and the head that answers it are in balance."""

from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._learn.robust.objective import Objective
from fewlabel._learn.select.blend import Blend
from fewlabel._spectral.features import Features
from fewlabel._spectral.functions import LinearFunction
from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.ridge import RidgePath, Solution

_STEPS, _STEPS_PER_FOLD = 30, 10
# The first weights keep this share of the total, so that noise in a small group cannot take over.
_INERTIA = 0.2
_DIRECTIONS = 96
_PENALTIES = RidgePath.penalties[::2]


@dataclass(frozen=True)
class Reweighting:
    """Fictitious play: a head answers the mean of all weights so far, and the risk answers that head.

    The risk sees held-out losses, so it cannot be satisfied by fitting the labels closely. The head
    is a small copy of the blend's best kernel, as refitting every candidate each step would be slow.
    """

    objective: Objective
    labels: Labels
    blend: Blend  # under the objective's first weights
    surrogate: FeatureKernel | None  # None if no candidate has a kernel

    @classmethod
    def after(cls, blend: Blend, objective: Objective, labels: Labels) -> "Reweighting":
        if (kernel := _best_kernel(blend)) is None:
            return cls(objective, labels, blend, None)
        values = RidgePath(kernel, labels).features(_DIRECTIONS)
        surrogate = FeatureKernel(kernel.pool, Features(values, lambda slopes: LinearFunction((), slopes)))
        return cls(objective, labels, blend, surrogate)

    def weights(self) -> Floats:
        objective, labels = self.objective, self.labels
        if self.surrogate is not None:
            return _fictitious_play(self.surrogate, objective, labels, _STEPS)
        losses = objective.losses(self.blend.held_out, labels)
        both = objective.first_weights(labels) + objective.worst_weights(losses, labels)
        return both * objective.kept(losses, labels)

    def held_out_shift(self) -> Floats:
        """How reweighting moves each row's held-out prediction, when the row has no say in the weights.

        Weights that single out rows carry each label to the others: trimming drops the rows that disagree.
        Leave-one-out under the final weights would be too good for a trimmed risk, and too bad for others.
        """
        labels, shift = self.labels, np.zeros(self.labels.targets.shape)
        if self.surrogate is None or len(np.unique(labels.folds)) < 5:
            return shift
        for fold in range(3):
            train, test = labels.folds % 3 != fold, np.flatnonzero(labels.folds % 3 == fold)
            groups, seen = self.objective.groups, labels[train]
            objective = replace(self.objective, groups=None if groups is None else groups[train])
            balanced = _fictitious_play(self.surrogate, objective, seen, _STEPS_PER_FOLD)
            after, before = (
                _predict(_path(self.surrogate, objective, seen, weights), test)
                for weights in (balanced, objective.first_weights(seen))
            )
            shift[test] = after - before
        return shift


def _fictitious_play(kernel: Kernel, objective: Objective, labels: Labels, steps: int) -> Floats:
    weights, responses = objective.first_weights(labels), np.zeros(len(labels))
    base = weights if objective.by_groups and labels.classify else labels.weights / len(labels)
    for _ in range(steps):
        losses = objective.losses(_tuned(_path(kernel, objective, labels, weights))[1], labels)
        responses += objective.worst_weights(losses, labels)
        weights = (_INERTIA * steps * base + responses) * objective.kept(losses, labels)
    return weights


def _path(kernel: Kernel, objective: Objective, labels: Labels, weights: Floats) -> RidgePath:
    given = objective.head.as_ridge().penalties
    return RidgePath(kernel, objective.applied(labels, weights), _PENALTIES if given is None else given)


def _tuned(path: RidgePath) -> tuple[float, Floats]:
    """The best penalty, and its held-out predictions."""
    held_out = path.held_out(path.penalties)
    best = (np.square(held_out - path.labels.targets).sum(axis=2) @ path.labels.weights).argmin()
    return float(path.penalties[best]), held_out[best]


def _predict(path: RidgePath, rows: Ints) -> Floats:
    fit = path.solve(_tuned(path)[0])
    return path.kernel.gram(rows, fit.centres) @ fit.coefficients + fit.intercept


def _best_kernel(blend: Blend) -> Kernel | None:
    for index in np.argsort(-blend.weights, kind="stable"):
        if isinstance(fit := blend.trials[index].commonest_fit, Solution):
            return fit.kernel
    return None
