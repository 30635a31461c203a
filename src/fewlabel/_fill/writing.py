"""Putting a target's predictions into a batch, with the columns that tell them from labels."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewlabel._arrays import Bools, Floats
from fewlabel._io.conversion import as_numbers, as_text, is_list, is_text
from fewlabel._io.table import FillMarks, Table
from fewlabel._jobs.added_columns import BEFORE_REVIEW, GIVEN, PREDICTED
from fewlabel._jobs.cell_writing import common_type, with_cells, with_room_for
from fewlabel._jobs.labels import LabelColumn, LabelReader
from fewlabel._messages import InputError
from fewlabel._target.label_style import QuantityStyle, Style
from fewlabel._target.tasks import TargetTask

_MORE_THAN_A_UNIT = re.compile(r"[=@|!]|\w\s*\(")
_TELLING_QUANTITIES = np.array([1 / 3, -1e14, 1e14])  # A type that holds these holds any prediction.


@dataclass(frozen=True, eq=False)
class Speller:
    """Predictions as the cells of one table, which may not be of the kind that the labels came in."""

    task: TargetTask
    style: Style | None  # None for a bare estimator, whose values stay as they are
    read: LabelReader

    def __call__(self, encoded: NDArray[Any], table: Table) -> pa.Array:
        style, name = self.style, self.read.name
        if self.task.name == "tags":
            own = table.cells[name].type if name in table.names else pa.null()
            new_in_parquet = pa.types.is_null(own) and table.format == "parquet"
            if is_list(own) or (new_in_parquet and not getattr(style, "separator", "")):
                lists = pa.array(list(self.task.decode(encoded)), pa.list_(pa.string()))
                with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    return lists.cast(own if is_list(own) else lists.type)
            return self.task.spell(encoded, style)
        if table.is_text:
            return as_text(self.task.spell(encoded, style), table.dialect.decimal)
        # Numbers that were learned from text go into a typed table as numbers, unless its column holds words.
        holds_words = len(self.read.survey.spellings) > 0 and name not in table.mixed
        if isinstance(style, QuantityStyle):
            bare = style.type_name == "string" and not (style.prefix or style.suffix or holds_words)
            return self.task.spell(encoded, replace(style, type_name="double") if bare else style)
        cells = self.task.spell(encoded, style)
        return as_numbers(cells, ".") if is_text(cells.type) and not holds_words else cells

    def may_run(self, table: Table) -> bool:
        """As a formula. A quantity such as -$5 stays a number, unless it has more than a unit around it."""
        return bool(self.task.names or _MORE_THAN_A_UNIT.search(str(self(_TELLING_QUANTITIES, table)[0])))


def with_fills(
    table: Table,
    labels: LabelColumn,
    spell: Speller,
    answers: NDArray[Any],
    sure: Bools,
    reasons: pa.Array | None,
) -> Table:
    """`answers`, `sure` and `reasons` follow the blanks."""
    task, name, added, blank = spell.task, labels.name, labels.added, labels.blank
    guesses, possible, n_levels = _guesses(spell, answers["value"], table)
    if spell.may_run(table):
        table = labels.bringing(table, guesses)
    filled = blank.copy()
    filled[blank] = sure
    parts = {"predicted": guesses, **_how_sure(spell, answers, table)}
    columns = {added.name(part): cells for part, cells in parts.items()}
    earlier = {*added.present(), *added.own_reasons(), *added.own_audit()}
    if task.name == "tags":
        # A refill drops the earlier probabilities, so no column of the user's may pass for one.
        if (taken := added.probabilities()) and not added.present():
            raise InputError(f"Column {taken[0]!r} is named like the probabilities of the tags. Rename it.")
        earlier.update(taken)
        for tag, chances in zip(task.names, answers["probabilities"].T, strict=True):
            columns[added.probability_of(tag)] = probability_cells(chances, table)
    if reasons is not None:
        columns[added.name("reason")] = reasons
    position = pa.array(np.cumsum(blank) - 1, mask=~blank)
    source = pa.array([GIVEN, PREDICTED]).take(pa.array(blank.astype(int), mask=blank & ~filled))
    columns = {added.name("source"): source} | {each: cells.take(position) for each, cells in columns.items()}

    own, predicted = table.cells[name].type if name in table.names else pa.null(), added.name("predicted")
    fills = pc.if_else(filled, columns[predicted], None)
    table = with_cells(table, name, blank, fills, common_type(own, possible, n_levels))
    table = with_room_for(table, name, possible if math.isfinite(n_levels) else None)
    if added.followed_audit():  # Its columns go, so this one has to remember.
        table = table.with_column(added.name(BEFORE_REVIEW), pa.array(added.first_labels(), pa.string()))
    table = table.without(earlier - set(columns))
    if predicted in table.names:
        # A reviewed label keeps the prediction that it replaced, by which later rounds know it as chosen.
        kind = common_type(table.cells[predicted].type, possible, n_levels)
        table = with_cells(table, predicted, ~labels.reviewed, columns.pop(predicted), kind)
    for each, cells in columns.items():
        table = table.with_column(each, cells)
    if table.format == "xlsx":
        classes = tuple(possible.to_pylist()) if math.isfinite(n_levels) else ()
        alike = tuple(map(added.name, ("predicted", "low", "high")))
        marks = FillMarks(filled, classes, added.name("source"), alike)
        table = replace(table, fill_marks={**table.fill_marks, name: marks})
    return table


def _guesses(spell: Speller, values: NDArray[Any], table: Table) -> tuple[pa.Array, pa.Array, float]:
    """The cells; and cells that stand for all possible ones, and how many a column may hold, for its type."""
    task = spell.task
    if task.name == "classify":
        possible = spell(np.arange(len(task.names)), table)
        return possible.take(values), possible, len(spell.read.survey.spellings) + len(possible)
    telling = _TELLING_QUANTITIES if task.name == "regress" else np.ones((1, len(task.names)), bool)
    return spell(values, table), spell(telling, table), math.inf


def _how_sure(spell: Speller, answers: NDArray[Any], table: Table) -> dict[str, pa.Array]:
    if spell.task.names:
        return {"confidence": probability_cells(answers["confidence"], table)}
    low, high = (np.where(np.isinf(answers[end]), np.nan, answers[end]) for end in ("low", "high"))
    if isinstance(spell.style, QuantityStyle) and not spell.style.scientific:
        step = 10.0**-spell.style.places  # Rounding inwards would cost the interval its coverage.
        low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    return {"low": spell(low, table), "high": spell(high, table)}


def probability_cells(probabilities: Floats, table: Table) -> pa.Array:
    rounded = probabilities.round(3)
    if not table.is_text:
        return pa.array(rounded)
    thousandths = pa.array([f"{step / 1000:.3f}".replace(".", table.dialect.decimal) for step in range(1001)])
    return thousandths.take(np.rint(rounded * 1000).astype(int))
