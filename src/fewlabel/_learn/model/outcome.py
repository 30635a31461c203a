"""From a finished training to a predictor and an honest word on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import quoted
from fewlabel._learn.assess import assessment
from fewlabel._learn.assess.assessment import Assessment, Expected, row_errors
from fewlabel._learn.assess.calibration import Calibration, ConformalScores, ErrorScale, TagCalibration
from fewlabel._learn.assess.intervals import GroupScores
from fewlabel._learn.assess.judging import (
    COMPARED_BLANKS,
    FEWEST_BLANKS,
    PYTHON_REMEDY,
    Provenance,
    judging,
    not_random,
    unreached_warnings,
)
from fewlabel._learn.assess.novelty import Novelty
from fewlabel._learn.assess.support import Support, WhereReached, fallback_shares, reached_nodes
from fewlabel._learn.model.condensing import condensed
from fewlabel._learn.model.fitted_model import LabeledRows
from fewlabel._learn.model.predictor import (
    ClassPredictor,
    Predictor,
    QuantityPredictor,
    TagPredictor,
    Twins,
    in_batches,
)
from fewlabel._learn.model.targets import (
    TYPO_DOUBT,
    head_targets,
    mean_and_unit,
    typo_warnings,
    without_typos,
)
from fewlabel._learn.select.blend import Blend
from fewlabel._learn.select.training import Training, risk_warnings
from fewlabel._messages import Notice
from fewlabel._spectral.functions import Function
from fewlabel._spectral.labels import Labels
from fewlabel._spectral.rows import Rows
from fewlabel._target.leakage import leakage_warnings
from fewlabel._target.tasks import Classes, Encoded, Tags, TargetTask

_GROSS_DOUBT = 0.9


@dataclass(frozen=True, eq=False)
class Given:
    """What the user gave for the pool's labeled rows, in the pool's order."""

    task: TargetTask
    positions: Ints  # in the table
    labels: Encoded
    believed: Encoded  # with a stand-in for each typo
    typos: Bools
    first: Encoded  # before any was changed on seeing the model's guess; -1 for a class that is gone
    came: Provenance
    groups: Sequence[Any]  # the names of the objective's
    nameless: bool = False  # a class's only label was held out together with the hints of that class


@dataclass(frozen=True, eq=False)
class _Judging:
    """The labels as they judge: each with its first value, since changes follow the model's guesses."""

    training: Training
    given: Given
    scores: Function
    first: Encoded
    labels: Labels
    chosen: Bools
    blanks: Rows  # a sample
    blank_scores: Floats

    @property
    def judges(self) -> Bools:
        return judging(self.chosen)


@dataclass(frozen=True, eq=False)
class _Finished:
    predictor: Predictor
    assessment: Assessment
    held_out: Floats  # each labeled row's outputs
    doubt: Floats  # in its label
    left: Floats | None


@dataclass(frozen=True, eq=False)
class _Known(Function):
    """Scores that were worked out already."""

    values: Floats

    def __call__(self, rows: Rows) -> Floats:
        return self.values[rows.picked]


def conclude(training: Training, table: Rows, given: Given) -> tuple[Predictor, Assessment, LabeledRows]:
    task, pool, units = given.task, training.pool, training.labels.units
    # Condensing keeps only the highest score in its place, which is not enough for several tags.
    scores = _scores(training, condense=not isinstance(task, Tags))
    blanks = pool.rows.subset(pool.n_labeled + np.arange(min(pool.n_unlabeled, COMPARED_BLANKS)))
    first, labels = _first_labels(training, given)
    blank_scores = in_batches(scores, blanks, labels.targets.shape[1])
    all_scores = np.vstack([training.blend.held_out, blank_scores])
    chosen, withheld = not_random(pool, labels, all_scores, given.came, tags=isinstance(task, Tags))
    finish = {"classify": _for_classes, "regress": _for_quantity, "tags": _for_tags}[task.name]
    found = finish(_Judging(training, given, scores, first, labels, chosen, blanks, blank_scores), table)
    labeled = LabeledRows(
        given.positions,
        given.labels,
        task.decide(found.held_out),
        np.where(given.typos, TYPO_DOUBT, found.doubt),
        found.held_out.astype(np.float32) if task.names else None,
        chosen if chosen.any() else None,
        units if units.max() + 1 < len(units) else None,
        None if np.array_equal(first, given.labels) else first,
        found.left,
    )
    warnings = (*[withheld, PYTHON_REMEDY] * bool(withheld), *typo_warnings(given.typos))
    assessed = replace(found.assessment, warnings=(*filter(None, warnings), *found.assessment.warnings))
    assessed = assessed._without_figures() if withheld else assessed
    return found.predictor, assessed, labeled[np.argsort(given.positions)]


