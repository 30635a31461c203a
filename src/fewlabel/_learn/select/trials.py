"""Try one candidate on the labels: held-out predictions for its settings, and each replicate's choice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel._arrays import Floats, Ints
from fewlabel._compute.machine import slices
from fewlabel._compute.progress import progress
from fewlabel._learn.select.candidates import Candidate
from fewlabel._learn.select.heads import Head, Logits, PenaltyPath, PowerScale, Restored
from fewlabel._learn.select.holdout import SHORTLIST_LABELS, Bootstrap, learning_folds, shortlist_sample
from fewlabel._spectral.functions import Function, Scaled, Sum
from fewlabel._spectral.kernels import Kernel
from fewlabel._spectral.labels import MANY_LABELS, Labels
from fewlabel._spectral.pool import LANDMARKS, Pool
from fewlabel._spectral.ridge import RidgePath, Solution
from fewlabel.priors._base import KernelPrior, LearnedPrior, TeacherPrior

_MOST_ALONE, _PENALTY_IF_ALONE = 0.25, 0.5
_PENALTY_ROWS = 100


@dataclass(frozen=True)
class Trial:
    """The settings of a candidate that some bootstrap replicate chose."""

    candidate: Candidate
    held_out: Floats  # (settings, rows, outputs)
    chosen: Ints  # per replicate, a setting
    fits: Sequence[Solution | Function]  # per setting, on all the labels
    scale: PowerScale | Logits | None  # of the fits; `held_out` is on that of the targets

    @property
    def commonest_fit(self) -> Solution | Function:
        return self.fits[int(np.bincount(self.chosen).argmax())]

    def function(self, shares: Floats) -> Function:
        """Σ share · fit over the settings."""
        total, outputs = float(shares.sum()), self.held_out.shape[2]
        if (start := self.candidate.start) is not None:
            return _weighted_sum([*self.fits, start], np.r_[shares, total], outputs)
        if self.scale is None:
            return _weighted_sum(self.fits, shares, outputs)
        return Scaled(Restored(_weighted_sum(self.fits, shares / total, outputs), self.scale), total)


@dataclass(frozen=True)
class _SettingBatch:
    """A few settings that were cheap to try together."""

    held_out: Floats
    fit: Callable[[int], Solution | Function]
    evidence: Floats  # a log likelihood per setting, where there is one

    @classmethod
    def on(cls, path: PenaltyPath, batch: slice, held_out: Floats) -> "_SettingBatch":
        penalties = path.penalties[batch]
        return cls(held_out, lambda index: path.solve(float(penalties[index])), _evidence(path, penalties))


def try_candidates(
    candidates: Sequence[Candidate],
    pool: Pool,
    labels: Labels,
    head: Head,
    bootstrap: Bootstrap,
    verbose: bool,
) -> list[Trial]:
    with progress(f"Fitting {len(candidates)} priors", len(candidates), show=verbose) as advance:

        def attempt(candidate: Candidate) -> Trial:
            trial = _try(candidate, pool, labels, head, bootstrap)
            advance(1)
            return trial

        return pool.machine.map(attempt, candidates)


def _try(candidate: Candidate, pool: Pool, labels: Labels, head: Head, bootstrap: Bootstrap) -> Trial:
    """Labels past those of the bootstrap are synthetic: they are fitted, but not scored."""
    targets = labels.targets[: bootstrap.weights.shape[1]]
    scale = candidate.scale if head.squared or isinstance(candidate.prior, TeacherPrior) else Logits()
    if isinstance(scale, PowerScale):
        labels = replace(labels, targets=scale.forward(labels.targets))
    start = None if candidate.start is None else candidate.start(pool.rows)[labels.rows]
    if start is not None:
        labels = replace(labels, targets=labels.targets - start)
    lowest, chosen = np.full(len(bootstrap), np.inf), np.zeros(len(bootstrap), int)
    kept: dict[int, tuple[Floats, Solution | Function]] = {}
    tried = 0
    for settings in _settings(candidate, pool, labels, head):
        held_out = settings.held_out[:, : len(targets)]
        held_out = held_out if scale is None else scale.back(held_out)
        held_out = held_out if start is None else held_out + start[: len(targets)]
        misses = held_out - targets
        errors = np.einsum("src,src->sr", misses, misses) @ bootstrap.weights.T
        # A few held-out errors are noisy, and the evidence alone leans too far on the model.
        risks = np.log(errors + 1e-12) - settings.evidence[:, None] / len(targets)
        better = risks.min(axis=0) < lowest
        lowest[better], chosen[better] = risks.min(axis=0)[better], tried + risks.argmin(axis=0)[better]
        # Only the best so far are kept, so memory does not grow with the number of settings.
        kept = {
            index: kept.get(index)
            or (held_out[index - tried].astype(np.float32), settings.fit(index - tried))
            for index in np.unique(chosen).tolist()
        }
        tried += len(held_out)
    predictions, fits = zip(*kept.values(), strict=True)
    held_out = np.stack(predictions)
    if isinstance(scale, PowerScale):
        scale, held_out = scale.unbiased(held_out, targets, labels.weights[: len(targets)])
    return Trial(candidate, held_out, np.unique(chosen, return_inverse=True)[1], fits, scale)


def _settings(candidate: Candidate, pool: Pool, labels: Labels, head: Head) -> Iterator[_SettingBatch]:
    prior = candidate.prior
    if isinstance(prior, KernelPrior):
        # A candidate may be tried more than once, and the labels do not change its kernels.
        kernels = pool.shared(
            ("kernels", candidate.name),
            lambda: [variant for kernel in prior._kernels(pool) for variant in candidate.variants(kernel)],
        )
        yield from _kernel_settings(kernels, pool, labels, head)
    elif isinstance(prior, LearnedPrior):
        yield from _learned_settings(candidate, prior, pool, labels, head)
    elif isinstance(prior, TeacherPrior):
        held_out, fold_fits = np.empty(labels.targets.shape), []
        for train, test in _splits(labels.folds if len(labels) <= MANY_LABELS else labels.folds % 2, labels):
            fold_fits.append(prior._fit(pool, labels[train]))
            held_out[test] = fold_fits[-1](pool.rows.part(labels.rows[test]))
        counted = labels[labels.counted]
        yield _SettingBatch(held_out[None], lambda _: prior._fit_final(pool, counted, fold_fits), np.zeros(1))


def _kernel_settings(
    kernels: list[Kernel], pool: Pool, labels: Labels, head: Head
) -> Iterator[_SettingBatch]:
    for kernel in _best_kernels(kernels, labels, head):
        path = head.path(kernel, labels)
        batches = _batches(path, pool, labels)
        if labels.many_classes and isinstance(path, RidgePath):
            batches = [_best_penalty(path, batches[-1].stop)]
        for batch in batches:
            yield _SettingBatch.on(path, batch, path.held_out(path.penalties[batch]))


def _best_penalty(path: RidgePath, count: int) -> slice:
    """Of the first `count`, as judged on some of the rows."""
    labels = path.labels
    rows = np.flatnonzero(np.isin(labels.units, labels.units[:_PENALTY_ROWS]))
    targets, weights = labels.targets[rows], labels.weights[rows]
    errors = [
        np.square(path.held_out(penalty, rows)[0] - targets).sum(axis=1) @ weights
        for penalty in path.penalties[:count, None]
    ]
    best = int(np.argmin(errors))
    return slice(best, best + 1)


def _best_kernels(kernels: list[Kernel], labels: Labels, head: Head) -> list[Kernel]:
    """Ridge chooses them, also for a head that is not cheap enough to try them all."""
    if len(kernels) == 1 or (len(labels) <= SHORTLIST_LABELS and head.squared):
        return kernels
    few = shortlist_sample(kernels[0].pool, labels)
    if labels.many_classes:
        few = replace(few, targets=few.targets[:, few.targets.any(axis=0)])

    def risk(kernel: Kernel) -> float:
        path = RidgePath(kernel, few, head.as_ridge().penalties)
        residuals = path.held_out(path.penalties) - few.targets
        return float((np.square(residuals).sum(axis=2) @ few.weights).min())

    return sorted(kernels, key=risk)[: 2 if len(labels) <= LANDMARKS and head.squared else 1]


def _learned_settings(
    candidate: Candidate, prior: LearnedPrior, pool: Pool, labels: Labels, head: Head
) -> Iterator[_SettingBatch]:
    """A fold's kernel never saw the fold's labels, so leave-one-out with it is honest for those rows."""
    if len(labels) > MANY_LABELS and len(np.unique(labels.units)) > MANY_LABELS // 2:
        kernel = prior._learn(pool, labels[labels.counted])
        yield from _kernel_settings(candidate.variants(kernel), pool, labels, head)
        return
    # Another loss refits the head in each of the labels' own folds, so those are not cut across.
    own_folds = not head.squared and len(labels) <= SHORTLIST_LABELS
    splits = _splits(labels.folds if own_folds else learning_folds(labels), labels)
    learned = [prior._learn(pool, labels[train]) for train, _ in splits]

    def held_out_by(kernel: Kernel, test: Ints) -> Floats:
        path = head.path(kernel, labels)
        parts = (path.held_out(path.penalties[batch], test) for batch in _batches(path, pool, labels))
        return np.concatenate([part.astype(np.float32) for part in parts])

    # One fold at a time, since each filtered kernel holds features for the whole pool.
    by_fold = [
        [held_out_by(variant, test) for variant in candidate.variants(kernel)]
        for kernel, (_, test) in zip(learned, splits, strict=True)
    ]
    for average, *parts in zip(candidate.variants(learned[0].averaged(learned[1:])), *by_fold, strict=True):
        final = head.path(average, labels)
        for batch in _batches(final, pool, labels):
            held_out = np.empty((batch.stop - batch.start, *labels.targets.shape), np.float32)
            for part, (_, test) in zip(parts, splits, strict=True):
                held_out[:, test] = part[batch]
            yield _SettingBatch.on(final, batch, held_out)


def _evidence(path: PenaltyPath, penalties: Floats) -> Floats:
    """It takes rows for independent, so it has no say where they come in units."""
    if isinstance(path, RidgePath) and len(np.unique(path.labels.units)) > 0.9 * len(path.labels):
        return path.evidence(penalties)
    return np.zeros(len(penalties))


def _batches(path: PenaltyPath, pool: Pool, labels: Labels) -> list[slice]:
    """As many of the path's penalties at a time as memory allows."""
    count = len(path.penalties)
    # A label alone in its class is always held out wrongly. Many such would favour predicting nothing.
    if isinstance(path, RidgePath) and labels.alone.mean() > _MOST_ALONE:
        count = max(int(np.count_nonzero(path.penalties <= _PENALTY_IF_ALONE)), 1)
    return slices(count, max(pool.machine.worker.memory // (16 * labels.targets.nbytes), 1))


def _splits(folds: Ints, labels: Labels) -> list[tuple[Ints, Ints]]:
    """Rows that the risk left out are not fitted: a deep tree gives them leaves whatever their weight."""
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    return [(train[labels[train].counted], test) for train, test in splits]


def _weighted_sum(fits: Sequence[Solution | Function], shares: Floats, outputs: int) -> Function:
    terms = [
        fit.function(share) if isinstance(fit, Solution) else Scaled(fit, share)
        for fit, share in zip(fits, shares.tolist(), strict=True)
        if share > 0
    ]
    return Sum.of(terms, np.zeros(outputs))
