"""Find the row weights at which a risk and the head that answers it are in balance."""

from collections.abc import Sequence

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._learn.blend import Blend
from fewlabel._learn.objective import Objective
from fewlabel._learn.trials import Trial
from fewlabel._spectral.features import Features
from fewlabel._spectral.functions import LinearFunction
from fewlabel._spectral.kernels import FeatureKernel, Kernel
from fewlabel._spectral.pool import Labels
from fewlabel._spectral.ridge import RidgePath, Solution

_STEPS = 30
# The first weights count as this many steps, which keeps noise in a small group from taking over.
_INERTIA = 6
_DIRECTIONS = 96


def balanced_weights(objective: Objective, labels: Labels, start: Floats, blend: Blend) -> Floats:
    """Fictitious play: a head answers the mean of all weights so far, and the risk answers that head.

    The risk sees held-out losses, so it cannot be satisfied by fitting the labels closely. The head
    is a small copy of the blend's best kernel, as refitting every candidate each step would be slow.
    """
    kernel = _best_kernel(blend.trials, blend.weights)
    if kernel is None:
        losses = objective.losses(blend.held_out, labels)
        return (start + objective.worst_weights(losses, labels)) * objective.kept(losses, labels)

    values = RidgePath(kernel, labels).features(_DIRECTIONS)
    small = FeatureKernel(kernel.pool, Features(values, lambda slopes: LinearFunction((), slopes)))
    plain, demanded = labels.weights / len(labels), np.zeros(len(labels))
    base = start if objective.by_groups and labels.classify else plain
    weights = start
    for _ in range(_STEPS):
        weighted = objective.applied(labels, weights)
        held_out = RidgePath(small, weighted).held_out(RidgePath.penalties[::2])
        best = (np.square(held_out - labels.targets).sum(axis=2) @ weighted.weights).argmin()
        losses = objective.losses(held_out[best], labels)
        demanded += objective.worst_weights(losses, labels)
        weights = (_INERTIA * base + demanded) * objective.kept(losses, labels)
    return weights


def _best_kernel(trials: Sequence[Trial], weights: Floats) -> Kernel | None:
    for index in np.argsort(-weights, kind="stable"):
        trial = trials[index]
        if isinstance(fit := trial.fits[np.bincount(trial.picks).argmax()], Solution):
            return fit.kernel
    return None