def _first_labels(training: Training, given: Given) -> tuple[Encoded, Labels]:
    first, task, labels = given.first, given.task, training.labels
    if np.array_equal(first, given.labels):
        return first, labels
    if task.names:
        changed = task.errors(first, given.labels) > 0
        labels = labels.weighted(labels.weights * np.where(changed, assessment.CHANGED_WEIGHT, 1))
        return first, replace(labels, targets=head_targets(first, task)[0])
    # A lost decimal mark was never the label, so mending it changes none.
    first = np.where(without_typos(training.pool, first, task)[1], given.labels, first)
    moved = (first - given.labels) / (mean_and_unit(given.believed)[1] or 1)
    return first, replace(labels, targets=labels.targets + moved[:, None])


def _for_classes(how: _Judging, table: Rows) -> _Finished:
    training, labels, judges, task = how.training, how.labels, how.judges, how.given.task
    pool, now = training.pool, training.labels

    def calibrate(blend: Blend) -> Calibration:
        return Calibration.fit(blend.held_out, labels, training.weights, training.objective, judges)

    calibration = calibrate(training.blend)
    held_out = calibration(training.blend.held_out)
    predictor = ClassPredictor(
        how.scores,
        calibration,
        fallback_shares(pool, now),
        Support.fit(table, pool),
        ConformalScores.of(1 - (held_out * labels.targets).sum(axis=1)[judges]),
        Novelty.fit(pool),
        Twins.fit(pool, now, now.weighted(training.weights).counted, training.blend.held_out),
    )

    def errors(blend: Blend) -> Floats:
        return row_errors(held_out if blend is training.blend else calibrate(blend)(blend.held_out), labels)

    expected = _chances_of_a_mistake(how, predictor, held_out)
    assessed, left = _assess(how, errors, _errors_of_the_mean(labels, judges), *expected)
    assessed = replace(assessed, recall=assessment.recall(held_out, labels, judges, _classes(task)))
    return _Finished(predictor, assessed, held_out, assessment.label_doubt(held_out, now, None), left)


def _for_quantity(how: _Judging, table: Rows) -> _Finished:
    training, labels, judges, now = how.training, how.labels, how.judges, how.training.labels
    (mean, unit), held_out, believed = (
        mean_and_unit(how.given.believed),
        training.blend.held_out,
        how.given.believed,
    )
    # A slope through a handful of labels can be anything, so few labels may not lead far past their range.
    margin = np.ptp(now.targets) * len(now) / 4
    limits = np.sort(mean + unit * np.array([now.targets.min() - margin, now.targets.max() + margin]))
    error_scale, scales = ErrorScale.fit(training.pool, labels, held_out)
    doubt, sizes = assessment.label_doubt(held_out, now, scales), np.abs(held_out - labels.targets)[:, 0]
    # Whoever trims takes gross errors for wrong labels, and wants intervals for the true values.
    kept = labels.weighted(training.weights).counted | (doubt < _GROSS_DOUBT)
    if not kept.all():
        error_scale, scales[kept] = ErrorScale.fit(
            training.pool, labels[np.flatnonzero(kept)], held_out[kept]
        )
    predictor = QuantityPredictor(
        how.scores,
        mean,
        unit,
        limits,
        never_negative=bool(believed.min() >= 0),
        never_positive=bool(believed.max() <= 0),
        error_scale=error_scale,
        conformal=ConformalScores.of((sizes / scales)[kept & judges]),
        novelty=Novelty.fit(training.pool),
    )
    assessed, left = _assess(
        how,
        lambda blend: row_errors(blend.held_out, labels),
        _errors_of_the_mean(labels, judges),
        scales**2,
        error_scale(how.blanks.matrix, how.blank_scores, training.pool.machine) ** 2,
        abs(unit),
    )
    counted = labels.weighted(labels.weights * (1 if left is None else left))
    typical = abs(unit) * assessment.typical_error(held_out[judges], counted[judges])
    return _Finished(
        predictor, replace(assessed, typical_error=typical), predictor.in_units(held_out), doubt, left
    )


