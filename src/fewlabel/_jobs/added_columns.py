"""The columns that the commands add to a table, and what they mean when the table comes back."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats
from fewlabel._columns.cells import matches, read_cells
from fewlabel._columns.frame import plain_array
from fewlabel._columns.number_text import guess_number_format
from fewlabel._columns.rules import ColumnRules
from fewlabel._io.conversion import Column, as_text, is_list
from fewlabel._io.table import Table, folded
from fewlabel._messages import InputError
from fewlabel._target.target_column import Task

GIVEN, PREDICTED = "given", "predicted"  # in COLUMN_source
TO_LABEL, LABELED = "yes", "done"  # in COLUMN_suggested, for chosen rows
TO_CHECK, CHECKED = "random", "checked"  # likewise, for a spot check
LIKE, UNLIKE, BY_LINKS = "like", "unlike any labeled row", "decided by its links"  # start COLUMN_reason
BY_NAME, NOTHING_TO_READ = "nearest to the class's name", "a mere guess: the row has nothing to read"
BY_HINTS = "from the hints"
_OUR_REASON = rf"^({LIKE} (training )?rows? \d|{UNLIKE}|{BY_LINKS}|{BY_NAME}|{BY_HINTS}|{NOTHING_TO_READ})"
_DOTTED = r"^\d+\.[1-9]\d*$"
BEFORE_REVIEW, ANOTHER_LABEL = "before_review", "(another label)"
FILL_PARTS = ("source", "predicted", "confidence", "low", "high")
RANK_PARTS = ("rank", "sought")  # by `find=`: a row's place in the search, and the class that it is for
_OF_THE_TARGET = ("suggested", *RANK_PARTS)  # whose names never step aside
AUDIT_PARTS = ("doubt", "likelier")

# Rows by target, stem and what they show. It tells our columns from the user's, and adds up over batches.
Evidence = Counter[tuple[str, str, str]]


@dataclass(frozen=True)
class AddedColumns:
    """The names of the columns that belong beside one target."""

    table: Table
    target: str
    stem: str  # the target's name, unless the user has columns of their own such as `income_source`
    evidence: Evidence  # of the whole table
    aside: str  # what a name gains to step aside
    exact: bool  # another column differs from the target only in case or spacing, and so do its added ones

    def name(self, part: str) -> str:
        if part == "reason":  # Users often have such a column, so it steps aside on its own.
            return next(iter(self.own_reasons()), None) or self._reason_names()[-1]
        wanted = f"{self.target if part in _OF_THE_TARGET else self.stem}_{part}"
        return self._find(wanted) or wanted

    def present(self, parts: tuple[str, ...] = FILL_PARTS) -> list[str]:
        return [name for name in map(self.name, parts) if name in self.table.names]

    def probability_of(self, tag: str) -> str:
        """Not looked up as other names are: two tags may differ only in what that overlooks."""
        return f"{self.stem}_probability_{tag}"

    def probabilities(self) -> list[str]:
        """The table's columns that are named so."""
        return [name for name in self.table.names if name.startswith(self.probability_of(""))]

    def own_reasons(self) -> list[str]:
        """COLUMN_reason, if an earlier run added it."""
        names = self._reason_names()[:-1]
        return [name for name in names if 2 * self._rows(f"our {name}") > self._rows(f"any {name}")]

    def own_audit(self) -> list[str]:
        """The columns of an earlier audit. One without the other, or without a fill's, is the user's."""
        names = self.present(AUDIT_PARTS)
        return names if len(names) == len(AUDIT_PARTS) and self.present() else []

    def earlier_fills(self, spellings: pa.Array) -> tuple[Bools, Bools]:
        """The rows that were predicted before: those left as they were, and those that the user took over.

        `spellings` are labels from the whole table, which settle how its numbers are written.
        """
        nowhere = np.zeros(len(self.table), dtype=bool)
        if self.target not in self.table.names or not self.present(("source", "predicted")):
            return nowhere, nowhere
        source, fill = self._words("source"), self._words("predicted")
        label = _plain(self.table.cells[self.target])
        has_fill = ~_equal(fill, "")
        # Without one of the two columns, the other has to do.
        standing = _equal(source, PREDICTED) if self.present(("source",)) else has_fill
        untouched = standing & (self._same_value(label, fill, standing, spellings) | ~has_fill)
        return untouched, (standing | has_fill) & ~untouched & ~_equal(label, "")

    def marked(self) -> Bools:
        """The rows that `suggest` has chosen, in any round."""
        return self._marked_as(TO_LABEL, LABELED) & self.has_marks()

    def spot_checks(self) -> Bools:
        """The rows that `suggest` has drawn at random, in any round."""
        return self._marked_as(TO_CHECK, CHECKED) & self.has_marks()

    def first_labels(self) -> list[str | None] | None:
        """Where a label was changed after the model had doubted it, what it was before."""
        if not (names := self.present((BEFORE_REVIEW,))) and not self.followed_audit():
            return None
        cells = as_text(self.table.cells[names[0]]).to_pylist() if names else [""] * len(self.table)
        # A spreadsheet has lost the first label, but that it differed from the guess is enough to judge by.
        changed = zip(cells, self._took_likelier(), strict=True)
        return [cell.strip() or (ANOTHER_LABEL if took else None) for cell, took in changed]

    def followed_audit(self) -> bool:
        """Whether any label of the whole table was changed to what an audit found likelier."""
        return self._rows("took likelier") > 0

    def has_marks(self) -> bool:
        """Whether COLUMN_suggested is there and is ours."""
        return bool(self.present(("suggested",))) and 2 * self._rows("marked") >= self._rows("any mark")

    def has_ranks(self) -> bool:
        """A COLUMN_rank alone is the user's own."""
        return len(self.present(RANK_PARTS)) == len(RANK_PARTS)

    def check_room_for_marks(self) -> None:
        if self.present(("suggested",)) and not self.has_marks():
            raise InputError(
                f"The marks go in column {self.name('suggested')!r}, which is in use. Rename it."
            )

    def are_ours(self) -> bool:
        """Whether the columns under this stem were written by `fill` or `predict`."""
        if self.present(("source",)):
            if self._rows("any source"):
                return 2 * self._rows("known source") >= self._rows("any source")
            return bool(self.present(("predicted",)))  # `min_confidence=` left every row blank.
        # Our predictions skip the given labels and equal the fills. Another model's do neither.
        return self._rows("skipped label") > 0 and 2 * self._rows("same fill") > self._rows("any fill")

    def signs(self) -> Iterator[tuple[str, Bools]]:
        """The rows that `has_marks` and `are_ours` count."""
        for name in self._reason_names()[:-1]:
            cells = _plain(self.table.cells[name])
            yield f"our {name}", matches(cells, _OUR_REASON)
            yield f"any {name}", ~_equal(cells, "")
        yield "took likelier", self._took_likelier()
        if self.present(("suggested",)):
            yield "marked", self._marked_as(TO_LABEL, LABELED, TO_CHECK, CHECKED)
            yield "any mark", ~_equal(self._words("suggested"), "")
        if self.present(("source",)):
            source = self._words("source")
            yield "known source", _equal(source, GIVEN) | _equal(source, PREDICTED)
            yield "any source", ~_equal(source, "")
        elif self.present(("predicted",)) and self.target in self.table.names:
            fill, label = self._words("predicted"), _plain(self.table.cells[self.target])
            has_fill = ~_equal(fill, "")
            yield "any fill", has_fill
            yield "same fill", has_fill & _equal(fill, label)
            yield "skipped label", ~has_fill & ~_equal(label, "")

    def _took_likelier(self) -> Bools:
        """Only for classes: tags or a quantity cannot judge without their first value."""
        classes = self.present(("confidence",)) and not self.probabilities()
        if not (classes and self.own_audit() and self.target in self.table.names):
            return np.zeros(len(self.table), dtype=bool)
        label, likelier = _plain(self.table.cells[self.target]), self._words("likelier")
        doubted = ~_equal(likelier, "")
        return doubted & self._same_value(label, likelier, doubted, pa.array([], pa.string()))

    def _marked_as(self, *marks: str) -> Bools:
        if not self.present(("suggested",)):
            return np.zeros(len(self.table), dtype=bool)
        return pc.is_in(self._words("suggested"), pa.array(marks)).to_numpy(zero_copy_only=False)

    def _reason_names(self) -> list[str]:
        """Those that the table has, and then the first that is free."""
        names: list[str] = []
        while found := self._find(wanted := f"{self.stem}{self.aside * len(names)}_reason"):
            names.append(found)
        return [*names, wanted]

    def _find(self, wanted: str) -> str | None:
        return self.table.find(wanted) if not self.exact or wanted in self.table.names else None

    def _rows(self, showing: str) -> int:
        return self.evidence[self.target, self.stem, showing]

    def _same_value(self, label: Column, fill: Column, among: Bools, spellings: pa.Array) -> Bools:
        """A spreadsheet may respell one column and not the other, 1200.5 as $1,200.50. That is no edit."""
        same = _equal(label, fill).copy()
        if (differing := np.flatnonzero(among & ~same)).size:
            rules = ColumnRules(decimal=self.table.dialect.decimal)
            labels = pa.concat_arrays([plain_array(each, "") for each in (label, _plain(spellings))])
            same[differing] = _numbers(labels, rules)[differing] == _numbers(fill, rules)[differing]
            if self.present(("confidence",)):  # Among classes, 1.10 in place of 1.1 is a correction.
                dotted = matches(label, _DOTTED) & matches(fill, _DOTTED)
                same &= ~dotted | _equal(label, fill)
        return same

    def _words(self, part: str) -> Column:
        if self.name(part) not in self.table.names:
            return pa.repeat("", len(self.table))
        return _plain(self.table.cells[self.name(part)])


