"""From the grid of text below a header to the table in it: no blank rows, units, totals or footnotes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._io.conversion import Column, is_blank
from fewlabel._io.grid.header import Row, filled
from fewlabel._io.grid.margins import EDGE_ROWS, Footer, is_units, row_at
from fewlabel._io.names import clean_names
from fewlabel._io.source import Rows
from fewlabel._io.table import NoRows
from fewlabel._messages import Notice

Grids = Iterable[tuple[Sequence[Column], int]]  # blocks of columns, each with the number of its first row

_MARGINS = {
    "units-row": "a row of units",
    "total-row": "a summary of the rows above",
    "footnote": "a footnote",
}


@dataclass(frozen=True, eq=False)
class Body:
    """The part of a grid that is data. Rows are numbered as in a spreadsheet."""

    header: Row  # a cell for each column of the grid
    columns: list[int]  # positions in the grid
    names: list[str]
    margins: tuple[int, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def typed_names(self) -> dict[str, str]:
        typed = zip(self.names, (self.header[at] for at in self.columns), strict=True)
        return {name: cell for name, cell in typed if name != cell}

    def cut(self, columns: Sequence[Column], first_row: int) -> Rows:
        """The data in a block of the grid."""
        kept = _sift(columns, self.header)[0]
        kept = kept[~np.isin(first_row + kept, self.margins)]
        grid = pa.table([columns[at] for at in self.columns], names=self.names)
        unbroken = len(kept) and kept[-1] - kept[0] + 1 == len(kept)
        return grid.slice(kept[0], len(kept)) if unbroken else grid.take(kept), first_row + kept


class BodyFinder:
    """Sees the grid block by block, and keeps only the rows at its two ends. `top` ends with the header."""

    def __init__(self, top: Sequence[Row], width: int) -> None:
        self._top, self._header = top, [*top[-1], *[""] * (width - len(top[-1]))]
        self._used = [bool(cell.strip()) for cell in self._header]
        self._next_row = len(top) + 1
        self._repeat: int | None = None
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

        def extended(end: Rows, more: Ints, part: slice) -> Rows:
            rows = np.r_[end[1], self._next_row + more]
            return pa.concat_tables([end[0], grid.take(more)]).take(np.arange(len(rows))[part]), rows[part]

        if len(self._head[1]) < EDGE_ROWS:
            self._head = extended(self._head, kept[:EDGE_ROWS], slice(EDGE_ROWS))
        self._tail = extended(self._tail, kept[-EDGE_ROWS:], slice(-EDGE_ROWS, None))
        self._next_row += len(grid)
        return len(kept)

    def finish(self, again: Callable[[], Grids]) -> Body:
        """`again` reads the grid once more, which only a last row that looks like a total needs."""
        used = np.flatnonzero(self._used).tolist()
        header = [self._header[at] for at in used]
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

        notices = []
        if titles := [row for row in self._top[:-1] if filled(row) and not row[0].startswith("sep=")]:
            above = f"What stands above it ({_quoted(titles[0])}) is left out."
            notices.append(Notice("title-rows", f"The header is row {len(self._top)}. {above}"))
        if self._repeat is not None:
            text = f"Row {self._repeat} repeats the header. Such rows are left out."
            notices.append(Notice("repeated-header", text))
        margins = {int(head_rows[0]): (row_at(head, 0), "units-row")} if is_units(head) else {}
        for at, code in Footer(tail, tail_rows, above_tail).rows():
            margins[int(tail_rows[at])] = row_at(tail, at), code
        for number, (row, code) in margins.items():
            notices.append(
                Notice(code, f"Row {number} ({_quoted(row)}) is {_MARGINS[code]}, and is left out.")
            )
        return replace(body, margins=tuple(margins), notices=tuple(notices))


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
    text = ", ".join(filled(row))
    return repr(text if len(text) <= 40 else text[:37] + "...")