def _for_tags(how: _Judging, table: Rows) -> _Finished:
    training, task, has, judges = how.training, how.given.task, how.first, how.judges

    def calibrate(blend: Blend) -> TagCalibration:
        return TagCalibration.fit(blend.held_out[judges, :-1], has[judges])

    calibration = calibrate(training.blend)
    held_out, support = calibration(training.blend.held_out[:, :-1]), Support.fit(table, training.pool)
    predictor = TagPredictor(
        how.scores, calibration, has[judges].mean(axis=0), support, Novelty.fit(training.pool)
    )

    def errors(blend: Blend) -> Floats:
        outputs = held_out if blend is training.blend else calibrate(blend)(blend.held_out[:, :-1])
        return task.errors(task.decide(outputs), has)

    sets, counts = np.unique(has[judges], axis=0, return_counts=True)
    guessing = task.errors(sets[counts.argmax()], has)
    assessed, left = _assess(how, errors, guessing, *_chances_of_a_mistake(how, predictor, held_out))
    # Held out, a tag's only row is always missed, which says nothing of the tag or against that row.
    lone = how.given.labels.sum(axis=0) == 1
    found, weights = task.decide(held_out), training.labels.weights * judges * (1 if left is None else left)
    right, predicted, present = (weights @ each for each in (found & has, found, has))

    def ratio(part: Floats, whole: Floats) -> Any:
        return (part / np.where(whole > 0, whole, np.nan)).tolist()

    assessed = replace(
        assessed,
        precision=dict(zip(task.names, ratio(right, predicted), strict=True)),
        recall=dict(zip(task.names, ratio(right, present * ~lone), strict=True)),
        overall_precision=ratio(right.sum(), predicted.sum()),
        overall_recall=ratio(right.sum(), present.sum()),
        warnings=(*assessed.warnings, *_rare_tag_warnings(list(compress(task.names, lone)))),
    )
    doubt = (np.abs(how.given.labels - held_out) * ~lone).max(axis=1)
    return _Finished(predictor, assessed, held_out, doubt, left)


def _chances_of_a_mistake(how: _Judging, predictor: Predictor, held_out: Floats) -> tuple[Floats, Floats]:
    """For the labeled rows, and for the sample of blanks."""
    task, predictor = how.given.task, replace(predictor, scores=_Known(how.blank_scores))
    blanks = replace(how.blanks, picked=None)  # so that a batch knows its place among them
    of_blanks = in_batches(lambda rows: predictor.answers(rows, task, 0.9)["confidence"][:, None], blanks, 1)
    doubt, alone = 1 - task.confidence(held_out), how.labels.alone
    if how.given.nameless and not alone.all():
        # They stand for rows of unseen classes, whose mistakes the model does not foresee as it does theirs.
        doubt[alone] = doubt[~alone].mean()
    return doubt, 1 - of_blanks[:, 0]


def _rare_tag_warnings(lone: list[str]) -> list[Notice]:
    text = f"Only one row has {'each of ' * bool(lone[1:])}{quoted(lone)}, too few to judge by. Tag more."
    return [Notice("rare-tags", text)] * bool(lone)


def _scores(training: Training, *, condense: bool) -> Function:
    reached, scores = reached_nodes(training.pool), training.blend.function()
    if reached is None or training.labels_only is None:
        return condensed(scores, training) if condense else scores
    return WhereReached(reached, scores, training.labels_only.function())


def _classes(task: TargetTask) -> list[Any]:
    return task.classes.tolist() if isinstance(task, Classes) else []


def _errors_of_the_mean(labels: Labels, judges: Bools) -> Floats:
    return row_errors(np.broadcast_to(labels[judges].mean, labels.targets.shape), labels)