def added_columns(
    table: Table, target: str, evidence: Evidence, targets: Collection[str] = ()
) -> AddedColumns:
    """`targets` are all those of the run, which `predict` may have yet to add to the table."""
    stems = _stems(table, target, evidence, targets)
    return next(added for added in stems if not added.present() or added.are_ours())


def all_added_names(table: Table, target: str, evidence: Evidence) -> set[str]:
    """Every column that a command added, for this target or an earlier one."""
    names: set[str] = set()
    for added in (added_columns(table, each, evidence) for each in _targets(table, target)):
        names.update(added.present((*FILL_PARTS, BEFORE_REVIEW)), added.own_reasons(), added.own_audit())
        if added.present(("source",)):
            names.update(added.probabilities())
        if added.has_marks():
            names.add(added.name("suggested"))
        if added.has_ranks():
            names.update(added.present(RANK_PARTS))
    return names


def filled_before(table: Table, target: str, evidence: Evidence) -> set[str]:
    """The other columns that hold a fill's predictions, into which this target's labels may have gone."""
    others = _targets(table, target) - {target}
    return {name for name in others if added_columns(table, name, evidence).present(("source", "predicted"))}


def evidence_in(table: Table, target: str, targets: Collection[str] = ()) -> Evidence:
    found = ((added, *each) for added in _candidates(table, target, targets) for each in added.signs())
    return Counter({(added.target, added.stem, showing): int(rows.sum()) for added, showing, rows in found})


