"""From the grid of text below a header to the table in it: no blank rows, units, totals or footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Bools, Floats, Ints
from fewlabel._columns.cells import counted, quoted
from fewlabel._io.conversion import Column, is_blank, text_bytes, unescaped
from fewlabel._io.header import COMPARED_ROWS, NO_VALUE, Row, Top, are_figures, filled, is_figure, subheadings
from fewlabel._io.source import Rows
from fewlabel._io.table import NO_ROWS, CopiedRows, NoRows, clean_names, find_name, folded, repeated_names
from fewlabel._messages import Notice

_Grids = Iterable[tuple[Sequence[Column], int]]  # blocks of columns, each with the number of its first row

# Rows that are no data. What a program put around its export is left out; what a person may have typed is
# copied, so that a record which we mistake for such a row is not lost.
_LEFT_OUT = {"extra-header": "a further row of headings", "closing-line": "a closing line"}
_COPIED = {
    "units-row": "a row of units",
    "subheading": "a row of headings",
    "total-row": "a summary of the rows above",
    "footnote": "a footnote",
}

_SUM = (
    r"(grand |overall |sub[ -]?|sous-|zwischen|gesamt)?"
    r"(totals?|totale?|totaal|sum|summe|suma|somme|gesamt|razem|[合小总][计計]|итого?"
    r"|result|r[eé]sultaa?t|resultado|risultato|ergebnis)"
)
_SUMS = re.compile(rf"{_SUM}\b.*")
_SUBTOTAL = rf"(?i)^[^\pL\d]*{_SUM}(\PL.{{0,60}})?$|^.{{1,60}}\PL{_SUM}\PL{{0,3}}$"
_SURE_SUBTOTAL = re.compile(  # with a group's name at most, and not in a sentence
    r"(?i)(\S+ ){0,3}\W*(sub[ -]?totals?|grand total|total for|sous-total|zwischensumme)\b"
    r"\S*( \W)?( \S+){0,3}"
)
_MOST_GAPPY = 1000  # Beyond so many, gaps are usual in the table.
_NAMING_COLUMNS, _SUMMED_COLUMNS = 6, 20  # the first so many
_MEANS = re.compile(r"(average|avg|mean)\b.*")
_ENDINGS = re.compile(
    r"\W*(end of (the )?(statement|report|file|data|list|export|transactions)|(closing|ending) balance"
    r"|(generated|exported|printed|downloaded) (on|at|by)|page \d+ of|\d+ (rows?|records?)( \w+)?\W*$).*"
)
_REMARK = re.compile(r"[*†]|(data )?(sources?|notes?|quelle|fuente)\s?:", re.IGNORECASE)
_MAX_FOOTER_ROWS = 10
_EDGE_ROWS = 2 * _MAX_FOOTER_ROWS + COMPARED_ROWS  # kept of each end, to find its margins


@dataclass(frozen=True, eq=False)
class Body:
    """The part of a grid that is data. Rows are numbered as in a spreadsheet."""

    header: Row  # a cell for each column of the grid
    columns: list[int]  # positions in the grid
    names: list[str]
    margins: tuple[int, ...] = ()
    notices: tuple[Notice, ...] = ()
    copied: CopiedRows = NO_ROWS

    @property
    def typed_names(self) -> dict[str, str]:
        typed = zip(self.names, (self.header[at] for at in self.columns), strict=True)
        return {name: cell for name, cell in typed if name != cell}

    def cut(self, columns: Sequence[Column], first_row: int) -> Rows:
        """The data in a block of the grid."""
        kept = _sift(columns, self.header)[0]
        kept = kept[~np.isin(first_row + kept, self.margins)]
        grid = pa.table([columns[at] for at in self.columns], names=self.names)
        return _rows_at(grid, kept), first_row + kept


class BodyFinder:
    """Sees the grid block by block, and keeps only the rows at its two ends."""

    def __init__(self, top: Top, width: int) -> None:
        self._top, self._header = top, [*top.header, *[""] * (width - len(top.header))]
        self._used = [bool(cell.strip()) for cell in self._header]
        self._next_row = top.n_rows + 1
        self._repeat: int | None = None
        self._n_filled = 0
        self._named_like_sums: list[Ints] = []
        self._gappy = np.zeros(0, int)
        nothing = pa.table([pa.array([], pa.string())] * width, names=[str(at) for at in range(width)])
        self._head = self._tail = nothing, np.zeros(0, int)

    def add(self, columns: Sequence[Column]) -> int:
        """Counts the rows that are data, or else margins."""
        self._used = [
            used or not is_blank(each).all() for used, each in zip(self._used, columns, strict=True)
        ]
        kept, repeats = _sift(columns, self._header)
        if len(repeats) and self._repeat is None:
            self._repeat = self._next_row + int(repeats[0])
        grid = pa.table(list(columns), names=self._head[0].column_names)
        named = np.any([_named_like_a_sum(each) for each in grid.columns[:_NAMING_COLUMNS]], axis=0)
        self._named_like_sums.append(self._next_row + np.flatnonzero(named))
        if len(kept) and len(self._gappy) <= _MOST_GAPPY:
            gaps = np.sum([is_blank(each) for each in columns[:_SUMMED_COLUMNS]], axis=0)[kept]
            self._gappy = np.r_[self._gappy, self._next_row + kept[gaps >= np.median(gaps) + 2]]

        def extended(end: Rows, more: Ints, part: slice) -> Rows:
            rows = np.r_[end[1], self._next_row + more]
            return pa.concat_tables([end[0], _rows_at(grid, more)])[part], rows[part]

        if len(self._head[1]) < _EDGE_ROWS:
            self._head = extended(self._head, kept[:_EDGE_ROWS], slice(_EDGE_ROWS))
        self._tail = extended(self._tail, kept[-_EDGE_ROWS:], slice(-_EDGE_ROWS, None))
        self._next_row += len(grid)
        self._n_filled += len(kept) + len(repeats)
        return len(kept)

    def finish(self, again: Callable[[], _Grids], targets: Sequence[str] = ()) -> Body:
        """`again` reads the grid once more, which only a row that looks like a total needs.

        A total of one of the `targets` is not copied, as it would be wrong once they are filled.
        """
        used = np.flatnonzero(self._used).tolist()
        header = [unescaped(self._header[at]) for at in used]
        body = Body(self._header, used, clean_names(header, used))
        (head, head_rows), (tail, tail_rows) = (
            (end[0].select(used), end[1]) for end in (self._head, self._tail)
        )
        if not len(head):
            raise NoRows(f"it has column names ({_quoted(header)}) but no rows below them.")

        def above_tail(column: int) -> Iterator[Column]:
            for columns, first_row in again() if tail_rows[0] > head_rows[0] else ():
                cells, rows = body.cut(columns, first_row)
                yield cells.column(column)[: np.searchsorted(rows, tail_rows[0])]

        notices = [*repeated_names(header, body.names), *_data_as_header(header, head)]
        if titles := [row for row in self._top.titles if filled(row) and not row[0].startswith("sep=")]:
            above = f"What stands above it ({_quoted(titles[0])}) is left out."
            start = "The header is" if self._top.n_rows > len(self._top.titles) else "The table starts in"
            notices.append(Notice("title-rows", f"{start} row {len(self._top.titles) + 1}. {above}"))
        if self._repeat is not None:
            text = f"Row {self._repeat} repeats the header. Such rows are left out."
            notices.append(Notice("repeated-header", text))
        margins = {int(head_rows[at]): (_row_at(head, at), code) for at, code in subheadings(head)}
        for at, code in _Footer(tail, tail_rows, above_tail).rows():
            margins[int(tail_rows[at])] = _row_at(tail, at), code
        copied = {}
        for number, (row, code) in sorted(margins.items()):
            cells = {name: cell for name, cell in zip(body.names, row, strict=True) if cell}
            if code in _COPIED and not (
                code == "total-row" and any(find_name(name, targets) for name in cells)
            ):
                copied[number] = cells
            fate = "is not taken as data" if number in copied else "is left out"
            what = (_LEFT_OUT | _COPIED)[code]
            notices.append(Notice(code, f"Row {number} ({_quoted(row)}) is {what}, and {fate}."))
        named = np.concatenate(self._named_like_sums)
        gappy = self._gappy if len(self._gappy) <= _MOST_GAPPY else self._gappy[:0]
        subtotals = _subtotals(
            again, replace(body, margins=tuple(margins)), named, gappy, (head, head_rows), targets
        )
        after: dict[int, list[dict[str, str]]] = {}
        for number, above_it, row in sorted(subtotals):
            margins[number] = row, "subtotal-rows"
            cells = {name: cell for name, cell in zip(body.names, row, strict=True) if cell}
            if not any(find_name(name, targets) and is_figure(cell) for name, cell in cells.items()):
                after.setdefault(above_it, []).append(cells)
        if subtotals:
            (number, _, row), more = subtotals[0], len(subtotals) - 1
            text = f"Row {number} ({_quoted(row)}) is a subtotal, and is not taken as data."
            notices.append(
                Notice(
                    "subtotal-rows", text + f" Nor {'is' if more == 1 else 'are'} {more:,} more." * bool(more)
                )
            )
        # Those above the first row of data and below the last are only spacing.
        data = np.setdiff1d(np.r_[head_rows, tail_rows], list(margins))
        n_outside = sum(not data[0] < number < data[-1] for number in margins) if len(data) else 0
        if len(data) and (n_blank := data[-1] - data[0] + 1 - self._n_filled + n_outside) > 0:
            notices.append(Notice("blank-rows", f"Left out {counted(n_blank, 'wholly empty row')}."))
        around = _around(copied, data[-1], tail_rows) if len(data) else NO_ROWS
        around = replace(around, above=(*around.above, *after.pop(0, ())), after=after)
        return replace(body, margins=tuple(margins), notices=tuple(notices), copied=around)


def _subtotals(
    again: Callable[[], _Grids], body: Body, named: Ints, gappy: Ints, head: Rows, targets: Sequence[str]
) -> list[tuple[int, int, list[str]]]:
    """The rows that sum up or head a group of rows: each one's number, the row of data above, and its cells.

    The suspects are `named` like sums, or `gappy`. A firm may be called Total, so the figures must add up,
    or else plain words stand in a row with gaps. Small figures also add up by chance, so one such row alone
    is a record, as is one whose name other records have.
    """
    suspects = np.setdiff1d(np.union1d(named, gappy), body.margins)
    if not len(suspects):
        return []
    plain = head[0].filter(pa.array(~np.isin(head[1], [*suspects, *body.margins])))
    plain = plain if len(plain) else head[0]
    values = [filled(column.to_pylist()) for column in plain.columns]
    summed = list(islice((at for at, cells in enumerate(values) if are_figures(cells)), _SUMMED_COLUMNS))
    if not summed:
        return []

    def figures_of(cells: pa.Table) -> Floats:
        return np.column_stack([_figures_in_place(cells[at], mark) for mark in ".," for at in summed])

    found, total, last = [], np.zeros(2 * len(summed)), 0
    for columns, first_row in again():
        cells, numbers = body.cut(columns, first_row)
        figures = figures_of(cells)
        sums = np.cumsum(np.vstack([total, np.nan_to_num(figures)]), axis=0)
        for at in np.flatnonzero(np.isin(numbers, suspects)).tolist():
            above = int(numbers[at - 1]) if at else last
            found.append((int(numbers[at]), above, _row_at(cells, at), figures[at], sums[at]))
        total, last = sums[-1], int(numbers[-1]) if len(numbers) else last

    usual = [len(cells) >= 0.8 * len(plain) for cells in values]
    usual = [full and not find_name(name, targets) for full, name in zip(usual, body.names, strict=True)]
    largest, with_name = np.abs(np.nan_to_num(figures_of(plain))).max(axis=0), set(named.tolist())
    starts, taken_out, earlier = [0 * total], 0 * total, (0, 0)
    of_records, of_sums = set[str](), set[str]()  # such as a firm's name; and those of sums beyond doubt
    sums_found, headings = [], []
    following = [*(sums for *_, sums in found[1:]), total]
    for (number, above, row, stated, sums), upcoming in zip(found, following, strict=False):
        stated = np.where([is_figure(row[at]) for at in summed] * 2, stated, np.nan)  # not "Week 2 Total"
        nested = above == earlier[0]  # A total of subtotals reaches further back.
        groups = [sums - taken_out - start for start in (starts[-100:] if nested else starts[-1:])]
        groups += [sums - taken_out, upcoming - sums - np.nan_to_num(stated)]  # It may also head its group.
        large = np.abs(stated) > 2 * largest
        slack = np.where(large & (number in with_name), 5e-3, 1e-4)  # for rounding
        equal = (np.abs(np.array(groups) - stated) <= slack * np.abs(stated)) & (stated != 0)
        n_equal = equal.reshape(len(groups), 2, -1).sum(axis=2).max()
        n_gaps = sum(full and not cell.strip() for full, cell in zip(usual, row, strict=True))
        n_figures = np.isfinite(stated).reshape(2, -1).sum(axis=1).max()
        first = filled(row)[0]
        word = next((cell.strip() for cell in row if re.search(_SUM, cell, re.IGNORECASE)), "")
        word *= number in with_name
        adds_up = n_equal and (n_gaps or 2 * n_equal > n_figures)
        is_sure = n_gaps and _SURE_SUBTOTAL.fullmatch(word) and (word == first or 2 * n_gaps >= sum(usual))
        # An outlier is large too, and may equal its neighbour, but not sum up the rows above.
        if adds_up and (equal[:-1] & large).any() and (word or 2 * n_gaps >= sum(usual) - n_equal):
            of_sums.add(word)
        place = number, earlier[1] if nested else above, row
        if is_sure or (adds_up and (word in of_sums or (word and word not in of_records))):
            sums_found.append((place, word, is_sure))
        elif nested and n_gaps > 1 and (_MEANS.match(folded(first)) if n_figures else len(filled(row)) == 1):
            headings.append(place)
        else:
            of_records.add(word)
            continue
        starts.append(sums - taken_out)
        taken_out, earlier = taken_out + np.nan_to_num(stated), place[:2]
    are_many = len(sums_found) >= max(2, len(of_records))
    kept = [
        place
        for place, word, is_sure in sums_found
        if word in of_sums or (word not in of_records and (is_sure or are_many))
    ]
    return kept + headings if kept and len(kept) == len(sums_found) else kept


def _around(copied: dict[int, dict[str, str]], last_of_data: int, filled_rows: Ints) -> CopiedRows:
    """An empty row stays above a footnote, which is known by it."""
    below: list[dict[str, str]] = []
    for number in (number for number in copied if number > last_of_data):
        below += [copied[number]] if number - 1 in filled_rows else [{}, copied[number]]
    return CopiedRows(tuple(row for number, row in copied.items() if number < last_of_data), tuple(below))


def _data_as_header(header: Row, head: pa.Table) -> Iterator[Notice]:
    """Names may be years or wavelengths, but then the other names are not among their columns' cells."""
    if not any(map(is_figure, header)):
        return
    columns = [
        (cell.strip(), filled(cells.to_pylist())) for cell, cells in zip(header, head.columns, strict=True)
    ]
    steps = np.diff(_figures(pa.array(filter(is_figure, header), pa.string()), "."))
    is_axis = len(steps) > 2 and ((steps > 0).all() or (steps < 0).all())
    if all(is_figure(cell) == are_figures(below) for cell, below in columns if cell and below) and any(
        (not cell.isdecimal() and not is_axis) if is_figure(cell) else cell in below
        for cell, below in columns
    ):
        remedy = "If the file has no header, add `header=False`."
        yield Notice("no-header", f"The column names ({_quoted(header)}) look like data. {remedy}")


