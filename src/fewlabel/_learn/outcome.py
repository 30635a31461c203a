"""From a finished training to a predictor and an honest word on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from fewlabel._arrays import Floats
from fewlabel._features.giveaway import giveaway_warnings
from fewlabel._learn import assessment
from fewlabel._learn.assessment import Assessment
from fewlabel._learn.blend import Blend
from fewlabel._learn.calibration import Calibration
from fewlabel._learn.conformal import Misses, Spread
from fewlabel._learn.group_scores import GroupScores
from fewlabel._learn.predictor import ClassPredictor, QuantityPredictor
from fewlabel._learn.reach import Reach, WhereReached, fallback_shares, reached_nodes
from fewlabel._learn.sampling_checks import sampling_warnings
from fewlabel._learn.training import Training
from fewlabel._spectral.functions import Function
from fewlabel.risks import Mean, Trimmed

P = TypeVar("P")

INTERPOLATES = "The model fits its labels almost exactly, so the risk's row weights changed next to nothing."
_CHECKED_ROWS = 1000


@dataclass(frozen=True)
class Outcome(Generic[P]):
    predictor: P
    assessment: Assessment
    held_out: Floats  # per labeled row of the pool: probabilities, or the quantity in its own units
    doubt: Floats


def for_classes(
    training: Training, classes: Sequence[Any], groups: Sequence[Any], reach: Reach
) -> Outcome[ClassPredictor]:
    labels, scores = training.labels, _scores(training)

    def calibrate(blend: Blend) -> Calibration:
        return Calibration.fit(blend.held_out, labels, training.weights, training.objective)

    calibration = calibrate(training.blend)
    held_out = calibration(training.blend.held_out)
    misses = Misses.of(1 - (held_out * labels.targets).sum(axis=1))
    return Outcome(
        ClassPredictor(scores, calibration, fallback_shares(training.pool, labels), reach, misses),
        _assess(
            training, scores, held_out, lambda blend: calibrate(blend)(blend.held_out), 1.0, classes, groups
        ),
        held_out,
        assessment.label_doubt(held_out, labels, None),
    )


def for_quantity(
    training: Training, mean: float, unit: float, groups: Sequence[Any]
) -> Outcome[QuantityPredictor]:
    labels, held_out, scores = training.labels, training.blend.held_out, _scores(training)
    # A slope through a handful of labels can be anything, so few labels may not lead far past their range.
    margin = np.ptp(labels.targets) * len(labels) / 4
    limits = mean + unit * np.array([labels.targets.min() - margin, labels.targets.max() + margin])
    # Prices and counts: a few dozen labels without a negative one say that there are none.
    never_negative = len(labels) >= 20 and bool(mean + unit * (labels.targets.min() + 1e-9) >= 0)
    spread, spreads = Spread.fit(training.pool, labels, held_out)
    misses = Misses.of(np.abs(held_out - labels.targets)[:, 0] / spreads)
    return Outcome(
        QuantityPredictor(scores, mean, unit, limits, never_negative, spread, misses),
        _assess(training, scores, held_out, lambda blend: blend.held_out, unit, (), groups),
        mean + unit * held_out,
        assessment.label_doubt(held_out, labels, spreads),
    )


def _scores(training: Training) -> Function:
    reached, scores = reached_nodes(training.pool), training.blend.function()
    if reached is None or training.labels_only is None:
        return scores
    return WhereReached(reached, scores, training.labels_only.function())


def _assess(
    training: Training,
    scores: Function,
    held_out: Floats,
    predictions: Callable[[Blend], Floats],
    unit: float,
    classes: Sequence[Any],
    groups: Sequence[Any],
) -> Assessment:
    labels, blend = training.labels, training.blend
    weighted = [(blend.trials[i].candidate, float(blend.weights[i])) for i in np.argsort(-blend.weights)]
    helped: assessment.Helped = "unclear"
    labels_only_error = np.nan
    if training.labels_only is not None:
        without = predictions(training.labels_only)
        labels_only_error = unit * assessment.overall_error(without, labels)
        in_use = any(weight and candidate.prior._uses_unlabeled() for candidate, weight in weighted)
        helped = "no"
        if in_use and training.pool.n_unlabeled:
            helped = assessment.unlabeled_helped(blend.held_out, training.labels_only.held_out, labels)
    low, high = assessment.error_interval(held_out, labels)
    recall = assessment.recall(held_out, labels).tolist() if classes else []
    return Assessment(
        error=unit * assessment.overall_error(held_out, labels),
        interval=(unit * low, unit * high),
        baseline_error=unit * assessment.baseline_error(labels),
        labels_only_error=labels_only_error,
        unlabeled_helped=helped,
        weights={candidate.name: weight for candidate, weight in weighted},
        recall=dict(zip(classes, recall, strict=True)),
        by_group=_by_group(training, unit**2 * assessment.row_errors(held_out, labels), classes, groups),
        warnings=tuple(_warnings(training, scores)),
    )


def _by_group(
    training: Training, errors: Floats, classes: Sequence[Any], groups: Sequence[Any]
) -> GroupScores | None:
    codes, labels = training.objective.groups, training.labels
    if codes is None:
        return None
    if training.objective.per_class and labels.classify:
        cells, codes = np.unique(np.c_[codes, labels.targets.argmax(axis=1)], axis=0, return_inverse=True)
        parts = [group if isinstance(group, tuple) else (group,) for group in groups]
        groups = [(*parts[group], classes[label]) for group, label in cells]
    return GroupScores.of(errors, labels.classify, groups, codes.ravel())


def _warnings(training: Training, scores: Function) -> list[str]:
    pool, labels = training.pool, training.labels
    found = sampling_warnings(pool, labels)
    if pool.layout.names:
        found += giveaway_warnings(
            pool.rows.matrix[labels.rows], pool.layout, labels.targets, labels.classify
        )
    if _weights_are_idle(training, scores):
        remedies = "loss='polynomial', logit_adjustment= or oversample=" if labels.classify else "oversample="
        found.append(f"{INTERPOLATES} If a group is still served badly, use {remedies}, or label more of it.")
    return found


def _weights_are_idle(training: Training, scores: Function) -> bool:
    """A fit with next to no training loss is the same fit under any weights."""
    objective = training.objective
    remedied = objective.loss == "polynomial" or objective.logit_adjustment or objective.oversample
    if isinstance(objective.risk, Mean | Trimmed) or remedied:
        return False
    labels = training.labels[:_CHECKED_ROWS]
    misfit = np.square(scores(training.pool.rows.part(labels.rows)) - labels.targets).sum(axis=1)
    weights = training.weights[:_CHECKED_ROWS]
    spread = np.square(labels.targets - weights @ labels.targets / weights.sum()).sum(axis=1)
    return bool(weights @ misfit < 0.01 * weights @ spread)
