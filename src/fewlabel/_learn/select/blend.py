"""Mix the candidates: by their usual weights, unless others clearly lower the held-out squared error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from fewlabel._arrays import Floats
from fewlabel._learn.select.bootstrap import Bootstrap
from fewlabel._learn.select.trials import Trial
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.labels import free_outputs

# A candidate below this weight changes next to nothing, and would still cost its time in every prediction.
_LEAST_WEIGHT = 0.04
_CONVINCING_GAIN = 8.0


@dataclass(frozen=True)
class Blend:
    trials: Sequence[Trial]
    votes: Floats  # (jurors, trials)
    held_out: Floats  # each row as predicted by fits without its label, mixed by jurors who ignored it

    @classmethod
    def fit(cls, trials: Sequence[Trial], targets: Floats, jury: Bootstrap, *, cautious: bool) -> "Blend":
        """Without `cautious`, the labels alone set the weights."""
        votes, held_out = np.empty((len(jury), len(trials))), np.zeros(targets.shape)
        usual = np.array([trial.candidate.trust for trial in trials])
        usual = usual / usual.sum()
        for juror, (weights, ignored) in enumerate(zip(jury.weights, jury.ignored, strict=True)):
            predictions = np.stack([trial.held_out[trial.picks[juror]] for trial in trials])
            misses = ((predictions - targets) * np.sqrt(weights)[:, None]).reshape(len(trials), -1)
            covariance = misses @ misses.T
            # Raising the diagonal spreads the weight among candidates that few labels cannot tell apart.
            best = _simplex_minimum(covariance + np.diag(covariance.diagonal()) / len(targets))
            conviction = _conviction(best, usual, covariance, targets) if cautious else 1
            votes[juror] = usual + conviction * (best - usual)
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


def _conviction(best: Floats, usual: Floats, covariance: Floats, targets: Floats) -> float:
    """From 0 to 1: how far the labels' gain in log likelihood justifies leaving the usual weights.

    Some candidate always looks best on a few noisy labels, and following it costs more than it gains.
    """
    ratio = (usual @ covariance @ usual + 1e-12) / (best @ covariance @ best + 1e-12)
    gain = len(targets) * np.sqrt(free_outputs(targets)) / 2 * np.log(np.maximum(ratio, 1))
    return float(gain**3 / (gain**3 + _CONVINCING_GAIN**3))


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
