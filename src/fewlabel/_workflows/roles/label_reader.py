"""Which rows have a label. What depends on the whole column is settled first, so batches are read alike."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools
from fewlabel._columns.cells import counted
from fewlabel._columns.frame import plain_array
from fewlabel._columns.rules import ColumnRules
from fewlabel._io.conversion import as_text, is_list, is_text
from fewlabel._io.table import Table
from fewlabel._target.target_column import label_cells
from fewlabel._workflows.roles.added_columns import AddedColumns, Tally, added_columns, tally

_MOST_SPELLINGS = 5_000  # more than there may be classes


@dataclass(frozen=True, eq=False)
class Survey:
    """What a table shows of its target. The sum over its batches is that of the whole table."""

    tally: Tally
    spellings: pa.Array  # the shortest distinct cells, if the target is text

    @classmethod
    def of(cls, table: Table, target: str) -> "Survey":
        texts = [pa.array([], pa.large_string())]
        if target in table.names and is_text((column := table.cells[target]).type):
            declared = pa.types.is_dictionary(column.type)
            texts += [plain_array(each.dictionary if declared else each, target) for each in column.chunks]
        return cls(tally(table, target), _shortest(texts))

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(self.tally + other.tally, _shortest([self.spellings, other.spellings]))


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """The target column, with what an earlier run predicted taken out again."""

    name: str
    column: pa.Array
    given: Bools
    chosen: Bools  # labeled, but not at random
    reviewed: Bools  # those of them that were predicted first, and then corrected or confirmed
    added: AddedColumns
    counts: Counter[str]

    def notices(self, counts: Counter[str]) -> list[str]:
        """`counts` are those of the whole table."""
        notices = []
        if counts["untouched"] or counts["taken over"]:
            notices.append(
                f"This table was filled before: {counted(counts['untouched'], 'predicted cell')} taken as "
                f"blank, and {counts['taken over']:,} that you changed or marked 'given' taken as labels."
            )
        if (stem := self.added.stem) != self.name:
            notices.append(f"The usual names are in use, so the added columns start with {stem + '_'!r}.")
        return notices


@dataclass(frozen=True, eq=False)
class LabelReader:
    name: str
    rules: ColumnRules
    survey: Survey
    classes: pa.Array | None = None  # a model's, of which one such as "-" would otherwise pass for a blank

    def __call__(self, table: Table) -> LabelColumn:
        """A column that the table lacks has no labels."""
        name, spellings = self.name, self.survey.spellings
        added = added_columns(table, name, self.survey.tally)
        own = table.cells[name] if name in table.names else pa.nulls(len(table))
        column = plain_array(as_text(own) if is_list(own.type) else own, name)
        untouched, taken_over = added.earlier_fills(spellings)
        if untouched.any():
            column = column.take(pa.array(np.arange(len(table)), mask=untouched))
        cells = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        # Whether a mark such as "-" is a class depends on the other labels, which may be in other batches.
        cells = pa.concat_arrays([cells, spellings]) if len(spellings) else cells
        given = label_cells(cells, self.rules).filled[: len(table)]
        if self.classes is not None:
            given |= pc.is_in(as_text(column), self.classes).to_numpy(zero_copy_only=False)
        rows = {"labeled": given, "untouched": untouched, "taken over": taken_over}
        spot_checks = added.spot_checks()
        rows |= {"spot check": spot_checks, "skipped": spot_checks & ~given}
        reviewed = given & taken_over & ~spot_checks
        counts = Counter({key: int(on.sum()) for key, on in rows.items()})
        return LabelColumn(name, column, given, reviewed | (given & added.marked()), reviewed, added, counts)


def read_labels(table: Table, name: str, rules: ColumnRules) -> LabelColumn:
    """Of a whole table."""
    return LabelReader(name, rules, Survey.of(table, name))(table)


def _shortest(texts: list[pa.Array]) -> pa.Array:
    distinct = pc.unique(pa.chunked_array(texts)).drop_null()
    keys = pa.table({"length": pc.binary_length(distinct), "text": distinct})
    order = pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")])
    return distinct.take(order[:_MOST_SPELLINGS])
