"""From the grid of text below a header to the table in it: no blank rows, units, totals or footnotes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._arrays import Ints
from fewlabel._errors import InputError
from fewlabel._files.cells import Column, is_blank
from fewlabel._files.header import Row, filled
from fewlabel._files.margins import find_margins, row_at
from fewlabel._files.names import clean_names


@dataclass(frozen=True, eq=False)
class Body:
    """The part of a grid that is data."""

    cells: pa.Table
    rows: Ints  # as a spreadsheet numbers them
    columns: list[int]  # positions in the grid
    typed_names: dict[str, str]
    notices: tuple[str, ...]


def find_body(top: Sequence[Row], columns: Sequence[Column]) -> Body:
    """`top` ends with the header; `columns` hold every row below it."""
    header = [*top[-1], *[""] * (len(columns) - len(top[-1]))]
    used = [at for at, column in enumerate(columns) if header[at].strip() or not is_blank(column).all()]
    header = [header[at] for at in used]
    names = clean_names(header, used)
    grid = pa.table([columns[at] for at in used], names=names)
    first_row = len(top) + 1

    notices = []
    if titles := [row for row in top[:-1] if filled(row) and not row[0].startswith("sep=")]:
        notices.append(
            f"The header is row {len(top)}. What stands above it ({_quoted(titles[0])}) is left out."
        )
    kept = np.setdiff1d(np.arange(len(grid)), _rows_like(grid, [""] * len(used)), assume_unique=True)
    repeats = _rows_like(grid, header) if len(used) > 1 else kept[:0]
    if len(repeats):
        notices.append(f"Row {first_row + repeats[0]} repeats the header. Such rows are left out.")
        kept = np.setdiff1d(kept, repeats, assume_unique=True)
    for at, what in find_margins(grid, kept).items():
        notices.append(f"Row {first_row + at} ({_quoted(row_at(grid, at))}) is {what}, and is left out.")
        kept = kept[kept != at]
    if not len(kept):
        raise InputError(f"it has column names ({_quoted(header)}) but no rows below them.")

    unbroken = kept[-1] - kept[0] + 1 == len(kept)
    return Body(
        cells=grid.slice(kept[0], len(kept)) if unbroken else grid.take(kept),
        rows=first_row + kept,
        columns=used,
        typed_names={name: typed for name, typed in zip(names, header, strict=True) if name != typed},
        notices=tuple(notices),
    )


def _rows_like(grid: pa.Table, pattern: Row) -> Ints:
    """The rows that equal `pattern`, spaces aside. Each column is read only where the earlier ones agreed."""
    matches = np.arange(len(grid))
    for column, cell in zip(grid.columns, pattern, strict=True):
        if not len(matches):
            break
        text = pc.utf8_trim_whitespace(column.take(matches))
        matches = matches[pc.equal(text, cell.strip()).to_numpy()]
    return matches


def _quoted(row: Row) -> str:
    text = ", ".join(filled(row))
    return repr(text if len(text) <= 40 else text[:37] + "...")
