"""The columns that the commands add to a table, and what they mean when the table comes back."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats
from fewlabel._errors import InputError
from fewlabel._features.cells import read_cells
from fewlabel._features.number_text import guess_number_format
from fewlabel._features.rules import ColumnRules
from fewlabel._features.table import plain_array
from fewlabel._files.cells import Column, as_text
from fewlabel._files.table import Table

GIVEN, PREDICTED = "given", "predicted"  # in COLUMN_source
TO_LABEL, LABELED = "yes", "done"  # in COLUMN_suggested
FILL_PARTS = ("source", "predicted", "confidence", "low", "high")


@dataclass(frozen=True)
class AddedColumns:
    """The names of the columns that belong beside one target."""

    table: Table
    target: str
    stem: str  # the target's name, unless the user has columns of their own such as `income_source`

    def name(self, part: str) -> str:
        wanted = f"{self.target if part == 'suggested' else self.stem}_{part}"
        return self.table.find(wanted) or wanted

    def present(self, parts: tuple[str, ...] = FILL_PARTS) -> list[str]:
        return [name for name in map(self.name, parts) if name in self.table.names]

    def earlier_fills(self) -> tuple[Bools, Bools]:
        """The rows that were predicted before: those left as they were, and those that the user took over."""
        nowhere = np.zeros(len(self.table), dtype=bool)
        if self.target not in self.table.names or not self.present(("source", "predicted")):
            return nowhere, nowhere
        source, fill = self._words("source"), self._words("predicted")
        label = _plain(self.table.cells[self.target])
        has_fill = ~_equal(fill, "")
        # Without one of the two columns, the other has to do.
        standing = _equal(source, PREDICTED) if self.present(("source",)) else has_fill
        untouched = standing & (_same_value(label, fill, standing) | ~has_fill)
        return untouched, (standing | has_fill) & ~untouched & ~_equal(label, "")

    def marked(self) -> Bools:
        """The rows that `suggest` has chosen, in any round."""
        marks = self._words("suggested")
        return _equal(marks, TO_LABEL) | _equal(marks, LABELED)

    def has_marks(self) -> bool:
        """Whether COLUMN_suggested is there and is ours."""
        blank, marked = _equal(self._words("suggested"), ""), self.marked()
        return bool(self.present(("suggested",))) and 2 * marked.sum() >= (~blank).sum()

    def check_room_for_marks(self) -> None:
        if self.present(("suggested",)) and not self.has_marks():
            raise InputError(
                f"The marks go in column {self.name('suggested')!r}, which is in use. Rename it."
            )

    def are_ours(self) -> bool:
        """Whether the columns under this stem were written by `fill` or `predict`."""
        if self.present(("source",)):
            source = self._words("source")
            known = _equal(source, GIVEN) | _equal(source, PREDICTED)
            if (written := ~_equal(source, "")).any():
                return bool(2 * known.sum() >= written.sum())
            return bool(self.present(("predicted",)))  # --min-confidence left every row blank.
        if not self.present(("predicted",)) or self.target not in self.table.names:
            return False
        # Our predictions skip the given labels and equal the fills. Another model's do neither.
        fill, label = self._words("predicted"), _plain(self.table.cells[self.target])
        has_fill = ~_equal(fill, "")
        skips_labels = (~has_fill & ~_equal(label, "")).any()
        return bool(skips_labels and 2 * (has_fill & _equal(fill, label)).sum() > has_fill.sum())

    def _words(self, part: str) -> Column:
        if self.name(part) not in self.table.names:
            return pa.repeat("", len(self.table))
        return _plain(self.table.cells[self.name(part)])


def added_columns(table: Table, target: str) -> AddedColumns:
    stems = (f"{target}{'_fill' * repeats}" for repeats in count())
    candidates = (AddedColumns(table, target, stem) for stem in stems)
    return next(added for added in candidates if not added.present() or added.are_ours())


def all_added_names(table: Table, target: str) -> set[str]:
    """Every column that a command added, for this target or an earlier one."""
    targets = {target}
    for name in table.names:
        for ending in ("_source", "_fill_source", "_suggested"):
            if name.endswith(ending) and name.removesuffix(ending) in table.names:
                targets.add(name.removesuffix(ending))
    names = set()
    for added in (added_columns(table, each) for each in targets):
        names.update(added.present())
        if added.has_marks():
            names.add(added.name("suggested"))
    return names


def _plain(column: Column) -> Column:
    return pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column)))


def _equal(text: Column, other: Column | str) -> Bools:
    return pc.equal(text, other).to_numpy(zero_copy_only=False)


def _same_value(label: Column, fill: Column, among: Bools) -> Bools:
    """A spreadsheet may respell one column and not the other, 1200.5 as $1,200.50. That is no edit."""
    same = _equal(label, fill).copy()
    if (differing := np.flatnonzero(among & ~same)).size:
        same[differing] = _numbers(label)[differing] == _numbers(fill)[differing]
    return same


def _numbers(text: Column) -> Floats:
    cells = read_cells(plain_array(text, ""), ())
    if not len(cells.values):
        return np.full(len(text), np.nan)
    return cells.spread(guess_number_format(cells, ColumnRules())[1].values, np.nan)
