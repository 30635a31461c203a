"""Predicting a table's blank labels, and writing them into it."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from sklearn.base import clone

from fewlabel._arrays import Floats, Ints
from fewlabel._columns.slicing import numbered
from fewlabel._compute.machine import slices
from fewlabel._errors import InputError
from fewlabel._estimators.few_labels import fitted_model
from fewlabel._io.conversion import as_numbers, as_text, is_text
from fewlabel._io.table import Table
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.row_reader import TableFunction
from fewlabel._target.label_style import ClassStyle, QuantityStyle
from fewlabel._workflows.passes.job import Job
from fewlabel._workflows.roles.added_columns import GIVEN, PREDICTED
from fewlabel._workflows.roles.label_column import common_type, with_cells
from fewlabel._workflows.roles.labels import LabelReader

COVERAGE = 0.9  # of COLUMN_low to COLUMN_high

_TELLING_QUANTITIES = np.array([1 / 3, -1e14, 1e14])  # A type that holds these holds any prediction.


@dataclass(frozen=True, eq=False)
class Filler:
    """Fills a batch. Nothing in it depends on the batch, so all batches get the same types and spellings."""

    model: FittedModel
    answers: TableFunction
    step: int  # rows to predict at once. A sheet is one batch, however long.
    read: LabelReader
    columns: dict[str, str | None]  # the model's, each with its name in the table if the model uses it
    style: ClassStyle | QuantityStyle | None  # None for a model from Python, whose values stay as they are
    min_confidence: float | None
    links: csr_array | None = None  # of the whole table; without `columns` they are all that the model has
    foreign: bool = False  # the classes did not come from delimited text

    @classmethod
    def of(cls, job: Job, model: Any, *others: Any, foreign: bool = False) -> "Filler":
        fitted, settings = fitted_model(model).for_prediction(), job.for_batches(clone(model))
        work = partial(fitted.answers, coverage=COVERAGE)
        answers = TableFunction(fitted.reader, work, settings.memory, settings.n_jobs, settings.device)
        step = job.step(fitted.reader.featurizer, len(fitted.class_names) or 3)
        return replace(cls(fitted, answers, step, *others), foreign=foreign)

    def fill(self, job: Job) -> tuple[Counter[str], list[str]]:
        """Write the filled table. Returns the counts of all batches, and the writer's notices."""
        return job.write("Predicting", self, self.step)

    def __call__(self, table: Table) -> tuple[Table, Counter[str]]:
        """`table` with its blank labels filled, and the columns that tell fills from labels."""
        labels, classify = self.read(table), self.model.task == "classify"
        blank = ~labels.given
        rows = np.flatnonzero(blank)
        scores = np.empty((len(rows), 2 if classify else 3))
        for some in slices(len(rows), self.step):
            scores[some] = self._predict(table, rows[some])
        filled = blank.copy()
        if classify:
            possible, confidence = self._classes(table), scores[:, 1].round(3)
            filled[blank] = confidence >= (self.min_confidence or 0)
            guesses = possible.take(scores[:, 0].astype(int))
            parts = {"predicted": guesses, "confidence": _confidence_cells(confidence, table)}
        else:
            possible = self._quantities(_TELLING_QUANTITIES, table)
            numbers = zip(("predicted", "low", "high"), self._rounded_outwards(scores), strict=True)
            parts = {part: self._quantities(values, table) for part, values in numbers}
        position = pa.array(np.cumsum(blank) - 1, mask=labels.given)
        source = pa.array([GIVEN, PREDICTED]).take(pa.array(blank.astype(int), mask=blank & ~filled))
        parts = {"source": source} | {part: cells.take(position) for part, cells in parts.items()}

        own = table.cells[labels.name].type if labels.name in table.names else pa.null()
        n_levels = len(self.read.survey.spellings) + len(possible) if classify else math.inf
        fills = pc.if_else(filled, parts["predicted"], None)
        table = with_cells(table, labels.name, blank, fills, common_type(own, possible, n_levels))
        added = {labels.added.name(part): column for part, column in parts.items()}
        table = table.without(set(labels.added.present()) - set(added))
        for name, column in added.items():
            table = table.with_column(name, column)
        if self.foreign:
            table = replace(table, foreign=frozenset({labels.name, labels.added.name("predicted")}))
        unbounded = int(np.isinf(scores).any(axis=1).sum())
        return table, labels.counts + Counter(filled=int(filled.sum()), unbounded=unbounded)

    def _predict(self, table: Table, rows: Ints) -> Floats:
        """Rows × (class, confidence), or rows × (value, low, high)."""
        X = links = None if self.links is None else self.links[table.start + rows]
        if self.columns:
            unused = pa.nulls(len(table))
            cells = {own: unused if name is None else table.cells[name] for own, name in self.columns.items()}
            X = pa.table(cells).filter(np.isin(np.arange(len(table)), rows))
        links = links if self.columns else None
        with numbered(table.start + rows):
            return self.answers(X, links)

    def _classes(self, table: Table) -> pa.Array:
        """As this file would hold them, which may not be how the labels' file did."""
        names = np.asarray(self.model.classes)
        classes = self.style.format(names) if self.style else pa.array(names)
        if table.is_text:
            return as_text(classes, table.dialect.decimal)
        return as_numbers(classes, ".") if is_text(classes.type) and not self._holds_words(table) else classes

    def _quantities(self, numbers: Floats, table: Table) -> pa.Array:
        style = self.style
        if isinstance(style, QuantityStyle) and style.type_name == "string" and not table.is_text:
            bare = not (style.prefix or style.suffix or self._holds_words(table))
            style = replace(style, type_name="double") if bare else style
        cells = style.format(numbers) if style else pa.array(numbers, from_pandas=True)
        return as_text(cells, table.dialect.decimal) if table.is_text else cells

    def _holds_words(self, table: Table) -> bool:
        return len(self.read.survey.spellings) > 0 and self.read.name not in table.mixed

    def _rounded_outwards(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Rounding inwards would cost the interval its coverage."""
        middle, low, high = np.where(np.isinf(scores), np.nan, scores).T
        if isinstance(self.style, QuantityStyle) and not self.style.scientific:
            step = 10.0**-self.style.places
            low, high = np.floor(low / step) * step, np.ceil(high / step) * step
        return middle, low, high


def prediction_notices(counts: Counter[str]) -> list[str]:
    notice = f"There are too few labels for a {COVERAGE:.0%} range, so low and high are blank."
    return [notice] if counts["unbounded"] else []


def check_min_confidence(min_confidence: float | None, target: str, *, quantity: bool) -> None:
    if min_confidence is not None and quantity:
        raise InputError(
            f"--min-confidence is for classes, but {target!r} is a quantity. Leave it out: the columns "
            f"'{target}_low' and '{target}_high' show how sure each value is."
        )


def _confidence_cells(confidence: Floats, table: Table) -> pa.Array:
    if not table.is_text:
        return pa.array(confidence)
    thousandths = pa.array([f"{step / 1000:.3f}".replace(".", table.dialect.decimal) for step in range(1001)])
    return thousandths.take(np.rint(confidence * 1000).astype(int))
