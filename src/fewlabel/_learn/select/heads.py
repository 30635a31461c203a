"""The loss that is minimised on top of a kernel."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import softmax

from fewlabel._arrays import Floats
from fewlabel._errors import InputError
from fewlabel._learn.select.power import PowerScale
from fewlabel._spectral.functions import Function
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.margin import MarginPath
from fewlabel._spectral.ridge import RidgePath
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted
from fewlabel.losses import _margin_loss, _MarginLoss

PenaltyPath = RidgePath | MarginPath


@dataclass(frozen=True, eq=False)
class Head:
    loss: _MarginLoss | None = None  # None for the squared error
    penalties: Floats | None = None  # ascending; None for those that suit the loss

    @classmethod
    def of(cls, loss: Any, ridge: Any) -> "Head":
        """From the estimator's parameters of these names."""
        squared = isinstance(loss, str) and loss == "squared"
        return cls(None if squared else _margin_loss(loss, "'squared', "), _penalties(ridge))

    @property
    def squared(self) -> bool:
        return self.loss is None

    def as_ridge(self) -> "Head":
        """The cheap head that stands in for this one where many fits are compared."""
        return self if self.squared else Head()

    def path(self, kernel: Kernel, labels: Labels) -> PenaltyPath:
        if self.loss is not None:
            return MarginPath(kernel, labels, self.loss, self.penalties)
        if np.ptp(labels.margin_factors) > 0:
            # Asking factor · f to reach a target is asking f to reach target / factor.
            centre = 1 / labels.targets.shape[1]
            labels = replace(
                labels, targets=centre + (labels.targets - centre) / labels.margin_factors[:, None]
            )
        return RidgePath(kernel, labels, self.penalties)


def _penalties(ridge: Any) -> Floats | None:
    if isinstance(ridge, str) and ridge == "auto":
        return None
    given = list(ridge) if np.iterable(ridge) and not isinstance(ridge, str) else [ridge]
    if not given or not all(isinstance(one, Real) and 0 < float(one) < np.inf for one in given):
        raise InputError(f"ridge must be 'auto', a finite number above 0, or a list of those, got {ridge!r}.")
    return np.unique(np.array(given, float))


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
