"""How sure to be: probabilities, sets and intervals, all calibrated on the held-out predictions."""

from dataclasses import replace
from numbers import Real

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, softmax

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._compute.machine import Machine
from fewlabel._compute.neighbors import nearest
from fewlabel._learn.assess.assessment import mostly_alone
from fewlabel._learn.select.objective import Objective
from fewlabel._messages import InputError
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.pool import Pool
from fewlabel._stored import fitted

# From class scores to probabilities.

_FLOOR = 0.1
# With few labels, or none held out wrongly, the sharpness stays near this.
_USUAL_LOG_SHARPNESS, _PULL = 0.4, 1.5
# Each evaluation of the risk moves one offset, so past this many classes the weights alone balance them.
_MOST_TUNED_OFFSETS = 12
_OFFSET_PULL = 1.0  # Few labels leave a rare tag's offset near the shared one.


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
        scores = np.asfortranarray(scores)  # NumPy is slow along a short axis.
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


@fitted("TagCalibration")
class TagCalibration:
    """p = sigmoid(sharpness · log((score + floor) / (1 - score + floor)) + offset), for scores in [0, 1]."""

    sharpness: float
    offsets: Floats
    floor: float = _FLOOR

    @classmethod
    def fit(cls, held_out: Floats, has: Bools) -> "TagCalibration":
        odds = _log_odds(held_out, _FLOOR)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            drift, shared, own = parameters[0], parameters[1], parameters[2:]
            scaled = np.exp(_USUAL_LOG_SHARPNESS + drift) * odds
            logits = scaled + shared + own
            misses = expit(logits) - has
            pulls = np.r_[_PULL, np.full(len(own) + 1, _OFFSET_PULL)] * parameters
            value = (np.logaddexp(0, logits) - has * logits).sum() + pulls @ parameters
            return value, np.r_[np.vdot(misses, scaled), misses.sum(), misses.sum(axis=0)] + 2 * pulls

        bounds = [(-3, 3)] + [(None, None)] * (has.shape[1] + 1)
        best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(np.exp(_USUAL_LOG_SHARPNESS + best[0])), best[1] + best[2:])

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.sharpness * _log_odds(scores, self.floor) + self.offsets)


def _log_odds(scores: Floats, floor: float) -> Floats:
    scores = scores.clip(0, 1)
    return np.log((scores + floor) / (1 - scores + floor))


# Sets and intervals that hold the truth as often as promised, calibrated on the held-out predictions.

_ANCHORS, _NEAREST_ANCHORS = 1000, 3
_MOST_SCORES = 10_000


@fitted("Misses")
class ConformalScores:
    """The nonconformity scores of held-out rows, in ascending order."""

    sizes: Floats

    @classmethod
    def of(cls, sizes: Floats) -> "ConformalScores":
        return cls(np.sort(sizes[:_MOST_SCORES]))

    def bound(self, coverage: float) -> float:
        """What a new row's score stays within, with that chance. Infinite with too few labels."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise InputError(f"coverage must lie between 0 and 1, such as 0.9, got {coverage!r}.")
        rank = max(int(np.ceil((len(self.sizes) + 1) * coverage - 1e-9)), 1)
        return float(self.sizes[rank - 1]) if rank <= len(self.sizes) else np.inf


@fitted("Spread")
class ErrorScale:
    """The usual size of a row's error, up to a factor: it follows the prediction and the labels' distance."""

    anchors: Floats
    usual_gap: float
    span: Floats  # of the held-out predictions
    slopes: Floats
    n_nearest: int = 3  # anchors, for a row's distance

    @classmethod
    def fit(cls, pool: Pool, labels: Labels, held_out: Floats) -> tuple["ErrorScale", Floats]:
        """Also gives the labeled rows' own scales, as if each were not labeled."""
        matrix = pool.rows.matrix[labels.rows]
        anchors = matrix[:_ANCHORS]
        gaps = _gaps(matrix, anchors, _NEAREST_ANCHORS, pool.machine, labels.units)
        span = np.array([held_out.min(), held_out.max()])
        flat = cls(anchors, float(np.median(gaps)) or float(gaps.max()) or 1.0, span, np.zeros(2))
        regressors, sizes = flat._regressors(gaps, held_out), np.abs(labels.targets - held_out)[:, 0] + 1e-12
        usual, deviation = np.array([0.5, 0.0]), 0.3

        def loss(slopes: Floats) -> float:
            """Laplace errors with the common scale maximised out, and a normal prior on the slopes."""
            logs = regressors @ slopes
            misfit = logs.sum() + len(sizes) * np.log(np.mean(sizes * np.exp(-logs)))
            return float(misfit + np.square((slopes - usual) / deviation).sum() / 2)

        slopes = minimize(loss, usual, method="L-BFGS-B", bounds=[(0.2, 2), (-2, 2)]).x
        return cls(anchors, flat.usual_gap, span, slopes, _NEAREST_ANCHORS), np.exp(regressors @ slopes)

    def __call__(self, matrix: Floats, scores: Floats, machine: Machine) -> Floats:
        gaps = _gaps(matrix, self.anchors, self.n_nearest, machine)
        return np.exp(self._regressors(gaps, scores) @ self.slopes)

    def _regressors(self, gaps: Floats, scores: Floats) -> Floats:
        return np.column_stack([np.log1p(gaps / self.usual_gap), scores[:, 0].clip(*self.span)])


def _gaps(
    matrix: Floats, anchors: Floats, n_nearest: int, machine: Machine, units: Ints | None = None
) -> Floats:
    """The mean distance to the nearest anchors. Given `units`, the anchors are the matrix's first rows."""
    count = n_nearest + (0 if units is None else min(int(np.bincount(units).max()), 30))
    found = nearest(matrix, anchors, count, machine)
    if units is not None:
        own_last = np.argsort(units[found] == units[:, None], axis=1, kind="stable")
        found = np.take_along_axis(found, own_last[:, :n_nearest], axis=1)
    return np.mean(
        [np.linalg.norm(matrix - anchors[column], axis=1) for column in found.T], axis=0, dtype=float
    )
