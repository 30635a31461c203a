"""Predicting the blanks of a table, batch by batch, with a model that was fitted on it or on another."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import read_cells
from fewlabel._columns.featurizer import Featurizer
from fewlabel._columns.frame import plain_array
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import numbered
from fewlabel._compute.machine import Machine
from fewlabel._fill.audit import Audit
from fewlabel._fill.reasons import check_explainable, reasons
from fewlabel._fill.ties import agreed
from fewlabel._fill.writing import Speller, with_fills
from fewlabel._io.table import Table
from fewlabel._jobs.features import with_whole_paths
from fewlabel._jobs.job import Each, Job, Written
from fewlabel._jobs.labels import LabelColumn
from fewlabel._jobs.options import PredictOptions
from fewlabel._jobs.prompting import Replies
from fewlabel._learn.assess.error_bound import ErrorBound
from fewlabel._learn.model.conclusions import bound_for
from fewlabel._learn.model.fitted_model import FittedModel
from fewlabel._learn.model.row_reader import LazyRows, RowWise, chunk_rows, in_chunks
from fewlabel._messages import InputError, Notice
from fewlabel._spectral.rows import Rows
from fewlabel._target.tasks import Classes
from fewlabel._verdict.grouping import Grouping
from fewlabel._verdict.totals import Tally, sums_by_group
from fewlabel._verdict.verdict import COVERAGE

Options = TypeVar("Options", bound=PredictOptions)
OnBlanks = Callable[[RowWise], NDArray[Any]]  # works out a function of the model on a batch's blank rows

# The options that one task cannot use, by that task.
_UNSUITED = {
    "classify": (),
    "regress": ("min_confidence", "max_error"),
    "tags": ("classes", "groups", "risk", "outliers", "edges", "id"),
}


@dataclass(frozen=True, eq=False)
class Filler:
    """Fills one target. Nothing in it depends on the batch, so all batches get the same types and spellings.

    It is sent to a cluster's workers, so it holds nothing that grows with the table but the links
    and the labels of an audit.
    """

    model: FittedModel
    speller: Speller
    columns: Mapping[str, str | None]  # the model's, each with its name in the table if the model uses it
    links: csr_array | None  # of the whole table; without `columns` they are all that the model has
    options: PredictOptions
    grouping: Grouping
    own_table: bool  # the model was fitted on this table
    audit: Audit | None = None
    replies: Replies | None = None  # of a language model, for a column that the table lacks
    bound: ErrorBound | None = None  # for `max_error=`

    def prepared(self) -> "Filler":
        """With its bound, and with only as much of the model as predicts."""
        model, options, bound = self.model, self.options, None
        if options.reasons:
            check_explainable(model)
        if options.max_error is not None:
            bound = bound_for(model, options.max_error, own_table=self.own_table)
        if bound and bound.min_confidence is not None:  # The verdict names the cut that is in force.
            bound = replace(bound, min_confidence=max(bound.min_confidence, options.min_confidence or 0))
        model = model.without_student() if bound or options.reasons else model
        return replace(self, model=model.for_prediction(), bound=bound)

    def __call__(
        self, table: Table, batch: "_Batch", decided: tuple[Ints, Floats] | None
    ) -> tuple[Table, Tally]:
        """`table` with its blanks filled and the added columns. Tied targets have their classes `decided`."""
        model, labels = self.model, self.speller.read(table)
        rows = np.flatnonzero(labels.blank)
        on_blanks = partial(batch.work_out, self, rows)
        answers = on_blanks(partial(model.answers, coverage=COVERAGE)) if len(rows) else model.no_answers()
        if decided:
            answers["value"], answers["confidence"] = (each[rows] for each in decided)
        sure, why = self._sure_enough(answers), None
        if decided:
            sure &= answers["confidence"] > 0
        if self.options.reasons:
            why = reasons(model, self.speller, self.columns, table, rows, answers, on_blanks, self.own_table)
        tally = self._tally(table, labels, answers, sure)
        if len(rows) and not self.own_table:  # A fit has told of those of its own table.
            tally += Tally(unread_photos=self._unread_photos(table, rows, on_blanks))
        table = with_fills(table, labels, self.speller, answers, sure, why)
        return self.audit(table, labels, self.speller) if self.audit else table, tally

    def chances(self, batch: "_Batch") -> tuple[Floats, Ints]:
        """Per row: the classes' probabilities if it is blank, and else its class."""
        labels, task = self.speller.read(batch.table), self.model.task
        chances = np.zeros((len(batch.table), task.n_outputs))
        if len(rows := np.flatnonzero(labels.blank)):
            chances[rows] = batch.work_out(self, rows, self.model.outputs)
        return chances, np.where(labels.given, _classes_in(labels.column, task.names), -1)

    def promising_nothing(self) -> "Filler":
        return replace(self, bound=self.bound and ErrorBound(self.bound.max_error, None, None))

    def _sure_enough(self, answers: NDArray[Any]) -> Bools:
        sure = np.ones(len(answers), bool)
        if self.options.min_confidence is not None:
            sure &= answers["confidence"].round(3) >= self.options.min_confidence
        if self.bound is not None:
            sure &= self.bound.safe(answers["confidence"]) & ~answers["unfamiliar"]
        return sure

    def _tally(self, table: Table, labels: LabelColumn, answers: NDArray[Any], sure: Bools) -> Tally:
        task, (groups, at) = self.model.task, self.grouping(table)
        given, its_groups = answers["value"][:0], at[:0]
        if not self.own_table and labels.given.any():
            given, readable = task.read(labels.column.filter(labels.given), labels.rules)
            its_groups = at[labels.given][readable]
        tally = replace(
            labels.counts,
            filled=int(sure.sum()),
            unfamiliar=int(answers["unfamiliar"].sum()),
            sums=sums_by_group(task, groups, (given, its_groups), (answers, at[labels.blank])),
        )
        if task.name == "regress":
            return replace(tally, unbounded=int(np.isinf(answers["high"] - answers["low"]).sum()))
        if task.name == "tags":
            has = answers["value"][sure]
            filled_with = Counter(dict(zip(task.names, has.sum(axis=0).tolist(), strict=True)))
            return replace(tally, untagged=int((~has.any(axis=1)).sum()), filled_with=filled_with)
        return replace(tally, by_student=int(answers["by_student"].sum()))

    def _unread_photos(self, table: Table, rows: Ints, on_blanks: OnBlanks) -> Counter[str]:
        featurizer, unread = self.model.reader.featurizer, Counter[str]()
        missing = featurizer.missing if isinstance(featurizer, Featurizer) else ()
        for own in (column.name for column in featurizer.columns if column.kind == "photo"):
            cells = read_cells(plain_array(self.inputs(table)[own], own), missing)
            gaps = np.unique(cells.index[rows[on_blanks(partial(_is_gap, featurizer.layout.select([own])))]])
            unread.update(cells.values.take(gaps[gaps >= 0]).to_pylist())
        return unread

    def inputs(self, table: Table) -> pa.Table:
        """The model's columns, under its names."""
        if self.replies:
            table = table.with_column(self.replies.name, self.replies.hints(table.cells))
        unused = pa.nulls(len(table))
        return pa.table(
            {own: unused if name is None else table.cells[name] for own, name in self.columns.items()}
        )

    def encoded(self, table: Table, rows: Ints, machine: Machine) -> Rows | LazyRows:
        reader = self.model.reader
        X = links = None if self.links is None else self.links[table.start + rows]
        if self.columns:
            X = self.inputs(table).filter(np.isin(np.arange(len(table)), rows))
            X = with_whole_paths(X, table.path, reader.featurizer)
        found = reader.read(X, machine, links if self.columns else None)
        fits = len(rows) <= chunk_rows(reader.featurizer, machine.memory)
        return found.subset(slice(None)) if isinstance(found, LazyRows) and fits else found


