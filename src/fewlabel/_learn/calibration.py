"""From class scores to probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fewlabel._arrays import Floats
from fewlabel._stored import fitted

_FLOOR = 0.1
# With few labels, or none held out wrongly, the sharpness stays near this.
_USUAL_LOG_SHARPNESS, _PULL = 0.4, 1.5


@fitted
class Calibration:
    """p = softmax(sharpness · log(score + floor)), with scores clipped to [0, 1]."""

    sharpness: float

    @classmethod
    def fit(cls, held_out: Floats, targets: Floats, weights: Floats) -> "Calibration":
        logs, weighted = _logs(held_out), weights[:, None] * targets

        def loss(log_sharpness: float) -> float:
            surprise = -np.vdot(weighted, log_softmax(np.exp(log_sharpness) * logs, axis=1))
            return float(surprise + _PULL * (log_sharpness - _USUAL_LOG_SHARPNESS) ** 2)

        best = minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-2})
        return cls(float(np.exp(best.x)))

    def __call__(self, scores: Floats) -> Floats:
        return np.exp(log_softmax(self.sharpness * _logs(scores), axis=1))


def _logs(scores: Floats) -> Floats:
    return np.log(scores.clip(0, 1) + _FLOOR)
