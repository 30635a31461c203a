"""The search for one class in a table, and the column of ranks in which the table remembers it.

Rows that were read in ranked order keep the first ranks, in that order, and the unread ones follow. So the
order outlasts any sorting in a spreadsheet. A label that came in any other way has no rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import counted, quoted
from fewlabel._columns.rules import ColumnRules
from fewlabel._estimators.suggest import fit_ranker, ranked
from fewlabel._io.conversion import as_text, is_blank
from fewlabel._io.table import Table, folded
from fewlabel._jobs.added_columns import RANK_PARTS, why_tags
from fewlabel._jobs.features import read_features
from fewlabel._jobs.labels import LabelColumn, read_labels
from fewlabel._jobs.options import FindOptions
from fewlabel._messages import InputError
from fewlabel._target.sought import Sought
from fewlabel._target.tag_cells import split_cells
from fewlabel._target.target_column import Task, label_cells
from fewlabel._verdict.finding import Finding

# Whoever passes over more rows than this picks and chooses, and a run of misses then proves nothing.
MOST_PASSED_OVER = 10


@dataclass(frozen=True)
class PageReading:
    """What the labeling page has done since the table was ranked, if it ever was."""

    answered: Sequence[int] = ()  # labeled or skipped
    in_order: Sequence[int] = ()  # those of them that the search put up
    classes: Sequence[str] = ()
    restarted: bool = False  # An earlier search no longer counts.


@dataclass(frozen=True, eq=False)
class Search:
    sought: Sought
    read: Bools
    hits: Bools
    in_order: Ints  # the rows that were read by their rank
    unread: Bools
    skipped: int  # of the unread
    notices: tuple[str, ...] = ()

    def finding(self, recall: float | None) -> Finding:
        found, read, unread = (int(each.sum()) for each in (self.hits, self.read, self.unread))
        hits = self.hits[self.in_order]
        return Finding.of(self.sought.name, found, read, hits, unread - self.skipped, self.skipped, recall)


def labels_so_far(
    table: Table, target: str, options: FindOptions
) -> tuple[pa.Table, ColumnRules, LabelColumn, list[str]]:
    """The features and their rules, the labels, and notices. The target may be a new column."""
    name = table.find(target) or target.strip()
    notices: list[str] = list(table.notices)
    if name not in table.names:
        check_new_column(name, table)
        notices.append(f"There was no column {name!r}, so it was added, empty.")
    X, rules = read_features(table, name, options.rules(table))
    labels = read_labels(table, name, rules, vars(options).get("task"))
    return X, rules, labels, [*notices, *labels.warnings, *labels.notices(labels.counts)]


def check_new_column(name: str, table: Table) -> None:
    """A name close to that of a column with blanks is more likely a slip than a fresh start."""
    if not name:
        raise InputError("`target=` needs the name of a column.")
    by_folded = {folded(other): other for other in table.names}
    for close in get_close_matches(folded(name), by_folded, cutoff=0.8):
        if is_blank(as_text(table.cells[by_folded[close]])).any():
            raise InputError(
                f"`target=`: there is no column {name!r}. Did you mean {by_folded[close]!r}? "
                "If not, add an empty column of that name."
            )


def read_search(table: Table, labels: LabelColumn, find: str, task: Task | None, page: PageReading) -> Search:
    """The labels include those from the `page`."""
    added, cells = labels.added, label_cells(labels.column, labels.rules)
    if not added.has_ranks() and (taken := added.present(RANK_PARTS)):
        raise InputError(f"`find=` writes a column {taken[0]!r}, but the table has one. Rename or delete it.")
    texts = cells.values.to_pylist()
    classes = split_cells(texts)[0] if why_tags(table, labels.name, task) else [[each] for each in texts]
    names = list(dict.fromkeys(name for each in (*classes, page.classes) for name in each))
    sought = Sought.of(find, names)
    wanted = {name for name, matches in zip(names, sought.matches(names), strict=True) if matches}
    hits = cells.spread(np.array([not wanted.isdisjoint(each) for each in classes], bool), False)
    search = Search(sought, labels.given, hits, np.zeros(0, int), labels.blank, 0)
    if len(names) > 1 and not sought.seen:
        text = (
            f"No row is labeled {sought.name!r} yet. If one of {quoted(names)} is the class that you seek, "
            "put its name and a colon before the sentence in `find=`."
        )
        search = replace(search, notices=(text,))
    if added.has_ranks():
        search = _with_order(search, table, labels, page)
    if not page.answered:
        return search
    if page.restarted:
        text = "The class or the table's rows have changed, so the count towards stopping starts again."
        search = replace(search, notices=(*search.notices, text))
    later = np.array(page.in_order, int)
    in_order, skipped = np.r_[search.in_order, later[search.read[later]]], search.unread[list(page.answered)]
    return replace(search, in_order=in_order, skipped=int(skipped.sum()))


def _with_order(search: Search, table: Table, labels: LabelColumn, page: PageReading) -> Search:
    ranks = _whole_numbers(table.cells[labels.added.name("rank")])
    earlier = list(filter(None, as_text(table.cells[labels.added.name("sought")]).unique().to_pylist()))
    same_class, new_rows = all(search.sought.matches(earlier)), int(np.isnan(ranks[search.unread]).sum())
    if not same_class or new_rows > MOST_PASSED_OVER:  # The earlier draws came from another urn.
        why = f"leave out {new_rows:,} unread rows" if same_class else f"are for {quoted(earlier)}"
        text = f"The table's ranks {why}, so the count towards stopping starts again."
        return replace(search, notices=(*search.notices, text))
    rows = np.argsort(ranks, kind="stable")[: np.count_nonzero(~np.isnan(ranks))]
    on_page = np.isin(rows, page.answered)
    read = search.read[rows] & ~on_page
    passed_over = np.cumsum(search.unread[rows] | on_page)[read]
    in_turn, notices = passed_over <= MOST_PASSED_OVER, search.notices
    if out_of_turn := np.count_nonzero(~in_turn):
        notices += (
            f"{counted(out_of_turn, 'label')} came after more than {MOST_PASSED_OVER} unread rows of a "
            "better rank. Only rows that are read in ranked order count towards stopping.",
        )
    skipped = int(passed_over[in_turn].max(initial=0))
    return replace(search, in_order=rows[read][in_turn], skipped=skipped, notices=notices)


def _whole_numbers(cells: pa.ChunkedArray) -> Floats:
    """As a spreadsheet may have respelt them: 1200.0 or 1,200. NaN for any other cell."""
    digits = pc.replace_substring_regex(as_text(cells), r"[.,]00?$|[\s.,'\x{a0}\x{202f}]", "")
    numbers = pc.if_else(pc.match_substring_regex(digits, r"^\d+$"), digits, None)
    return numbers.cast(pa.float64()).to_numpy()


def rank_table(
    table: Table, target: str, options: FindOptions, page: PageReading | None = None
) -> tuple[Table, LabelColumn, Ints, Finding, list[str]]:
    """The table with its new ranks, its labels, the unread rows in order, the figures, and notices."""
    X, rules, labels, notices = labels_so_far(table, target, options)
    search = read_search(table, labels, str(options.find), vars(options).get("task"), page or PageReading())
    order, notices = np.zeros(0, int), [*notices, *search.notices]
    if search.unread.any():
        machine, sought = options.machine(), search.sought
        ranker = fit_ranker(X, rules, search.read, options.seed, machine, options.progress)
        order = ranked(ranker, sought, search.read, search.hits)
        order, notices = order[search.unread[order]], [*notices, *ranker.notices]
        if not search.hits.any() and not (sought.words and ranker.layout.text):
            notices.append(f"The rows are in random order until one is labeled {sought.name!r}.")
    return _with_ranks(table, labels, search, order), labels, order, search.finding(options.recall), notices


def _with_ranks(table: Table, labels: LabelColumn, search: Search, order: Ints) -> Table:
    ranks, added = np.zeros(len(table), int), labels.added
    ranks[np.r_[search.in_order, order]] = 1 + np.arange(len(search.in_order) + len(order))
    numbers, name = pa.array(ranks, mask=ranks == 0), pa.array([search.sought.name])
    table = labels.emptied(table, search.unread)
    table = table.bringing(name, [added.name("sought")], [table.cells[labels.name]])
    table = table.with_column(added.name("rank"), as_text(numbers) if table.is_text else numbers)
    names = name.take(pa.array(np.zeros(len(table), int), mask=ranks == 0))
    return table.with_column(added.name("sought"), names)
