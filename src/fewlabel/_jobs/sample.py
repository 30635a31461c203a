"""The rows that a table's targets are fitted on: all labeled ones, and a seeded draw of the others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_

import numpy as np
import pyarrow as pa

from fewlabel._arrays import Bools, Ints
from fewlabel._columns.rules import ColumnRules
from fewlabel._columns.slicing import sample_size, sampled
from fewlabel._compute.machine import size_text
from fewlabel._io.source import joined
from fewlabel._io.table import Table, find_name
from fewlabel._jobs.added_columns import Evidence, filled_before
from fewlabel._jobs.edges import EdgeList, read_graph
from fewlabel._jobs.features import columns_in, read_features, selected
from fewlabel._jobs.job import Each, Job
from fewlabel._jobs.labels import LabelReader, Survey
from fewlabel._jobs.options import FillOptions
from fewlabel._messages import InputError, Notice
from fewlabel._target.target_column import Task
from fewlabel._verdict.grouping import Grouping

_COPIES_IN_A_FIT = 3  # the cells, their features, and the same in a prior's space


@dataclass(frozen=True, eq=False)
class Sample:
    table: Table  # the rows with a label in any target, and a draw of the rest
    n_rows: int  # of the whole table
    X: pa.Table  # the features, among which is no target
    rules: ColumnRules
    readers: tuple[LabelReader, ...]  # one for each target
    unit: str | None
    groups: list[str]
    graph: EdgeList | None
    grouping: Grouping  # of `by=`
    hints: list[str]  # the columns that the user named
    examples: Sequence[int] = ()  # the rows whose labels a prompt shows, so that they no longer judge


def draw_sample(job: Job, targets: Mapping[str, Task | None], options: FillOptions) -> Sample:
    """`targets` have their task, if the user has named it."""
    if options.id is not None:  # A sample of a graph's nodes would have hardly any links.
        return whole_sample(job.source.whole(), targets, options)
    plan = _planned(job.source.empty, targets, options, job.surveys)
    size = sample_size(plan.X.num_columns)
    scan = partial(_scan, readers=plan.readers, size=size, seed=options.seed, memory=job.memory)
    table = together(*job.gather("Sampling", scan)[0])
    table = replace(table, notices=tuple(dict.fromkeys([*table.notices, *plan.table.notices])))
    X = selected(table, plan.X.column_names, plan.rules)
    grouping = Grouping.of(table, options.by, plan.rules)
    return replace(plan, table=table, n_rows=len(job.source), X=X, grouping=grouping)


def whole_sample(table: Table, targets: Mapping[str, Task | None], options: FillOptions) -> Sample:
    """Every row of a table that is in memory."""
    return _planned(table, targets, options, lambda names: [Survey.of(table, name, names) for name in names])


def _planned(
    table: Table,
    targets: Mapping[str, Task | None],
    options: FillOptions,
    survey: Callable[[list[str]], Sequence[Survey]],
) -> Sample:
    """Gives each column its role. What the names alone show is refused before the first long pass."""
    # With the names of its classes, or with hints, a target may be a new column.
    tasks = {
        (table.find(name) or name)
        if options.classes or options.hints
        else table.require(name, "`target=`"): task
        for name, task in targets.items()
    }
    names, rules = list(tasks), options.rules(table)
    if options.classes and len(names) > 1:
        raise InputError("`classes=` names the classes of one target. Fill the targets one at a time.")
    check_by(options.by, names)
    grouping = Grouping.of(table, options.by, rules)
    unit = None if options.unit is None else table.require(options.unit, "`unit=`")
    if unit in names:
        raise InputError(f"`unit=` and `target=` both name {unit!r}. A unit is what rows share: a patient.")
    graph = None if options.id is None else read_graph(table, options.id, options.edges, options.encoding)
    if graph and graph.id_column in names:
        raise InputError(
            f"`id=` and `target=` both name {graph.id_column!r}. Name the column that the edges refer to."
        )
    groups = columns_in(table, options.groups, "groups")
    for name in set(groups).intersection(names):
        raise InputError(f"`groups=`: {name!r} is the target. To serve its classes, use `risk='balanced'`.")
    rules = replace(rules, ignore=[*rules.ignore, *filter(None, [unit, graph.id_column if graph else None])])

    surveys = survey(names)
    evidence: Evidence = reduce(or_, (each.evidence for each in surveys), Counter())
    unwanted = set(map(table.find, rules.ignore))
    X, rules = read_features(table, names, rules, evidence)
    earlier = filled_before(table, names[0], evidence)
    for name in sorted(earlier.intersection(rules.ignore) - unwanted):
        text = (
            f"Column {name!r} holds an earlier fill's predictions, which may have been made from "
            f"{names[0]!r}, so it is left out. To use it, name it in `keep=`."
        )
        table = replace(table, notices=(*table.notices, Notice("filled-feature", text)))
    hints = columns_in(table, options.hints, "hints")
    if barred := sorted({*hints}.difference(X.column_names) | {*hints} & earlier):
        raise InputError(f"`hints=`: {barred[0]!r} is a target, or a fill made it. Name a column of guesses.")
    readers = tuple(
        LabelReader(name, rules, each, task or options.task, tuple(options.classes or ()))
        for (name, task), each in zip(tasks.items(), surveys, strict=True)
    )
    return Sample(table, len(table), X, rules, readers, unit, groups, graph, grouping, hints)


def check_by(by: Sequence[str], targets: Sequence[str]) -> None:
    for name in filter(None, (find_name(each, targets) for each in by)):
        why = "a target, so many rows lack it" if len(targets) > 1 else "the target, whose totals come anyway"
        raise InputError(f"`by=`: {name!r} is {why}. Name another column.")


@dataclass(frozen=True, eq=False)
class Kept:
    """All of some rows, or a sample of `size`. Adding that of later rows gives that of both."""

    table: Table
    positions: Ints  # in the whole table
    n_offered: int  # the rows that they are a sample of
    size: int | None
    seed: int
    memory: int | None = None  # the budget, if these are the labeled rows of a fit

    @classmethod
    def of(cls, batch: Table, among: Bools | None = None, size: int | None = None, seed: int = 0) -> "Kept":
        rows = np.arange(len(batch)) if among is None else np.flatnonzero(among)
        return cls(batch, batch.start + np.arange(len(batch)), len(rows), size, seed)._only(rows)

    def __post_init__(self) -> None:
        if self.memory is not None and self.table.cells.nbytes * _COPIES_IN_A_FIT > self.memory:
            raise InputError(
                f"The fit holds every labeled row, and {len(self.table):,} of them already need more "
                f"than the memory budget of {size_text(self.memory)}. Raise `memory=`, or run `fill` with "
                "`model=` on a part of the table and `predict` on the rest."
            )

    def __add__(self, later: "Kept") -> "Kept":
        if not later.n_offered:
            return self
        table, positions = joined([self.table, later.table]), np.r_[self.positions, later.positions]
        both = replace(self, table=table, positions=positions, n_offered=self.n_offered + later.n_offered)
        # Choosing after every batch would copy the sample again and again.
        return both.chosen() if self.size and len(table) > 1.25 * self.size else both

    def chosen(self) -> "Kept":
        return self._only(np.arange(len(self.table)))

    def _only(self, rows: Ints) -> "Kept":
        rows = rows if self.size is None else rows[sampled(self.positions[rows], self.size, self.seed)]
        return replace(self, table=_taken(self.table, rows), positions=self.positions[rows])


def together(*samples: Kept) -> Table:
    """Each of their rows once, in the table's order."""
    chosen = [each.chosen() for each in samples]
    order = np.unique(np.concatenate([each.positions for each in chosen]), return_index=True)[1]
    return _taken(joined([each.table for each in chosen]), order)


def _scan(batch: Table, *, readers: Sequence[LabelReader], size: int, seed: int, memory: int) -> Each[Kept]:
    # A skipped spot check is kept too, since the fit counts those.
    columns = [read(batch) for read in readers]
    given = np.logical_or.reduce([each.given | each.added.spot_checks() for each in columns])
    others = ~given & ~np.logical_and.reduce([read.survey.continuing.rows(batch) for read in readers])
    return Each([replace(Kept.of(batch, given), memory=memory), Kept.of(batch, others, size, seed)])


def _taken(table: Table, rows: Ints) -> Table:
    # A dictionary is made anew, or the rows would keep their whole batch's alive.
    kinds = enumerate(table.cells.schema.types)
    coded = {at: kind.value_type for at, kind in kinds if pa.types.is_dictionary(kind)}
    cells = table.cells.replace_schema_metadata()
    for at, kind in coded.items():
        cells = cells.set_column(at, table.names[at], cells[at].cast(kind))
    if not np.array_equal(rows, np.arange(len(table))):
        cells = cells.take(rows)
    for at in coded:
        cells = cells.set_column(at, table.names[at], cells[at].dictionary_encode())
    return replace(table, cells=cells, rows=table.rows[rows], mixed={})