def _assess(
    how: _Judging,
    errors_of: Callable[[Blend], Floats],
    guessing: Floats,
    expected: Floats,
    of_blanks: Floats,
    unit: float = 1.0,
) -> tuple[Assessment, Floats | None]:
    """From each row's error, held out and when `guessing`: 1 if it is wrong, or squared and in `unit`s.

    The model `expected` errors of the labeled rows and `of_blanks`. Also gives `LabeledRows.left`.
    """
    training, labels, judges, chosen = how.training, how.labels, how.judges, how.chosen
    blend, n_blank = training.blend, how.given.came.n_blank
    weighted = [(blend.trials[i].candidate, float(blend.weights[i])) for i in np.argsort(-blend.weights)]
    errors, on_blanks, on_new_rows, left = errors_of(blend), None, None, None

    def estimate(errors: Floats, there: Expected | None = None, labels: Labels = labels) -> Floats:
        return unit * np.array(assessment.estimate(errors, labels, judges, there))

    if len(of_blanks) >= (1 if chosen.any() else FEWEST_BLANKS):
        on_blanks = Expected(expected, float(of_blanks.mean()), n_blank)
    if on_blanks and chosen.any():
        left = assessment.still_blank(expected, chosen, of_blanks, n_blank)
        overall = (expected[chosen].sum() + n_blank * on_blanks.mean) / (chosen.sum() + n_blank)
        on_new_rows = tuple(estimate(errors, Expected(expected, overall)).tolist())
    error, low, high = estimate(errors, on_blanks).tolist()
    helped: assessment.Helped = "unclear"
    labels_only_error = np.nan
    if (labels_only := training.labels_only) is not None:
        # On the same rows, so it moves as the error did.
        own, plain = estimate(errors)[0], estimate(errors_of(labels_only))[0]
        labels_only_error = float(np.clip(error + (plain - own), 0, 1 if labels.classify else np.inf))
        in_use = any(weight and candidate.prior._uses_unlabeled() for candidate, weight in weighted)
        if not (in_use and training.pool.n_unlabeled):
            helped = "no"
        elif not np.isnan(error):
            helped = assessment.unlabeled_helped(blend.held_out, labels_only.held_out, labels, judges)
    like_the_blanks = labels if left is None else labels.weighted(labels.weights * left)
    assessed = Assessment(
        error=error,
        interval=(low, high),
        baseline_error=float(estimate(guessing, labels=like_the_blanks)[0]),
        labels_only_error=labels_only_error,
        unlabeled_helped=helped,
        weights={candidate.name: weight for candidate, weight in weighted},
        recall={},
        by_group=_by_group(how, errors, unit),
        warnings=tuple(_warnings(training, how.given.task, how.scores)),
        n_chosen=int(chosen.sum()),
        on_new_rows=on_new_rows,
    )
    return assessed, left


def _by_group(how: _Judging, errors: Floats, unit: float) -> GroupScores | None:
    training, given, judges = how.training, how.given, how.judges
    if (codes := training.objective.groups) is None:
        return None
    codes, errors, labels, groups = codes[judges], errors[judges], how.labels[judges], given.groups
    if training.objective.per_class and (classes := _classes(given.task)):
        cells, codes = np.unique(np.c_[codes, labels.targets.argmax(axis=1)], axis=0, return_inverse=True)
        parts = [group if isinstance(group, tuple) else (group,) for group in groups]
        groups = [(*parts[group], classes[label]) for group, label in cells]
    return GroupScores._of(errors, labels.weights, labels.units, labels.classify, groups, codes.ravel(), unit)


def _warnings(training: Training, task: TargetTask, scores: Function) -> list[str]:
    pool, labels = training.pool, training.labels
    found: list[str] = [*unreached_warnings(pool)]
    if isinstance(task, Tags):  # The other checks take each row to have exactly one class.
        return found
    if (count := int(labels.alone.sum())) and not assessment.mostly_alone(labels):
        subject = "One class has" if count == 1 else f"{count} classes have"
        found.append(Notice("few-labels", f"{subject} a single label, which is little to learn from."))
    if pool.layout.names:
        found += leakage_warnings(pool.rows.matrix[labels.rows], pool.layout, labels.targets, labels.classify)
    return [*found, *risk_warnings(training, scores, _classes(task))]
