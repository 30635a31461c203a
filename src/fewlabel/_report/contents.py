"""Everything that the report says, as one typed value. The template only words and draws it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fewlabel._arrays import Ints
from fewlabel._columns.featurizer import ColumnReport
from fewlabel._learn.assess.assessment import Assessment
from fewlabel._learn.assess.group_scores import GroupScore, GroupScores
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._report.sections import held_out, prior_weights, row_lists, single_rows
from fewlabel._report.sections.answers import Answers, Counted, answers
from fewlabel._report.sections.influence import Influence, influence
from fewlabel._report.sections.learning_curve import LearningCurve, learning_curve
from fewlabel._report.sections.likeness import with_columns
from fewlabel._report.sections.quoted_cells import worth_quoting
from fewlabel._report.sections.row_map import RowMap, row_map
from fewlabel._report.shown_rows import ShownRows
from fewlabel._report.wording import Standing, standing
from fewlabel.priors._parts.spaces import clipped, compact, raw
from fewlabel.risks import Mean

_MOST_COLUMNS, _MOST_GROUPS, _MOST_NOTES = 300, 20, 30


@dataclass(frozen=True, eq=False)
class Context:
    """What the caller knows about the table, and the model does not."""

    target: str | None = None
    source: str | None = None  # the file's name
    n_rows: int | None = None  # if the model was given only a sample of them
    row_numbers: Ints | None = None  # as a spreadsheet shows them; None counts from 0
    warnings: tuple[str, ...] | None = None  # in place of the model's own
    notices: tuple[str, ...] | None = None  # likewise
    label_checker: FittedModel | None = None  # another fit to the same labels, whose doubts are to be listed
    plain_error: float | None = None  # of a fit that minimised the mean error, if this one did not
    plain_scores: Mapping[str, float | None] = field(default_factory=dict)  # its scores, by group's name
    counted: Counted | None = None

    def row(self, position: int) -> int:
        return position if self.row_numbers is None else int(self.row_numbers[position])


@dataclass(frozen=True)
class Contents:
    """A section that does not apply is None."""

    context: Context
    rows: int
    labeled: int
    classes: int  # 0 for a quantity
    by_links: bool  # the rows have no columns
    assessment: Assessment
    standing: Standing
    balanced: bool  # the risk gives up overall error for the small classes
    warnings: tuple[str, ...]
    neglected: tuple[str, float] | None
    groups: list[GroupScore]  # the worst served first
    answers: Answers
    map: RowMap
    curve: LearningCurve | None
    confusion: held_out.Confusion | None
    residuals: held_out.Residuals | None
    calibration: held_out.ReliabilityDiagram | None
    influence: Influence | None
    priors: list[prior_weights.WeightedPrior]
    spectrum: prior_weights.SpectrumChart | None
    doubts: row_lists.Doubts
    next: row_lists.NextRows | None
    examples: single_rows.Examples | None
    unfamiliar: single_rows.UnfamiliarRows | None
    columns: list[ColumnReport]  # those left out come first
    columns_used: int
    columns_in_all: int
    notices: tuple[str, ...]


def summarize(sample: ShownRows, context: Context) -> Contents:
    model, assessment, featurizer = sample.model, sample.model.assessment, sample.model.reader.featurizer
    placed, order = with_columns(sample.pool)
    if model.precedents and model.reader.layout.embedded:
        points = model.precedents.likeness(sample.pool.rows)
    else:
        points = compact(clipped(raw(placed))).points[np.argsort(order)]
    candidates, mattering = prior_weights.blended_candidates(sample), influence(sample)
    ranked = [position for position, _, _ in mattering.columns] if mattering else sample.pool.layout.positions
    quoted = worth_quoting(sample, ranked)
    return Contents(
        context=context,
        rows=context.n_rows or len(sample.known),
        labeled=len(model.labeled),
        classes=len(model.class_names),
        by_links=placed is not sample.pool,
        assessment=assessment,
        standing=standing(assessment.error, assessment.interval[1], assessment.baseline_error),
        balanced=sample.classify and sample.risk._group_risk() is not None,
        warnings=_few(assessment.warnings if context.warnings is None else context.warnings),
        neglected=held_out.neglected_class(model) if sample.risk == Mean() else None,
        groups=worst_first(assessment.by_group)[:_MOST_GROUPS],
        answers=answers(sample, context.n_rows or len(sample.known), context.counted),
        map=row_map(sample, points),
        curve=learning_curve(sample, candidates),
        confusion=held_out.confusion(model) if sample.classify else None,
        residuals=None if sample.classify else held_out.residuals(model.labeled.judges()),
        calibration=held_out.calibration(model.labeled.judges()),
        influence=mattering,
        priors=prior_weights.weighted_priors(assessment.weights),
        spectrum=prior_weights.spectrum(sample, candidates),
        doubts=row_lists.doubts(sample, points),
        next=row_lists.next_rows(sample, placed, order, quoted),
        examples=single_rows.examples(sample),
        unfamiliar=single_rows.unfamiliar_rows(sample, quoted),
        columns=sorted(featurizer.columns, key=lambda column: column.used)[:_MOST_COLUMNS],
        columns_used=sum(column.used for column in featurizer.columns),
        columns_in_all=len(featurizer.columns),
        notices=_few(featurizer.notices if context.notices is None else context.notices),
    )


def worst_first(scores: GroupScores | None) -> list[GroupScore]:
    if scores is None:
        return []
    return sorted(scores, key=lambda group: group.score, reverse=scores.metric == "rmse")


def _few(notes: tuple[str, ...]) -> tuple[str, ...]:
    more = len(notes) - _MOST_NOTES
    return (*notes[:_MOST_NOTES], f"And {more:,} more.") if more > 0 else tuple(notes)
