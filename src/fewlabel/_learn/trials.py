"""Try one candidate on the labels: held-out predictions for its settings, and each juror's pick."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._learn.candidates import Candidate
from fewlabel._learn.jury import Jury
from fewlabel._learn.power import FromPowerScale
from fewlabel._spectral.functions import Function, Scaled, Sum
from fewlabel._spectral.kernels import LANDMARKS, Kernel
from fewlabel._spectral.pool import Labels, Pool
from fewlabel._spectral.ridge import RidgePath, Solution
from fewlabel.priors._base import KernelPrior, LearnedPrior, TeacherPrior

PENALTIES = np.logspace(-4, 2, 13)
# With more labels than this, kernels first compete on this many, and only the best go on.
_AUDITION_LABELS = 400


@dataclass(frozen=True)
class Trial:
    """The settings of a candidate that some juror liked best."""

    candidate: Candidate
    held_out: Floats  # (settings, rows, outputs)
    picks: Ints  # per juror, a setting
    fits: Sequence[Solution | Function]  # per setting, on all the labels

    def function(self, shares: Floats) -> Function:
        """Σ share · fit over the settings."""
        total = float(shares.sum())
        if (scale := self.candidate.scale) is None:
            return _weighted_sum(self.fits, shares, self.held_out.shape[2])
        return Scaled(FromPowerScale(_weighted_sum(self.fits, shares / total, 1), scale), total)


@dataclass(frozen=True)
class _Settings:
    """A few settings that were cheap to try together."""

    held_out: Floats
    fit: Callable[[int], Solution | Function]


def try_candidate(candidate: Candidate, pool: Pool, labels: Labels, jury: Jury) -> Trial:
    scale = candidate.scale
    shown = labels if scale is None else replace(labels, targets=scale.forward(labels.targets))
    lowest, picks = np.full(len(jury), np.inf), np.zeros(len(jury), int)
    finalists: dict[int, tuple[Floats, Solution | Function]] = {}
    tried = 0
    for settings in _settings(candidate, pool, shown):
        held_out = settings.held_out if scale is None else scale.back(settings.held_out)
        risks = np.square(held_out - labels.targets).sum(axis=2) @ jury.weights.T
        better = risks.min(axis=0) < lowest
        lowest[better], picks[better] = risks.min(axis=0)[better], tried + risks.argmin(axis=0)[better]
        # Only the current favourites are kept, so memory does not grow with the number of settings.
        finalists = {
            pick: finalists.get(pick)
            or (held_out[pick - tried].astype(np.float32), settings.fit(pick - tried))
            for pick in np.unique(picks).tolist()
        }
        tried += len(held_out)
    predictions, fits = zip(*finalists.values(), strict=True)
    return Trial(candidate, np.stack(predictions), np.unique(picks, return_inverse=True)[1], fits)


def _settings(candidate: Candidate, pool: Pool, labels: Labels) -> Iterator[_Settings]:
    prior = candidate.prior
    if isinstance(prior, KernelPrior):
        kernels = [variant for kernel in prior._kernels(pool) for variant in candidate.variants(kernel)]
        for kernel in _shortlist(kernels, labels):
            path = RidgePath(kernel, labels)
            for penalties in _penalty_batches(pool, labels):
                yield _Settings(path.held_out(penalties), partial(_solve, path, penalties))
    elif isinstance(prior, LearnedPrior):
        yield from _learned_settings(candidate, prior, pool, labels)
    elif isinstance(prior, TeacherPrior):
        held_out, taught = np.empty(labels.targets.shape), []
        for train, test in _splits(labels.folds):
            taught.append(prior._teach(pool, labels[train]))
            held_out[test] = taught[-1](pool.rows.part(labels.rows[test]))
        yield _Settings(held_out[None], lambda _: prior._finish(pool, labels, taught))


def _learned_settings(
    candidate: Candidate, prior: LearnedPrior, pool: Pool, labels: Labels
) -> Iterator[_Settings]:
    """A fold's kernel never saw the fold's labels, so leave-one-out with it is honest for those rows."""
    splits = _splits(labels.folds if len(labels) <= _AUDITION_LABELS else labels.folds % 2)
    learned = [prior._learn(pool, labels[train]) for train, _ in splits]
    variants = [candidate.variants(kernel) for kernel in (prior._average(pool, learned), *learned)]
    for final, *kernels in zip(*variants, strict=True):
        held_out = np.empty((len(PENALTIES), *labels.targets.shape), np.float32)
        for kernel, (_, test) in zip(kernels, splits, strict=True):
            path = RidgePath(kernel, labels)
            parts = [path.held_out(penalties)[:, test] for penalties in _penalty_batches(pool, labels)]
            held_out[:, test] = np.concatenate(parts)
        yield _Settings(held_out, partial(_solve, RidgePath(final, labels), PENALTIES))


def _shortlist(kernels: list[Kernel], labels: Labels) -> list[Kernel]:
    if len(labels) <= _AUDITION_LABELS or len(kernels) == 1:
        return kernels
    few = labels.sample(_AUDITION_LABELS, kernels[0].pool.rng("audition"))
    few = few if len(np.unique(few.units)) > 1 else replace(few, units=few.rows)

    def risk(kernel: Kernel) -> float:
        misses = RidgePath(kernel, few).held_out(PENALTIES) - few.targets
        return float((np.square(misses).sum(axis=2) @ few.weights).min())

    return sorted(kernels, key=risk)[: 2 if len(labels) <= LANDMARKS else 1]


def _solve(path: RidgePath, penalties: Floats, index: int) -> Solution:
    return path.solve(float(penalties[index]))


def _penalty_batches(pool: Pool, labels: Labels) -> list[Floats]:
    size = pool.machine.worker.memory // (16 * labels.targets.nbytes)
    return [PENALTIES[part] for part in slices(len(PENALTIES), max(size, 1))]


def _splits(folds: Ints) -> list[tuple[Ints, Ints]]:
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def _weighted_sum(fits: Sequence[Solution | Function], shares: Floats, outputs: int) -> Function:
    terms = [
        fit.function(share) if isinstance(fit, Solution) else Scaled(fit, share)
        for fit, share in zip(fits, shares.tolist(), strict=True)
        if share > 0
    ]
    return Sum.of(terms, np.zeros(outputs))