@dataclass(eq=False)
class _Batch:
    """Rows that are encoded once, whatever is worked out on them and for however many targets."""

    table: Table
    machine: Machine
    shared: bool  # by targets, which differ in their blanks, so all rows are encoded
    _encoded: dict[tuple[int, bool], Rows | LazyRows] = field(default_factory=dict)

    def work_out(self, filler: Filler, rows: Ints, work: RowWise) -> NDArray[Any]:
        featurizer = filler.model.reader.featurizer
        taken = np.arange(len(self.table)) if self.shared else rows
        key = id(featurizer), filler.links is None
        with numbered(self.table.start + taken):
            if key not in self._encoded:
                self._encoded[key] = filler.encoded(self.table, taken, self.machine)
            return in_chunks(work, self._encoded[key], featurizer, rows if self.shared else None)


def fill_blanks(job: Job, fillers: Sequence[Filler]) -> Written:
    """One pass over the table for all targets. Its `counts` are a Tally for each."""
    models = [filler.model for filler in fillers]
    step = min(
        chunk_rows(each.reader.featurizer, job.memory, 2 * len(each.task.names) or 3) for each in models
    )
    return job.write("Predicting", partial(_fill_batch, fillers=tuple(fillers), n_jobs=job.n_jobs), step)


def _fill_batch(table: Table, fillers: Sequence[Filler], n_jobs: int | None) -> tuple[Table, Each[Tally]]:
    batch, tallies = _Batch(table, fillers[0].options.machine(n_jobs), shared=len(fillers) > 1), []
    for filler, decided in zip(fillers, _decided_together(batch, fillers), strict=True):
        table, tally = filler(table, batch, decided)
        tallies.append(tally)
    return table, Each(tallies)


