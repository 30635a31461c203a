"""Mix the candidates, with weights on the simplex that minimise the held-out squared error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from fewlabel._arrays import Floats
from fewlabel._learn.jury import Jury
from fewlabel._learn.trials import Trial
from fewlabel._spectral.functions import Function, Sum

# A candidate below this weight changes next to nothing, and would still cost its time in every prediction.
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Blend:
    trials: Sequence[Trial]
    votes: Floats  # (jurors, trials)
    held_out: Floats  # each row as predicted by choices and fits that never saw its label

    @classmethod
    def fit(cls, trials: Sequence[Trial], targets: Floats, jury: Jury) -> "Blend":
        votes, held_out = np.empty((len(jury), len(trials))), np.zeros(targets.shape)
        for juror, (weights, ignored) in enumerate(zip(jury.weights, jury.ignored, strict=True)):
            predictions = np.stack([trial.held_out[trial.picks[juror]] for trial in trials])
            misses = ((predictions - targets) * np.sqrt(weights)[:, None]).reshape(len(trials), -1)
            covariance = misses @ misses.T
            # Raising the diagonal spreads the weight among candidates that few labels cannot tell apart.
            votes[juror] = _simplex_minimum(covariance + np.diag(covariance.diagonal()) / len(targets))
            held_out[ignored] += np.tensordot(votes[juror], predictions[:, ignored], 1)
        return cls(trials, votes, held_out / jury.ignored.sum(axis=0)[:, None])

    @property
    def weights(self) -> Floats:
        mean = self.votes.mean(axis=0)
        kept = np.where(mean >= min(_LEAST_WEIGHT, mean.max()), mean, 0)
        return kept / kept.sum()

    def function(self) -> Function:
        terms = [
            trial.function(weight * np.bincount(trial.picks, votes) / votes.sum())
            for trial, votes, weight in zip(self.trials, self.votes.T, self.weights, strict=True)
            if weight > 0
        ]
        return Sum.of(terms, np.zeros(self.held_out.shape[1]))


def _simplex_minimum(quadratic: Floats) -> Floats:
    """argmin wᵀQw on the simplex is the direction of argmin uᵀQu + (Σu - 1)² over u ≥ 0."""
    size = len(quadratic)
    # Each candidate in units of its own error, so that one wild candidate cannot swamp the rest.
    scales = np.sqrt(quadratic.diagonal()) + 1e-12
    root = np.linalg.cholesky(quadratic / scales / scales[:, None] + 1e-9 * np.eye(size)).T
    direction = (
        nnls(np.vstack([root, scales.min() / scales]), np.eye(size + 1)[-1], maxiter=30 * size)[0] / scales
    )
    return direction / direction.sum()
