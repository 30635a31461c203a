"""Mix the candidates: by their default weights, unless others clearly lower the held-out squared error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from fewlabel._arrays import Floats
from fewlabel._compute.machine import CACHE_BYTES, slices
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.select.heads import Head
from fewlabel._learn.select.holdout import Bootstrap, shortlist_sample
from fewlabel._learn.select.trials import Trial, try_candidates
from fewlabel._spectral.functions import Function, Sum
from fewlabel._spectral.labels import MANY_LABELS, Labels, free_outputs
from fewlabel._spectral.pool import LANDMARKS, Pool
from fewlabel._spectral.ridge import Solution
from fewlabel.priors._base import TeacherPrior

# A candidate below this weight changes next to nothing, and would still cost its time in every prediction.
_LEAST_WEIGHT = 0.04
_HALF_STEP_GAIN = 8.0


@dataclass(frozen=True)
class Blend:
    trials: Sequence[Trial]
    by_replicate: Floats  # (replicates, trials)
    held_out: Floats  # each row as predicted by fits without its label, mixed out of bag
    scores: Function | None = None  # in place of the mixture, once names, hints or an order have changed it

    @classmethod
    def fit(cls, trials: Sequence[Trial], targets: Floats, bootstrap: Bootstrap, *, shrink: bool) -> "Blend":
        """With `shrink`, the weights stay near the defaults unless the labels clearly favour others."""
        settings = [predictions for trial in trials for predictions in trial.held_out]
        starts = np.cumsum([0, *(len(trial.held_out) for trial in trials[:-1])])
        chosen = starts + np.column_stack([trial.chosen for trial in trials])
        by_replicate, by_setting = np.empty(chosen.shape), np.zeros((len(bootstrap), len(settings)))
        default = np.array([trial.candidate.weight for trial in trials])
        default = default / default.sum()
        for replicate, products in enumerate(_error_products(settings, targets, bootstrap.weights)):
            covariance = products[chosen[replicate, :, None], chosen[replicate]]
            # Raising the diagonal spreads the weight among candidates that few labels cannot tell apart.
            best = _simplex_minimum(covariance + np.diag(covariance.diagonal()) / len(targets))
            step = _step_from_default(best, default, covariance, targets) if shrink else 1
            by_replicate[replicate] = default + step * (best - default)
        np.put_along_axis(by_setting, chosen, by_replicate, axis=1)
        by_row = by_setting.T @ bootstrap.out_of_bag / bootstrap.out_of_bag.sum(axis=0)
        held_out = np.zeros(targets.shape)
        for shares, predictions in zip(by_row, settings, strict=True):
            held_out += shares[:, None] * predictions
        return cls(trials, by_replicate, held_out)

    @property
    def weights(self) -> Floats:
        mean = self.by_replicate.mean(axis=0)
        kept = np.where(mean >= min(_LEAST_WEIGHT, mean.max()), mean, 0)
        return kept / kept.sum()

    def penalties(self) -> dict[str, float]:
        """For each candidate with a kernel, heaviest first, the penalty that most replicates chose."""
        trials = [self.trials[index] for index in np.argsort(-self.weights, kind="stable")]
        fits = {trial.candidate.name: trial.commonest_fit for trial in trials}
        return {name: fit.penalty for name, fit in fits.items() if isinstance(fit, Solution)}

    def function(self) -> Function:
        if self.scores is not None:
            return self.scores
        terms = [
            trial.function(weight * np.bincount(trial.chosen, shares) / shares.sum())
            for trial, shares, weight in zip(self.trials, self.by_replicate.T, self.weights, strict=True)
            if weight > 0
        ]
        return Sum.of(terms, np.zeros(self.held_out.shape[1]))


def _error_products(settings: Sequence[Floats], targets: Floats, weights: Floats) -> Floats:
    """(replicates, settings, settings): the weighted mean product of two settings' held-out errors."""
    count = len(settings)
    total = np.zeros((len(weights), count**2))
    for block in slices(len(targets), max(CACHE_BYTES // (8 * count * max(count, targets.shape[1])), 1)):
        errors = np.stack([predictions[block] for predictions in settings], axis=1) - targets[block, None]
        total += weights[:, block] @ (errors @ errors.transpose(0, 2, 1)).reshape(len(errors), -1)
    return total.reshape(-1, count, count)


def _step_from_default(best: Floats, default: Floats, covariance: Floats, targets: Floats) -> float:
    """From 0 to 1: how far the labels' gain in log likelihood justifies leaving the default weights.

    Some candidate always looks best on a few noisy labels, and following it costs more than it gains.
    """
    # Where classes are nearly solved, the ratio rests on a row or two, so each side gets one sure mistake.
    floor = 2 / len(targets) if targets.shape[1] > 1 else 1e-12
    ratio = (default @ covariance @ default + floor) / (best @ covariance @ best + floor)
    gain = len(targets) * np.sqrt(free_outputs(targets)) / 2 * np.log(np.maximum(ratio, 1))
    return float(gain**3 / (gain**3 + _HALF_STEP_GAIN**3))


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


def best_candidates(
    candidates: Sequence[Candidate], pool: Pool, labels: Labels, head: Head, verbose: bool
) -> Sequence[Candidate]:
    """Teachers gain most from more labels, so they are always kept."""
    kernels = [candidate for candidate in candidates if not isinstance(candidate.prior, TeacherPrior)]
    finalists = pool.effort.finalists // (2 if len(labels) > MANY_LABELS else 1)
    if len(labels) <= LANDMARKS or len(kernels) <= finalists:
        return candidates
    few = shortlist_sample(pool, labels)
    bootstrap = Bootstrap.draw(few, pool.rng)
    trials = try_candidates(kernels, pool, few, head.as_ridge(), bootstrap, verbose)
    weights = Blend.fit(trials, few.targets, bootstrap, shrink=False).by_replicate.mean(axis=0)
    dropped = {kernels[index].name for index in np.argsort(-weights, kind="stable")[finalists:]}
    return [candidate for candidate in candidates if candidate.name not in dropped]