def _named_like_a_sum(cells: pa.ChunkedArray) -> Bools:
    contents = (np.frombuffer(text_bytes(chunk), np.uint8) for chunk in cells.chunks if len(chunk))
    if all(each.max(initial=0) < ord("A") for each in contents):  # It has no letter.
        return np.zeros(len(cells), bool)
    return pc.match_substring_regex(cells, _SUBTOTAL).fill_null(False).to_numpy()


def _sift(columns: Sequence[Column], header: Row) -> tuple[Ints, Ints]:
    """The rows that are neither blank nor the header again, and those that are the header."""
    kept = np.ones(len(columns[0]), dtype=bool)
    repeats = _rows_like(columns, header) if len(filled(header)) > 1 else np.zeros(0, int)
    kept[repeats] = kept[_rows_like(columns, [""] * len(header))] = False
    return np.flatnonzero(kept), repeats


def _rows_like(columns: Sequence[Column], pattern: Row) -> Ints:
    """The rows that equal `pattern`, spaces aside. Each column is read only where the earlier ones agreed."""
    matches = np.arange(len(columns[0]))
    for column, cell in zip(columns, pattern, strict=True):
        if not len(matches):
            break
        text = pc.utf8_trim_whitespace(column.take(matches))
        matches = matches[pc.equal(text, cell.strip()).to_numpy()]
    return matches


