"""The loss that is minimised on top of a kernel."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats
from fewlabel._learn.select.power import PowerScale
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.margin import MarginPath, logistic, polynomial
from fewlabel._spectral.ridge import RidgePath
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

Loss = Literal["squared", "logistic", "polynomial"]
PenaltyPath = RidgePath | MarginPath


def path_for(kernel: Kernel, labels: Labels, loss: Loss) -> PenaltyPath:
    if loss != "squared":
        return MarginPath(kernel, labels, logistic if loss == "logistic" else polynomial)
    if np.ptp(labels.margin_factors) > 0:
        # Asking factor · f to reach a target is asking f to reach target / factor.
        centre = 1 / labels.targets.shape[1]
        labels = replace(labels, targets=centre + (labels.targets - centre) / labels.margin_factors[:, None])
    return RidgePath(kernel, labels)


@fitted("Logits")
class Logits:
    def back(self, scores: Floats) -> Floats:
        return softmax(scores, axis=-1)


@fitted("Restored")
class Restored(Function):
    """A head that was fitted on another scale, brought back to that of the targets."""

    inner: Function
    scale: PowerScale | Logits

    def __call__(self, rows: Rows) -> Floats:
        return self.scale.back(self.inner(rows))