def has_candidates(table: Table, target: str) -> bool:
    """Whether any column is named like one that a command adds."""
    return any(
        added.present((*FILL_PARTS, "suggested")) or added._reason_names()[1:]
        for added in _candidates(table, target)
    )


def _candidates(table: Table, target: str, targets: Collection[str] = ()) -> Iterator[AddedColumns]:
    for each in _targets(table, target):
        for added in _stems(table, each, Counter(), targets):
            yield added
            if not added.present():
                break


def _stems(table: Table, target: str, evidence: Evidence, targets: Collection[str]) -> Iterator[AddedColumns]:
    """No other column has any of them among its own, so runs on different targets never share a name."""
    own, others = folded(target), {folded(name) for name in (*table.names, *targets) if name != target}
    longer = {name.removeprefix(own) for name in others if name.startswith(own)}
    words = (f"fill{number if number > 1 else ''}" for number in count(1))
    word = next(word for word in words if not any(re.fullmatch(f"( {word})+", rest) for rest in longer))
    new_targets = {folded(name) for name in targets if name not in table.names}
    for repeats in count():
        stem = target + f"_{word}" * repeats
        if new_targets.isdisjoint(folded(f"{stem}_{part}") for part in (*FILL_PARTS, "reason")):
            yield AddedColumns(table, target, stem, evidence, f"_{word}", own in others)


def _targets(table: Table, target: str) -> set[str]:
    """With the columns that an earlier run may have had as its targets."""
    endings = ("_source", "_suggested", "_sought")
    ours = [name.rpartition("_")[0] for name in table.names if name.endswith(endings)]
    stems = {re.sub(rf"(_fill\d*){{{times}}}$", "", stem) for stem in ours for times in range(4)}
    return {target} | stems.intersection(table.names)


def _plain(column: Column) -> Column:
    return pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column)))


def _equal(text: Column, other: Column | str) -> Bools:
    return pc.equal(text, other).to_numpy(zero_copy_only=False)


def _numbers(text: Column, rules: ColumnRules) -> Floats:
    cells = read_cells(plain_array(text, ""), ())
    if not len(cells.values):
        return np.full(len(text), np.nan)
    return cells.spread(guess_number_format(cells, rules)[1].values, np.nan)


def why_tags(table: Table, name: str, task: Task | None) -> str | None:
    """Why the column holds tags, if it does."""
    if task is not None or name not in table.names:
        return "as asked" if task == "tags" else None
    if is_list(table.cells[name].type):
        return "the labels are lists"
    # Ours come straight after COLUMN_confidence, and the user's own before all that we added.
    pairs = pairwise(table.names)
    if any(one == f"{name}_confidence" and other.startswith(f"{name}_probability_") for one, other in pairs):
        return "as in the earlier fill" if f"{name}_predicted" in table.names else None
    return None
