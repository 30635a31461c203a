"""From class scores to probabilities."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from fewlabel._arrays import Bools, Floats
from fewlabel._learn.assess.assessment import mostly_alone
from fewlabel._learn.robust.objective import Objective
from fewlabel._spectral.labels import Labels
from fewlabel._stored import fitted

_FLOOR = 0.1
# With few labels, or none held out wrongly, the sharpness stays near this.
_USUAL_LOG_SHARPNESS, _PULL = 0.4, 1.5
# Each evaluation of the risk moves one offset, so past this many classes the weights alone balance them.
_MOST_TUNED_OFFSETS = 12


@fitted("Calibration")
class Calibration:
    """p = softmax(sharpness · log(score + floor) + offset), with scores clipped to [0, 1]."""

    sharpness: float
    floors: Floats
    offsets: Floats

    @classmethod
    def fit(
        cls,
        held_out: Floats,
        labels: Labels,
        weights: Floats,
        objective: Objective,
        judges: Bools | None = None,
    ) -> "Calibration":
        """`weights` are the risk's, with mean 1. Only the rows `judges` say how sure to be."""
        weighted = weights[:, None] * labels.targets
        shares = np.maximum(weighted.sum(axis=0), 1) / len(labels)
        additive = objective.logit_adjustment == "additive"
        # Under one floor for all, dividing by a tiny share would hand that class every row.
        floors = _FLOOR * (shares * len(shares) if additive else np.ones(len(shares)))
        logs = np.log(held_out.clip(0, 1) + floors)
        weighted *= not mostly_alone(labels)
        if judges is not None:
            weighted[~judges] = 0

        logs -= logs.max(axis=1, keepdims=True)
        of_labels, row_weights, powers = np.vdot(weighted, logs), weighted.sum(axis=1), np.empty_like(logs)

        def loss(log_sharpness: float) -> float:
            sharpness = np.exp(log_sharpness)
            np.exp(np.multiply(logs, sharpness, out=powers), out=powers)
            surprise = row_weights @ np.log(powers.sum(axis=1)) - sharpness * of_labels
            return float(surprise + _PULL * (log_sharpness - _USUAL_LOG_SHARPNESS) ** 2)

        best = minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-2})
        plain = cls(float(np.exp(best.x)), floors, np.zeros(logs.shape[1]))
        if additive:
            return replace(plain, offsets=-np.log(shares))
        if objective.per_class and objective.adaptive and logs.shape[1] <= _MOST_TUNED_OFFSETS:
            return plain._shifted_for_risk(held_out, labels, objective)
        return plain

    def __call__(self, scores: Floats) -> Floats:
        return softmax(self.sharpness * np.log(scores.clip(0, 1) + self.floors) + self.offsets, axis=1)

    def _shifted_for_risk(self, held_out: Floats, labels: Labels, objective: Objective) -> "Calibration":
        """Moves the thresholds between the classes to where the held-out risk is lowest."""

        def risk(offsets: Floats) -> float:
            losses = objective.losses(replace(self, offsets=np.r_[0, offsets])(held_out), labels)
            return float(
                objective.worst_weights(losses, labels) @ losses + 5 * offsets @ offsets / len(labels)
            )

        options = {"maxiter": 2, "xtol": 1e-2}
        best = minimize(risk, self.offsets[1:], method="Powell", options=options).x
        return replace(self, offsets=np.r_[0, best])
