"""Which rows have a label. What depends on the whole column is settled first, so batches are read alike."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools
from fewlabel._columns.cells import counted
from fewlabel._columns.frame import plain_array
from fewlabel._columns.rules import ColumnRules
from fewlabel._io.conversion import as_text, is_list, is_text
from fewlabel._io.table import Table
from fewlabel._jobs.added_columns import AddedColumns, Evidence, added_columns, evidence_in, why_tags
from fewlabel._jobs.cell_writing import with_cells
from fewlabel._jobs.continuing import Continuing, gaps_in
from fewlabel._messages import Notice
from fewlabel._target.cell_roles import CellRoles, Role, cell_roles
from fewlabel._target.target_column import Task, label_cells
from fewlabel._verdict.totals import Tally

_MOST_SPELLINGS = 5_000  # more than there may be classes


@dataclass(frozen=True, eq=False)
class Survey:
    """What a table shows of its target. The sum over its batches is that of the whole table."""

    evidence: Evidence
    spellings: pa.Array  # the shortest distinct cells, if the target is text
    cells: Counter[str]  # rows by trimmed cell. An earlier run's predictions count as empty.
    settled: Mapping[str, Role]
    holds_tags: bool
    targets: tuple[str, ...]  # all those of the run
    continuing: Continuing

    @classmethod
    def of(cls, table: Table, target: str, targets: Sequence[str] = ()) -> "Survey":
        shown, cells = evidence_in(table, target, targets), Counter[str]()
        texts = [pa.array([], pa.large_string())]
        if target in table.names and is_text((column := table.cells[target]).type):
            declared = pa.types.is_dictionary(column.type)
            texts += [plain_array(each.dictionary if declared else each, target) for each in column.chunks]
        spellings, tags = _shortest(texts), why_tags(table, target, None) is not None
        if target in table.names and not is_list(table.cells[target].type):
            untouched = added_columns(table, target, shown, targets).earlier_fills(spellings)[0]
            cells = _cell_counts(_without(plain_array(table.cells[target], target), untouched))
        labeled = ~gaps_in(table.cells[target]) if target in table.names else np.zeros(len(table), bool)
        settled, continuing = table.cell_roles.get(target, {}), Continuing.of(table, target, labeled)
        return cls(shown, spellings, cells, settled, tags, tuple(targets), continuing)

    def __add__(self, other: "Survey") -> "Survey":
        spellings, cells = _shortest([self.spellings, other.spellings]), self.cells + other.cells
        cells = Counter(dict(sorted(cells.items(), key=_telling_first)[:_MOST_SPELLINGS]))
        evidence, continuing = self.evidence + other.evidence, self.continuing + other.continuing
        return replace(self, evidence=evidence, spellings=spellings, cells=cells, continuing=continuing)


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """The target column, with what an earlier run predicted taken out again."""

    name: str
    column: pa.Array
    rules: ColumnRules  # by which to read `column`
    roles: CellRoles
    given: Bools
    kept: Bools  # no label, and none to fill in: typed on purpose, or in a row that continues a record
    chosen: Bools  # labeled, but not at random
    reviewed: Bools  # those of them that were predicted first, and then corrected or confirmed
    added: AddedColumns
    counts: Tally
    spellings: pa.Array  # from the whole table

    def bringing(self, table: Table, labels: pa.Array) -> Table:
        """`table`, before these labels go into it, knowing which of them its file did not hold."""
        own = [self.spellings, *([table.cells[self.name]] if self.name in table.names else [])]
        return table.bringing(labels, [self.name, self.added.name("predicted")], own)

    def emptied(self, table: Table, rows: Bools, parts: tuple[str, ...] = ("source",)) -> Table:
        """Without an earlier fill in these rows: typing the very value that it put there would not show."""
        rows = rows & self.column.is_null().to_numpy(zero_copy_only=False)  # A mark such as -1 stays.
        for name in (self.name, *self.added.present(parts)):
            kind = table.cells[name].type if name in table.names else pa.string()
            table = with_cells(table, name, rows, pa.nulls(len(table), kind), kind)
        return table

    @property
    def blank(self) -> Bools:
        return ~(self.given | self.kept)

    @property
    def warnings(self) -> list[Notice]:
        return [each.about(f"Column {self.name!r}") for each in self.roles.warnings]

    def notices(self, counts: Tally) -> list[str]:
        """`counts` are those of the whole table."""
        notices: list[str] = [each.about(f"Column {self.name!r}") for each in self.roles.notices]
        if counts.untouched or counts.taken_over:
            notices.append(
                f"This table was filled before: {counted(counts.untouched, 'predicted cell')} taken as "
                f"blank, and {counts.taken_over:,} that you changed or marked 'given' taken as labels."
            )
        if (stem := self.added.stem) != self.name:
            notices.append(f"The usual names are in use, so the added columns start with {stem + '_'!r}.")
        return notices


@dataclass(frozen=True, eq=False)
class LabelReader:
    name: str
    rules: ColumnRules
    survey: Survey
    task: Task | None = None
    classes: Sequence[str] = ()  # a model's or the user's

    @cached_property
    def roles(self) -> CellRoles:
        task = self.task or ("tags" if self.survey.holds_tags else None)
        roles = cell_roles(self.survey.cells, self.rules, task, self.classes, self.survey.settled)
        return replace(roles, notices=(*roles.notices, *self.survey.continuing.notices()))

    def __call__(self, table: Table) -> LabelColumn:
        """A column that the table lacks has no labels."""
        name, spellings = self.name, self.survey.spellings
        added = added_columns(table, name, self.survey.evidence, self.survey.targets)
        own = table.cells[name] if name in table.names else pa.nulls(len(table))
        column = plain_array(as_text(own) if is_list(own.type) else own, name)
        untouched, taken_over = added.earlier_fills(spellings)
        column, kept = _without(column, untouched), np.zeros(len(table), bool)
        if marks := self.roles.having("kept"):
            words = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column)))
            kept = pc.is_in(words, pa.array(marks)).to_numpy(zero_copy_only=False)
            column = _without(column, kept)
        cells = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        # Whether "-1,0" is the user's mark -1 depends on how numbers are written, also in other batches.
        cells = pa.concat_arrays([cells, spellings]) if len(spellings) else cells
        rules = self.roles.rules(self.rules)
        given = label_cells(cells, rules).filled[: len(table)]
        kept = kept | (self.survey.continuing.rows(table) & ~given)
        spot_checks = added.spot_checks()
        reviewed = given & taken_over & ~spot_checks
        counts = Tally(
            rows=len(table),
            labeled=int(given.sum()),
            blank=int((~(given | kept)).sum()),
            untouched=int(untouched.sum()),
            taken_over=int(taken_over.sum()),
            spot_checks=int(spot_checks.sum()),
            skipped=int((spot_checks & ~given).sum()),
        )
        # A search starts from rows that someone picked, and goes on with the likeliest.
        chosen = reviewed | (given & (~spot_checks if added.has_ranks() else added.marked()))
        return LabelColumn(
            name, column, rules, self.roles, given, kept, chosen, reviewed, added, counts, spellings
        )


def read_labels(table: Table, name: str, rules: ColumnRules, task: Task | None = None) -> LabelColumn:
    """Of a whole table."""
    return LabelReader(name, rules, Survey.of(table, name), task)(table)


def _without(column: pa.Array, rows: Bools) -> pa.Array:
    return column.take(pa.array(np.arange(len(column)), mask=rows)) if rows.any() else column


def _cell_counts(column: pa.Array) -> Counter[str]:
    values, counts = pc.value_counts(column).flatten()
    texts, counts = pc.utf8_trim_whitespace(as_text(values)), counts.to_numpy()
    has_digit = pc.match_substring_regex(texts, r"\d").to_numpy(zero_copy_only=False)
    most = np.lexsort((-counts, has_digit))[:_MOST_SPELLINGS]  # as `_telling_first` orders them
    cells: Counter[str] = Counter()
    for text, count in zip(texts.take(most).to_pylist(), counts[most].tolist(), strict=True):
        cells[text] += count
    return cells


def _telling_first(cell: tuple[str, int]) -> tuple[bool, int]:
    """A lone TBD matters more than any of a million different prices."""
    return bool(re.search(r"\d", cell[0])), -cell[1]


def _shortest(texts: list[pa.Array]) -> pa.Array:
    distinct = pc.unique(pa.chunked_array(texts)).drop_null()
    keys = pa.table({"length": pc.binary_length(distinct), "text": distinct})
    order = pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")])
    return distinct.take(order[:_MOST_SPELLINGS])
