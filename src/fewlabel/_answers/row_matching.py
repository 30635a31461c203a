"""Finding answered rows again by their cells, after the table was sorted, saved again or added to."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._answers.answers_file import StoredRow
from fewlabel._arrays import Bools, Floats
from fewlabel._columns.cells import MISSING_MARKS, counted, quoted
from fewlabel._io.conversion import Column, as_text
from fewlabel._io.table import Table
from fewlabel._messages import Notice

_DATE = re.compile(r"(\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}([ T]\d[\d:.]+ ?(Z|[AP]M|[-+][\d:]+)?)?)?")
# What a spreadsheet changes in a number when it saves a file: leading and trailing zeros, the decimal mark.
_RESPELLINGS = (
    (r"\r\n?", "\n"),
    (r"^(-?)0*(\d+)(?:[.,]0*)?$", r"\1\2"),
    (r"^(-?)0*(\d+)[.,](\d*[1-9])0*$", r"\1\2.\3"),
    (r"^(?:TRUE|True)$", "true"),
    (r"^(?:FALSE|False)$", "false"),
)
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?$"
_SAVED_AS_BLANK = pa.array([*MISSING_MARKS, "none", "#na", "-nan"])  # by pandas, among others


@dataclass(frozen=True)
class Matches:
    positions: dict[int, int]  # in the table, by a stored row's id
    notices: tuple[Notice, ...]


def stored_row(table: Table, columns: Sequence[str], position: int) -> StoredRow:
    return StoredRow(
        position, {name: as_text(table.cells[name].slice(position, 1))[0].as_py() for name in columns}
    )


def match_rows(
    table: Table,
    rows: Mapping[int, StoredRow],
    labeled: Bools,
    ignored: Collection[str],
    with_own_label: Collection[int] = (),
) -> Matches:
    """A row is found if all its stored cells are there, and no two get the same position.

    Failing that, numbers may be rounded and marks such as NA blank. Then dates may be respelt, and `ignored`
    columns may differ or be gone, if only one row fits. The stored rows `with_own_label` belong where the
    table has a label.
    """
    by_columns: dict[tuple[str, ...], dict[int, StoredRow]] = defaultdict(dict)
    for id, row in rows.items():
        by_columns[tuple(row.cells)][id] = row
    positions: dict[int, int] = {}
    for loose in (False, True):
        for columns, alike in by_columns.items():
            if lost := {id: row for id, row in alike.items() if id not in positions}:
                _place(lost, _candidates(table, lost, columns, loose), labeled, with_own_label, positions)
    for columns, alike in by_columns.items():
        lost = {id: row for id, row in alike.items() if id not in positions}
        dates = [name for name in columns if name not in ignored and _holds_dates(alike.values(), name)]
        steady = [name for name in columns if name not in ignored and name not in dates]
        if lost and steady and len(steady) < len(columns):
            only = {
                id: found
                for id, found in _candidates(table, lost, steady, True).items()
                if len(found) == 1 and not _on_another_day(lost[id], table, found[0], dates)
            }
            _place(lost, only, labeled, with_own_label, positions)
    unmatched = [row for id, row in rows.items() if id not in positions]
    return Matches(positions, (_unmatched(table, unmatched),) if unmatched else ())


def same_but_for_saving(one: str, other: str) -> bool:
    old, new = _loosened(_comparable(pa.array([one.lower()])), _comparable(pa.array([other.lower()])))
    return bool(old[0] == new[0])


def _candidates(
    table: Table, rows: Mapping[int, StoredRow], columns: Sequence[str], loose: bool
) -> dict[int, list[int]]:
    """Per stored row, the positions that have its cells in these columns."""
    if not all(map(table.find, columns)):
        return {}
    remaining, wanted, seen = np.arange(len(table)), list[Column](), list[Column]()
    for name in columns:
        wanted.append(_comparable(pa.array([row.cells[name] for row in rows.values()], pa.string())))
        cells = _comparable(table.cells[table.find(name)].take(remaining))
        if loose:
            wanted[-1], cells = _loosened(wanted[-1], cells)
        possible = pc.is_in(cells, wanted[-1]).to_numpy(zero_copy_only=False)
        remaining, seen = remaining[possible], [each.filter(possible) for each in (*seen, cells)]
    found = defaultdict(list)
    for position, *key in zip(remaining.tolist(), *(each.to_pylist() for each in seen), strict=True):
        found[tuple(key)].append(position)
    return {
        id: found[tuple(key)] for id, *key in zip(rows, *(each.to_pylist() for each in wanted), strict=True)
    }


def _place(
    rows: Mapping[int, StoredRow],
    candidates: Mapping[int, list[int]],
    labeled: Bools,
    with_own_label: Collection[int],
    positions: dict[int, int],
) -> None:
    """Among identical rows, each takes a labeled one if it is `with_own_label`, and else a blank one.

    Of those, it keeps its old place if it can. Failing them, it takes any that is free.
    """
    taken = set(positions.values())
    for id, found in candidates.items():
        if (
            (old := rows[id].position) in found
            and old not in taken
            and labeled[old] == (id in with_own_label)
        ):
            positions[id] = old
            taken.add(old)
    for id, found in candidates.items():
        if id not in positions and (free := [position for position in found if position not in taken]):
            positions[id] = min(
                free,
                key=lambda position: (
                    labeled[position] != (id in with_own_label),
                    position != rows[id].position,
                ),
            )
            taken.add(positions[id])


def _comparable(column: Column) -> Column:
    cells = as_text(column)
    text = pc.utf8_trim_whitespace(distinct := pc.unique(cells))
    for pattern, replacement in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text.take(pc.index_in(cells, distinct))


def _loosened(stored: Column, cells: Column) -> tuple[Column, Column]:
    """With marks for a missing value blank, and numbers that agree to 14 digits spelt as the stored one.

    Rounding both would not do: two near numbers may round apart.
    """
    known = np.unique(np.r_[_numbers(stored), np.nan])  # NaN comes last.

    def loosened(texts: Column) -> Column:
        numbers = _numbers(texts)
        slack = 2e-14 * np.abs(numbers) + 1e-15
        slack = np.where(np.abs(numbers) < 1e15, slack.clip(max=0.4), slack)  # Those ids survive whole.
        nearest = known[np.searchsorted(known, numbers - slack)]
        texts = pc.if_else(pc.is_in(pc.utf8_lower(texts), _SAVED_AS_BLANK), "", texts.cast(pa.string()))
        return pc.if_else(np.abs(nearest - numbers) <= slack, pa.array(nearest).cast(pa.string()), texts)

    return loosened(stored), loosened(cells)


def _numbers(texts: Column) -> Floats:
    plain = pc.if_else(pc.match_substring_regex(texts, _NUMBER), pc.replace_substring(texts, ",", "."), None)
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _holds_dates(rows: Collection[StoredRow], name: str) -> bool:
    cells = [row.cells[name].strip() for row in rows]
    return any(cells) and all(map(_DATE.fullmatch, cells))


def _on_another_day(row: StoredRow, table: Table, position: int, dates: Sequence[str]) -> bool:
    """A respelt date keeps its numbers, in some order, unless its month has become a word or a number."""
    for name in dates:
        if own := table.find(name):
            cells = row.cells[name].strip(), stored_row(table, [own], position).cells[own].strip()
            old, new = (
                Counter(int(number) % 100 for number in re.findall(r"\d+", re.split(r" |T(?=\d)", cell)[0]))
                for cell in cells
            )
            if _DATE.fullmatch(cells[1]) and not (old <= new or new <= old):
                return True
    return False


def _unmatched(table: Table, rows: Sequence[StoredRow]) -> Notice:
    """Names the columns that explain the loss, where some do and others do not."""
    cells, changed = rows[0].cells, []
    for name, cell in cells.items():
        own = table.find(name)
        if (
            own is None
            or not pc.is_in(*_loosened(*map(_comparable, (pa.array([cell]), table.cells[own])))).true_count
        ):
            changed.append(name)
    text = (
        f"{counted(len(rows), 'answer')} cannot be matched to a row of this table, such as that for "
        f"{quoted(sorted(cells.values(), key=len)[-1:])}. They are not used, but stay in the answers file."
    )
    if 0 < len(changed) < len(cells):
        text += f" If the rows are there and only {quoted(changed)} changed, name that in `ignore=`."
    return Notice("answers-unmatched", text)
