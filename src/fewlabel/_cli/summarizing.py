"""From a fitted model to the summary of `fill`."""

import math
from collections import Counter
from typing import Any

from scipy.sparse import issparse

from fewlabel._cli.edges import Graph
from fewlabel._cli.labels import Labels
from fewlabel._cli.predictions import prediction_notices
from fewlabel._cli.problem import Fits, Problem
from fewlabel._cli.risk_choice import RiskChoice
from fewlabel._cli.summary import DoubtfulLabel, FillSummary
from fewlabel._io.conversion import as_text
from fewlabel._io.table import Table
from fewlabel._learn.robust.risk_checks import INTERPOLATES
from fewlabel._report.sections.held_out import neglected_class
from fewlabel._report.sections.row_lists import doubtful_positions
from fewlabel._target.target_column import Target


def summarize(
    table: Table,
    problem: Problem,
    graph: Graph | None,
    choice: RiskChoice,
    fits: Fits,
    n_rows: int,
    counts: Counter[str],
) -> FillSummary:
    """`table` has the rows of the fit. `n_rows` and `counts` are those of the whole table."""
    model, plain = fits.model, fits.plain
    assessment, labels, target = model.assessment_, problem.labels, problem.target
    low, high = map(_known, assessment.interval)
    cautions = [*(graph.warnings if graph else ()), *map(_without_python, assessment.warnings)]
    notices = [*table.notices, *labels.notices(counts), *target.notices, *model.notices_]
    notices += prediction_notices(counts)
    if len(table) < n_rows:
        notices.append(
            f"The model was fitted on every labeled row and a sample of {(~labels.given).sum():,} of the "
            "others. Notes on the columns are about those rows."
        )
    notices += graph.notices if graph else ()
    if issparse(problem.X):
        notices.append("No other column is usable, so the predictions come from the links alone.")
    neglected = neglected_class(model)
    if chosen := counts["suggested"]:
        cautions.append(
            f"`fewlabel suggest` chose {chosen:,} of the labeled rows. They are not a random sample but the "
            "harder cases, so the estimate is likely pessimistic."
        )
    labeled, filled = counts["labeled"], counts["filled"]
    return FillSummary(
        output=None,
        model=None,
        report=None,
        target=labels.name,
        task=target.task,
        task_reason=target.reason,
        rows=n_rows,
        labeled=labeled,
        filled=filled,
        left_blank=n_rows - labeled - filled,
        links=graph.links.nnz // 2 if graph else None,
        error=_known(assessment.error),
        interval=None if low is None or high is None else (low, high),
        baseline_error=_known(assessment.baseline_error),
        labels_only_error=_known(assessment.labels_only_error),
        unlabeled_helped=assessment.unlabeled_helped,
        risk=choice.name,
        outliers=choice.outliers,
        plain_error=None if plain is None else _known(plain.assessment_.error),
        groups=choice.results(problem.groups, target, model, plain),
        neglected_class=neglected[0] if neglected else None,
        recall={str(name): _known(assessment.recall.get(name)) for name in getattr(model, "classes_", ())},
        weights={name: float(weight) for name, weight in assessment.weights.items()},
        columns=tuple(model.columns_),
        doubtful=_doubtful_labels(table, labels, target, fits.judge),
        warnings=tuple(cautions),
        notices=tuple(notices),
    )


def _without_python(warning: str) -> str:
    """The library's remedies for this one are arguments that the command lacks."""
    remedy = "If a group is still served badly, label more of it."
    return f"{INTERPOLATES} {remedy}" if warning.startswith(INTERPOLATES) else warning


def _doubtful_labels(table: Table, labels: Labels, target: Target, model: Any) -> tuple[DoubtfulLabel, ...]:
    doubt, rows = model.label_doubt_, doubtful_positions(model)
    given = as_text(labels.column.take(rows)).to_pylist()
    likelier = as_text(target.style.format(model.held_out_[rows])).to_pylist()
    return tuple(
        DoubtfulLabel(int(table.rows[row]), typed.strip(), value, round(float(doubt[row]), 3))
        for row, typed, value in zip(rows, given, likelier, strict=True)
        if model.held_out_[row] != target.values[row]
    )


def _known(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