def _decided_together(batch: _Batch, fillers: Sequence[Filler]) -> list[tuple[Ints, Floats] | None]:
    """For tied targets, of which the most accurate decides first. One that is not filled has its cells."""
    table, ties, chances, known = batch.table, {}, {}, {}
    for filler in sorted(fillers, key=lambda each: np.nan_to_num(each.model.assessment.error, nan=1)):
        if (origin := filler.model.origin) and origin.ties:
            ties[origin.target] = origin.ties
            chances[origin.target], known[origin.target] = filler.chances(batch)
    for other, (classes, _) in (tie for each in ties.values() for tie in each.items()):
        if other not in known:
            name = table.find(other)
            cells = pa.nulls(len(table)) if name is None else plain_array(table.cells[name], name)
            known[other] = _classes_in(cells, classes)
    decided = agreed(ties, chances, known)
    return [decided.get(each.model.origin.target) if each.model.origin else None for each in fillers]


def _classes_in(cells: pa.Array, names: list[str]) -> Ints:
    """-1 for a cell that holds none of them."""
    classes = np.full(len(cells), -1)
    found, filled = Classes(np.array(names)).read(cells, ColumnRules())
    classes[filled] = found
    return classes


def suited_options(options: Options, tasks: Mapping[str, str]) -> list[Options]:
    """For each target and its task. An option holds for those that it suits, and must suit one."""
    target, task = next(iter(tasks.items()))
    if {*tasks.values()} == {task} and (unsuited := options.given(_UNSUITED[task])):
        name = unsuited[0]
        if task == "tags":
            raise InputError(
                f"`{name}=` is for classes or a quantity, but {target!r} holds tags. Leave it out."
            )
        raise InputError(
            f"`{name}=` is for classes, but {target!r} is a quantity. Leave it out: the columns "
            f"'{target}_low' and '{target}_high' show how sure each value is."
        )
    return [options.of(vars(options) | dict.fromkeys(_UNSUITED[each])) for each in tasks.values()]


def unused_options(options: PredictOptions, target: str, task: str) -> list[Notice]:
    """Those that held for other targets, and not for this one."""
    names = [f"`{name}=`" for name in options.given(_UNSUITED[task])]
    what = "holds tags" if task == "tags" else "is a quantity"
    text = f"{' and '.join(names)} went unused for {target!r}, which {what}."
    return [Notice("unused-options", text)] * bool(names)


def _is_gap(features: Ints, rows: Rows) -> Bools:
    return np.count_nonzero(rows.matrix[:, features], axis=1) == 0
