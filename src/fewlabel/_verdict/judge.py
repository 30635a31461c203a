"""From a model and the tally of a table to the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewlabel._columns.photos_and_vectors import UNREAD_PHOTOS, unread_notice
from fewlabel._learn.assess.assessment import WITHHOLDING
from fewlabel._learn.assess.error_bound import ErrorBound
from fewlabel._learn.assess.judging import PYTHON_REMEDY
from fewlabel._learn.model.conclusions import doubling_for, neglected_class, rare_rows, worst_first
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.named_classes import UNASSESSED
from fewlabel._learn.select.training import IDLE_WEIGHTS
from fewlabel._messages import Notice, with_code
from fewlabel._verdict.grouping import Group, Grouping
from fewlabel._verdict.totals import Tally, estimate_totals
from fewlabel._verdict.verdict import COVERAGE, GroupResult, TagCount, Verdict
from fewlabel._wording import share

# These are about cells and columns of the fitted table, or its settings. Every other finding travels.
_OF_THE_FIT_ALONE = {
    *("column-left-out", "photos-left-out", "missing-marks", "spellings-merged", "unreadable-cells"),
    *("infinities", "outliers", "likely-typo", UNREAD_PHOTOS, IDLE_WEIGHTS),
}
_USUALLY_UNFAMILIAR = 0.03  # of the blanks


def judge(
    model: FittedModel,
    tally: Tally,
    target: str,
    *,
    own_table: bool = True,
    by: Grouping | None = None,
    label_groups: Sequence[Group] = (),
    bound: ErrorBound | None = None,
    moved: Notice | None = None,
    plain: FittedModel | None = None,
) -> Verdict:
    """All that the model and the tally show. A caller who knows more of the table adds it by `replace`.

    With `by`, `label_groups` has the group of each label of a model that was fitted on this table. For
    another table, `moved` says why the figures do not hold for its rows. `plain` is the fit to the same
    labels for the mean error, if `model` is for another risk.
    """
    assessment, task, featurizer = model.assessment, model.task, model.reader.featurizer
    warnings: list[str] = [each for each in assessment.warnings if each != PYTHON_REMEDY]
    notices: list[str] = [each for each in featurizer.notices if each not in warnings]
    if not own_table:
        warnings, notices = [*_lasting(warnings), *filter(None, [moved])], [*_lasting(notices)]
        if new := assessment.on_new_rows:
            assessment = replace(assessment, error=new[0], interval=new[1:])
    if withheld := moved or next(iter(with_code(warnings, UNASSESSED, *WITHHOLDING)), None):
        assessment = assessment._without_figures()
    by = by or Grouping()
    totals, totals_by, on_totals = estimate_totals(model, tally, by, label_groups if own_table else None)
    if withheld and tally.blank:
        totals, totals_by, on_totals = (), (), [*with_code(on_totals, "no-totals")]
    if tally.unbounded:
        text = f"There are too few labels for a {COVERAGE:.0%} range, so low and high are blank."
        notices.append(Notice("no-interval", text))
    if tally.unread_photos:
        notices.append(unread_notice(list(tally.unread_photos)))
    if ties := model.origin and model.origin.ties:
        text = f"The fills keep to the pairs with {' and '.join(map(repr, ties))} that the labels show."
        lone = not all(pairs.any(axis=0).all() for _, pairs in ties.values())
        notices.append(Notice("tied-targets", text + " Where none fits, the cell stays blank." * lone))
    low, high = map(known, assessment.interval)
    neglected = neglected_class(model) if own_table and not withheld and plain is None else None
    return Verdict(
        target=target,
        task=task.name,
        rows=tally.rows,
        labeled=tally.labeled,
        filled=tally.filled,
        left_blank=tally.blank - tally.filled,
        chosen=assessment.n_chosen,
        skipped=tally.skipped,
        unfamiliar=tally.unfamiliar,
        by_student=tally.by_student,
        withheld=withheld,
        error=known(assessment.error),
        interval=None if low is None or high is None else (low, high),
        typical_error=assessment.typical_error,
        baseline_error=known(assessment.baseline_error),
        labels_only_error=known(assessment.labels_only_error),
        unlabeled_helped=assessment.unlabeled_helped,
        totals=totals,
        by=by.columns if len(by.columns) > 1 else next(iter(by.columns), None),
        periods=by.periods,
        totals_by=totals_by,
        bound=bound,
        rare=rare_rows(model, bound, tally.filled, own_table=own_table) if bound else None,
        doubling=doubling_for(model, tally.labeled + tally.blank) if own_table else None,
        neglected_class=neglected[0] if neglected else None,
        plain_error=None if plain is None or withheld else known(plain.assessment.error),
        groups=_group_results(model, plain) if own_table and low is not None else (),
        recall=dict.fromkeys(task.names)
        | {str(name): known(each) for name, each in assessment.recall.items()},
        precision={name: known(value) for name, value in assessment.precision.items()},
        overall_precision=known(assessment.overall_precision),
        overall_recall=known(assessment.overall_recall),
        tags=_tag_counts(model, tally) if task.name == "tags" else {},
        no_tags=tally.untagged,
        weights={name: float(weight) for name, weight in assessment.weights.items()},
        columns=tuple(featurizer.columns),
        hints=model.hints.columns if model.hints else (),
        hinted_classes=model.hints.added if model.hints else (),
        warnings=(*warnings, *(() if moved else unfamiliar_warnings(tally))),
        notices=(*notices, *on_totals),
        target_task=task,
        own_table=own_table,
        bare_estimator=model.origin is None,
    )


def known(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _group_results(model: FittedModel, plain: FittedModel | None) -> tuple[GroupResult, ...]:
    def values(group: Any) -> tuple[Any, ...]:
        """Without the one nameless group, in which a risk serves only the classes."""
        return tuple(each for each in (group if isinstance(group, tuple) else (group,)) if each != "")

    others = {values(each.group): known(each.score) for each in (plain and plain.assessment.by_group) or ()}
    return tuple(
        GroupResult(values(each.group), each.size, each.score, each.interval, others.get(values(each.group)))
        for each in worst_first(model.assessment.by_group)
    )


def _tag_counts(model: FittedModel, tally: Tally) -> dict[str, TagCount]:
    given = sum((sums.labels for sums in tally.sums.values()), np.zeros(len(model.task.names)))
    counts = {
        tag: TagCount(int(n), tally.filled_with[tag]) for tag, n in zip(model.task.names, given, strict=True)
    }
    return dict(sorted(counts.items(), key=lambda item: (-item[1].labeled, -item[1].filled)))


def _lasting(findings: Sequence[str]) -> Iterator[Notice]:
    """What a fit found out that bears on trusting its predictions for another table."""
    coded = (each if isinstance(each, Notice) else Notice("", each) for each in findings)
    return (each.about("From the model's fit") for each in coded if each.code not in _OF_THE_FIT_ALONE)


def unfamiliar_warnings(tally: Tally, usual_share: float = _USUALLY_UNFAMILIAR) -> Iterator[Notice]:
    """Only for more of them than chance allows."""
    usual = usual_share * tally.blank
    if tally.unfamiliar > usual + 3 * usual**0.5 + 1:
        yield Notice(
            "unfamiliar-rows",
            f"{share(tally.unfamiliar / tally.blank)} of the predicted rows are unlike any labeled row, and "
            "no label so far may fit them. `reasons=True` shows which they are.",
        )