def _quoted(row: Row) -> str:
    return quoted([", ".join(filled(row))])


class _Footer:
    """Finds totals and footnotes among the last rows. `above` reads a column above them, batch by batch."""

    def __init__(self, tail: pa.Table, numbers: Ints, above: Callable[[int], Iterable[Column]]) -> None:
        self._tail, self._numbers, self._above = tail, numbers, above
        self._totals: dict[int, Floats] = {}

    def rows(self) -> Iterator[tuple[int, str]]:
        """The positions of those that are no data, and the code of each one's notice."""
        for end in range(len(self._tail) - 1, max(len(self._tail) - 1 - _MAX_FOOTER_ROWS, 1), -1):
            if self._is_total(end):
                yield end, "total-row"
            elif self._is_closing_line(end):
                is_subtotal = _SUMS.fullmatch(folded(filled(_row_at(self._tail, end))[0]))
                yield end, "total-row" if is_subtotal else "closing-line"
            elif self._is_footnote(end):
                yield end, "footnote"
            else:
                return

    def _is_total(self, end: int) -> bool:
        """A firm may be called Total, so the word is not enough: the figures must add up."""
        row = _row_at(self._tail, end)
        figures, word = [at for at, cell in enumerate(row) if is_figure(cell)], filled(row)[0]
        if len(figures) == len(filled(row)):  # AutoSum writes no word.
            return (
                end >= 10
                and all(_exceeds(row[at], self._tail.column(at)[:end][-COMPARED_ROWS:]) for at in figures)
                and all(self._sums_up(end, at, mean=False) for at in figures)
            )
        is_sum = _SUMS.fullmatch(folded(word)) is not None
        if not is_sum and not _MEANS.fullmatch(folded(word)):
            return False
        at = [cell.strip() for cell in row].index(word)
        for cells in chain([self._tail.column(at)[:end]], self._above(at)):
            if pc.any(pc.equal(pc.utf8_trim_whitespace(cells), word)).as_py():
                return False  # `average` is also a grade.
        return any(self._sums_up(end, at, mean=not is_sum) for at in figures)

    def _sums_up(self, end: int, at: int, *, mean: bool) -> bool:
        if at not in self._totals:
            self._totals[at] = sum(map(_totals, self._above(at)), np.zeros((2, 2)))
        column = self._tail.column(at)
        for decimal, (total, count) in zip(".,", self._totals[at], strict=True):
            stated, values = _figures(column[end : end + 1], decimal), _figures(column[:end], decimal)
            if stated.any() and count + len(values) > 1:
                # The row just above may be a summary too.
                for part in values, values[:-1]:
                    found = (total + part.sum()) / (count + len(part) if mean else 1)
                    if abs(found - stated[0]) <= 1e-3 * abs(stated[0]):
                        return True
        return False

    def _is_closing_line(self, last: int) -> bool:
        """What a program ends its export with: known by its words, or wholly unlike its column."""
        row = _row_at(self._tail, last)
        remark, first = filled(row), row[0].strip()
        if len(remark) < len(row) and len(remark) <= 2 and not is_figure(remark[0]):
            above = filled(
                self._tail.column([cell.strip() for cell in row].index(remark[0]))[:last].to_pylist()
            )
            if remark[0] not in above and _ENDINGS.fullmatch(folded(remark[0])):
                return True
            # Several words where the other rows have a date or a number, or never have a space.
            data = above[: max(len(above) - _MAX_FOOTER_ROWS, len(above) // 2)]
            unlike = are_figures(data) or (
                len(remark) == 1 and len(row) > 2 and not any(" " in cell for cell in data)
            )
            if len(data) >= 3 and unlike and 2 * len(remark) <= len(row) and _is_phrase(first):
                return True
        return len(row) > 1 and remark == [first] and row[0].startswith(("```", "\x1a"))

    def _is_footnote(self, last: int) -> bool:
        """A remark at the end: marked as one, or set off from the data by a blank row."""
        row = _row_at(self._tail, last)
        if len(row) < 2 or filled(row) != [row[0].strip()] or is_figure(row[0]):
            return False
        above = filled(self._tail.column(0)[:last].to_pylist())
        if 2 * sum(" " in cell for cell in above) > len(above) and not _REMARK.match(row[0]):
            return False  # Among texts, it is one more to label.
        if row[0].startswith("# "):
            return True
        for end in range(last, max(last - _MAX_FOOTER_ROWS, 0), -1):
            if len(row) < 3 or len(filled(_row_at(self._tail, end))) > 1:
                break
            if self._numbers[end] - self._numbers[end - 1] > 1:
                return True
        return False


def _is_phrase(cell: str) -> bool:
    return not NO_VALUE.fullmatch(cell) and len(re.findall(r"[^\W\d_]{2,}|[\u3040-\u9fff]", cell)) >= 2


def _totals(text: Column) -> Floats:
    """The sum and the count of the figures, for each decimal mark."""
    return np.array([(values.sum(), len(values)) for values in (_figures(text, mark) for mark in ".,")])


def _exceeds(cell: str, above: Column) -> bool:
    """Whether a figure exceeds those above it: a quick test that spares reading whole columns."""
    for decimal in ".,":
        values = _figures(above, decimal)
        if np.count_nonzero(values) > 2 and (_figures(pa.array([cell]), decimal) > 2 * values.max()).any():
            return True
    return False


def _figures(text: Column, decimal: str) -> np.ndarray:
    values = _figures_in_place(text, decimal)
    return values[~np.isnan(values)]


def _figures_in_place(text: Column, decimal: str) -> Floats:
    signed = pc.replace_substring_regex(text, r"^\s*[(−]", "-")
    digits = pc.replace_substring(pc.replace_substring_regex(signed, rf"[^-\d{decimal}]", ""), decimal, ".")
    numbers = pc.if_else(pc.match_substring_regex(digits, r"^-?\d{1,30}(\.\d+)?$"), digits, None)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _rows_at(grid: pa.Table, ascending: Ints) -> pa.Table:
    unbroken = len(ascending) and ascending[-1] - ascending[0] + 1 == len(ascending)
    return grid.slice(ascending[0], len(ascending)) if unbroken else grid.take(ascending)


def _row_at(grid: pa.Table, at: int) -> list[str]:
    return [column[at].as_py() for column in grid.columns]
