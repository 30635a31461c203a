"""The main job, from a table in memory to the filled table, its model and its summary."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel._cli.inputs import Labels, read_features, read_labels, read_units
from fewlabel._cli.predictions import Predictions, check_min_confidence, predict_rows, with_predictions
from fewlabel._cli.summary import DoubtfulLabel, FillSummary
from fewlabel._errors import InputError
from fewlabel._estimators.classifier import SpectralClassifier
from fewlabel._estimators.regressor import SpectralRegressor
from fewlabel._features.rules import ColumnRules
from fewlabel._features.target import Target, Task, read_target
from fewlabel._files.cells import as_text
from fewlabel._files.origin import Origin
from fewlabel._files.table import Table

_WORTH_A_LOOK = 0.9  # of `label_doubt_`


@dataclass(frozen=True, eq=False)
class Filled:
    table: Table
    model: Any
    summary: FillSummary


def fill_table(
    table: Table,
    target_name: str,
    rules: ColumnRules,
    *,
    task: Task | None = None,
    unit: str | None = None,
    min_confidence: float | None = None,
    seed: int = 0,
    verbose: bool = False,
) -> Filled:
    name = table.require(target_name, "--target")
    units = None
    if unit is not None:
        unit = table.require(unit, "--unit")
        if unit == name:
            raise InputError(f"--unit and --target both name {name!r}. A unit is what rows share: a patient.")
        units = read_units(table, unit, rules)
        rules = replace(rules, ignore=[*rules.ignore, unit])
    X, rules = read_features(table, name, rules)
    labels = read_labels(table, name, rules)
    target = read_target(labels.column, name, task, rules, table.rows)
    check_min_confidence(min_confidence, name, quantity=target.task == "regress")

    estimator = SpectralClassifier if target.task == "classify" else SpectralRegressor
    model = estimator(preprocess=rules, random_state=seed, verbose=verbose)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* of y is -1")  # `target.notices` says it, with our own option.
        model.fit(X, target.values, units=units)
    model.origin_ = Origin(name, target.style, table.is_text)
    predictions = predict_rows(model, X.filter(~labels.given), target.style, min_confidence)
    summary = _summarize(table, labels, target, model, predictions)
    return Filled(with_predictions(table, labels, predictions), model, summary)


def _summarize(
    table: Table, labels: Labels, target: Target, model: Any, predictions: Predictions
) -> FillSummary:
    assessment = model.assessment_
    low, high = map(_known, assessment.interval)
    cautions = list(assessment.warnings)
    if chosen := (labels.added.marked() & labels.given).sum():
        cautions.append(
            f"`fewlabel suggest` chose {chosen:,} of the labeled rows. They are not a random sample but the "
            "harder cases, so the estimate is likely pessimistic."
        )
    labeled, filled = int(labels.given.sum()), int(predictions.confident.sum())
    return FillSummary(
        output=None,
        model=None,
        target=labels.name,
        task=target.task,
        task_reason=target.reason,
        rows=len(table),
        labeled=labeled,
        filled=filled,
        left_blank=len(table) - labeled - filled,
        error=_known(assessment.error),
        interval=None if low is None or high is None else (low, high),
        baseline_error=_known(assessment.baseline_error),
        labels_only_error=_known(assessment.labels_only_error),
        unlabeled_helped=assessment.unlabeled_helped,
        recall={str(name): _known(assessment.recall.get(name)) for name in getattr(model, "classes_", ())},
        weights={name: float(weight) for name, weight in assessment.weights.items()},
        columns=tuple(model.columns_),
        doubtful=_doubtful_labels(table, labels, target, model),
        warnings=tuple(cautions),
        notices=(*table.notices, *labels.notices, *target.notices, *model.notices_, *predictions.notices),
    )


def _doubtful_labels(table: Table, labels: Labels, target: Target, model: Any) -> tuple[DoubtfulLabel, ...]:
    doubt = np.nan_to_num(model.label_doubt_)
    rows = np.flatnonzero(doubt > _WORTH_A_LOOK)
    rows = rows[np.argsort(-doubt[rows], kind="stable")]
    given = as_text(labels.column.take(rows)).to_pylist()
    likelier = as_text(target.style.format(model.held_out_[rows])).to_pylist()
    return tuple(
        DoubtfulLabel(int(table.rows[row]), typed.strip(), value, round(float(doubt[row]), 3))
        for row, typed, value in zip(rows, given, likelier, strict=True)
        if model.held_out_[row] != target.values[row]
    )


def _known(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
