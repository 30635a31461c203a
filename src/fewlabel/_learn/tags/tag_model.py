"""A fitted model for tags."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._learn.assess.support import Support
from fewlabel._learn.model.row_reader import RowReader
from fewlabel._learn.predictor import in_batches
from fewlabel._spectral.functions import Function
from fewlabel._spectral.rows import Rows
from fewlabel._stored import fitted

_FLOOR = 0.1
# Few labels leave the sharpness near the usual one, and a rare tag's offset near the shared one.
_USUAL_LOG_SHARPNESS, _SHARPNESS_PULL, _OFFSET_PULL = 0.4, 1.5, 1.0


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
            pulls = np.r_[_SHARPNESS_PULL, np.full(len(own) + 1, _OFFSET_PULL)] * parameters
            value = (np.logaddexp(0, logits) - has * logits).sum() + pulls @ parameters
            return value, np.r_[np.vdot(misses, scaled), misses.sum(), misses.sum(axis=0)] + 2 * pulls

        bounds = [(-3, 3)] + [(None, None)] * (has.shape[1] + 1)
        best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(np.exp(_USUAL_LOG_SHARPNESS + best[0])), best[1] + best[2:])

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.sharpness * _log_odds(scores, self.floor) + self.offsets)


@fitted("TaggedRows")
class TaggedRows:
    """The labeled rows, in the table's order."""

    positions: Ints
    has: Bools  # rows × tags
    probabilities: Floats  # each row's, as predicted without its label
    chosen: Bools


@fitted("TagModel")
class TagModel:
    reader: RowReader
    tags: tuple[str, ...]  # sorted
    scores: Function  # an output for each tag, and a last one for having none
    calibration: TagCalibration
    shares: Floats
    support: Support
    never_empty: bool  # every labeled row had a tag

    @property
    def task(self) -> str:
        return "tags"

    def outputs(self, rows: Rows) -> Floats:
        """Rows × tags of probabilities."""
        return in_batches(self._probabilities, rows, len(self.tags))

    def decide(self, probabilities: Floats) -> Bools:
        """The likeliest set of tags."""
        has = probabilities > 0.5
        has[np.arange(len(has)), probabilities.argmax(axis=1)] |= self.never_empty
        return has

    def confidence(self, probabilities: Floats) -> Floats:
        """The chance that the decided set is exactly right, if the tags err independently."""
        right = np.where(self.decide(probabilities), probabilities, 1 - probabilities).prod(axis=1)
        possible = 1 - self.never_empty * (1 - probabilities).prod(axis=1)
        return (right / possible.clip(min=1e-12)).clip(max=1)

    def named(self, has: Bools) -> list[list[str]]:
        return [[self.tags[at] for at in np.flatnonzero(row)] for row in has]

    def _probabilities(self, rows: Rows) -> Floats:
        familiarity = self.support.familiarity(rows)[:, None]
        return familiarity * self.calibration(self.scores(rows)[:, :-1]) + (1 - familiarity) * self.shares


def _log_odds(scores: Floats, floor: float) -> Floats:
    scores = scores.clip(0, 1)
    return np.log((scores + floor) / (1 - scores + floor))
